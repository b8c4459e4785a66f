"""Removing the names of audit groups that no row is in any more."""

import numpy as np

from likewise.columns.grouping import AUDIT, groups_of_case, stored_groupings
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.draft import Draft


def forget_groups(draft: Draft, kept: Snapshot) -> None:
    """Bands stay, since their edges are round figures. So do the groups of a column that is not stored."""
    rows, stored = kept.rows, list(kept.arrays[AUDIT].T) if AUDIT in kept.arrays else []
    names = [grouping.name for grouping in stored_groupings(draft.audit)]
    for at, grouping in enumerate(draft.audit):
        if (name := grouping.name) in names:
            own = names.index(name)
            draft.audit[at], stored[own] = grouping.held_by(stored[own])
        elif not grouping.bands and name in (*rows.layout.features, *rows.layout.shown):
            cells = set(rows.cells(rows.positions(), rows.layout.line(name)))
            groups = (groups_of_case([grouping], {name: cell}).get(name) for cell in cells)
            draft.audit[at], _ = grouping.held_by(grouping.codes_of(groups))
        draft.forgotten += {*grouping.groups} - {*draft.audit[at].groups}
    if stored:
        draft.arrays[AUDIT] = np.column_stack(stored)

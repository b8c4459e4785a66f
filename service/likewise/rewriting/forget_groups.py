"""Removing the names of audit groups that no row is in any more."""

import numpy as np

from likewise.columns.grouping import AUDIT, Grouping, groups_of_case, stored_groupings
from likewise.columns.spelling import text_of
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.draft import Draft


def forget_groups(draft: Draft, kept: Snapshot) -> None:
    """Bands stay, since their edges are round figures. So do the groups of a column that is not stored."""
    rows, stored = kept.rows, [grouping.name for grouping in stored_groupings(draft.audit)]
    codes = draft.arrays[AUDIT].copy() if stored else np.empty((0, 0), np.uint8)
    for at, grouping in enumerate(draft.audit):
        name = grouping.name
        if grouping.bands or name not in (*stored, *rows.layout.features, *rows.layout.shown):
            continue
        if grouping.stored:
            own = codes[:, stored.index(name)]
            draft.audit[at] = _with_only({grouping.groups[code] for code in np.unique(own)}, grouping, draft)
            own[:] = draft.audit[at].codes_of(grouping.groups)[own]
        else:
            cells = set(rows.cells(rows.positions(), rows.layout.line(name)))
            held = {groups_of_case([grouping], {name: cell}).get(name, "") for cell in cells}
            draft.audit[at] = _with_only(held, grouping, draft)
    if stored:
        draft.arrays[AUDIT] = codes


def _with_only(held: set[str], grouping: Grouping, draft: Draft) -> Grouping:
    labels = grouping.column.categories
    draft.forgotten += [text_of(label) for label in labels if text_of(label) not in held]
    column = grouping.column.model_copy(
        update={"categories": [each for each in labels if text_of(each) in held]}
    )
    return Grouping(column=column, stored=grouping.stored)

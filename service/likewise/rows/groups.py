"""Stored rows' groups in the --audit columns. They lie beside the records, so no answer can hold them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from likewise.columns.grouping import AUDIT, Grouping, stored_groupings
from likewise.errors import InputError
from likewise.native.arrays import Bytes
from likewise.rows.records import Row
from likewise.rows.table import RowTable


def read_groups(stored: Iterable[Grouping], features: Mapping[str, Any], named: Any) -> dict[str, str]:
    """From the cells among a row's features, or else from the groups that were `named` earlier."""
    if not isinstance(named, Mapping) or not all(isinstance(group, str) for group in named.values()):
        raise InputError("Give a row's --audit columns among its features.", "audit")
    groups = {}
    for grouping in stored:
        if grouping.name in features:
            try:
                groups[grouping.name] = grouping.group_of(features[grouping.name])
            except InputError as error:
                raise InputError(str(error), "features", grouping.name) from None
        elif grouping.name in named:
            groups[grouping.name] = grouping.groups[grouping.codes_of([named[grouping.name]])[0]]
    return groups


def with_kept_groups(rows: list[Row], audit: Iterable[Grouping], table: RowTable) -> list[Row]:
    """A correction that leaves a column out keeps the row's group, which its sender cannot look up."""
    if not (stored := stored_groupings(audit)):
        return rows
    positions = table.index.find(np.array([row.row for row in rows], np.int64))
    rows, names = list(rows), {grouping.name: grouping.groups for grouping in stored}
    for at in np.flatnonzero(positions >= 0):
        codes = table.arrays[AUDIT][positions[at]]
        before = {name: groups[code] for (name, groups), code in zip(names.items(), codes, strict=True)}
        rows[at] = rows[at]._replace(audit=before | (rows[at].audit or {}))
    return rows


def group_arrays(rows: Sequence[Row], audit: Iterable[Grouping]) -> dict[str, Bytes]:
    """What these rows add to a version's arrays."""
    codes = [
        each.codes_of((row.audit or {}).get(each.name) for row in rows) for each in stored_groupings(audit)
    ]
    return {AUDIT: np.column_stack(codes)} if codes else {}

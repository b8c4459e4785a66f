"""The cases of a CSV body, with the cells that a filter, the ids and the decision log need."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from likewise.answering import Cases
from likewise.columns.spelling import find_name
from likewise.native.arrays import Floats
from likewise.server.version import Version
from likewise.tables.sources.base import Source
from likewise.tables.values import ValueReader, as_text, cells_of


def read_cases(
    source: Source, version: Version, follows: Sequence[str], check_rows: Callable[[int], None]
) -> Cases:
    reader, parts, given = ValueReader(version.model.manifest.columns, source), [], list[dict[str, Any]]()
    for frame in source.frames():
        check_rows(reader.rows_read + frame.height)
        values = reader.read(frame)[0]
        parts.append((values, source.input_rows))
        named, kept = cells_of(frame, follows, version.id_column), _kept(frame, values, version)
        logged = (dict(zip(kept, row, strict=True)) for row in zip(*kept.values(), strict=True))
        given += [own | more for own, more in zip_longest(named, logged, fillvalue=dict[str, Any]())]
    values, input_rows = map(np.concatenate, zip(*parts, strict=True))
    return Cases(values, input_rows, given)


def _kept(frame: pl.DataFrame, values: Floats, version: Version) -> dict[str, list[Any]]:
    """As JSON would send them: how a file spells a number or a date means nothing without that file."""
    columns, cells = enumerate(version.model.manifest.columns), {}
    spelt = {column.name: (at, column) for at, column in columns if not column.wide}
    for name in version.kept:
        if name == version.id_column or not (found := find_name(name, frame.columns)):
            continue
        cells[name] = as_text(frame[found]).to_list()
        if name in spelt:  # but a category that was never seen stays as it was written
            at, column = spelt[name]
            cells[name] = [
                text if not column.ordered and value == len(column.categories) else column.show(value)
                for text, value in zip(cells[name], values[:, at].tolist(), strict=True)
            ]
    return cells

"""A stored row's record: the JSON text of its cells, one a line. Answers are spliced from it."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson
from numba import int64

from likewise.columns.spelling import Label
from likewise.native.arrays import Bytes, Ints
from likewise.native.jit import kernel, reads

_NEWLINE = ord("\n")
_as_lines = msgspec.json.Encoder().encode_lines
WHOLE = -1  # in place of a line's number


class Row(NamedTuple):
    """As plain JSON in one spelling. Without --id, the id is the row's number."""

    row: int
    id: Any
    features: dict[str, Any]
    label: Label
    info: dict[str, Any]
    audit: dict[str, str] | None = None  # its groups, only while it is being written; see groups.py


class RecordLayout(NamedTuple):
    """The lines are the row's number, any id, its label, its features, and its --show columns."""

    has_id: bool
    features: list[str]
    shown: list[str]

    def line(self, name: str) -> int:
        return 2 + self.has_id + [*self.features, *self.shown].index(name)

    def fitted(self, row: Row) -> Row:
        """A row that was written under another version may lack a column, which is then missing."""
        if list(row.features) == self.features and list(row.info) == self.shown:
            return row
        cells = row.info | row.features
        features, info = ({name: cells.get(name) for name in names} for names in (self.features, self.shown))
        return row._replace(features=features, info=info)

    def write(self, row: Row) -> bytes:
        """For a row that is `fitted`."""
        cells = [row.row, *[row.id] * self.has_id, row.label, *row.features.values(), *row.info.values()]
        return _as_lines(cells)

    def read(self, cells: list[Any]) -> list[Row]:
        """The rows whose lines these are."""
        first = 2 + self.has_id
        middle = first + len(self.features)
        return [
            Row(
                row=own[0],
                id=own[first - 2],
                features=dict(zip(self.features, own[first:middle], strict=True)),
                label=own[first - 1],
                info=dict(zip(self.shown, own[middle:], strict=True)),
            )
            for own in zip(*[iter(cells)] * (middle + len(self.shown)), strict=True)
        ]


def fingerprint(records: Bytes) -> str:
    """Of all rows, since the records spell out every stored cell."""
    return hashlib.sha256(records.data).hexdigest()


def read_cells(records: Bytes, edges: Ints, positions: Sequence[int] | Ints, line: int) -> list[Any]:
    text = gather(records, edges, np.ascontiguousarray(positions, np.int64), line)
    return list(orjson.loads(b"[%b]" % text[:-1].tobytes().replace(b"\n", b",")))


@kernel(reads("uint8"), reads("int64"), reads("int64"), int64)
def gather(records: Bytes, edges: Ints, positions: Ints, line: int) -> Bytes:
    """One line of each of these records, or the WHOLE of each."""
    starts, stops = edges[positions], edges[positions + 1]
    for row in range(len(positions) if line != WHOLE else 0):
        stop = starts[row]
        for _ in range(line + 1):
            starts[row] = stop
            while records[stop] != _NEWLINE:
                stop += 1
            stop += 1
        stops[row] = stop
    text, at = np.empty((stops - starts).sum(), np.uint8), 0
    for row in range(len(positions)):
        for source in range(starts[row], stops[row]):
            text[at] = records[source]
            at += 1
    return text

"""The rows that may vote: a version's own, with those added since and without those removed."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise.columns.spelling import text_of
from likewise.native.arrays import Floats, Ints, Words
from likewise.native.simd import SPARE
from likewise.rows.growing_arrays import Arrays, GrowingArrays
from likewise.rows.records import WHOLE, RecordLayout, Row, gather, read_cells
from likewise.rows.sampling import even_sample
from likewise.search.index import Index
from likewise.search.segments import SegmentedIndex

_BY_ROW = ("values", "targets", "row_numbers", "offsets", "audit")
_STALE_SHARE = 0.1
_CELLS_AT_ONCE = 100_000


class RowTable:
    """Never changed once made. Arrays go by position, and a removed row keeps its place in them."""

    def __init__(self, arrays: Arrays, index: Index, layout: RecordLayout) -> None:
        self.arrays: Arrays = {
            name: arrays[name] for name in (*_BY_ROW, "record_edges") if name in arrays
        } | {"records": arrays["records"][: arrays["record_edges"][-1]]}
        self.layout, self.query, self.count = layout, index.query, index.count
        self.may_have_copies = bool(len(index.arrays["next_copy"]))
        self.changed = 0  # rows that were added, corrected or removed
        self._index, self._growing = index, GrowingArrays()
        self._derived: dict[Hashable, NDArray[Any]] = {}
        self.own_count = index.count  # the version's rows, which come first in every revision's arrays
        self.sorted_columns: dict[Hashable, tuple[NDArray[Any], Words]] = {}  # of those rows; see ranges.py
        self._ids = _IdIndex(self) if layout.has_id else None

    @cached_property
    def index(self) -> SegmentedIndex:
        return SegmentedIndex.of(self._index, self.arrays["row_numbers"])

    @cached_property
    def _positions(self) -> Ints:
        return self.index.positions()

    @property
    def retrain_due(self) -> bool:
        """Past this, the distance and the calibration describe other rows than those that vote."""
        return self.changed >= _STALE_SHARE * self.own_count

    def positions(self) -> Ints:
        """Of the rows that may vote, by rising row number."""
        return self._positions

    def sample(self, most: int) -> Ints:
        some = even_sample(self.count, most)
        return some if self.query == self._index.query else self._positions[some]

    def at_row(self, number: int) -> int | None:
        position = int(self.index.find(np.array([number]))[0]) if 0 < number < 2**63 else -1
        return None if position < 0 else position

    def find(self, id: object) -> int | None:
        """The position of the row with this id."""
        position = int(self.find_all([id])[0])
        return None if position < 0 else position

    def find_all(self, ids: Sequence[object]) -> Ints:
        """The same for many, with -1 for an id that no row has."""
        texts = [text_of(each).strip() for each in ids]
        if self._ids is None:
            numbers = [
                int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0 for text in texts
            ]
            return self.index.find(np.array(numbers, np.int64))
        found, (asked, positions) = np.full(len(texts), -1), self._ids.candidates(texts)
        if not len(asked):
            return found
        known = positions < len(self.arrays["targets"])
        asked, positions = asked[known], positions[known]
        live = self.index.find(self.arrays["row_numbers"][positions]) == positions
        asked, positions = asked[live], positions[live]
        held = zip(asked.tolist(), self.cells(positions, 1), strict=True)
        same = np.array([text_of(own) == texts[at] for at, own in held], np.bool_)
        found[asked[same]] = positions[same]
        return found

    def get(self, positions: Sequence[int] | Ints) -> list[Row]:
        return self.layout.read(self.cells(positions, WHOLE))

    def cells(self, positions: Sequence[int] | Ints, line: int) -> list[Any]:
        return read_cells(self.arrays["records"], self.arrays["record_edges"], positions, line)

    def derived(self, key: Hashable, line: int, convert: Callable[[Any], Any], dtype: Any) -> NDArray[Any]:
        """One line of every record, converted. It is kept under `key`, for later revisions too."""
        parts, size = [self._derived.get(key, np.empty(0, dtype))], len(self.arrays["targets"])
        for start in range(len(parts[0]), size, _CELLS_AT_ONCE):
            cells = self.cells(np.arange(start, min(start + _CELLS_AT_ONCE, size)), line)
            parts.append(np.fromiter(map(convert, cells), dtype, len(cells)))
        array = self._derived[key] = np.concatenate(parts) if len(parts) > 1 else parts[0]
        return array

    def revised(self, added: Sequence[Row], arrays: Arrays, points: Floats, removed: Ints) -> "RowTable":
        """Without the `removed` row numbers, and with rows that replace any of their own numbers."""
        records, size = list(map(self.layout.write, added)), len(self.arrays["targets"])
        more = {
            **arrays,
            "records": np.frombuffer(b"".join(records), np.uint8),
            "record_edges": len(self.arrays["records"]) + np.cumsum(list(map(len, records)), dtype=np.int64),
        }
        grown = self._growing.append(self.arrays, more) if added else self.arrays
        written = arrays["row_numbers"]
        gone = np.append(written, np.fromiter({*removed.tolist()} - {*written.tolist()}, np.int64))
        other = self._with_index(self.index.changed(gone, points, grown["row_numbers"]))
        other.arrays, other._derived = grown, dict(self._derived)
        was, own = self.index.find(gone), self.own_count
        # A corrected row counts once, and one that was added and removed again not at all.
        numbered = self._first_numbers[:-1].searchsorted(gone)
        original, stays = self._first_numbers[numbered] == gone, np.arange(len(gone)) < len(written)
        before = np.where(original, (was < 0) | (was >= own), was >= 0)
        other.changed += int(np.count_nonzero(original | stays) - np.count_nonzero(before))
        if self._ids:
            self._ids.add([row.id for row in added], size)
        return other

    def restricted(self, positions: Ints) -> "RowTable":
        """With only these positions."""
        return self._with_index(self.index.restricted(positions))

    def compacted(self) -> dict[str, NDArray[Any]]:
        """Arrays of just the rows that may vote, as a version stores them."""
        kept, edges = self.positions(), self.arrays["record_edges"]
        records = gather(self.arrays["records"], edges, kept, WHOLE)
        return {name: self.arrays[name][kept] for name in _BY_ROW if name in self.arrays} | {
            "records": np.append(records, np.frombuffer(SPARE, np.uint8)),
            "record_edges": np.append(0, np.cumsum(edges[kept + 1] - edges[kept])),
        }

    @property
    def _first_numbers(self) -> Ints:
        return self.arrays["row_numbers"][: self.own_count]

    def _with_index(self, index: SegmentedIndex) -> "RowTable":
        other = copy(self)
        vars(other).pop("_positions", None)
        other.index, other.count, other.may_have_copies = index, index.count, index.may_have_copies
        other.query = index.query  # type: ignore[assignment]
        return other


class _IdIndex:
    """Where an id may be, in any revision of one version. The table checks which, if any, is right."""

    def __init__(self, table: RowTable) -> None:
        self._table = table
        self._added: dict[str, list[int]] = {}

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        hashes = self._table.derived("id", 1, lambda id: hash(text_of(id)), np.int64)
        order = np.argsort(hashes)
        return hashes[order], order

    def add(self, ids: Sequence[object], start: int) -> None:
        for position, id in enumerate(ids, start):
            self._added.setdefault(text_of(id), []).append(position)

    def candidates(self, texts: Sequence[str]) -> Ints:
        """Two lines: which of `texts`, and a position."""
        (hashes, order), wanted = self._sorted, np.array(list(map(hash, texts)), np.int64)
        pairs = [(at, each) for at, text in enumerate(texts) for each in self._added.get(text, ())]
        slots, last = hashes.searchsorted(wanted), len(hashes) - 1
        while (equal := (slots <= last) & (hashes[np.minimum(slots, last)] == wanted)).any():
            pairs += zip(np.flatnonzero(equal).tolist(), order[slots[equal]].tolist(), strict=True)
            slots += 1  # other ids may share the hash
        return np.array(pairs, np.int64).reshape(-1, 2).T

"""Decisions as JSON. Every interface's answer is written here.

A training row is stored as the JSON text of its cells, one a line: row number, label, features,
shown columns. An answer is spliced from those cells, fixed pieces, and numbers spelt by orjson.
"""

from itertools import accumulate, pairwise, starmap

import numpy as np
import orjson
from numba import int64, uint64

from likewise.columns.cells import text_of
from likewise.native import byte_blocks
from likewise.native.arrays import Bools, Bytes, Floats, Ints
from likewise.native.byte_blocks import BLOCK, copy_block, find_in_block
from likewise.native.jit import kernel, piece, reads, writes
from likewise.predict.manifest import Manifest, Settings
from likewise.predict.snapshot import MOST_LISTED, Decisions, Snapshot
from likewise.predict.warnings import WARNINGS

# Positions of the fixed pieces. Pieces for each class, column and cell follow, in that order.
_OPEN, _PLAIN, _TIE, _USUAL, _UNUSUAL, _DISTANCE, _WEIGHT, _END_ROW = range(8)
_WARNINGS, _MATCHES, _CLOSE, _INPUT_ROW, _FIXED = range(8, 13)
_COMMA, _NEWLINE, _ZERO, _BRACE = b",\n0}"
NO_ROWS = np.empty(0, np.int64)
SPARE = b"," * BLOCK  # follows every text that is copied from


def matches_warning(settings: Settings) -> tuple[int, str]:
    """Past how many exact matches an answer warns, and how."""
    if settings.all_matches:
        most = max(MOST_LISTED, settings.k)
        return most, f"Over {most:,} training rows match exactly. All of them voted; the first are listed."
    return settings.k, (
        f"More than k={settings.k} training rows match exactly, and they disagree. Only the first "
        "in the file voted; train without --k to hear them all."
    )


class AnswerWriter:
    def __init__(self, snapshot: Snapshot) -> None:
        manifest = snapshot.manifest
        pieces = _pieces(manifest)
        self._snapshot = snapshot
        self._unusual_beyond = manifest.unusual_beyond
        self._all_matches = manifest.settings.all_matches
        self._most_matches = matches_warning(manifest.settings)[0]
        self._text = np.frombuffer(b"".join(pieces) + SPARE, np.uint8)
        self._edges = np.array([0, *accumulate(map(len, pieces))], np.int64)
        self._records = snapshot.arrays["records"]
        self._record_edges = snapshot.arrays["record_edges"]
        self._neighbor_size = len(self._records) // manifest.rows + sum(map(len, snapshot.cases.names))
        self._neighbor_size += 4 * len(manifest.columns) + 90

    def cases_within(self, size: int, neighbors: int | None) -> int:
        """About how many answers fit in `size` bytes; at least one."""
        most = self._snapshot.most_neighbors
        listed = most if neighbors is None else min(neighbors, most)
        return max(1, size // (len(self._text) // 6 + 200 + listed * self._neighbor_size))

    def write(
        self,
        values: Floats,
        decisions: Decisions,
        neighbors: int | None = None,
        end: int = 0,
        input_rows: Ints = NO_ROWS,
    ) -> bytes:
        """The answers' JSON objects, listing at most `neighbors` rows each.

        Each is followed by the byte `end`, unless that is 0.
        """
        matches = decisions.vote.matches
        few = neighbors is not None and neighbors <= self._snapshot.k
        if few or not self._all_matches or not matches.any():
            return self._write(values, decisions, neighbors, end, input_rows)
        longer = np.flatnonzero(matches)  # these answers list more than k rows, so each is written alone
        parts = starmap(slice, pairwise(np.unique([0, *longer, *(longer + 1), len(values)])))
        widened = self._snapshot.with_all_matches
        return b"".join(
            self._write(values[part], widened(decisions.part(part)), neighbors, end, input_rows[part])
            for part in parts
        )

    def _write(
        self, values: Floats, decisions: Decisions, neighbors: int | None, end: int, input_rows: Ints
    ) -> bytes:
        distances, positions, (outcomes, shares, weights, ties, remoteness, matches), _ = decisions
        listed = weights.shape[1] if neighbors is None else min(neighbors, weights.shape[1])
        leading = shares if shares.shape[1] else outcomes[:, None]
        numbers = orjson.dumps(
            _in_reading_order(leading, distances, weights, listed), option=orjson.OPT_SERIALIZE_NUMPY
        )
        return _splice(
            self._text,
            self._edges,
            self._records,
            self._record_edges,
            np.frombuffer(numbers[:-1] + SPARE, np.uint8),
            self._snapshot.flags(values),
            positions,
            input_rows,
            outcomes,
            ties,
            remoteness > self._unusual_beyond,
            matches > self._most_matches,
            shares.shape[1],
            listed,
            end,
        ).tobytes()


def _pieces(manifest: Manifest) -> list[bytes]:
    classes = manifest.target.classes
    identity = orjson.dumps({"name": manifest.name, "version": manifest.version})
    pieces = [
        b'{"prediction":',
        b'},"tie":false',
        b'},"tie":true',
        b',"unusual":false,"neighbors":[',
        b',"unusual":true,"neighbors":[',
        b',"distance":',
        b',"weight":',
        b"}}",
        b'],"warnings":[',
        orjson.dumps(matches_warning(manifest.settings)[1]),
        b'],"model":' + identity,
        b',"input_row":',
    ]
    for label, key in zip(classes, _keys(b',"votes":{', list(map(text_of, classes))), strict=True):
        pieces += [orjson.dumps(label), key]
    pieces += [
        orjson.dumps(text.format(each.name)) for each in manifest.columns for text in WARNINGS.values()
    ]
    features = _keys(b',"features":{', [column.name for column in manifest.columns])
    return [*pieces, b'{"row":', b',"label":', *features, *_keys(b'},"info":{', manifest.shown)]


def _keys(opening: bytes, names: list[str]) -> list[bytes]:
    return [(b"," if at else opening) + orjson.dumps(name) + b":" for at, name in enumerate(names)]


@kernel(reads("float64", 2), reads("float64", 2), reads("float64", 2), int64)
def _in_reading_order(leading: Floats, distances: Floats, weights: Floats, listed: int) -> Floats:
    first = leading.shape[1]
    numbers = np.empty(len(leading) * (first + 2 * listed))
    at = 0
    for case in range(len(leading)):
        for slot in range(first):
            numbers[at + slot] = leading[case, slot]
        at += first
        for rank in range(listed):
            numbers[at], numbers[at + 1] = distances[case, rank], weights[case, rank]
            at += 2
    return numbers


@piece
def _put_piece(out: Bytes, at: int, text: Bytes, edges: Ints, which: int) -> int:
    start = edges[uint64(which)]
    size = edges[uint64(which + 1)] - start
    copy_block(out, at, text, start)
    for offset in range(BLOCK, size, BLOCK):
        copy_block(out, at + offset, text, start + offset)
    return int(at + size)


@piece
def _put_cell(out: Bytes, at: int, records: Bytes, start: int) -> tuple[int, int]:
    size = BLOCK
    while size == BLOCK:
        copy_block(out, at, records, start)
        size = find_in_block(records, start, _NEWLINE)
        at, start = at + size, start + size
    return at, start + 1


@piece
def _put_integer(out: Bytes, at: int, number: int) -> int:
    place = 1
    while place * 10 <= number:
        place *= 10
    while place:
        out[at] = _ZERO + number // place % 10
        at, place = at + 1, place // 10
    return at


@piece
def _put_number(out: Bytes, at: int, numbers: Bytes, start: int) -> tuple[int, int]:
    copy_block(out, at, numbers, start)  # no float is longer than a block
    size = find_in_block(numbers, start, _COMMA)
    return at + size, start + size + 1


@kernel(
    *(reads("uint8"), reads("int64"), reads("uint8"), reads("int64"), reads("uint8"), reads("uint8", 2)),
    *(reads("int64", 2), reads("int64"), reads("float64"), reads("boolean"), writes("boolean")),
    *(writes("boolean"), int64, int64, int64),
    uses=[byte_blocks],
)
def _splice(
    text: Bytes,
    edges: Ints,
    records: Bytes,
    record_edges: Ints,
    numbers: Bytes,
    flags: Bytes,
    positions: Ints,
    input_rows: Ints,
    outcomes: Floats,
    ties: Bools,
    unusual: Bools,
    crowded: Bools,
    classes: int,
    listed: int,
    end: int,
) -> Bytes:
    first_warning = _FIXED + 2 * classes
    first_key = first_warning + 3 * flags.shape[1]
    room = len(numbers) + len(flags) * (len(text) + listed * (BLOCK + len(text) - edges[first_key]))
    for case in range(len(flags)):
        for rank in range(listed):
            room += record_edges[positions[case, rank] + 1] - record_edges[positions[case, rank]]
    out = np.empty(room + BLOCK, np.uint8)
    at, number = 0, 1
    for case in range(len(flags)):
        at = _put_piece(out, at, text, edges, _OPEN)
        if classes:
            at = _put_piece(out, at, text, edges, _FIXED + 2 * int(outcomes[case]))
            for label in range(classes):
                at = _put_piece(out, at, text, edges, _FIXED + 2 * label + 1)
                at, number = _put_number(out, at, numbers, number)
            at = _put_piece(out, at, text, edges, _TIE if ties[case] else _PLAIN)
        else:
            at, number = _put_number(out, at, numbers, number)
        at = _put_piece(out, at, text, edges, _UNUSUAL if unusual[case] else _USUAL)
        for rank in range(listed):
            if rank:
                out[at] = _COMMA
                at += 1
            cell = record_edges[positions[case, rank]]
            for key in range(first_key, len(edges) - 1):
                at = _put_piece(out, at, text, edges, key)
                at, cell = _put_cell(out, at, records, cell)
                if key == first_key + 1:
                    for which in range(_DISTANCE, _WEIGHT + 1):
                        at = _put_piece(out, at, text, edges, which)
                        at, number = _put_number(out, at, numbers, number)
            at = _put_piece(out, at, text, edges, _END_ROW)
        at = no_warnings = _put_piece(out, at, text, edges, _WARNINGS)
        if crowded[case]:
            at = _put_piece(out, at, text, edges, _MATCHES)
        for column in range(flags.shape[1]):
            if flags[case, column]:
                if at > no_warnings:
                    out[at] = _COMMA
                    at += 1
                at = _put_piece(out, at, text, edges, first_warning + 3 * column + flags[case, column] - 1)
        at = _put_piece(out, at, text, edges, _CLOSE)
        if len(input_rows):
            at = _put_integer(out, _put_piece(out, at, text, edges, _INPUT_ROW), input_rows[case])
        out[at] = _BRACE
        at += 1
        if end:
            out[at] = end
            at += 1
    return out[:at]

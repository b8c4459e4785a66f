"""Decisions as JSON. Every interface's answer is written here.

A training row is stored as the JSON text of its cells, one a line: row number, label, features,
shown columns. An answer is spliced from those cells, fixed pieces, and numbers spelt by orjson.
"""

from itertools import accumulate

import numpy as np
import orjson
from numba import int64, uint64

from likewise.core import blocks
from likewise.core.blocks import BLOCK, copy_block, find_in_block
from likewise.core.cells import text_of
from likewise.core.engine import Decisions, Engine
from likewise.core.manifest import Column, Manifest
from likewise.search.arrays import Bools, Bytes, Floats, Ints
from likewise.search.jit import kernel, piece, reads, writes

# Positions of the fixed pieces. Pieces for each class, column and cell follow, in that order.
_OPEN, _PLAIN, _TIE, _USUAL, _UNUSUAL, _DISTANCE, _WEIGHT, _END_ROW, _WARNINGS, _CLOSE, _FIXED = range(11)
_COMMA, _NEWLINE = b",\n"
SPARE = b"," * BLOCK  # follows every text that is copied from


def filled_warning(column: Column) -> str:
    return f"'{column.name}' is missing and was filled in as in training."


def unseen_warning(column: Column) -> str:
    return f"'{column.name}' has a value never seen in training; it counts as none of the known ones."


class AnswerWriter:
    def __init__(self, engine: Engine) -> None:
        manifest = engine.manifest
        pieces = _pieces(manifest)
        self._unusual_beyond = manifest.unusual_beyond
        self._k = engine.k
        self._text = np.frombuffer(b"".join(pieces) + SPARE, np.uint8)
        self._edges = np.array([0, *accumulate(map(len, pieces))], np.int64)
        self._unseen_codes = engine.unseen_codes
        self._records = engine.arrays["records"]
        self._record_edges = engine.arrays["record_edges"]
        self._neighbor_size = len(self._records) // manifest.rows + sum(map(len, engine.cases.names))
        self._neighbor_size += 4 * len(manifest.columns) + 90

    def cases_within(self, size: int, neighbors: int | None) -> int:
        """About how many answers fit in `size` bytes; at least one."""
        listed = self._k if neighbors is None else min(neighbors, self._k)
        return max(1, size // (len(self._text) // 4 + 200 + listed * self._neighbor_size))

    def write(
        self, values: Floats, decisions: Decisions, neighbors: int | None = None, end: int = 0
    ) -> bytes:
        """The answers' JSON objects, listing at most `neighbors` rows each.

        Each is followed by the byte `end`, unless that is 0.
        """
        distances, positions, (outcomes, shares, weights, ties, remoteness) = decisions
        listed = self._k if neighbors is None else min(neighbors, self._k)
        leading = shares if shares.shape[1] else outcomes[:, None]
        numbers = orjson.dumps(
            _in_reading_order(leading, distances, weights, listed), option=orjson.OPT_SERIALIZE_NUMPY
        )
        return _splice(
            self._text,
            self._edges,
            self._records,
            self._record_edges,
            self._unseen_codes,
            np.frombuffer(numbers[:-1] + SPARE, np.uint8),
            values,
            positions,
            outcomes,
            ties,
            remoteness > self._unusual_beyond,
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
        b'],"model":' + identity + b"}",
    ]
    for label, key in zip(classes, _keys(b',"votes":{', list(map(text_of, classes))), strict=True):
        pieces += [orjson.dumps(label), key]
    for column in manifest.columns:
        pieces += [orjson.dumps(filled_warning(column)), orjson.dumps(unseen_warning(column))]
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
def _put_number(out: Bytes, at: int, numbers: Bytes, start: int) -> tuple[int, int]:
    copy_block(out, at, numbers, start)  # no float is longer than a block
    size = find_in_block(numbers, start, _COMMA)
    return at + size, start + size + 1


@kernel(
    *(reads("uint8"), reads("int64"), reads("uint8"), reads("int64"), reads("float64"), reads("uint8")),
    *(reads("float64", 2), reads("int64", 2), reads("float64"), reads("boolean"), writes("boolean")),
    *(int64, int64, int64),
    uses=[blocks],
)
def _splice(
    text: Bytes,
    edges: Ints,
    records: Bytes,
    record_edges: Ints,
    unseen_codes: Floats,
    numbers: Bytes,
    values: Floats,
    positions: Ints,
    outcomes: Floats,
    ties: Bools,
    unusual: Bools,
    classes: int,
    listed: int,
    end: int,
) -> Bytes:
    first_warning = _FIXED + 2 * classes
    first_key = first_warning + 2 * len(unseen_codes)
    room = len(numbers) + len(values) * (len(text) + listed * (edges[_FIXED] + len(text) - edges[first_key]))
    for case in range(len(values)):
        for rank in range(listed):
            room += record_edges[positions[case, rank] + 1] - record_edges[positions[case, rank]]
    out = np.empty(room + BLOCK, np.uint8)
    at, number = 0, 1
    for case in range(len(values)):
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
        for column in range(len(unseen_codes)):
            unseen = values[case, column] == unseen_codes[column]
            if unseen or np.isnan(values[case, column]):
                if at > no_warnings:
                    out[at] = _COMMA
                    at += 1
                at = _put_piece(out, at, text, edges, first_warning + 2 * column + unseen)
        at = _put_piece(out, at, text, edges, _CLOSE)
        if end:
            out[at] = end
            at += 1
    return out[:at]

"""A small program that splices JSON from fixed pieces of text, stored cells and numbers spelt by orjson.

A training row is stored as the JSON text of its cells, one a line, so listing it only copies bytes.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from likewise.native import simd
from likewise.native.arrays import Bytes, Floats, Ints
from likewise.native.jit import inline, kernel, reads
from likewise.native.simd import BLOCK, copy_block, find_in_block
from likewise.predict.warnings import WARNINGS

# An instruction is (operation, piece, start of its figure's Place, limit). Each writes its piece, then:
(
    TEXT,  # nothing more
    NUMBER,  # the next number
    INTEGER,  # the next number, without its ".0"
    CHOICE,  # instead, the piece that many further on
    FLAG,  # instead, the next piece if the figure is over the limit
    CELL,  # the neighbour's next stored cell
    NEIGHBORS,  # the neighbour's instructions, for each that is listed
    FLAGGED_CELLS,  # from the pieces after its own, one for each flag of each column
) = range(8)
_COMMA, _NEWLINE, _OPEN_LIST = b",\n["
_FLAGS = len(WARNINGS)
_PADDING = BLOCK // len("0.0,") + 1

# Where a figure lies: the summed widths of the arrays before its own, that array's width, and its column.
Place = tuple[int, int, int]


class Program(NamedTuple):
    text: Bytes  # the pieces, then SPARE
    edges: Ints
    answer: Ints  # instructions
    neighbor: Ints
    records: Bytes
    record_edges: Ints


@inline
def _put_piece(out: Bytes, at: int, program: Program, which: int) -> int:
    text, edges = program.text, program.edges
    start = edges[uint64(which)]
    size = edges[uint64(which + 1)] - start
    copy_block(out, at, text, start)
    for offset in range(BLOCK, size, BLOCK):
        copy_block(out, at + offset, text, start + offset)
    return int(at + size)


@inline
def _put_until(out: Bytes, at: int, source: Bytes, start: int, separator: int) -> tuple[int, int]:
    size = BLOCK
    while size == BLOCK:
        copy_block(out, at, source, start)
        size = find_in_block(source, start, separator)
        at, start = at + size, start + size
    return at, start + 1


@inline
def _put_neighbor(
    out: Bytes, at: int, program: Program, row: int, numbers: Bytes, number: int
) -> tuple[int, int]:
    cell = program.record_edges[row]
    for line in range(len(program.neighbor)):
        at = _put_piece(out, at, program, program.neighbor[line, 1])
        if program.neighbor[line, 0] == CELL:
            at, cell = _put_until(out, at, program.records, cell, _NEWLINE)
        elif program.neighbor[line, 0] == NUMBER:
            at, number = _put_until(out, at, numbers, number, _COMMA)
    return at, number


@inline
def _separate(out: Bytes, at: int) -> int:
    """A comma, unless a list has just opened."""
    out[at] = _COMMA
    return at + int(out[at - 1] != _OPEN_LIST)


@kernel(reads("float64"), reads("int64", 2), int64)
def in_reading_order(figures: Floats, places: Ints, cases: int) -> Floats:
    """The numbers that the answers spell out. Zeros follow, since their text is read a block at a time."""
    numbers = np.empty(cases * len(places) + _PADDING)
    numbers[-_PADDING:] = 0.0
    for case in range(cases):
        for at in range(len(places)):
            figure = places[at, 0] * cases + places[at, 1] * case + places[at, 2]
            numbers[uint64(case * len(places) + at)] = figures[uint64(figure)]
    return numbers


@kernel(
    *(reads("uint8"), reads("int64"), reads("int64", 2), reads("int64", 2), reads("uint8"), reads("int64")),
    *(reads("float64"), reads("uint8"), reads("uint8", 2), reads("int64", 2), int64, int64),
    uses=[simd],
)
def run_program(
    text: Bytes,
    edges: Ints,
    answer: Ints,
    neighbor: Ints,
    records: Bytes,
    record_edges: Ints,
    figures: Floats,
    numbers: Bytes,
    flags: Bytes,
    positions: Ints,
    listed: int,
    end: int,
) -> Bytes:
    """The first arguments are a Program's fields, since numba needs a microsecond to recognise a tuple.

    `numbers` is a JSON list, in the order of reading. Each answer ends with `end`, unless that is 0.
    """
    program = Program(text, edges, answer, neighbor, records, record_edges)
    keys = edges[program.neighbor[-1, 1] + 1] - edges[program.neighbor[0, 1]] + 1
    room = len(numbers) + len(positions) * (len(program.text) + flags.shape[1] + BLOCK + listed * keys)
    for case in range(len(positions)):
        for rank in range(listed):
            room += record_edges[positions[case, rank] + 1] - record_edges[positions[case, rank]]
    out = np.empty(room + BLOCK, np.uint8)
    at, number = 0, 1
    for case in range(len(positions)):
        for line in range(len(program.answer)):
            operation, which = program.answer[line, 0], program.answer[line, 1]
            figure = figures[program.answer[line, 2] * len(positions) + case]
            if operation == CHOICE:
                which += int(figure)
            elif operation == FLAG:
                which += figure > program.answer[line, 3]
            at = _put_piece(out, at, program, which)
            if operation in (NUMBER, INTEGER):
                at, number = _put_until(out, at, numbers, number, _COMMA)
                at -= 2 * (operation == INTEGER)
            elif operation == NEIGHBORS:
                for rank in range(listed):
                    at = _separate(out, at)
                    at, number = _put_neighbor(out, at, program, positions[case, rank], numbers, number)
            elif operation == FLAGGED_CELLS:
                for column in range(flags.shape[1]):
                    if flags[case, column]:
                        warning = which + _FLAGS * column + flags[case, column]
                        at = _put_piece(out, _separate(out, at), program, warning)
        out[at] = end
        at += end != 0
    return out[:at]

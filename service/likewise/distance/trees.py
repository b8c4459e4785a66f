"""A sum of oblivious trees: every node of a level asks the same question, so a tree is a small table.

Rows go eight at a time, each in one byte of a word, so a tree has at most eight levels.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import int64, types

from likewise.native import simd
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import inline, kernel, reads, writes

_ROWS, _OUTPUTS = 8, 4  # at once
_EIGHT, _BYTES = ir.VectorType(ir.DoubleType(), _ROWS), ir.VectorType(ir.IntType(8), _ROWS)
_EACH_BYTE = 0x0101010101010101
_SHARES = np.array([1 / max(bits.bit_count(), 1) for bits in range(256)])  # of each bit that is set


class _Arrays(NamedTuple):
    coordinates: Ints  # (trees, depth): what each level asks about
    thresholds: Floats  # (trees, depth): a greater coordinate sets the level's bit in the leaf's number
    leaves: Floats  # (trees, 2 ** depth, outputs)


class Trees(_Arrays):
    @cached_property
    def _program(self) -> tuple[Ints, Floats, Ints, Floats, int]:
        """The distinct questions' coordinates and thresholds, each level's question, and the flat leaves.

        Many trees ask the same, and a row answers each question once.
        """
        distinct, questions = np.unique(self.coordinates + 1j * self.thresholds, return_inverse=True)
        return (
            distinct.real.astype(np.int64),
            distinct.imag.copy(),
            questions.reshape(self.coordinates.shape),
            np.append(self.leaves, np.zeros(_OUTPUTS)),  # room for the last load
            self.leaves.shape[2],
        )

    def predict(self, points: Floats) -> Floats:
        """(rows, width) to (rows, outputs)."""
        sums = np.zeros((len(points), self.leaves.shape[2]))
        self.add_to(sums, points)
        return sums

    def add_to(self, out: Floats, points: Floats, start: int = 0) -> None:
        """Add the predictions to the columns of `out` from `start` on."""
        _add_leaves(points, *self._program, out, start)

    def differences(self, point: Floats, points: Floats) -> Floats:
        """`predict(point) - predict(points)` by coordinate: (rows, width, outputs).

        A tree's difference is shared evenly by the levels at which the two rows part.
        """
        parts = np.zeros((*points.shape, self.leaves.shape[2]))
        _add_differences(point[None], points, *self._program, parts)
        return parts


_PROGRAM = reads("int64"), reads("float64"), reads("int64", 2), reads("float64"), int64


@simd.instruction(types.void)
def _add_four(builder: Any, out: Any, at: Any, source: Any, start: Any) -> None:
    four = ir.VectorType(ir.DoubleType(), _OUTPUTS)
    sums, terms = simd.pointer_to(builder, out, at, four), simd.pointer_to(builder, source, start, four)
    builder.store(builder.fadd(builder.load(sums, align=8), builder.load(terms, align=8)), sums, align=8)


@simd.instruction(types.void)
def _add_eight_if(builder: Any, out: Any, at: Any, source: Any, start: Any, word: Any) -> None:
    """Only the lanes whose byte of `word` is odd."""
    odd = builder.trunc(builder.bitcast(word, _BYTES), ir.VectorType(ir.IntType(1), _ROWS))
    sums, terms = simd.pointer_to(builder, out, at, _EIGHT), simd.pointer_to(builder, source, start, _EIGHT)
    chosen = builder.select(odd, builder.load(terms, align=8), _EIGHT(None))
    builder.store(builder.fadd(builder.load(sums, align=8), chosen), sums, align=8)


@simd.instruction(types.int64)
def _exceed(builder: Any, cells: Any, start: Any, thresholds: Any, at: Any) -> Any:
    """A word with 1 in the byte of each of eight cells that is over the threshold."""
    eight = builder.load(simd.pointer_to(builder, cells, start, _EIGHT), align=8)
    threshold = simd.spread(builder, builder.load(builder.gep(thresholds, [at])), _ROWS)
    return builder.bitcast(builder.zext(builder.fcmp_ordered(">", eight, threshold), _BYTES), ir.IntType(64))


@inline
def _find_leaves(
    points: Floats, program: tuple[Ints, Floats, Ints], cells: Floats, answers: Ints, found: Ints
) -> None:
    """For up to eight `points`, put their leaves of each tree in the bytes of its word of `found`."""
    coordinates, thresholds, questions = program
    for axis in range(len(cells)):
        for row in range(_ROWS):
            cells[axis, row] = points[row, axis] if row < len(points) else -np.inf
    for question in range(len(answers)):
        answers[question] = _exceed(cells, coordinates[question] * _ROWS, thresholds, question)
    for tree in range(len(found)):
        word = 0
        for level in range(8):  # a constant count is unrolled
            if level < questions.shape[1]:
                word |= answers[np.uint64(questions[tree, level])] << level
        found[tree] = word


@kernel(reads("float64", 2), *_PROGRAM, writes("float64", 2), int64, uses=[simd])
def _add_leaves(
    points: Floats,
    coordinates: Ints,
    thresholds: Floats,
    questions: Ints,
    leaves: Floats,
    outputs: int,
    out: Floats,
    start: int,
) -> None:
    """Trees are added in their order, so a row's sums do not depend on its company."""
    program, cells = (coordinates, thresholds, questions), np.empty((coordinates[-1] + 1, _ROWS))
    answers, found = np.empty(len(thresholds), np.int64), np.empty(len(questions), np.int64)
    sums, size = np.zeros((_ROWS, _OUTPUTS)), outputs << questions.shape[1]
    for first in range(0, len(points), _ROWS):
        rows = min(_ROWS, len(points) - first)
        _find_leaves(points[first : first + rows], program, cells, answers, found)
        for output in range(0, outputs, _OUTPUTS):
            lanes = min(_OUTPUTS, outputs - output)  # the others hold sums of no use
            for row in range(rows):
                for lane in range(lanes):
                    sums[row, lane] = out[first + row, start + output + lane]
            for tree in range(len(found)):
                word, base = found[tree], tree * size + output
                if rows == 1:
                    _add_four(sums, 0, leaves, base + word * outputs)
                    continue
                for row in range(_ROWS):
                    _add_four(sums, row * _OUTPUTS, leaves, base + (word >> 8 * row & 255) * outputs)
            for row in range(rows):
                for lane in range(lanes):
                    out[first + row, start + output + lane] = sums[row, lane]


@kernel(reads("float64", 2), reads("float64", 2), *_PROGRAM, writes("float64", 3), uses=[simd])
def _add_differences(
    point: Floats,
    points: Floats,
    coordinates: Ints,
    thresholds: Floats,
    questions: Ints,
    leaves: Floats,
    outputs: int,
    parts: Floats,
) -> None:
    program, cells = (coordinates, thresholds, questions), np.empty((coordinates[-1] + 1, _ROWS))
    (trees, depth), answers = questions.shape, np.empty(len(thresholds), np.int64)
    own, found = np.empty(trees, np.int64), np.empty(trees, np.int64)
    _find_leaves(point, program, cells, answers, own)
    gaps, sums = np.empty((outputs, _ROWS)), np.empty((points.shape[1], outputs, _ROWS))
    for first in range(0, len(points), _ROWS):
        rows, sums[:] = min(_ROWS, len(points) - first), 0.0
        _find_leaves(points[first : first + rows], program, cells, answers, found)
        for tree in range(trees):
            parted, base = found[tree] ^ own[tree] * _EACH_BYTE, (tree << depth) * outputs
            for output in range(outputs):
                value = leaves[base + own[tree] * outputs + output]
                for row in range(_ROWS):
                    other = leaves[np.uint64(base + (found[tree] >> 8 * row & 255) * outputs + output)]
                    gaps[output, row] = (value - other) * _SHARES[np.uint64(parted >> 8 * row & 255)]
            for level in range(depth):
                at = coordinates[questions[tree, level]] * outputs
                for output in range(outputs):
                    _add_eight_if(sums, (at + output) * _ROWS, gaps, output * _ROWS, parted >> level)
        for row in range(rows):
            parts[first + row] = sums[:, :, row]

"""A sum of oblivious trees: every node of a level asks the same question, so a tree is a small table."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from likewise.native.arrays import Floats, Ints
from likewise.native.jit import inline, kernel, reads, writes

_FEW_ROWS, _BLOCK = 8, 128


class Trees(NamedTuple):
    coordinates: Ints  # (trees, depth): what each level asks about
    thresholds: Floats  # (trees, depth): a greater coordinate sets the level's bit in the leaf's number
    leaves: Floats  # (trees, 2 ** depth, outputs)

    def predict(self, points: Floats) -> Floats:
        """(rows, width) to (rows, outputs)."""
        sums = np.zeros((len(points), self.leaves.shape[2]))
        self.add_to(sums, points)
        return sums

    def add_to(self, out: Floats, points: Floats, start: int = 0) -> None:
        """Add the predictions to the columns of `out` from `start` on."""
        add = _add_leaves if len(points) < _FEW_ROWS else _add_leaves_by_blocks
        add(points, *self, out, start)

    def differences(self, point: Floats, points: Floats) -> Floats:
        """`predict(point) - predict(points)` by coordinate: (rows, width, outputs).

        A tree's difference is shared evenly by the levels at which the two rows part.
        """
        parts = np.zeros((*points.shape, self.leaves.shape[2]))
        _add_differences(point, points, *self, parts)
        return parts


_TREES = reads("int64", 2), reads("float64", 2), reads("float64", 3)


@inline
def _leaf(point: Floats, coordinates: Ints, thresholds: Floats, tree: int) -> int:
    leaf = 0
    for level in range(coordinates.shape[1]):
        leaf |= int(point[coordinates[tree, level]] > thresholds[tree, level]) << level
    return leaf


@kernel(reads("float64", 2), *_TREES, writes("float64", 2), int64)
def _add_leaves(
    points: Floats, coordinates: Ints, thresholds: Floats, leaves: Floats, out: Floats, start: int
) -> None:
    for row in range(len(points)):
        point = points[row]
        for tree in range(len(leaves)):
            leaf = _leaf(point, coordinates, thresholds, tree)
            for output in range(leaves.shape[2]):
                out[row, start + output] += leaves[tree, leaf, output]


@kernel(reads("float64", 2), *_TREES, writes("float64", 2), int64)
def _add_leaves_by_blocks(
    points: Floats, coordinates: Ints, thresholds: Floats, leaves: Floats, out: Floats, start: int
) -> None:
    """The same sums in the same order, with each question put to many rows at once."""
    width, outputs = coordinates.max() + 1, leaves.shape[2]
    cells, sums, leaf = np.empty((width, _BLOCK)), np.empty((outputs, _BLOCK)), np.empty(_BLOCK, np.uint64)
    for first in range(0, len(points), _BLOCK):
        rows = min(_BLOCK, len(points) - first)
        for row in range(rows):
            cells[:, row] = points[first + row, :width]
            sums[:, row] = out[first + row, start : start + outputs]
        for tree in range(len(leaves)):
            leaf[:rows] = 0
            for level in range(coordinates.shape[1]):
                asked, threshold, bit = (
                    cells[coordinates[tree, level]],
                    thresholds[tree, level],
                    uint64(1 << level),
                )
                for row in range(rows):
                    leaf[row] |= bit if asked[row] > threshold else uint64(0)
            for output in range(outputs):
                for row in range(rows):
                    sums[output, row] += leaves[tree, leaf[row], output]
        for row in range(rows):
            out[first + row, start : start + outputs] = sums[:, row]


@kernel(reads("float64"), reads("float64", 2), *_TREES, writes("float64", 3))
def _add_differences(
    point: Floats, points: Floats, coordinates: Ints, thresholds: Floats, leaves: Floats, parts: Floats
) -> None:
    for tree in range(len(leaves)):
        own = _leaf(point, coordinates, thresholds, tree)
        for row in range(len(points)):
            other, partings = _leaf(points[row], coordinates, thresholds, tree), 0
            for level in range(coordinates.shape[1]):
                partings += (own ^ other) >> level & 1
            for level in range(coordinates.shape[1]):
                if (own ^ other) >> level & 1:
                    for output in range(parts.shape[2]):
                        gap = leaves[tree, own, output] - leaves[tree, other, output]
                        parts[row, coordinates[tree, level], output] += gap / partings

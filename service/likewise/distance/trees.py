"""A sum of oblivious trees: every node of a level asks the same question, so a tree is a small table."""

from typing import NamedTuple

import numpy as np
from numba import int64

from likewise.native.arrays import Floats, Ints
from likewise.native.jit import inline, kernel, reads, writes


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
        _add_leaves(points, *self, out, start)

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

"""Coordinates that see columns together, and their share of a distance in the user's columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numpy.typing import NDArray

from likewise.distance.additive_model import AdditiveModel
from likewise.distance.named_arrays import from_arrays, to_arrays
from likewise.distance.trees import Trees
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, reads

_CURVES, _TREES = "score_curve_", "score_tree_"


class Score(NamedTuple):
    """A small model's output, as further coordinates of a Manhattan distance."""

    additive: AdditiveModel  # of the columns
    trees: Trees | None  # of the space's own coordinates

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Score | None":
        additive = from_arrays(AdditiveModel, arrays, _CURVES)
        return additive and cls(additive, from_arrays(Trees, arrays, _TREES))

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return to_arrays(self.additive, _CURVES) | to_arrays(self.trees, _TREES)

    def add_to(self, out: Floats, values: Floats, points: Floats, start: int = 0) -> None:
        """Add the score to `out` from column `start` on. `points` begin with the own coordinates."""
        self.additive.add_to(out, values, start)
        if self.trees:
            self.trees.add_to(out, points, start)

    def times(self, matrix: Floats) -> "Score":
        return Score(
            self.additive.times(matrix),
            self.trees and self.trees._replace(leaves=self.trees.leaves @ matrix),
        )

    def gaps(self, values: Floats, points: Floats, source_columns: Ints, columns: int) -> Floats:
        """What this adds to the distance from the first row to each other: (rows - 1, columns).

        A coordinate's gap is shared by the columns that widen it, in proportion. So no share is
        negative, and a column in which two rows agree has none.
        """
        by_axis = (
            self.trees.differences(points[0], points[1:]) if self.trees else np.empty((len(points) - 1, 0, 0))
        )
        return _shared_gaps(
            self.additive.terms(values), self.additive.columns, by_axis, source_columns, columns
        )


@kernel(reads("float64", 3), reads("int64"), reads("float64", 3), reads("int64"), int64)
def _shared_gaps(
    terms: Floats, curve_columns: Ints, by_axis: Floats, source_columns: Ints, columns: int
) -> Floats:
    """`terms` are each row's, by curve. `by_axis` are the trees' differences from the first row."""
    gaps, parts = np.zeros((len(by_axis), columns)), np.empty(columns)
    for row in range(len(gaps)):
        for output in range(terms.shape[2]):
            parts[:] = 0.0
            for curve, column in enumerate(curve_columns):
                parts[column] += terms[0, curve, output] - terms[row + 1, curve, output]
            for axis in range(by_axis.shape[1]):
                parts[source_columns[axis]] += by_axis[row, axis, output]
            whole, widening = parts.sum(), 0.0
            for column in range(columns):
                parts[column] = max(parts[column] * np.sign(whole), 0.0)
                widening += parts[column]
            for column in range(columns if widening > 0 else 0):
                gaps[row, column] += parts[column] * abs(whole) / widening
    return gaps

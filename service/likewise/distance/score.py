"""Coordinates that see columns together, and their share of a distance in the user's columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.distance.additive_model import AdditiveModel
from likewise.distance.named_arrays import from_arrays, to_arrays
from likewise.distance.trees import Trees
from likewise.native.arrays import Floats, Ints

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
        terms = self.additive.terms(values)
        parts = np.zeros((len(values) - 1, columns, self.additive.outputs))
        parts[:, self.additive.columns] = terms[:1] - terms[1:]
        if self.trees:
            owned = 1.0 * (np.arange(columns)[:, None] == source_columns)
            parts += owned @ self.trees.differences(points[0], points[1:])
        whole = parts.sum(axis=1, keepdims=True)
        widening = np.maximum(parts * np.sign(whole), 0)
        totals = widening.sum(axis=1, keepdims=True)
        return np.asarray((widening * np.abs(whole) / np.where(totals > 0, totals, 1)).sum(axis=2))

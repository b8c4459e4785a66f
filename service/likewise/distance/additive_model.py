"""A sum of one curve for each column. Serving evaluates it; training/score_learning/ fits it."""

from typing import NamedTuple

import numpy as np
from numba import int64

from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, reads, writes


class AdditiveModel(NamedTuple):
    """Curve c has `knots[edges[c] : edges[c + 1]]` and is flat beyond them.

    A category's knots are its positions, and one more for an unseen category, whose value is 0.
    There is no intercept, since only differences between rows are used.
    """

    columns: Ints  # (curves,)
    edges: Ints  # (curves + 1,)
    knots: Floats
    values: Floats  # (knots, outputs)
    blanks: Floats  # (curves, outputs): for a missing cell

    @property
    def outputs(self) -> int:
        return int(self.values.shape[1])

    def predict(self, rows: Floats) -> Floats:
        """(rows, columns) to (rows, outputs)."""
        sums = np.zeros((len(rows), self.outputs))
        self.add_to(sums, rows)
        return sums

    def add_to(self, out: Floats, rows: Floats, start: int = 0) -> None:
        """Add the predictions to the columns of `out` from `start` on."""
        _add_terms(rows, *self, out, start, 0)

    def terms(self, rows: Floats) -> Floats:
        """Each curve's part of `predict`: (rows, curves, outputs)."""
        terms = np.zeros((len(rows), self.blanks.size))
        _add_terms(rows, *self, terms, 0, self.outputs)
        return terms.reshape(len(rows), *self.blanks.shape)

    def times(self, factor: Floats | float) -> "AdditiveModel":
        """`factor` is a number, or a matrix from these outputs to others."""
        return self._replace(values=np.dot(self.values, factor), blanks=np.dot(self.blanks, factor))

    def minus(self, other: "AdditiveModel") -> "AdditiveModel":
        """`other` has the same knots."""
        return self._replace(values=self.values - other.values, blanks=self.blanks - other.blanks)


@kernel(
    *(reads("float64", 2), reads("int64"), reads("int64"), reads("float64")),
    *(reads("float64", 2), reads("float64", 2), writes("float64", 2), int64, int64),
    _nrt=False,
)
def _add_terms(
    rows: Floats,
    columns: Ints,
    edges: Ints,
    knots: Floats,
    values: Floats,
    blanks: Floats,
    out: Floats,
    start: int,
    stride: int,
) -> None:
    """Curve c is added to the columns of `out` from `start + c * stride` on."""
    for row in range(len(rows)):
        for curve in range(len(columns)):
            cell, slot = rows[row, columns[curve]], start + curve * stride
            if np.isnan(cell):
                for output in range(values.shape[1]):
                    out[row, slot + output] += blanks[curve, output]
                continue
            at, remaining = edges[curve], edges[curve + 1] - edges[curve] - 1
            while remaining > 1:
                half = remaining >> 1
                at += half if knots[at + half] <= cell else 0
                remaining -= half
            along = min(max((cell - knots[at]) / (knots[at + 1] - knots[at]), 0.0), 1.0)
            for output in range(values.shape[1]):
                out[row, slot + output] += (1 - along) * values[at, output] + along * values[at + 1, output]

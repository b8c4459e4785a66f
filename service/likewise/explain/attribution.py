"""A distance taken apart into the user's columns."""

from functools import cached_property

import numpy as np
from numba import boolean, int64

from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, reads
from likewise.predict.snapshot import Snapshot
from likewise.search.metric import distance_terms, norms

_SAMPLE_ROWS = 512
_BLOCK_CELLS = 1 << 18


class Attribution:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._metric = snapshot.manifest.settings.metric
        self._own_space = snapshot.space.with_score(None)  # scans of many rows leave the score out
        self._sample = snapshot.rows.sample(_SAMPLE_ROWS)

    @cached_property
    def _sample_points(self) -> Floats:
        return self._own_space.transform(self._snapshot.values[self._sample])

    def shares(self, case: Floats, positions: Ints) -> Floats:
        """Each column's share of the distance from a row of values to each stored row: (rows, columns)."""
        space, values = (
            self._snapshot.space,
            np.concatenate([case, self._snapshot.values.take(positions, axis=0)]),
        )
        points = self._own_space.transform(values)
        terms = self._by_column(points[:1], points[1:])
        if space.score:
            terms += space.score.gaps(values, points, space.source_columns, terms.shape[1])
        if self._metric == "chebyshev":  # the widest gap is the whole distance
            terms = np.where(terms == terms.max(axis=1, keepdims=True), terms, 0.0)
        totals = terms.sum(axis=1, keepdims=True)
        return np.asarray(terms / np.where(totals > 0, totals, 1.0))

    def contrast(self, case: Floats, outcome: float, near: Ints) -> Floats:
        """How far each column sets the case apart from rows of other outcomes, rather than of its own.

        A cheap guess at which columns count, from a sample of rows and the case's `near` ones.
        """
        snapshot = self._snapshot
        points = self._own_space.transform(np.concatenate([case, snapshot.values.take(near, axis=0)]))
        terms = self._by_column(points[:1], np.concatenate([self._sample_points, points[1:]]))
        targets = snapshot.targets[np.concatenate([self._sample, near])]
        return _contrast(
            terms, 1.0 * (targets != outcome) if snapshot.manifest.target.classes else abs(targets - outcome)
        )

    def nearest_other(self, case: Floats, label: float) -> tuple[float, int] | None:
        """The distance and position of the nearest stored row that is not of class `label`."""
        snapshot = self._snapshot
        for reach in (64, 1024):
            distances, positions = snapshot.neighbors(case, min(reach, snapshot.rows.count), threads=1)
            others = (snapshot.targets[positions[0]] != label).nonzero()[0]
            if len(others):
                return float(distances[0, others[0]]), int(positions[0, others[0]])
        # Deep inside one class, a pass over the other rows is cheaper than an ever wider search.
        point = snapshot.space.transform(case)
        block, best = max(_BLOCK_CELLS // snapshot.space.width, 1), []
        others = snapshot.rows.positions()[snapshot.targets[snapshot.rows.positions()] != label]
        for start in range(0, len(others), block):
            rows = others[start : start + block]
            lengths = norms(snapshot.space.transform(snapshot.values[rows]) - point, self._metric)
            best.append((float(lengths.min()), int(rows[lengths.argmin()])))
        return min(best, key=lambda each: each[0], default=None)

    def _by_column(self, point: Floats, points: Floats) -> Floats:
        terms, columns = distance_terms(points - point, self._metric), len(self._snapshot.manifest.columns)
        return _combined(terms, self._own_space.source_columns, columns, self._metric == "chebyshev")


@kernel(reads("float64", 2), reads("int64"), int64, boolean)
def _combined(terms: Floats, source_columns: Ints, columns: int, widest: bool) -> Floats:
    """The sum of each column's terms, or the `widest` of them."""
    out = np.zeros((len(terms), columns))
    for row in range(len(terms)):
        for axis, column in enumerate(source_columns):
            so_far, term = out[row, column], terms[row, axis]
            out[row, column] = max(so_far, term) if widest else so_far + term
    return out


@kernel(reads("float64", 2), reads("float64"))
def _contrast(terms: Floats, apart: Floats) -> Floats:
    """Each column's covariance with how far `apart` the rows' outcomes lie, standardised."""
    (rows, columns), centre, spread = terms.shape, apart.mean(), apart.std()
    means, squares, products, largest = np.zeros(columns), np.zeros(columns), np.zeros(columns), 0.0
    for row in range(rows):
        for column in range(columns):
            means[column] += terms[row, column]
            largest = max(largest, terms[row, column])
    scale = 1 / largest if largest else 1.0
    for row in range(rows):
        for column in range(columns):
            squares[column] += ((terms[row, column] - means[column] / rows) * scale) ** 2
            products[column] += terms[row, column] * scale * (apart[row] - centre)
    # The second part keeps a heavily weighted column in view when it counts only jointly with another.
    for column in range(columns):
        products[column] = products[column] / rows / (spread or 1.0) + 0.05 * np.sqrt(squares[column] / rows)
    return products

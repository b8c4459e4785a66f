"""A distance taken apart into the user's columns."""

from functools import cached_property

import numpy as np

from likewise.native.arrays import Floats, Ints
from likewise.predict.snapshot import Snapshot
from likewise.search.metric import distance_terms, norms

_SAMPLE_ROWS = 512
_BLOCK_CELLS = 1 << 18


class Attribution:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._metric = snapshot.manifest.settings.metric
        self._own_space = snapshot.space.with_score(None)  # scans of many rows leave the score out
        sources = snapshot.space.source_columns
        self._order = np.argsort(sources, kind="stable")
        self._source_columns, self._starts = np.unique(sources[self._order], return_index=True)
        self._sample = snapshot.rows.sample(_SAMPLE_ROWS)

    @cached_property
    def _sample_points(self) -> Floats:
        return self._points(self._sample)

    def shares(self, case: Floats, positions: Ints) -> Floats:
        """Each column's share of the distance from a row of values to each stored row: (rows, columns)."""
        space, values = self._snapshot.space, np.concatenate([case, self._snapshot.values[positions]])
        points = self._own_space.transform(values)
        terms = self._by_column(points[:1], points[1:])
        if space.score:
            terms += space.score.gaps(values, points, space.source_columns, terms.shape[1])
        if self._metric == "chebyshev":  # the widest gap is the whole distance
            terms = np.where(terms == terms.max(axis=1, keepdims=True), terms, 0.0)
        totals = terms.sum(axis=1, keepdims=True)
        return np.asarray(terms / np.where(totals > 0, totals, 1.0))

    def contrast(self, point: Floats, outcome: float, near: Ints) -> Floats:
        """How far each column sets the case apart from rows of other outcomes, rather than of its own.

        A cheap guess at which columns count, from a sample of rows and the case's `near` ones.
        """
        terms = self._by_column(point, np.concatenate([self._sample_points, self._points(near)]))
        terms /= terms.max() or 1.0
        targets = self._snapshot.targets[np.append(self._sample, near)]
        classes = self._snapshot.manifest.target.classes
        apart = 1.0 * (targets != outcome) if classes else abs(targets - outcome)
        apart = (apart - apart.mean()) / (apart.std() or 1.0)
        # The second part keeps a heavily weighted column in view when it counts only jointly with another.
        return np.asarray((terms * apart[:, None]).mean(axis=0) + 0.05 * terms.std(axis=0))

    def nearest_other(self, case: Floats, label: float) -> tuple[float, int] | None:
        """The distance and position of the nearest stored row that is not of class `label`."""
        snapshot = self._snapshot
        for reach in (64, 1024):
            distances, positions = snapshot.neighbors(case, min(reach, snapshot.rows.count), threads=1)
            others = np.flatnonzero(snapshot.targets[positions[0]] != label)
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

    def _points(self, positions: Ints) -> Floats:
        return self._own_space.transform(self._snapshot.values[positions])

    def _by_column(self, point: Floats, points: Floats) -> Floats:
        combine = np.maximum if self._metric == "chebyshev" else np.add
        terms = np.zeros((len(points), len(self._snapshot.manifest.columns)))
        by_axis = distance_terms(points - point[..., : points.shape[1]], self._metric)[:, self._order]
        terms[:, self._source_columns] = combine.reduceat(by_axis, self._starts, 1)
        return terms

"""A distance taken apart into the user's columns."""

from collections.abc import Callable

import numpy as np

from likewise.explain.column_profiles import spaced
from likewise.native.arrays import Bools, Floats, Ints
from likewise.predict.snapshot import Snapshot

_SAMPLE_ROWS = 512
_BRIDGES = 24
_BLOCK_CELLS = 1 << 18


class Attribution:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._metric = snapshot.manifest.settings.metric
        self._order = np.argsort(snapshot.space.owners, kind="stable")
        self._owners, self._starts = np.unique(snapshot.space.owners[self._order], return_index=True)
        self._sample = spaced(len(snapshot.values), _SAMPLE_ROWS)
        self._sample_points = self._points(self._sample)

    def shares(self, point: Floats, positions: Ints) -> Floats:
        """Each column's share of the distance to each stored row: (rows, columns)."""
        terms = self._by_column(point, self._points(positions))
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
        apart = (
            1.0 * (targets != outcome) if self._snapshot.manifest.target.classes else abs(targets - outcome)
        )
        apart = (apart - apart.mean()) / (apart.std() or 1.0)
        # The second part keeps a heavily weighted column in view when it counts only jointly with another.
        return np.asarray((terms * apart[:, None]).mean(axis=0) + 0.05 * terms.std(axis=0))

    def bridges(
        self, point: Floats, near: Ints, wanted: Callable[[Floats], Bools], columns: list[int]
    ) -> list[tuple[int, list[int]]]:
        """Rows with a `wanted` target that differ from the case mainly in two of `columns`, and which two."""
        rows = np.union1d(self._sample, near)
        rows = rows[wanted(self._snapshot.targets[rows])]
        terms = self._by_column(point, self._points(rows))
        widest = np.array(columns)[np.argsort(-terms[:, columns], axis=1, kind="stable")[:, :2]]
        left_over = terms.sum(axis=1) - 0.95 * np.take_along_axis(terms, widest, axis=1).sum(axis=1)
        best = np.argsort(left_over, kind="stable")[:_BRIDGES]
        return list(zip(rows[best].tolist(), widest[best].tolist(), strict=True))

    def nearest_other(self, case: Floats, label: float) -> tuple[float, int] | None:
        """The distance and position of the nearest stored row that is not of class `label`."""
        snapshot = self._snapshot
        for reach in (64, 1024):
            distances, positions = snapshot.neighbors(case, min(reach, len(snapshot.values)), threads=1)
            others = np.flatnonzero(snapshot.targets[positions[0]] != label)
            if len(others):
                return float(distances[0, others[0]]), int(positions[0, others[0]])
        # Deep inside one class, a pass over the other rows is cheaper than an ever wider search.
        point = snapshot.space.transform(case)
        block, best = max(_BLOCK_CELLS // snapshot.space.width, 1), []
        for start in range(0, len(snapshot.values), block):
            rows = start + np.flatnonzero(snapshot.targets[start : start + block] != label)
            if len(rows):
                lengths = self._lengths(self._terms(point, self._points(rows)))
                best.append((float(lengths.min()), int(rows[lengths.argmin()])))
        return min(best, default=None)

    def _points(self, positions: Ints) -> Floats:
        return self._snapshot.space.transform(self._snapshot.values[positions])

    def _terms(self, point: Floats, points: Floats) -> Floats:
        gaps: Floats = np.abs(points - point)
        return (
            gaps * gaps
            if self._metric == "euclidean"
            else np.sign(gaps)
            if self._metric == "hamming"
            else gaps
        )

    def _lengths(self, terms: Floats) -> Floats:
        total: Floats = terms.max(axis=1) if self._metric == "chebyshev" else terms.sum(axis=1)
        if self._metric == "hamming":
            return total / int(terms.shape[1])
        return np.sqrt(total) if self._metric == "euclidean" else total

    def _by_column(self, point: Floats, points: Floats) -> Floats:
        combine = np.maximum if self._metric == "chebyshev" else np.add
        terms = np.zeros((len(points), len(self._snapshot.manifest.columns)))
        terms[:, self._owners] = combine.reduceat(self._terms(point, points)[:, self._order], self._starts, 1)
        return terms

"""Searching for stored rows as if they were new cases."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions
from likewise.rows.sampling import even_sample
from likewise.search.index import Index

ROWS_LEFT_OUT = 2000


class FittedFold(NamedTuple):
    train: Ints
    test: Ints
    space: Space


class HoldoutSearch:
    """A row finds only the rows that its fold learnt from or, without `folds`, any row but itself."""

    def __init__(self, snapshot: Snapshot, folds: Sequence[FittedFold] = ()) -> None:
        self.snapshot = snapshot
        self.folds = [fold for fold in folds if len(fold.train) >= snapshot.k]
        metric = snapshot.manifest.settings.metric
        self._indexes = [
            Index.build(fold.space.transform(snapshot.values[fold.train]), metric) for fold in self.folds
        ]
        parts = [fold.test for fold in self.folds] or [np.arange(len(snapshot.values))]
        self.rows: Ints = np.sort(np.concatenate(parts))  # those that can be answered

    def predictions(self) -> Predictions:
        """Answers for a sample of the rows."""
        rows = self.rows[even_sample(len(self.rows), ROWS_LEFT_OUT)]
        result = self.snapshot.vote(self.snapshot.values[rows], *self.query(rows, self.snapshot.k))
        return Predictions(rows, result.outcomes, result.shares, result.spreads)

    def query(self, rows: Ints, count: int) -> tuple[Floats, Ints]:
        """Distances and stored positions of up to `count` neighbours for each of `rows`."""
        snapshot, values = self.snapshot, self.snapshot.values[rows]
        if not self.folds:
            if snapshot.k == len(snapshot.values):  # every row votes on every case, and none can be spared
                return snapshot.neighbors(values, snapshot.k)
            return snapshot.neighbors(values, min(count, len(snapshot.values) - 1), without=rows)
        count = min(count, *(len(fold.train) for fold in self.folds))
        distances, positions = np.empty((len(rows), count)), np.empty((len(rows), count), np.int64)
        for fold, index in zip(self.folds, self._indexes, strict=True):
            if (own := np.isin(rows, fold.test)).any():
                distances[own], nearest = index.query(fold.space.transform(values[own]), count)
                positions[own] = fold.train[nearest]
        return distances, positions

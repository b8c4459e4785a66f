"""Searching for stored rows as if they were new cases."""

from collections.abc import Sequence

import numpy as np

from likewise.core.engine import Engine, leave_out
from likewise.search.arrays import Floats, Ints
from likewise.search.index import Index


class HoldoutSearch:
    """A row finds only the rows that its fold learnt from or, without `folds`, any row but itself."""

    def __init__(self, engine: Engine, folds: Sequence[tuple[Ints, Ints]] = ()) -> None:
        self.engine = engine
        self._folds = [
            (learning, answered, Index.build(self._points(learning), engine.manifest.settings.metric))
            for learning, answered in folds
            if len(learning) >= engine.k
        ]
        parts = [answered for _, answered, _ in self._folds] or [np.arange(len(engine.values))]
        self.rows: Ints = np.sort(np.concatenate(parts))  # those that can be answered

    def query(self, rows: Ints, count: int) -> tuple[Floats, Ints]:
        """Distances and stored positions of up to `count` neighbours for each of `rows`."""
        if not self._folds:
            reach = min(count + 1, len(self.engine.values))
            found = self.engine.index.query(self._points(rows), reach)
            # Where every row votes on every case, none can be spared.
            return leave_out(*found, rows) if reach > self.engine.k else found
        count = min(count, *(len(learning) for learning, _, _ in self._folds))
        distances, positions = np.empty((len(rows), count)), np.empty((len(rows), count), np.int64)
        for learning, answered, index in self._folds:
            if (own := np.isin(rows, answered)).any():
                distances[own], nearest = index.query(self._points(rows[own]), count)
                positions[own] = learning[nearest]
        return distances, positions

    def _points(self, rows: Ints) -> Floats:
        return self.engine.space.transform(self.engine.values[rows])

"""The index: built from points, asked for the k nearest."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from numba import int64
from numpy.typing import NDArray

from likewise.search.arrays import Floats, Ints, Metric
from likewise.search.jit import kernel, reads, writes
from likewise.search.threads import share_out, usable_cores


class Index:
    """Exact search. Distances are float64, and equal distances go to the lower position."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], metric: Metric) -> None:
        """Reopen an index from the `arrays` of one that was built."""
        self.arrays = arrays
        self._metric = get_args(Metric).index(metric)

    @classmethod
    def build(cls, points: Floats, metric: Metric) -> "Index":
        """Index finite `points` of shape (rows, coordinates)."""
        return cls({"points": np.ascontiguousarray(points)}, metric)

    def query(self, queries: Floats, k: int, *, threads: int | None = None) -> tuple[Floats, Ints]:
        """Distances and positions, each (queries, k), nearest first. `queries` is C-ordered."""
        distances = np.empty((len(queries), k))
        positions = np.empty((len(queries), k), np.int64)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            _scan(self.arrays["points"], self._metric, queries[part], distances[part], positions[part])

        if len(queries) < 64 or threads == 1:
            work(0, len(queries))
        else:
            share_out(work, len(queries), threads or usable_cores())
        return distances, positions


@kernel(reads("float64", 2), int64, reads("float64", 2), writes("float64", 2), writes("int64", 2))
def _scan(points: Floats, metric: int, queries: Floats, distances: Floats, positions: Ints) -> None:
    distances[:] = np.inf
    width = points.shape[1]
    for query in range(len(queries)):
        for row in range(len(points)):
            total = 0.0
            for axis in range(width):
                gap = abs(points[row, axis] - queries[query, axis])
                if metric == 2:
                    total = max(total, gap)
                else:
                    total += gap * gap if metric == 0 else gap if metric == 1 else gap > 0
            total = np.sqrt(total) if metric == 0 else total / width if metric == 3 else total
            slot = distances.shape[1] - 1
            if total < distances[query, slot]:
                while slot and total < distances[query, slot - 1]:
                    distances[query, slot] = distances[query, slot - 1]
                    positions[query, slot] = positions[query, slot - 1]
                    slot -= 1
                distances[query, slot] = total
                positions[query, slot] = row

"""The index: built from points, asked for the k nearest."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from likewise.search.arrays import Floats, Ints, Metric
from likewise.search.threads import share_out, usable_cores
from likewise.search.walk import answer


class Index:
    """Exact search. Distances are float64, and equal distances go to the lower position."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], metric: Metric) -> None:
        """Reopen an index from the `arrays` of one that was built."""
        self.arrays = arrays
        self._rows, self._width = arrays["points"].shape
        parts = (arrays[name] for name in ("points", "next_copy", "frame", "tree"))
        self._index = (get_args(Metric).index(metric), *parts)

    @classmethod
    def build(cls, points: Floats, metric: Metric) -> "Index":
        """Index finite `points` of shape (rows, coordinates). They are kept, not copied: leave them as they are."""
        from likewise.search.build import build_arrays

        return cls(build_arrays(points), metric)

    def query(self, queries: Floats, k: int, *, threads: int | None = None) -> tuple[Floats, Ints]:
        """Distances and positions, each (queries, k), nearest first. `queries` is C-ordered."""
        count, width = queries.shape
        if width != self._width or not 0 < k <= self._rows:
            raise ValueError(
                f"Cannot find {k} rows of width {width} among {self._rows} of width {self._width}."
            )
        distances, positions = np.empty((count, k)), np.empty((count, k), np.int64)
        if count < 256 or threads == 1:
            answer(*self._index, queries, distances, positions)
            return distances, positions

        def work(start: int, stop: int) -> None:
            answer(*self._index, queries[start:stop], distances[start:stop], positions[start:stop])

        share_out(work, count, threads or usable_cores())
        return distances, positions

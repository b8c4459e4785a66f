"""The index: built from points, asked for the k nearest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from likewise.search.arrays import Floats, Ints, Metric
from likewise.search.threads import share_out, usable_cores
from likewise.search.walk import answer

# Roughly in nanoseconds.
_COST_PER_NEIGHBOUR = 50
_COST_OF_THREAD = 100_000


class Index:
    """Exact search. Distances are float64, and equal distances go to the lower position."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], metric: Metric) -> None:
        """Reopen an index from the `arrays` of one that was built."""
        self.arrays = arrays
        self._rows, self._width = arrays["points"].shape
        parts = (arrays[name] for name in ("points", "next_copy", "frame", "tree"))
        self._answer: Callable[..., None] = partial(answer, get_args(Metric).index(metric), *parts)
        # A guess at one query's work: the share of rows that a tree must scan grows fast with the width.
        self._scan_cost = min(self._rows, 64 << self._width // 2) * self._width // 32

    @classmethod
    def build(cls, points: Floats, metric: Metric) -> "Index":
        """Index finite `points` of shape (rows, coordinates). They are not copied, so do not change them."""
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
        if threads is None and count > 1:
            threads = min(
                usable_cores(), count * (self._scan_cost + _COST_PER_NEIGHBOUR * k) // _COST_OF_THREAD
            )
        if count < 2 or not threads or threads == 1:
            self._answer(queries, distances, positions)
            return distances, positions

        def work(start: int, stop: int) -> None:
            self._answer(queries[start:stop], distances[start:stop], positions[start:stop])

        share_out(work, count, min(threads, count))
        return distances, positions

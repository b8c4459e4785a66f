"""The index: built from points, asked for the k nearest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from likewise.native.arrays import Floats, Ints
from likewise.native.threads import parallel_ranges, usable_cores
from likewise.search.metric import Metric
from likewise.search.traversal import answer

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

    def query(
        self,
        queries: Floats,
        k: int,
        *,
        threads: int | None = None,
        transform: Callable[[Floats], Floats] | None = None,
    ) -> tuple[Floats, Ints]:
        """Distances and positions, each (queries, k), nearest first. `queries` is C-ordered.

        `transform` turns some of `queries` into points, so that threads share that work too.
        """
        count = len(queries)
        if threads is None and count > 1:
            cost = count * (self._scan_cost + _COST_PER_NEIGHBOUR * k)
            threads = min(usable_cores(), cost // _COST_OF_THREAD)
        if count > 1 and threads and threads > 1:
            return self._in_parts(queries, k, min(threads, count), transform)
        queries = transform(queries) if transform else queries
        width = queries.shape[1]
        if width != self._width or not 0 < k <= self._rows:
            raise ValueError(
                f"Cannot find {k} rows of width {width} among {self._rows} of width {self._width}."
            )
        distances, positions = np.empty((count, k)), np.empty((count, k), np.int64)
        self._answer(queries, distances, positions)
        return distances, positions

    def _in_parts(
        self, queries: Floats, k: int, threads: int, transform: Callable[[Floats], Floats] | None
    ) -> tuple[Floats, Ints]:
        distances, positions = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            distances[part], positions[part] = self.query(queries[part], k, threads=1, transform=transform)

        parallel_ranges(work, len(queries), threads)
        return distances, positions

"""The index: built from points, asked for the k nearest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from likewise.native.arrays import Bools, Floats, Ints
from likewise.native.threads import parallel_ranges, usable_cores
from likewise.search.metric import Metric
from likewise.search.traversal import answer

Transform = Callable[[Floats], Floats]

# Roughly in nanoseconds.
_COST_PER_NEIGHBOUR = 50
_COST_OF_THREAD = 100_000
_NO_MASK, _NO_LIMITS = np.empty(0, np.bool_), np.empty(0)


class Index:
    """Exact search. Distances are float64, and equal distances go to the lower position."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]], metric: Metric, mask: Bools = _NO_MASK) -> None:
        """Reopen an index from the `arrays` of one that was built. With a `mask`, only its rows are found."""
        self.arrays, self.metric, self.mask = arrays, metric, mask
        rows, self._width = arrays["points"].shape
        self.count = int(np.count_nonzero(mask)) if len(mask) else rows
        parts = [*(arrays[name] for name in ("points", "next_copy", "frame", "tree")), mask]
        self._answer: Callable[..., None] = partial(answer, get_args(Metric).index(metric), *parts)
        # A guess at one query's work: the share of rows that a tree must scan grows fast with the width.
        self._scan_cost = min(rows, 64 << self._width // 2) * self._width // 32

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
        transform: Transform | None = None,
        limits: Floats = _NO_LIMITS,
    ) -> tuple[Floats, Ints]:
        """Distances and positions, each (queries, k), nearest first. `queries` is C-ordered.

        `transform` turns some of `queries` into points, so that threads share that work too.
        Rows beyond a query's distance in `limits` may be left out, which leaves positions of -1.
        """
        count = len(queries)
        if threads is None and count > 1:
            cost = count * (self._scan_cost + _COST_PER_NEIGHBOUR * k)
            threads = min(usable_cores(), cost // _COST_OF_THREAD)
        if count > 1 and threads and threads > 1:
            return self._in_parts(queries, k, min(threads, count), transform, limits)
        queries = transform(queries) if transform else queries
        width = queries.shape[1]
        if width != self._width or not 0 < k <= self.count:
            raise ValueError(
                f"Cannot find {k} rows of width {width} among {self.count} of width {self._width}."
            )
        distances, positions = np.empty((count, k)), np.empty((count, k), np.int64)
        if len(limits):
            positions.fill(-1)
        self._answer(queries, limits, distances, positions)
        return distances, positions

    def _in_parts(
        self, queries: Floats, k: int, threads: int, transform: Transform | None, limits: Floats
    ) -> tuple[Floats, Ints]:
        distances, positions = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def work(start: int, stop: int) -> None:
            part = slice(start, stop)
            distances[part], positions[part] = self.query(
                queries[part], k, threads=1, transform=transform, limits=limits[part]
            )

        parallel_ranges(work, len(queries), threads)
        return distances, positions

"""The index: built from points, asked for the k nearest."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import unchecked
from likewise.native.threads import parallel_ranges, usable_cores
from likewise.search.metric import Metric
from likewise.search.traversal import answer

Transform = Callable[[Floats], Floats]

# Roughly in nanoseconds.
_COST_PER_NEIGHBOUR = 50
_COST_OF_THREAD = 100_000
_NO_MASK, _NO_ROWS, _NO_LIMITS = np.empty(0, np.bool_), np.empty(0, np.int32), np.empty(0)
_INT = np.dtype(np.int64)
_NO_BATCH = np.empty((0, 0)), _NO_LIMITS, np.empty((0, 0)), np.empty((0, 0), _INT)
_answer_unchecked = unchecked(answer)


class Index:
    """Exact search. Distances are float64, and equal distances go to the lower position."""

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        metric: Metric,
        mask: Bools = _NO_MASK,
        listed: Words = _NO_ROWS,
    ) -> None:
        """Reopen an index from the `arrays` of one that was built.

        With a `mask`, only its rows are found. So are `listed` rows, but by scoring each, without the tree.
        """
        self.arrays, self.metric, self.mask = arrays, metric, mask
        rows, self.width = arrays["points"].shape
        self.count = len(listed) or (int(np.count_nonzero(mask)) if len(mask) else rows)
        next_copy = _NO_ROWS if len(listed) else arrays["next_copy"]
        parts = (
            get_args(Metric).index(metric),
            arrays["points"],
            next_copy,
            arrays["frame"],
            arrays["tree"],
            mask,
            listed,
        )
        answer(*parts, *_NO_BATCH)  # checks their types, once
        self._answer: Callable[..., None] = partial(_answer_unchecked, *parts)
        # A guess at one query's work: the share of rows that a tree must scan grows fast with the width.
        self._scan_cost = min(rows, 64 << self.width // 2) * self.width // 32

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
        """Distances and positions, each (queries, k), nearest first.

        `transform` turns some of `queries` into points, so that threads share that work too.
        Rows beyond a query's distance in `limits` may be left out, which leaves positions of -1.
        Those points and limits must be C-ordered float64.
        """
        if len(queries) > 1:
            if threads is None:
                cost = len(queries) * (self._scan_cost + _COST_PER_NEIGHBOUR * k)
                threads = min(usable_cores(), cost // _COST_OF_THREAD)
            if threads > 1:
                return self._in_parts(queries, k, min(threads, len(queries)), transform, limits)
        queries = transform(queries) if transform else np.ascontiguousarray(queries, np.float64)
        count, width = queries.shape
        if width != self.width or not 0 < k <= self.count:
            raise ValueError(
                f"Cannot find {k} rows of width {width} among {self.count} of width {self.width}."
            )
        shape = count, k
        distances, positions = np.empty(shape), np.empty(shape, _INT)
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

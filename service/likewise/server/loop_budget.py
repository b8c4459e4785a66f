"""Which cases may be answered on the event loop, where nothing else runs meanwhile.

The farther a case lies from the rows, the fewer of them a search can skip. So the loop takes only
cases within bounds around the rows, and only as many at once as the slowest such case allows.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from likewise.answering import Cases
from likewise.columns.number import LARGEST
from likewise.model import Model
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot

_USUAL_SECONDS = 0.001  # shorter work is not worth the hand-over to a thread
_WORST_SECONDS = 0.01


class LoopBudget:
    def __init__(self, model: Model) -> None:
        snapshot, stored = model.snapshot, model.snapshot.values
        least, most = (np.nan_to_num(pick.reduce(stored)) for pick in (np.fmin, np.fmax))
        self.low = np.maximum(least - (most - least), -LARGEST)
        self.high = np.minimum(most + (most - least), LARGEST)

        def answer(values: Floats) -> None:
            model.answerer.answer(Cases(values), None, threads=1)

        usual = stored[np.linspace(0, len(stored) - 1, 7).astype(int), None]
        case_seconds = float(np.median([_seconds(partial(answer, case)) for case in usual]))
        self.singles, self.batched_seconds = 0, case_seconds  # `singles` may share one search
        if case_seconds <= _USUAL_SECONDS:
            # Most of a lone case's time is the cost of the calls, which many pay once.
            many = np.tile(usual[:, 0], (8, 1))
            self.batched_seconds = _seconds(partial(answer, many)) / len(many)
            self.singles = max(1, int(_USUAL_SECONDS / min(self.batched_seconds, case_seconds)))
        for case in self._hard_cases(snapshot)[:, None]:
            if self.singles:
                seconds = _seconds(partial(snapshot.decide, case, threads=1))
                self.singles = min(self.singles, int(_WORST_SECONDS / seconds))
        self.cases = min(self.singles, int(_USUAL_SECONDS / case_seconds))  # in one request

    def allows(self, values: Floats) -> bool:
        return len(values) <= self.cases and not ((values < self.low) | (values > self.high)).any()

    def allows_what_ifs(self, case: Floats, count: int | None) -> bool:
        """For an explanation. A what-if is not written out, so it costs about half of an answer."""
        return count is not None and count <= 2 * self.singles and self.allows(case)

    def _hard_cases(self, snapshot: Snapshot) -> Floats:
        """The middle and corners of the bounds, and cases that are far in one column only."""
        random, stored, width = np.random.default_rng(0), snapshot.values, len(self.low)
        mixed = np.take_along_axis(stored, random.integers(len(stored), size=(8, width)), axis=0)
        corners = np.where(random.random((4, width)) < 0.5, self.low, self.high)
        far_in_one = np.where(
            np.arange(width) == random.permutation(width)[:8, None], self.high, mixed[:width]
        )
        cases = np.vstack([(self.low + self.high) / 2, self.low, self.high, corners, far_in_one])
        unseen = np.full(width, np.nan)
        for at, column in enumerate(snapshot.manifest.columns):
            unseen[at] = np.nan if column.ordered else len(column.categories)
        return np.vstack([np.where(np.isnan(unseen), cases, unseen), mixed[:2], np.full(width, np.nan)])


def _seconds(work: Callable[[], object]) -> float:
    """Processor time of one run, counted between two ticks: on Windows they are 15.6 ms apart."""

    def until_tick(since: float) -> tuple[float, int]:
        work()
        runs = 1
        while (now := time.thread_time()) == since:
            work()
            runs += 1
        return now, runs

    start, _ = until_tick(time.thread_time())
    end, runs = until_tick(start)
    return (end - start) / runs

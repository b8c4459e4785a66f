"""One model version, ready to answer."""

from copy import copy
from typing import NamedTuple

from likewise.answering import Cases
from likewise.model import Model
from likewise.native.arrays import Floats
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.server.body_decoder import BodyDecoder
from likewise.server.loop_budget import LoopBudget
from likewise.server.metrics import CaseCounter, Metrics

_SLICE_SECONDS = 0.008
_SLICE_BYTES = 1 << 20
_FILTERED_CASES = 16


class View(NamedTuple):
    """How much of an answer a caller gets."""

    neighbors: int | None
    rounded: bool = False
    selection: Selection | None = None


class Version:
    """A model, warmed and timed. `model` moves on with each revision of the rows, and routes stay.

    Each method answers from one revision. A request that makes several calls takes `pinned()` first.
    """

    def __init__(self, model: Model, metrics: Metrics) -> None:
        self.model = model
        self.counter = CaseCounter(metrics, model.snapshot)
        self._rounds = False  # a restricted caller has been answered
        self._time(model)

    @property
    def snapshot(self) -> Snapshot:
        return self.model.snapshot

    def pinned(self) -> "Version":
        return copy(self)

    def revise(self, snapshot: Snapshot) -> None:
        """On a thread, which does first whatever a first answer would otherwise do on the event loop."""
        if snapshot is not self.snapshot:
            model = self.model.with_snapshot(snapshot)
            if snapshot.rows.changed > self._timed_until:
                self._time(model)
            model.answerer.answer(Cases(snapshot.values[:0]), None, threads=1, rounded=self._rounds)
            self.model = model

    def _time(self, model: Model) -> None:
        self.budget = LoopBudget(model)
        self.decoder = BodyDecoder(model.snapshot.cases, self.budget)
        self._timed_until = model.snapshot.rows.changed + model.snapshot.rows.count // 2

    def decide(self, values: Floats, threads: int) -> Decisions:
        decisions = self.snapshot.decide(values, threads=threads)
        self.counter.count(decisions)
        return decisions

    def answer(self, cases: Cases, view: View, *, end: int = 0, threads: int = 1) -> bytes:
        answerer, count = self.model.answerer, self.counter.count
        self._rounds |= view.rounded
        if not view.selection:
            return answerer.answer(
                cases, view.neighbors, end, threads=threads, rounded=view.rounded, on_decision=count
            )
        return b"".join(
            own.answer(cases.part(run), view.neighbors, end, threads=threads, on_decision=count)
            for own, run in answerer.select(cases, view.selection)
        )

    def slice_rows(self, view: View) -> int:
        """Cases for one slice of a batch. Search is cheaper in bulk, hence the floor."""
        by_time = max(256, int(_SLICE_SECONDS / self.budget.case_seconds))
        rows = min(by_time, self.model.answerer.writer.cases_within(_SLICE_BYTES, view.neighbors))
        if view.selection:  # a filter that follows the case makes a pass over the rows for each
            rows = max(1, rows * self.model.snapshot.k // (view.selection.k or self.model.snapshot.k))
            rows = min(rows, _FILTERED_CASES) if view.selection.follows else rows
        return rows

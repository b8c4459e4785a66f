"""One model version, ready to answer."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

from likewise.answering import Answerer, Cases
from likewise.model import Model
from likewise.monitoring.entries import RequestWriter
from likewise.predict.case_ids import Id, checked_id
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.server.body_decoder import BodyDecoder
from likewise.server.loop_budget import LoopBudget
from likewise.server.metrics import CaseCounter, Metrics
from likewise.storage.decisions import Layout

_SLICE_SECONDS = 0.008
_SLICE_BYTES = 3 << 20
_FILTERED_CASES = 16

Runs = list[tuple[Answerer, Decisions]]
Requests = tuple[Layout, Sequence[bytes]]  # as the decision log keeps them


class View(NamedTuple):
    """How a caller's cases are answered, and how much of each answer it gets."""

    neighbors: int | None
    rounded: bool = False
    selection: Selection | None = None
    dry_run: bool = False  # neither counted nor logged
    threads: int = 1


class Version:
    """A model, warmed and timed. `model` moves on with each revision of the rows, and routes stay.

    Each method answers from one revision. A request that makes several calls takes `pinned()` first.
    """

    def __init__(self, model: Model, metrics: Metrics, *, logged: bool = False) -> None:
        self.model, self.id_column = model, model.manifest.id_column
        self._requests = RequestWriter(model.manifest)
        self.layout, self.request = self._requests.layout, self._requests.write
        # The cells that are wanted as they were sent.
        self.kept = [*filter(None, [self.id_column]), *(self._requests.columns if logged else [])]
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
        self.decoder = BodyDecoder(model.snapshot.cases, self.budget, self.kept)
        self._timed_until = model.snapshot.rows.changed + model.snapshot.rows.count // 2

    def checked(self, case: Any) -> dict[str, Any]:
        return self.snapshot.cases.checked(case)

    def id_of(self, given: Any, case: Mapping[str, Any]) -> Id:
        """The request's `id`, or else the case's cell in the --id column."""
        if given is None and self.id_column:
            return checked_id(case.get(self.id_column), self.id_column)
        return checked_id(given)

    def requests(self, cases: Cases, view: View, ids: Sequence[Id]) -> Requests:
        return self.layout, [
            self.request(*each, view.selection) for each in zip(ids, cases.given, strict=True)
        ]

    def decide(self, cases: Cases, view: View, first: int | None = None) -> Runs:
        """For each run of cases that share a filter: who decided, and what. `first` numbers errors."""
        answerer, count = self.model.answerer, None if view.dry_run else self.counter.count
        self._rounds |= view.rounded
        return [
            (
                own,
                own.decide(
                    cases.part(run) if view.selection else cases,
                    threads=view.threads,
                    rounded=view.rounded,
                    on_decision=count,
                ),
            )
            for own, run in answerer.select(cases, view.selection, first)
        ]

    def answer(self, cases: Cases, view: View, *, end: int = 0) -> bytes:
        return write_runs(self.decide(cases, view), view.neighbors, end)

    def slice_rows(self, view: View) -> int:
        """Cases for one slice of a batch. Search is cheaper in bulk, hence the floor."""
        by_time = max(256, int(_SLICE_SECONDS / self.budget.batched_seconds))
        rows = min(by_time, self.model.answerer.writer.cases_within(_SLICE_BYTES, view.neighbors))
        if view.selection:  # a filter that follows the case makes a pass over the rows for each
            rows = max(1, rows * self.model.snapshot.k // (view.selection.k or self.model.snapshot.k))
            rows = min(rows, _FILTERED_CASES) if view.selection.follows else rows
        return rows


def write_runs(runs: Runs, neighbors: int | None, end: int) -> bytes:
    return b"".join([own.writer.write(decisions, neighbors, end) for own, decisions in runs])

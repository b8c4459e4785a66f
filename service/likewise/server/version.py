"""One model version, ready to answer."""

from typing import NamedTuple

from likewise.model import Model
from likewise.native.arrays import Floats, Ints
from likewise.predict.snapshot import Decisions
from likewise.server.body_decoder import BodyDecoder
from likewise.server.loop_budget import LoopBudget
from likewise.server.metrics import CaseCounter, Metrics

_SLICE_SECONDS = 0.008
_SLICE_BYTES = 1 << 20


class View(NamedTuple):
    """How much of an answer a caller gets."""

    neighbors: int | None
    rounded: bool = False


class Version:
    """A model, warmed and timed. A request takes one and uses no other, so its answer is whole."""

    def __init__(self, model: Model, metrics: Metrics) -> None:
        self.model = model
        self.snapshot = model.snapshot
        self.budget = LoopBudget(model)
        self.decoder = BodyDecoder(model.snapshot.cases, self.budget)
        self.counter = CaseCounter(metrics, model.snapshot)

    def decide(self, values: Floats, threads: int) -> Decisions:
        decisions = self.snapshot.decide(values, threads=threads)
        self.counter.count(decisions)
        return decisions

    def answer(
        self, values: Floats, view: View, *, end: int = 0, threads: int = 1, input_rows: Ints | None = None
    ) -> bytes:
        decisions = self.decide(values, threads)
        decisions = self.model.explainer.rounded(decisions) if view.rounded else decisions
        decisions = decisions if input_rows is None else decisions._replace(input_rows=input_rows)
        return self.model.writer.write(decisions, view.neighbors, end)

    def slice_rows(self, neighbors: int | None) -> int:
        """Cases for one slice of a batch. Search is cheaper in bulk, hence the floor."""
        by_time = max(256, int(_SLICE_SECONDS / self.budget.case_seconds))
        return min(by_time, self.model.writer.cases_within(_SLICE_BYTES, neighbors))

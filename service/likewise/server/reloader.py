"""The version in service, and following the model folder to the next one."""

import asyncio
import time
from pathlib import Path
from typing import NamedTuple

from likewise.errors import LikewiseError, ModelError
from likewise.model import Model, load
from likewise.native.arrays import Floats, Ints
from likewise.native.threads import usable_cores
from likewise.predict.snapshot import Decisions
from likewise.server.body_decoder import BodyDecoder
from likewise.server.logs import failure, fields, log
from likewise.server.loop_budget import LoopBudget
from likewise.server.metrics import CaseCounter, Metrics
from likewise.server.settings import ServiceSettings
from likewise.server.shared_model import SharedCopies
from likewise.server.work_queue import WorkQueue
from likewise.storage import folder

_MOST_WAITING = 1024
_SLICE_SECONDS = 0.008
_SLICE_BYTES = 1 << 20
_RETRY_SECONDS = 10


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
        self.bodies = BodyDecoder(model.snapshot.cases, self.budget)
        self.counter = CaseCounter(metrics, model.snapshot)

    def decide(self, values: Floats, threads: int = 1) -> Decisions:
        decisions = self.snapshot.decide(values, threads=threads)
        self.counter.count(decisions)
        return decisions

    def answer(
        self, values: Floats, view: View, end: int = 0, threads: int = 1, input_rows: Ints | None = None
    ) -> bytes:
        decisions = self.decide(values, threads)
        decisions = self.model.explainer.rounded(decisions) if view.rounded else decisions
        decisions = decisions if input_rows is None else decisions._replace(input_rows=input_rows)
        return self.model.writer.write(decisions, view.neighbors, end)

    def slice_rows(self, neighbors: int | None) -> int:
        """Cases for one slice of a batch. Search is cheaper in bulk, hence the floor."""
        by_time = max(256, int(_SLICE_SECONDS / self.budget.case_seconds))
        return min(by_time, self.model.writer.cases_within(_SLICE_BYTES, neighbors))


class Live:
    def __init__(
        self, model: Model | Path, settings: ServiceSettings, copies: SharedCopies | None = None
    ) -> None:
        self.metrics = Metrics()
        self.threads = max(1, usable_cores() // settings.workers)
        self._root = model if isinstance(model, Path) and (model / folder.CURRENT).exists() else None
        self._interval = settings.reload_interval
        self.singles = WorkQueue("predictions", threads=self.threads, limit=_MOST_WAITING)
        self.batches = WorkQueue("batches", threads=self.threads + 1, limit=_MOST_WAITING)
        self.explanations = WorkQueue(  # which leave a core to the event loop
            "explanations", threads=max(1, self.threads - 1), limit=settings.max_explanations
        )
        self._load = copies.load if copies else load
        try:
            first = self._load(model) if isinstance(model, Path) else model
        except ModelError:  # a worker that replaces another joins the rest, whatever became of the folder
            if not (copies and (shared := copies.in_service())):
                raise
            first, self._root = shared, model if isinstance(model, Path) else None
        self.version = Version(first, self.metrics)
        self.metrics.mark_in_service(self.version.model.manifest, True)

    async def follow(self) -> None:
        """Swap to whatever `current` names, for as long as the service runs."""
        problem, retry_at = None, 0.0
        while self._root:
            await asyncio.sleep(self._interval)
            wanted = None
            try:
                wanted = await asyncio.to_thread(folder.current_version, self._root)
                if wanted in (None, self.version.model.version):
                    problem = None
                elif wanted and (wanted != problem or time.monotonic() > retry_at):
                    self._swap(await asyncio.to_thread(self._open, self._root / wanted))
            except Exception as error:  # whatever is wrong with the new one, the old one keeps serving
                if problem != (wanted or folder.CURRENT):
                    why = {"reason": str(error)} if isinstance(error, LikewiseError) else failure(error)
                    log.error("The new version failed to load", extra=fields(version=wanted, **why))
                    self.metrics.failures.inc()
                problem, retry_at = wanted or folder.CURRENT, time.monotonic() + _RETRY_SECONDS

    def _open(self, path: Path) -> Version:
        return Version(self._load(path), self.metrics)

    def _swap(self, version: Version) -> None:
        self.metrics.mark_in_service(self.version.model.manifest, False)
        self.version = version
        self.metrics.mark_in_service(version.model.manifest, True)
        self.metrics.swaps.inc()
        log.info("A new version is in service", extra=fields(version=version.model.version))

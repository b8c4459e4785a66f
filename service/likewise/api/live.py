"""The version in service, and following the model folder to the next one."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from likewise.api.bodies import BodyDecoder
from likewise.api.logs import failure, fields, log
from likewise.api.metrics import CaseCounter, Metrics
from likewise.api.settings import ServiceSettings
from likewise.core import folder
from likewise.core.engine import Decisions
from likewise.errors import LikewiseError
from likewise.model import Model, load
from likewise.search.arrays import Floats
from likewise.search.threads import usable_cores

Result = TypeVar("Result")

_ON_LOOP_SECONDS = 0.001  # shorter work is not worth the hand-over to a thread
_SLICE_SECONDS = 0.008
_SLICE_BYTES = 1 << 20
_RETRY_SECONDS = 10


class Version:
    """A model, warmed and timed. A request takes one and uses no other, so its answer is whole."""

    def __init__(self, model: Model, metrics: Metrics) -> None:
        self.model = model
        self.engine = model.engine
        self.bodies = BodyDecoder(model.engine.cases)
        self.counter = CaseCounter(metrics, model.engine)
        stored = model.engine.values
        timings = []
        for position in np.linspace(0, len(stored) - 1, 7).astype(int):
            values = stored[position : position + 1]
            started = time.thread_time()
            model.writer.write(values, model.engine.decide(values, threads=1))
            timings.append(time.thread_time() - started)
        self._case_seconds = max(float(np.median(timings)), 1e-6)
        self.quick_cases = int(_ON_LOOP_SECONDS / self._case_seconds)  # so many may run on the event loop

    def decide(self, values: Floats, threads: int = 1) -> Decisions:
        decisions = self.engine.decide(values, threads=threads)
        self.counter.count(values, decisions.vote)
        return decisions

    def answer(self, values: Floats, neighbors: int | None, end: int = 0, threads: int = 1) -> bytes:
        return self.model.writer.write(values, self.decide(values, threads), neighbors, end)

    def slice_rows(self, neighbors: int | None) -> int:
        """Cases for one slice of a batch. Search is cheaper in bulk, hence the floor."""
        by_time = max(256, int(_SLICE_SECONDS / self._case_seconds))
        return min(by_time, self.model.writer.cases_within(_SLICE_BYTES, neighbors))


class Live:
    def __init__(self, model: Model | Path, settings: ServiceSettings) -> None:
        self.metrics = Metrics()
        self.threads = max(1, usable_cores() // settings.workers)
        self._root = model if isinstance(model, Path) and (model / folder.CURRENT).exists() else None
        self._interval = settings.reload_interval
        self._pool = ThreadPoolExecutor(self.threads + 1, "likewise")
        self.version = Version(load(model) if isinstance(model, Path) else model, self.metrics)
        self.metrics.mark_in_service(self.version.model.manifest, True)

    def off_loop(self, work: Callable[..., Result], *arguments: Any) -> "asyncio.Future[Result]":
        return asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)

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
        return Version(load(path), self.metrics)

    def _swap(self, version: Version) -> None:
        self.metrics.mark_in_service(self.version.model.manifest, False)
        self.version = version
        self.metrics.mark_in_service(version.model.manifest, True)
        self.metrics.swaps.inc()
        log.info("A new version is in service", extra=fields(version=version.model.version))

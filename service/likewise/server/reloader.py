"""The version in service, and following the model folder to the next one."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from likewise.errors import LikewiseError, ModelError
from likewise.model import Model, load
from likewise.server.logs import failure, fields, log
from likewise.server.metrics import Metrics
from likewise.server.shared_model import SharedModel
from likewise.server.version import Version
from likewise.storage import folder

_RETRY_SECONDS = 10


class Reloader:
    def __init__(self, model: Model | Path, metrics: Metrics, shared: SharedModel | None) -> None:
        self._metrics, self._load = metrics, shared.load if shared else load
        self._root = model if isinstance(model, Path) and (model / folder.CURRENT).exists() else None
        try:
            first = self._load(model) if isinstance(model, Path) else model
        except ModelError:  # a worker that replaces another joins the rest, whatever became of the folder
            if not (shared and (in_service := shared.in_service())):
                raise
            first, self._root = in_service, model if isinstance(model, Path) else None
        self.version = Version(first, metrics)
        metrics.in_service.labels(first.name, first.version).set(1)

    async def follow(self, interval: float, on_swap: Callable[[Version], Awaitable[None]]) -> None:
        """Swap to whatever `current` names, for as long as the service runs."""
        problem, retry_at = None, 0.0
        while self._root:
            await asyncio.sleep(interval)
            wanted = None
            try:
                wanted = await asyncio.to_thread(folder.current_version, self._root)
                if wanted in (None, self.version.model.version):
                    problem = None
                elif wanted and (wanted != problem or time.monotonic() > retry_at):
                    model = await asyncio.to_thread(self._load, self._root / wanted)
                    version = await asyncio.to_thread(Version, model, self._metrics)
                    await on_swap(version)
                    self._swap(version)
            except Exception as error:  # whatever is wrong with the new one, the old one keeps serving
                if problem != (wanted or folder.CURRENT):
                    why = {"reason": str(error)} if isinstance(error, LikewiseError) else failure(error)
                    log.error("The new version failed to load", extra=fields(version=wanted, **why))
                    self._metrics.failures.inc()
                problem, retry_at = wanted or folder.CURRENT, time.monotonic() + _RETRY_SECONDS

    def _swap(self, version: Version) -> None:
        old, new, self.version = self.version.model, version.model, version
        self._metrics.in_service.labels(old.name, old.version).set(0)
        self._metrics.in_service.labels(new.name, new.version).set(1)
        self._metrics.swaps.inc()
        log.info("A new version is in service", extra=fields(version=new.version))

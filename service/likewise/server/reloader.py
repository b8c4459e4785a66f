"""The version in service, and following the model folder to the next one and the database to its rows."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from likewise.errors import LikewiseError, ModelError
from likewise.model import Model, load
from likewise.server.live_rows import LiveRows
from likewise.server.logs import failure, fields, log
from likewise.server.metrics import Metrics
from likewise.server.shared_model import SharedModel, edition
from likewise.server.version import Version
from likewise.storage import folder
from likewise.storage.change_marker import ChangeMarker
from likewise.storage.row_log import RowLog

_RETRY_SECONDS = 10
_POLL_SECONDS = 0.25  # so that another machine's write shows within a second


class Reloader:
    def __init__(self, model: Model | Path, metrics: Metrics, scratch: Path | None, *, logged: bool) -> None:
        self._logged = logged
        self._metrics, self._shared = metrics, SharedModel(scratch) if scratch else None
        self._path = model if isinstance(model, Path) and not model.is_file() else None
        self._edition: str | None = None
        self._checked_this_turn = False
        if self._path:
            self.row_log = RowLog.of(self._path)
            first = self._first_of(self._path)
        else:
            first = model if isinstance(model, Model) else load(model)
            self.row_log = first.row_log
        # Workers also tell each other, as the model folder may be read-only.
        places = [self.row_log.root, scratch] if self.row_log else []
        self._markers = [ChangeMarker(place) for place in places if place]
        self.rows = self._prepare(first)
        self.version = self.rows.version
        metrics.in_service.labels(first.name, first.version).set(1)
        self.show_rows()

    def current_this_turn(self) -> bool:
        """For requests that the loop's last poll found. All came before one look, which serves for all."""
        if not self._checked_this_turn and self.rows.is_current():
            self._checked_this_turn = True
            asyncio.get_running_loop().call_soon(setattr, self, "_checked_this_turn", False)
        return self._checked_this_turn

    async def catch_up(self) -> None:
        rows = None
        while rows is not self.rows:  # a swap may come meanwhile
            await (rows := self.rows).catch_up()

    def show_rows(self) -> None:
        self._metrics.show_rows(self.version.snapshot, stale=self.rows.stale)

    async def follow_rows(self, interval: float) -> None:
        while self.row_log:
            await asyncio.sleep(min(interval, _POLL_SECONDS))
            await self.rows.poll()
            self.show_rows()

    async def follow(self, interval: float, on_swap: Callable[[Version], Awaitable[None]]) -> None:
        """Swap to whatever `current` names, or to its purged edition, for as long as the service runs."""
        problem, retry_at = None, 0.0
        while self._path:
            await asyncio.sleep(interval)
            wanted = None
            try:
                if not (found := await asyncio.to_thread(self._successor, self._path)):
                    problem = None
                elif (wanted := found.name) != problem or time.monotonic() > retry_at:
                    rows, loaded = await asyncio.to_thread(self._load, found)
                    await on_swap(rows.version)
                    self._swap(rows, loaded)
            except Exception as error:  # whatever is wrong with the new one, the old one keeps serving
                if problem != (wanted or folder.CURRENT):
                    why = {"reason": str(error)} if isinstance(error, LikewiseError) else failure(error)
                    log.error("The new version failed to load", extra=fields(version=wanted, **why))
                    self._metrics.failures.inc()
                problem, retry_at = wanted or folder.CURRENT, time.monotonic() + _RETRY_SECONDS

    def _successor(self, path: Path) -> Path | None:
        """The folder of the version to swap to, if there is one."""
        name = folder.current_version(path)
        version = path / name if name else path
        if name not in (None, self.version.model.version) or edition(version) not in (None, self._edition):
            return version
        return None

    def _first_of(self, path: Path) -> Model:
        try:
            self._edition = edition(version := folder.locate(path))
            return self._open(version)
        except ModelError:  # a worker that replaces another joins the rest, whatever became of the folder
            if not (self._shared and (in_service := self._shared.in_service())):
                raise
            return in_service

    def _open(self, version: Path) -> Model:
        return self._shared.load(version) if self._shared else load(version, changes=False)

    def _load(self, version: Path) -> tuple[LiveRows, str | None]:
        loaded = edition(version)  # first, so that a purge meanwhile brings another swap
        return self._prepare(self._open(version)), loaded

    def _prepare(self, model: Model) -> LiveRows:
        """Raises if the changes cannot be read, since the version may hold erased rows."""
        if self.row_log:
            model = model.with_snapshot(self.row_log.catch_up(model.snapshot))
        return LiveRows(Version(model, self._metrics, logged=self._logged), self.row_log, self._markers)

    def _swap(self, rows: LiveRows, loaded: str | None) -> None:
        old, new = self.version.model, rows.version.model
        self.rows, self.version, self._edition, self._checked_this_turn = rows, rows.version, loaded, False
        self._metrics.in_service.labels(old.name, old.version).set(0)
        self._metrics.in_service.labels(new.name, new.version).set(1)
        self._metrics.swaps.inc()
        what = (
            "The version in service was reloaded"
            if old.version == new.version
            else "A new version is in service"
        )
        log.info(what, extra=fields(version=new.version))

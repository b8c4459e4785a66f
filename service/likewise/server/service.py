"""The parts of one worker, which the routes, the middleware and the shortcut share."""

from collections.abc import Callable
from pathlib import Path

from fastapi import Request

from likewise.errors import OptionError
from likewise.model import Model
from likewise.native.threads import usable_cores
from likewise.predict.manifest import Manifest
from likewise.server.auth import Auth
from likewise.server.batcher import Batcher
from likewise.server.http import SMALL_BODY
from likewise.server.limits import Limits
from likewise.server.metrics import Metrics
from likewise.server.recorder import Recorder
from likewise.server.reloader import Reloader
from likewise.server.request_log import RequestLog
from likewise.server.settings import NOWHERE_TO_LOG, NOWHERE_TO_WRITE, ServiceSettings
from likewise.server.work_queue import Result, WorkQueue


class Service:
    def __init__(self, model: Model | Path, settings: ServiceSettings, scratch: Path | None = None) -> None:
        self.settings, self.auth, self.limits = settings, Auth(settings), Limits(settings)
        self.metrics = Metrics()
        self.request_log = RequestLog(self.metrics, access_log=settings.access_log)
        self.reloader = Reloader(model, self.metrics, scratch, logged=settings.log_decisions)
        if self.auth.has_write_key and not self.reloader.row_log:
            raise OptionError(NOWHERE_TO_WRITE)
        self.recorder: Recorder | None = None
        self.outcome_metrics: Callable[[Manifest], bytes] = lambda manifest: b""
        if settings.log_decisions:
            self._open_log()
        self.batcher = Batcher(self.recorder, self.request_log)
        self.threads = max(1, usable_cores() // settings.workers)
        self.singles = WorkQueue("predictions", threads=self.threads)
        self.batches = WorkQueue("batches", threads=self.threads + 1)
        self.writes = WorkQueue("writes", threads=1)
        self.records = WorkQueue("readings of the log", threads=2, limit=64)
        self.notices = WorkQueue("notices", threads=2)
        self.explanations = WorkQueue(  # which leave a core to the event loop
            "explanations", threads=max(1, self.threads - 1), limit=settings.max_explanations
        )

    def _open_log(self) -> None:
        """Only now is SQLAlchemy imported."""
        from likewise.server.outcome_metrics import OutcomeMetrics
        from likewise.storage.decision_log import DecisionLog

        if not (rows := self.reloader.row_log):
            raise OptionError(NOWHERE_TO_LOG)
        decisions = DecisionLog.beside(rows)
        decisions.append([])  # a service that could store nothing does not start
        if rows.url:
            rows.leave_key()
        self.recorder, self.outcome_metrics = Recorder(decisions), OutcomeMetrics(decisions).page

    async def parse(self, request: Request, parser: Callable[[bytes], Result]) -> Result:
        """A request's body through `parser`, on a thread if it is long."""
        body = await request.body()
        return parser(body) if len(body) <= SMALL_BODY else await self.batches.run(request, parser, body)

"""The parts of one worker, which the routes, the middleware and the shortcut share."""

from collections.abc import Callable
from pathlib import Path

from fastapi import Request

from likewise.errors import OptionError
from likewise.model import Model
from likewise.native.threads import usable_cores
from likewise.server.auth import Auth
from likewise.server.batcher import Batcher
from likewise.server.http import SMALL_BODY
from likewise.server.limits import Limits
from likewise.server.metrics import Metrics
from likewise.server.reloader import Reloader
from likewise.server.request_log import RequestLog
from likewise.server.settings import NOWHERE_TO_WRITE, ServiceSettings
from likewise.server.work_queue import Result, WorkQueue


class Service:
    def __init__(self, model: Model | Path, settings: ServiceSettings, scratch: Path | None = None) -> None:
        self.settings, self.auth, self.limits = settings, Auth(settings), Limits(settings)
        self.metrics = Metrics()
        self.request_log = RequestLog(self.metrics, access_log=settings.access_log)
        self.reloader = Reloader(model, self.metrics, scratch)
        if self.auth.has_write_key and not self.reloader.row_log:
            raise OptionError(NOWHERE_TO_WRITE)
        self.batcher = Batcher()
        self.threads = max(1, usable_cores() // settings.workers)
        self.singles = WorkQueue("predictions", threads=self.threads)
        self.batches = WorkQueue("batches", threads=self.threads + 1)
        self.writes = WorkQueue("writes", threads=1)
        self.explanations = WorkQueue(  # which leave a core to the event loop
            "explanations", threads=max(1, self.threads - 1), limit=settings.max_explanations
        )

    async def parse(self, request: Request, parser: Callable[[bytes], Result]) -> Result:
        """A request's body through `parser`, on a thread if it is long."""
        body = await request.body()
        return parser(body) if len(body) <= SMALL_BODY else await self.batches.run(request, parser, body)

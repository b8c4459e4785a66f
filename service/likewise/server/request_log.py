"""Request ids, and the record of each request in the metrics and the access log."""

import re
import secrets
from collections import defaultdict
from itertools import count
from time import perf_counter

from starlette.types import Scope

from likewise.server.logs import fields, log
from likewise.server.metrics import Metrics

_REQUEST_ID = re.compile(rb"[\w.:/+=@-]{1,128}")
ID_LINE = re.compile(rb"\r\nx-request-id: ?(%b)(?=\r\n)" % _REQUEST_ID.pattern, re.IGNORECASE)


def given_id(scope: Scope) -> bytes | None:
    given: bytes = dict(scope["headers"]).get(b"x-request-id", b"")
    return given if _REQUEST_ID.fullmatch(given) else None


class RequestLog:
    def __init__(self, metrics: Metrics, *, access_log: bool) -> None:
        self._metrics, self._access_log = metrics, access_log
        self._noted: defaultdict[tuple[str, str, int], list[float]] = defaultdict(list)
        self.new_id = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count(1)).__next__

    def note(self, outcome: tuple[str, str, int], started: float, request_id: bytes) -> None:
        """A request has ended, by this method, route and status. The metrics have it after `flush`."""
        self._noted[outcome].append(seconds := perf_counter() - started)
        if self._access_log:
            entry = dict(zip(("method", "route", "status"), outcome, strict=True), seconds=round(seconds, 6))
            log.info("Request", extra=fields(**entry, request_id=request_id.decode()))

    def flush(self) -> None:
        while self._noted:
            (_, route, status), durations = self._noted.popitem()
            self._metrics.count_requests(route, status, durations)

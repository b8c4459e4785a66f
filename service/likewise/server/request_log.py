"""Request ids, and the record of each request in the metrics and the access log."""

import re
import secrets
from itertools import count
from time import perf_counter

from starlette.types import Scope

from likewise.server.logs import fields, log
from likewise.server.metrics import Metrics

_REQUEST_ID = re.compile(rb"[\w.:/+=@-]{1,128}")


def given_id(scope: Scope) -> bytes | None:
    given: bytes = dict(scope["headers"]).get(b"x-request-id", b"")
    return given if _REQUEST_ID.fullmatch(given) else None


class RequestLog:
    def __init__(self, metrics: Metrics, *, access_log: bool) -> None:
        self._series, self._access_log = metrics.request_series, access_log
        self.new_id = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count(1)).__next__

    def record(self, outcome: tuple[str, str, int], started: float, request_id: bytes) -> None:
        (method, route, status), seconds = outcome, perf_counter() - started
        requests, latency = self._series(route, status)
        requests.inc()
        latency.observe(seconds)
        if self._access_log:
            entry = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
            log.info("Request", extra=fields(**entry, request_id=request_id.decode()))

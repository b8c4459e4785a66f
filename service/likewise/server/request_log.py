"""Request ids, and the record of each request in the metrics and the access log."""

import re
import secrets
from collections.abc import Sequence
from itertools import count
from time import perf_counter

from likewise.server.http import Call
from likewise.server.logs import fields, log
from likewise.server.metrics import Metrics

_REQUEST_ID = re.compile(rb"[\w.:/+=@-]{1,128}")


def given_id(call: Call) -> bytes | None:
    given = call.headers.get(b"x-request-id")
    return given if given and _REQUEST_ID.fullmatch(given) else None


class Ledger:
    def __init__(self, metrics: Metrics, *, access_log: bool) -> None:
        self._metrics, self._access_log = metrics, access_log
        self.new_id = map((secrets.token_hex(6).encode() + b"-%x").__mod__, count(1)).__next__

    def record(
        self, method: str, route: str, status: int, starts: Sequence[float], ids: Sequence[bytes]
    ) -> None:
        """Requests that have just ended alike."""
        now = perf_counter()
        durations = [now - started for started in starts]
        self._metrics.count_requests(route, status, durations)
        for seconds, request_id in zip(durations, ids, strict=True) if self._access_log else ():
            entry = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
            log.info("Request", extra=fields(**entry, request_id=request_id.decode()))

"""Single cases that arrive in one turn of the event loop, answered by one search.

Nothing waits for company: the cases are answered as soon as the loop has read what has arrived.
"""

import asyncio
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

from likewise.server.body_decoder import Row
from likewise.server.logs import failure, fields, log
from likewise.server.reloader import Live, Version, View
from likewise.server.request_log import Ledger

# Is given the request's id, and its answer or None if the service failed.
Write = Callable[[bytes, bytes | None], None]

_NEWLINE = ord("\n")  # which JSON text never holds


class Admitted(NamedTuple):
    """What the head of an admitted `/predict` asks for."""

    view: View
    request_id: bytes | None


class Together:
    def __init__(self, live: Live, ledger: Ledger) -> None:
        self._live, self._ledger = live, ledger
        self._kind: tuple[Version, View] | None = None  # of all that are waiting
        self._waiting: list[tuple[Row, Write, float, bytes]] = []

    def take(self, admitted: Admitted, body: bytes, write: Write) -> bool:
        """Take on a quick, sound case; False if it must come through ASGI instead."""
        started, version = perf_counter(), self._live.version
        view, request_id = admitted
        if not version.budget.cases or (row := version.bodies.single(body)) is None:
            return False
        if self._kind != (version, view) or len(self._waiting) >= version.budget.cases:
            self.answer()
            self._kind = (version, view)
            asyncio.get_running_loop().call_soon(self.answer)
        self._waiting.append((row, write, started, request_id or self._ledger.new_id()))
        return True

    def answer(self) -> None:
        if self._kind is None:
            return
        version, view = self._kind
        rows, writes, starts, ids = zip(*self._waiting, strict=True)
        self._kind, self._waiting = None, []
        try:
            text = version.answer(version.bodies.stack(rows), view, _NEWLINE)
        except Exception as error:
            log.error("A request failed", extra=fields(**failure(error)))
            text = b""
        stop = -1
        for write, request_id in zip(writes, ids, strict=True):
            start, stop = stop + 1, text.find(_NEWLINE, stop + 1)  # several times as quick as `split`
            write(request_id, text[start:stop] or None)
        self._ledger.record("POST", "/predict", 200 if text else 500, starts, ids)

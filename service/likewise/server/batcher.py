"""Single cases that arrive in one turn of the event loop, answered by one search.

Nothing waits for company: the cases are answered as soon as the loop has read what has arrived.
"""

import asyncio
from collections.abc import Callable

from likewise.answering import Cases
from likewise.server.body_decoder import Row
from likewise.server.logs import failure, fields, log
from likewise.server.version import Version, View

_NEWLINE = ord("\n")  # which JSON text never holds


class Batcher:
    def __init__(self) -> None:
        self._key: tuple[Version, View] | None = None  # of all that are waiting
        self._waiting: list[tuple[Row, Callable[[bytes], object]]] = []

    def submit(self, version: Version, view: View, row: Row, deliver: Callable[[bytes], object]) -> None:
        """For a case within the loop's budget. `deliver` gets the answer, which is empty if it failed."""
        if self._key != (version, view) or len(self._waiting) >= version.budget.cases:
            self.flush()
            self._key = (version, view)
            asyncio.get_running_loop().call_soon(self.flush)
        self._waiting.append((row, deliver))

    def flush(self) -> None:
        if self._key is None:
            return
        version, view = self._key
        rows, deliveries = zip(*self._waiting, strict=True)
        self._key, self._waiting = None, []
        try:
            text = version.answer(Cases(version.decoder.stack(rows)), view, end=_NEWLINE)
        except Exception as error:
            log.error("A request failed", extra=fields(**failure(error)))
            text = b""
        stop = -1
        for deliver in deliveries:
            start, stop = stop + 1, text.find(_NEWLINE, stop + 1)  # several times as quick as `split`
            deliver(text[start:stop])

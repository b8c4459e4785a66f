"""Single cases that arrive in one turn of the event loop, answered by one search.

Nothing waits for company: the cases are answered as soon as the loop has read what has arrived.
"""

import asyncio
from collections.abc import Callable

import numpy as np

from likewise.api.live import Version
from likewise.api.logs import failure, fields, log

Deliver = Callable[[bytes | None], None]  # is given the answer, or None if the service failed

_NEWLINE = ord("\n")  # which JSON text never holds


class Together:
    def __init__(self) -> None:
        self._kind: tuple[Version, int | None] | None = None
        self._rows: list[list[float]] = []
        self._waiting: list[Deliver] = []

    def add(self, version: Version, neighbors: int | None, row: list[float], deliver: Deliver) -> None:
        if self._kind != (version, neighbors) or len(self._rows) >= version.quick_cases:
            self.answer()
            self._kind = (version, neighbors)
            asyncio.get_running_loop().call_soon(self.answer)
        self._rows.append(row)
        self._waiting.append(deliver)

    def answer(self) -> None:
        if self._kind is None:
            return
        (version, neighbors), rows, waiting = self._kind, self._rows, self._waiting
        self._kind, self._rows, self._waiting = None, [], []
        answers: list[bytes] | list[None]
        try:
            answers = version.answer(np.array(rows, np.float64), neighbors, _NEWLINE).split(b"\n")
        except Exception as error:
            log.error("A request failed", extra=fields(**failure(error)))
            answers = [None] * len(rows)
        for deliver, answer in zip(waiting, answers, strict=False):
            deliver(answer)

"""Storing decisions before they are sent. All that wait during one commit share the next."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException

from likewise.errors import LikewiseError
from likewise.server.logs import failure, fields, log
from likewise.storage.decisions import Entry

if TYPE_CHECKING:
    from likewise.storage.decision_log import DecisionLog

Stored = Callable[[list[str] | None], object]  # gets the decisions' names, or None if they were not stored
_Group = list[tuple[Sequence[Entry], Stored]]

_LONGEST_COMMIT = 10  # seconds
# Of the event loop, between two commits. Callers that were just answered and ask again can then join those
# who wait. Otherwise two halves would take turns, and need twice the commits.
_TURNS = 12


def not_stored() -> HTTPException:
    """The cause goes to the service's log only, since any key can get this."""
    message = "The decision cannot be stored, so it is not given. Try again shortly."
    return HTTPException(503, message, {"retry-after": "1"})


class Recorder:
    """Used from the event loop. It has a thread of its own, which costs less a commit than an executor."""

    def __init__(self, decisions: "DecisionLog") -> None:
        self.log = decisions
        self._waiting: _Group = []
        self._committing: _Group = []
        self._before_next: list[Callable[[], object]] = []
        self._timer: asyncio.TimerHandle | None = None  # of the commit under way
        self._busy = self._overdue = self._failing = False
        self._jobs: SimpleQueue[tuple[list[Entry], asyncio.AbstractEventLoop] | None] = SimpleQueue()
        self._thread: Thread | None = None

    def submit(self, entries: Sequence[Entry], stored: Stored) -> None:
        if self._overdue:
            stored(None)
            return
        self._waiting.append((entries, stored))
        if not self._busy:
            self._begin()

    def call_before_commit(self, callback: Callable[[], object]) -> None:
        """As late as still lets what it submits join the next commit."""
        if self._busy and not self._overdue:
            self._before_next.append(callback)
        else:
            asyncio.get_running_loop().call_soon(callback)

    async def store(self, entries: Sequence[Entry]) -> list[str]:
        """All or none."""
        result = asyncio.Queue[list[str] | None]()
        self.submit(entries, result.put_nowait)
        if (names := await result.get()) is None:
            raise not_stored()
        return names

    async def expire(self, days: float) -> None:
        """For as long as the service runs."""
        while True:
            try:
                if await asyncio.to_thread(self.log.expire, days):
                    continue
            except LikewiseError as error:
                log.error("Old decisions cannot be erased", extra=fields(reason=str(error)))
            await asyncio.sleep(min(600, max(days * 8640, 0.1)))

    def close(self) -> None:
        if self._thread:
            self._jobs.put(None)
            self._thread = None
        self.log.close()

    def _begin(self) -> None:
        loop = asyncio.get_running_loop()
        if not self._thread:
            self._thread = Thread(target=self._commit_each, name="likewise-decisions", daemon=True)
            self._thread.start()
        self._committing, self._waiting, self._busy = self._waiting, [], True
        self._timer = loop.call_later(_LONGEST_COMMIT, self._give_up)
        entries = [entry for own, _ in self._committing for entry in own]
        self._jobs.put((entries, loop))

    def _commit_each(self) -> None:
        for entries, loop in iter(self._jobs.get, None):
            try:
                result: list[str] | Exception = self.log.append(entries)
            except Exception as error:
                result = error
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._end, result)

    def _end(self, result: list[str] | Exception) -> None:
        assert self._timer
        self._timer.cancel()
        group, self._committing, self._overdue = self._committing, [], False
        self._go_on(_TURNS)
        if isinstance(result, Exception):
            self._refuse(
                group, {"reason": str(result)} if isinstance(result, LikewiseError) else failure(result)
            )
            return
        if self._failing:
            log.info("Decisions can be stored again")
        self._failing, stop = False, 0
        for entries, stored in group:
            stored(result[stop : (stop := stop + len(entries))])

    def _go_on(self, turns: int) -> None:
        if turns:
            asyncio.get_running_loop().call_soon(self._go_on, turns - 1)
            return
        self._call_back()
        if self._waiting:
            self._begin()
        else:
            self._busy = False

    def _call_back(self) -> None:
        while self._before_next:
            self._before_next.pop(0)()

    def _give_up(self) -> None:
        """Until this commit ends, every decision is refused at once."""
        self._call_back()
        group, self._committing, self._waiting, self._overdue = self._committing + self._waiting, [], [], True
        self._refuse(group, {"reason": f"The database has not answered for {_LONGEST_COMMIT} s."})

    def _refuse(self, group: _Group, why: dict[str, object]) -> None:
        if not self._failing:
            log.error("Decisions cannot be stored", extra=fields(**why))
        self._failing = True
        for _, stored in group:
            stored(None)

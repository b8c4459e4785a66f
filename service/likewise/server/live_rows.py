"""Keeping a version's rows level with the database: its own writes, and those of everyone else."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from likewise.errors import LikewiseError
from likewise.predict.snapshot import Snapshot
from likewise.server.logs import failure, fields, log
from likewise.server.version import Version
from likewise.storage.change_marker import ChangeMarker
from likewise.storage.row_log import RowLog

Change = Callable[[RowLog, Snapshot], tuple[Snapshot, list[Any]]]

_LONGEST_WAIT = 10  # seconds that a request waits for a change, before it is answered without


class LiveRows:
    def __init__(self, version: Version, row_log: RowLog | None, markers: Sequence[ChangeMarker]) -> None:
        self.version, self._row_log, self._markers = version, row_log, markers
        self.stale = False  # the last attempt to read the changes failed
        self._seen = -1  # the markers' sum before that attempt
        self._revising = threading.Lock()
        self._reader = ThreadPoolExecutor(1, "likewise-rows")

    def is_current(self) -> bool:
        """Whether every write acknowledged on this machine is in the rows, as far as it can be read."""
        return self._marks() == self._seen

    async def catch_up(self) -> None:
        """Before a request. A database that is away or silent does not fail it."""
        if (marks := self._marks()) != self._seen:
            reading = asyncio.get_running_loop().run_in_executor(self._reader, self._read_if_behind, marks)
            if not (await asyncio.wait([reading], timeout=_LONGEST_WAIT))[0]:
                self._seen, self.stale = marks, True

    async def poll(self) -> None:
        """For the writes of other machines."""
        reading = asyncio.get_running_loop().run_in_executor(self._reader, self._read)
        if not (await asyncio.wait([reading], timeout=_LONGEST_WAIT))[0]:
            self.stale = True

    def write(self, change: Change) -> list[Any]:
        """On a thread. When it returns, the change is on disk and every worker will see it."""
        assert self._row_log  # the service does not start with a write key and nowhere to write
        with self._revising:
            snapshot, receipts = change(self._row_log, self.version.snapshot)
            self.version.revise(snapshot)
        for marker in self._markers[1:]:  # the row log has advanced the model folder's
            marker.advance()
        return receipts

    def _marks(self) -> int:
        marks = 0
        for marker in self._markers:
            marks += marker.read()
        return marks

    def _read_if_behind(self, marks: int) -> None:
        if not marks <= self._seen == self._marks():  # one reading serves all the requests that waited
            self._read()

    def _read(self) -> None:
        marks = self._marks()
        try:
            if self._row_log and self._row_log.revision() > self.version.snapshot.revision:
                with self._revising:
                    self.version.revise(self._row_log.catch_up(self.version.snapshot))
        except Exception as error:
            if not self.stale:
                why = {"reason": str(error)} if isinstance(error, LikewiseError) else failure(error)
                log.error("Row changes cannot be read", extra=fields(**why))
            self.stale = True
        else:
            if self.stale:
                log.info("Row changes can be read again")
            self.stale = False
        self._seen = marks

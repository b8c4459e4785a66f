"""Single cases that arrive in one turn of the event loop, answered by one search.

Nothing waits for company: the cases are answered as soon as the loop has read what has arrived. With the
decision log, cases that would have to wait for the next commit anyway are searched together just before it.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from starlette.exceptions import HTTPException

from likewise.answering import Cases
from likewise.predict.case_ids import NEWLINE, Id, with_references
from likewise.server.body_decoder import Row
from likewise.server.draft import Draft
from likewise.server.http import FAILED
from likewise.server.logs import failure, fields, log
from likewise.server.recorder import Recorder, not_stored
from likewise.server.request_log import RequestLog
from likewise.server.version import Version, View

Deliver = Callable[[bytes | HTTPException], object]


class Batcher:
    def __init__(self, recorder: Recorder | None, request_log: RequestLog) -> None:
        self._recorder, self._request_log = recorder, request_log
        self._key: tuple[Version, View] | None = None  # of all that are waiting
        self._waiting: list[tuple[Row, Id, bytes, Deliver]] = []

    def submit(self, version: Version, view: View, case: tuple[Row, Id, bytes, Deliver]) -> None:
        """For a case within the loop's budget: its row, its id, its request for any log, and who to tell."""
        if self._key != (version, view) or len(self._waiting) >= version.budget.singles:
            self._flush()
            self._key = (version, view)
            if self._recorder and not view.dry_run:
                self._recorder.call_before_commit(self._flush)
            else:
                asyncio.get_running_loop().call_soon(self._flush)
        self._waiting.append(case)

    def _flush(self) -> None:
        if self._key is None:
            return
        version, view = self._key
        rows, ids, requests, deliveries = zip(*self._waiting, strict=True)
        self._key, self._waiting = None, []

        def answer() -> list[bytes]:
            cases = Cases(version.decoder.stack(rows))
            if not self._recorder or view.dry_run:
                return with_references(version.answer(cases, view, end=NEWLINE), ids)
            draft = Draft(version.decide(cases, view), view, ids, (version.layout, requests))
            self._recorder.submit(draft.entries, partial(self._stored, draft, deliveries))
            return []

        self._deliver(answer, deliveries)

    def _stored(self, draft: Draft, deliveries: Sequence[Deliver], names: list[str] | None) -> None:
        self._deliver(lambda: draft.answers(names) if names else [not_stored()] * len(deliveries), deliveries)

    def _deliver(
        self, answer: Callable[[], Sequence[bytes | HTTPException]], deliveries: Sequence[Deliver]
    ) -> None:
        """No answers means that they come later."""
        try:
            answers = answer()
        except Exception as error:
            log.error("A request failed", extra=fields(**failure(error)))
            answers = [HTTPException(500, FAILED)] * len(deliveries)
        for deliver, each in zip(deliveries, answers, strict=False):
            deliver(each)
        self._request_log.flush()

"""uvicorn's HTTP protocol, with a shortcut for the commonest request.

An ASGI request costs uvicorn a task, a timer and two writes, which is more than a prediction
costs. So a plain `POST /predict` that arrives in one piece goes straight to the gate, and a head
that a connection repeats byte for byte is neither parsed nor checked again.
Everything else, every refusal included, takes uvicorn's own way through the app.
"""

import asyncio
from email.utils import formatdate
from functools import lru_cache
from time import monotonic, time
from typing import Any, cast

from likewise.server.batcher import Admitted, Together
from likewise.server.http import PRIVATE
from likewise.server.protocol import GuardedProtocol

_MOST_HEADS, _LONGEST_HEAD = 64, 1024  # heads differ by their Content-Length
_REPLY = (
    b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"
    + b"".join(b"%b: %b\r\n" % header for header in PRIVATE)
    + b"x-request-id: %b\r\ndate: %b\r\n\r\n%b"
)


@lru_cache(1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()


class ShortcutProtocol(GuardedProtocol):
    _held: bytes | None = None  # the body so far of a request that uvicorn has not been told of
    _taken: tuple[Admitted, int] | None = None
    _between_requests = True
    _owed = False  # an answer is still to be written
    _timer_set_at = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._together: Together = self.app_state["gate"].together
        self._known_heads: dict[bytes, tuple[Admitted, int]] = {}  # with the size of the body
        self._set_idle_timer()

    def data_received(self, data: bytes) -> None:
        end = data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) if self._between_requests else -1
        head, size = data[: end + 1], len(data) - end - 4
        known = self._known_heads.get(head)
        if (
            known
            and known[1] == size
            and self._is_free()
            and self._together.take(known[0], data[-size:], self._write)
        ):
            self._owed = True
        else:
            taken = self._parse(data)
            # The idle timer runs on until a request is under way, so it also ends endless headers.
            if self.cycle and not self.cycle.response_complete:
                self._unset_keepalive_if_required()
                return
            if not taken:
                return
            if head and taken[1] == size and len(self._known_heads) < _MOST_HEADS:  # it was all of `data`
                self._known_heads[head] = taken
        if monotonic() > self._timer_set_at + 1:
            self._set_idle_timer()

    def _parse(self, data: bytes) -> tuple[Admitted, int] | None:
        """Gives the last request that took the shortcut, with the size of its body."""
        self._taken = None
        self.parse(data)
        self._hand_over()
        return self._taken

    def _is_free(self) -> bool:
        return (self.cycle is None or self.cycle.response_complete) and not (
            self.flow.write_paused or self._refused or self.server_state.lame_duck
        )

    def on_message_begin(self) -> None:
        self._between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._settle()  # replies go out in the order of the requests
        self.check_head()
        if (
            self.url.partition(b"?")[0] == b"/predict"
            and self.parser.get_method() == b"POST"
            and self.parser.get_http_version() == "1.1"
            and self.parser.should_keep_alive()
            and self._is_free()
        ):
            self._held = b""
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._held is None:
            super().on_body(body)
        else:
            self._held += body

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._between_requests, self._head_bytes = True, 0
        if (body := self._held) is not None:
            scope = cast(dict[str, Any], self.scope)
            scope["method"], scope["path"], scope["query_string"] = "POST", "/predict", self.url[9:]
            admitted = self.app_state["gate"].admit_single(scope, len(body))
            if admitted and self._together.take(admitted, body, self._write):
                self._held, self._taken, self._owed = None, (admitted, len(body)), True
                return
            self._hand_over()
        super().on_message_complete()

    def eof_received(self) -> bool:  # type: ignore[override]
        self._settle()
        return super().eof_received()

    def _refuse_head(self) -> None:
        self._settle()
        super()._refuse_head()

    def shutdown(self) -> None:
        self._settle()
        super().shutdown()

    def _settle(self) -> None:
        if self._owed:
            self._together.answer()

    def _write(self, request_id: bytes, answer: bytes | None) -> None:
        self._owed = False
        self._progress += 1
        if answer is None:
            self.transport.close()
        elif not self.transport.is_closing():
            self.transport.write(_REPLY % (len(answer), request_id, _date(int(time())), answer))

    def _hand_over(self) -> None:
        if self._held is not None and not (self._refused or self.transport.is_closing()):
            body, self._held = self._held, None
            super().on_headers_complete()
            if body:
                super().on_body(body)

    def _set_idle_timer(self) -> None:
        self._unset_keepalive_if_required()
        self._timer_set_at = monotonic()
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

"""uvicorn's HTTP protocol, with a shortcut for the commonest request.

An ASGI request costs a task, a timer, routing and two writes, which is more than a prediction
costs. So a plain `POST /predict` that arrives in one piece goes straight to the batcher, and a head
that a connection repeats, but for its request id, is neither parsed nor checked again.
Everything else, every refusal included, takes uvicorn's own way through the app.
"""

import asyncio
import json
from http import HTTPStatus
from time import perf_counter
from types import SimpleNamespace
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from likewise.errors import InputError
from likewise.server.http import BODY_KEYS, PRIVATE_HEADERS, SMALL_BODY
from likewise.server.request_log import ID_LINE, given_id
from likewise.server.routes.predict import allowed_view
from likewise.server.uvicorn_internals.protocol import GuardedProtocol
from likewise.server.version import View

_MOST_HEADS, _LONGEST_HEAD = 64, 2048  # heads differ by their Content-Length
_REPLY = (
    b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"
    + b"".join(b"%b: %b\r\n" % header for header in PRIVATE_HEADERS)
    + b"x-request-id: %b\r\n%b: %b\r\n\r\n%b"
)


class _Head(NamedTuple):
    view: View
    request_id: bytes | None
    body_size: int


class ShortcutProtocol(GuardedProtocol):
    _owing = False  # a reply, which with the decision log takes several turns of the loop
    _started, _request_id = 0.0, b""  # of that request
    _closing = False  # once that is written
    _held = b""  # what came meanwhile: replies go out in the order of the requests

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._known_heads: dict[bytes, _Head] = {}

    def data_received(self, data: bytes) -> None:
        if self._owing:
            self._held += data
            return self.flow.pause_reading()
        self._started = started = perf_counter()
        if not (self.is_idle() and self._submitted(data)):
            super().data_received(data)
        elif started > self.timer_due:
            self.restart_idle_timer()

    def eof_received(self) -> bool:  # type: ignore[override]
        self._closing = self._owing
        return self._owing or super().eof_received()

    def shutdown(self) -> None:
        self._closing = self._owing
        if not self._owing:
            super().shutdown()

    def _submitted(self, data: bytes) -> bool:
        """Whether this is one whole, quick and sound case, which the batcher now has."""
        raw, request_id = data[: data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4], b""
        body, head = data[len(raw) :], self._known_heads.get(raw)
        if not head:
            if line := ID_LINE.search(raw):  # a proxy gives each request its own
                raw, request_id = raw[: line.start()] + raw[line.end() :], line[1]
            if not (head := self._known_heads.get(raw) or self._read_head(raw)):
                return False
        service = self.service
        version = service.reloader.version
        if not (
            head.body_size == len(body)
            and service.reloader.current_this_turn()
            and (case := version.decoder.single(body))
        ):
            return False
        row, id, given = case
        if given or id is not None:
            try:
                id = version.id_of(id, given)
            except InputError:
                return False
        self._owing, self._request_id = True, head.request_id or request_id or service.request_log.new_id()
        request = version.request(id, given) if service.recorder else b""
        service.batcher.submit(version, head.view, (row, id, request, self._write))
        return True

    def _read_head(self, raw: bytes) -> _Head | None:
        """None unless it is the head of a plain `/predict` that the app would allow."""
        if not raw.startswith((b"POST /predict HTTP/1.1\r\n", b"POST /predict?")):
            return None
        headers: dict[bytes, bytes] = {}
        query = QueryParams(raw.split(b" ", 2)[1].partition(b"?")[2])
        if any(name in query for name in BODY_KEYS):
            return None
        scope = {"method": "POST", "path": "/predict", "server": self.server, "headers": headers.items()}
        collect = SimpleNamespace(on_header=lambda name, text: headers.update({name.lower(): text.rstrip()}))
        try:
            (parser := HttpRequestParser(collect)).feed_data(raw)
            view = allowed_view(query.get("neighbors"), self.service.auth.role(scope))
        except (HttpParserError, HttpParserUpgrade, HTTPException):  # the long way meets it again
            return None
        size = int(headers.get(b"content-length", 0))
        plain = parser.get_http_version() == "1.1" and parser.should_keep_alive() and b"origin" not in headers
        plain &= b"content-encoding" not in headers
        if not (plain and 0 < size <= min(SMALL_BODY, self.service.settings.max_body_bytes)):
            return None
        head = _Head(view, given_id(scope), size)
        if len(self._known_heads) < _MOST_HEADS:
            self._known_heads[raw] = head
        return head

    def _write(self, answer: bytes | HTTPException) -> None:
        self._progress += 1
        self._owing, started, request_id = False, self._started, self._request_id
        status, line, body = (200, b"200 OK", answer) if isinstance(answer, bytes) else _refusal(answer)
        if not self.transport.is_closing():
            date = self.server_state.default_headers[0]
            self.transport.write(_REPLY % (line, len(body), request_id, *date, body))
            if self._closing:
                self.transport.close()
            elif self._held:
                self.flow.resume_reading()
                held, self._held = self._held, b""
                super().data_received(held)
        self.service.request_log.note(("POST", "/predict", status), started, request_id)


def _refusal(error: HTTPException) -> tuple[int, bytes, bytes]:
    """The status, the rest of its line with the error's own headers, and the body."""
    headers = "".join(f"\r\n{name}: {text}" for name, text in (error.headers or {}).items())
    line = f"{error.status_code} {HTTPStatus(error.status_code).phrase}{headers}"
    return error.status_code, line.encode(), json.dumps({"detail": error.detail}).encode()

"""uvicorn's HTTP protocol, with a shortcut for the commonest request.

An ASGI request costs a task, a timer, routing and two writes, which is more than a prediction
costs. So a plain `POST /predict` that arrives in one piece goes straight to the batcher, and a head
that a connection repeats byte for byte is neither parsed nor checked again.
Everything else, every refusal included, takes uvicorn's own way through the app.
"""

import asyncio
import json
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from time import perf_counter
from types import SimpleNamespace
from typing import Any, NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from likewise.errors import InputError
from likewise.server.body_decoder import Row
from likewise.server.http import PRIVATE_HEADERS, SMALL_BODY
from likewise.server.request_log import given_id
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
    _closing = False  # once that is written
    _held = b""  # what came meanwhile: replies go out in the order of the requests

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._known_heads: dict[bytes, _Head] = {}

    def data_received(self, data: bytes) -> None:
        if self._owing:
            self._held += data
            return self.flow.pause_reading()
        started = perf_counter()
        if self.is_idle() and (end := data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4) > 4:
            raw, body = data[:end], data[end:]
            head = self._known_heads.get(raw) or self._read_head(raw)
            version = self.service.reloader.version
            whole = head and head.body_size == len(body) and self.service.reloader.current_this_turn()
            if (
                head
                and whole
                and (case := version.decoder.single(body))
                and self._submit(head, *case, started)
            ):
                return self.restart_idle_timer()
        super().data_received(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        self._closing = self._owing
        return self._owing or super().eof_received()

    def shutdown(self) -> None:
        self._closing = self._owing
        if not self._owing:
            super().shutdown()

    def _submit(self, head: _Head, row: Row, id: Any, given: Mapping[str, Any], started: float) -> bool:
        service, version = self.service, self.service.reloader.version
        try:
            id = version.id_of(id, given) if given or id is not None else None
        except InputError:
            return False
        write = partial(self._write, started, head.request_id or service.request_log.new_id())
        self._owing = True
        service.batcher.submit(
            version, head.view, (row, id, version.request(id, given) if service.recorder else b"", write)
        )
        return True

    def _read_head(self, raw: bytes) -> _Head | None:
        """None unless it is the head of a plain `/predict` that the app would allow."""
        if not raw.startswith((b"POST /predict HTTP/1.1\r\n", b"POST /predict?")):
            return None
        headers: dict[bytes, bytes] = {}
        query = raw.split(b" ", 2)[1].partition(b"?")[2]
        scope = {"method": "POST", "path": "/predict", "server": self.server, "headers": headers.items()}
        collect = SimpleNamespace(on_header=lambda name, text: headers.update({name.lower(): text.rstrip()}))
        try:
            (parser := HttpRequestParser(collect)).feed_data(raw)
            neighbors = QueryParams(query).get("neighbors") if query else None
            view = allowed_view(neighbors, self.service.auth.role(scope))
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

    def _write(self, started: float, request_id: bytes, answer: bytes | HTTPException) -> None:
        self._progress += 1
        self._owing = False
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
        self.service.request_log.record(("POST", "/predict", status), started, request_id)


def _refusal(error: HTTPException) -> tuple[int, bytes, bytes]:
    """The status, the rest of its line with the error's own headers, and the body."""
    headers = "".join(f"\r\n{name}: {text}" for name, text in (error.headers or {}).items())
    line = f"{error.status_code} {HTTPStatus(error.status_code).phrase}{headers}"
    return error.status_code, line.encode(), json.dumps({"detail": error.detail}).encode()

"""uvicorn's HTTP protocol, with a shortcut for the commonest request.

An ASGI request costs a task, a timer, routing and two writes, which is more than a prediction
costs. So a plain `POST /predict` that arrives in one piece goes straight to the batcher, and a head
that a connection repeats byte for byte is neither parsed nor checked again.
Everything else, every refusal included, takes uvicorn's own way through the app.
"""

import asyncio
import json
from functools import partial
from time import perf_counter
from types import SimpleNamespace
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException

from likewise.server.http import FAILED, PRIVATE_HEADERS, SMALL_BODY
from likewise.server.request_log import given_id
from likewise.server.routes.predict import allowed_view
from likewise.server.uvicorn_internals.protocol import GuardedProtocol
from likewise.server.version import View

_MOST_HEADS, _LONGEST_HEAD = 64, 2048  # heads differ by their Content-Length
_FAILURE = json.dumps({"detail": FAILED}).encode()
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
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._known_heads: dict[bytes, _Head] = {}

    def data_received(self, data: bytes) -> None:
        started = perf_counter()
        if self.is_idle() and (end := data.find(b"\r\n\r\n", 0, _LONGEST_HEAD) + 4) > 4:
            raw, body = data[:end], data[end:]
            head = self._known_heads.get(raw) or self._read_head(raw)
            version = self.service.reloader.version
            whole = head and head.body_size == len(body) and self.service.reloader.current_this_turn()
            if head and whole and (row := version.decoder.single(body)):
                request_id = head.request_id or self.service.request_log.new_id()
                write = partial(self._write, started, request_id)
                self.service.batcher.submit(version, head.view, row, write)
                return self.restart_idle_timer()
        self.service.batcher.flush()  # replies go out in the order of the requests
        super().data_received(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        self.service.batcher.flush()
        return super().eof_received()

    def shutdown(self) -> None:
        self.service.batcher.flush()
        super().shutdown()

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

    def _write(self, started: float, request_id: bytes, answer: bytes) -> None:
        self._progress += 1
        status, body = (b"200 OK", answer) if answer else (b"500 Internal Server Error", _FAILURE)
        if not self.transport.is_closing():
            date = self.server_state.default_headers[0]
            self.transport.write(_REPLY % (status, len(body), request_id, *date, body))
        self.service.request_log.record(("POST", "/predict", 200 if answer else 500), started, request_id)

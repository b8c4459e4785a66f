"""uvicorn's HTTP protocol, for clients that send too much, stop reading, half-close or speak HTTP/1.0."""

import asyncio
import socket
from functools import partial
from time import perf_counter
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from likewise.server.service import Service

MAX_HEAD_BYTES = 64 * 1024

_TOO_LARGE = b'{"detail": "The URL and headers are larger than the limit of %d bytes."}' % MAX_HEAD_BYTES
_REFUSAL = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\nconnection: close\r\n\r\n%b" % (len(_TOO_LARGE), _TOO_LARGE)
)
_LINGER_SECONDS = 5
_REPLY_START = b"HTTP/1.1 "
_RESET_POLL_SECONDS = 0.02


class _HeadTooLarge(Exception):
    pass


class GuardedProtocol(HttpToolsProtocol):
    _head_bytes = 0  # read since the last piece of a body, so trailers count too
    _progress = 0  # rises while the client takes what is written
    _refused = _half_closed = _parsing = False
    timer_due = 0.0  # a timer costs more than a prediction, so it is restarted once a second
    _answering: RequestResponseCycle | None = None  # `cycle` is a later one if requests are pipelined

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.service: Service = self.app_state["service"]
        self._watch_reader(None)
        self.restart_idle_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._reader_timer.cancel()
        if self._answering and not self._answering.response_complete:
            self._answering.disconnected = True
            self._answering.message_event.set()
        super().connection_lost(exc)

    def is_idle(self) -> bool:
        """Between requests, and able to answer another at once."""
        answering = self.cycle is not None and not self.cycle.response_complete
        return not (
            self._parsing
            or answering
            or self._refused
            or self.flow.write_paused
            or self.server_state.lame_duck
        )

    def restart_idle_timer(self) -> None:
        self._unset_keepalive_if_required()
        self.timer_due = perf_counter() + 1
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )

    def data_received(self, data: bytes) -> None:
        if self._refused:
            return
        self._head_bytes += len(data)
        try:
            while data:
                data = self._feed(data)
        except httptools.HttpParserError as error:
            if isinstance(error.__context__, _HeadTooLarge):
                self._refuse_head()
            else:
                self.send_400_response("Invalid HTTP request received.")
        else:
            if self._head_bytes > MAX_HEAD_BYTES:
                self._refuse_head()
        # The idle timer runs on until a request is under way, so it also ends endless headers.
        if self.cycle and not self.cycle.response_complete:
            self._unset_keepalive_if_required()

    def on_message_begin(self) -> None:
        self._parsing = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if self._head_bytes > MAX_HEAD_BYTES:  # which may count some of the body too
            if len(self.url) + sum(len(name + value) + 4 for name, value in self.headers) > MAX_HEAD_BYTES:
                raise _HeadTooLarge
            self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._parsing, self._head_bytes = False, 0
            super().on_message_complete()

    def _feed(self, data: bytes) -> bytes:
        """Parse `data`, and give back what must be parsed again.

        Java's client offers an upgrade to HTTP/2, upon which the parser would skip the body.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            kept = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
            if len(kept) == len(self.headers):
                raise httptools.HttpParserError("CONNECT is not served") from None
            version = self.parser.get_http_version().encode()
            start = b"%b %b HTTP/%b\r\n" % (self.parser.get_method(), self.url, version)
            self.parser = httptools.HttpRequestParser(self)
            return b"".join([start, *kept, b"\r\n", data[upgrade.args[0] :]])
        return b""

    def _refuse_head(self) -> None:
        self._refused = True
        if self.cycle and not self.cycle.response_complete:
            self.transport.abort()
        elif not self.transport.is_closing():
            # Closing on a client that is still sending would reset it before it has read this.
            self.transport.write(_REFUSAL)
            self.transport.write_eof()
            self.loop.call_later(_LINGER_SECONDS, self.transport.abort)

    def resume_writing(self) -> None:
        self._progress += 1
        super().resume_writing()

    def on_response_complete(self) -> None:
        self._progress += 1
        super().on_response_complete()

    def _watch_reader(self, before: tuple[int, int] | None) -> None:
        """Cut off a client that has stopped reading. Merely closing would wait for it to read the rest."""
        now = (self.transport.get_write_buffer_size(), self._progress)
        if now[0] and now == before:
            self.transport.abort()
        else:
            self._reader_timer = self.loop.call_later(
                self.service.settings.body_timeout, self._watch_reader, now
            )

    def eof_received(self) -> bool:  # type: ignore[override]
        """True keeps the connection open for the replies that are owed.

        A client that has left looks like one that has only finished sending, until it is sent
        something. So the first bytes of the reply, which are always the same, go ahead.
        """
        if not self._answering or self.cycle.response_complete or self.cycle.more_body:
            return False
        self.cycle.keep_alive = False
        if not (self._half_closed or self._answering.response_started):
            self._half_closed = True
            self.transport.write(_REPLY_START)
            self._answering.transport = cast(asyncio.Transport, _StartedReply(self.transport))
            self.loop.call_later(0.001, self._look_for_reset)
        return True

    def _look_for_reset(self) -> None:
        if self.transport.is_closing():
            return
        if self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.transport.abort()
        else:
            self.loop.call_later(_RESET_POLL_SECONDS, self._look_for_reset)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        if cycle.scope["http_version"] == "1.0":
            app = partial(_without_chunks, app, cycle)
        super()._start_asgi_task(cycle, app)


class _StartedReply:
    """A transport on which the start of the next reply has already been written."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._sent = transport, len(_REPLY_START)
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        self._transport.write(data[self._sent :])
        self._sent = 0


async def _without_chunks(app: Any, cycle: RequestResponseCycle, scope: Any, receive: Any, send: Any) -> None:
    """HTTP/1.0 has no chunks: a body of unknown length ends when the connection does."""
    cycle.chunked_encoding = False

    async def send_plain(message: dict[str, Any]) -> None:
        cycle.expected_content_length = len(message.get("body", b""))
        await send(message)

    await app(scope, receive, send_plain)

"""What every request passes: access, request id, limits, metrics and the log.

Routes that answer cases are called straight from here. FastAPI's routing and dependency
handling take longer than such a route's whole work.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import lru_cache, partial
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likewise.server.auth import Access
from likewise.server.batcher import Admitted, Together
from likewise.server.http import PRIVATE, SMALL_BODY, Call, Refusal, Reply, Slots
from likewise.server.logs import failure, fields, log
from likewise.server.prefix import without_prefix
from likewise.server.reloader import Live
from likewise.server.request_log import Ledger, given_id
from likewise.server.routes import predict as answering
from likewise.server.routes import v2
from likewise.server.settings import ServiceSettings

Handler = Callable[[Call, Live], Awaitable[Reply]]

_DIRECT: dict[str, Handler] = {
    "/predict": answering.predict,
    "/predict/batch": answering.predict_batch,
    "/explain": answering.explain,
    v2.INFER: v2.infer,
}


class Gate:
    _app: ASGIApp

    def __init__(self, live: Live, settings: ServiceSettings, routes: Sequence[Any]) -> None:
        self._live, self._settings = live, settings
        self._ledger = Ledger(live.metrics, access_log=settings.access_log)
        self.together = Together(live, self._ledger)
        self._access = Access(settings)
        self._slots = Slots(settings.max_large_requests)
        self._routes = routes
        self._prefix = settings.root_path.rstrip("/")
        self._route_of = lru_cache(64)(partial(without_prefix, prefix=self._prefix, is_route=self._is_route))

    def in_front_of(self, app: ASGIApp) -> "Gate":
        self._app = app
        return self

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        if self._prefix:  # settled here, so that the access rules and the router see the same route
            scope["path"] = self._prefix + self._route_of(scope["path"])
        call = Call(scope, self._settings, self._slots)
        call.receive = receive
        request_id = given_id(call) or self._ledger.new_id()
        route = _direct_route(call.path)
        status = 500
        try:
            if reply := await self._reply(call, route, request_id):
                status = await self._send(reply, request_id, send)
            else:
                status = await self._pass_on(scope, receive, send, request_id)
                route = getattr(scope.get("route"), "path", None)
        finally:
            call.release()
            self._ledger.record(scope["method"], route or "other", status, [started], [request_id])

    def admit_single(self, scope: Scope, size: int) -> Admitted | None:
        """For a `/predict` with a body of `size` bytes; None if it must come through ASGI instead."""
        call = Call(scope, self._settings, self._slots)
        if size > min(SMALL_BODY, self._settings.max_body_bytes) or b"origin" in call.headers:
            return None
        try:
            self._access.admit(call)
            return Admitted(answering.view_allowed(call), given_id(call))
        except Refusal:  # the long way meets it again, and replies to it
            return None

    def _is_route(self, path: str) -> bool:
        return bool(_direct_route(path)) or any(route.path_regex.match(path) for route in self._routes)

    async def _reply(self, call: Call, route: str | None, request_id: bytes) -> Reply | None:
        """None if FastAPI is to answer."""
        try:
            self._access.admit(call)
            if route is None:
                return None
            if call.scope["method"] != "POST":
                raise Refusal(405, "This route takes POST only.", headers=[(b"allow", b"POST")])
            return await _DIRECT[route](call, self._live)
        except Refusal as refusal:
            return refusal.reply(call.path)
        except TimeoutError:
            message = (
                f"The body took over {self._settings.body_timeout:g} s to arrive (LIKEWISE_BODY_TIMEOUT)."
            )
            return Refusal(408, message, headers=[(b"connection", b"close")]).reply(call.path)
        except Exception as error:
            _log_failure(error, request_id)
            return Refusal(500, "The service failed. Its log has this request's id.").reply(call.path)

    async def _send(self, reply: Reply, request_id: bytes, send: Send) -> int:
        """Gives the status to record."""
        body, status, content_type, extra = reply
        headers = [(b"content-type", content_type), (b"x-request-id", request_id), *PRIVATE, *extra]
        if isinstance(body, bytes):
            headers.append((b"content-length", b"%d" % len(body)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        if not isinstance(body, bytes):
            return await self._stream(body, request_id, send) or status
        await send({"type": "http.response.body", "body": body})
        return status

    async def _stream(self, parts: AsyncIterator[bytes], request_id: bytes, send: Send) -> int | None:
        """Gives the status of a failure. The body is then left unfinished, which tells the client."""
        try:
            async for part in parts:
                async with asyncio.timeout(self._settings.body_timeout):  # or a slow reader keeps its slot
                    await send({"type": "http.response.body", "body": part, "more_body": True})
        except Refusal as refusal:
            return refusal.status
        except TimeoutError:
            return 408
        except Exception as error:
            _log_failure(error, request_id)
            return 500
        await send({"type": "http.response.body", "body": b""})
        return None

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, request_id: bytes) -> int:
        status = 500

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = list(message.get("headers", []))
                added = [header for header in PRIVATE if header[0] not in dict(own)]
                message["headers"] = [*own, *added, (b"x-request-id", request_id)]
            await send(message)

        await self._app(scope, receive, send_marked)
        return status


def _direct_route(path: str) -> str | None:
    return path if path in _DIRECT else v2.INFER if v2.INFER_PATH.fullmatch(path) else None


def _log_failure(error: Exception, request_id: bytes) -> None:
    log.error("A request failed", extra=fields(request_id=request_id.decode(), **failure(error)))

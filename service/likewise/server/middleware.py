"""What every request to the app passes: the key, the limits, its id, the metrics and the log."""

import asyncio
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likewise.server.auth import HEALTH, ROLE
from likewise.server.http import FAILED, PRIVATE_HEADERS, error_response, route_path
from likewise.server.logs import failure, fields, log
from likewise.server.request_log import given_id
from likewise.server.service import Service


class ServiceMiddleware:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        service, started = self._service, perf_counter()
        if prefix := service.settings.root_path.rstrip("/"):  # here, so that auth and router see one route
            scope["path"] = prefix + _without_prefix(scope, prefix)
        request_id = given_id(scope) or service.request_log.new_id()
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, own = message["status"], list(message.get("headers", []))
                added = [header for header in PRIVATE_HEADERS if header[0] not in dict(own)]
                message["headers"] = [*own, *added, (b"x-request-id", request_id)]
            if not message.get("more_body"):
                return await send(message)
            try:
                async with asyncio.timeout(service.settings.body_timeout):  # or a slow reader keeps its slot
                    await send(message)
            except TimeoutError:
                raise HTTPException(408) from None

        try:
            scope[ROLE] = service.auth.role(scope)
            if route_path(scope) not in HEALTH:
                await service.reloader.catch_up()
            await self._app(scope, service.limits.limit_body(scope, receive), send_marked)
        except Exception as error:  # not passed on, because its message may quote a value
            problem = error.__cause__ if status else error  # Starlette wraps one that comes too late to send
            if not isinstance(problem, HTTPException):
                log.error("A request failed", extra=fields(request_id=request_id.decode(), **failure(error)))
                problem = HTTPException(500, FAILED)
            if not status:  # otherwise the body is left unfinished, which tells the client
                await error_response(scope, problem)(scope, receive, send_marked)
            status = problem.status_code
        finally:
            service.limits.release_slot(scope)
            route = getattr(scope.get("route"), "path", None) or _matching_route(scope) or "other"
            outcome = scope["method"], route.replace(":any_text}", "}"), status or 500
            service.request_log.note(outcome, started, request_id)
            service.request_log.flush()


def _matching_route(scope: Scope) -> str | None:
    routes = (route for route in scope["app"].routes if route.matches(dict(scope))[0] != Match.NONE)
    return next((getattr(route, "path", "other") for route in routes), None)


def _without_prefix(scope: Scope, prefix: str) -> str:
    """A proxy may or may not strip the prefix. Under `/predict`, `/predict/batch` still means itself."""
    path: str = scope["path"]
    rest = path.removeprefix(prefix)
    if rest == path or rest[:1] not in ("", "/"):
        return path
    whole, stripped = (_matching_route({**scope, "root_path": "", "path": each}) for each in (path, rest))
    return path if whole and not stripped else rest or "/"

"""What all routes share: errors, headers, and reading a body as JSON."""

import json
import math
from collections.abc import Callable, Collection, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from likewise.errors import InputError, LikewiseError, quote
from likewise.tables.options import ReadOptions

if TYPE_CHECKING:
    from likewise.tables.sources.base import Source

JSON = "application/json"
SMALL_BODY = 64 * 1024  # a larger one is never parsed on the event loop
SLICE_BYTES = 1 << 19  # parsed at once, since a parser holds the GIL until it is done
CLIENT_LEFT = 499  # nginx's status for it, seen in metrics and logs only
PRIVATE_HEADERS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))
DOCUMENT_HEADERS = {  # of the report and the notice
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'self'"
}
_CSV_TYPES = ("text/csv", "application/csv", "text/tab-separated-values")
BODY_KEYS = ("dry_run", "id", "k", "where")
FAILED = "The service failed. Its log has this request's id."
NOT_JSON = (msgspec.MsgspecError, RecursionError, UnicodeError)


class InvalidRequest(HTTPException):
    """A 422, whose `detail` is a list as FastAPI's is."""

    def __init__(self, message: str, *location: str | int, kind: str = "value_error") -> None:
        super().__init__(422)
        self.detail: Any = [{"type": kind, "loc": location, "msg": message}]

    @classmethod
    def of(cls, error: InputError, *within: str | int) -> "InvalidRequest":
        return cls(str(error), *within, *error.location, kind=error.kind)

    @classmethod
    def first_of(cls, problems: Any, *within: str) -> "InvalidRequest":
        """From pydantic's list of errors, without the input that it quotes."""
        first = problems[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
            return cls.of(cause, *within, *first["loc"])
        name = ".".join(map(str, [*within, *first["loc"]])).removeprefix("body.")
        return cls(first["msg"].replace("Input", name, 1), *within, *first["loc"], kind=first["type"])


def route_path(scope: Scope) -> str:
    return str(scope["path"]).removeprefix(scope.get("root_path", "")) or "/"


def error_response(scope: Scope, error: HTTPException) -> Response:
    key = "error" if route_path(scope).startswith("/v2") else "detail"
    # Unlike orjson, json can write a lone surrogate that a client sent as a name.
    return Response(json.dumps({key: error.detail}), error.status_code, error.headers, JSON)


def is_csv(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(_CSV_TYPES)


def wants_html(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def refuse_in_query(request: Request, names: Collection[str] = BODY_KEYS) -> None:
    """Passing over one of the body's keys would log a what-if, or answer without the filter."""
    for name in request.query_params if request.scope["query_string"] else ():
        if name in names:
            raise InvalidRequest(f"This request does not take {name} in the URL.", "query", name)


def allow_in_query(request: Request, names: Collection[str] = ()) -> None:
    """A change cannot be taken back, so it is not made if any part of the request would be passed over."""
    for name in request.query_params:
        if name not in names or len(request.query_params.getlist(name)) > 1:
            fault = "is given more than once" if name in names else "is not a parameter of this route"
            raise InvalidRequest(f"{quote(name)} {fault}. Nothing was changed.", "query", name[:200])


def open_csv(request: Request, body: bytes) -> "Source":
    """With the reading options in the query."""
    from likewise.tables.sources import open_source

    options = {name: request.query_params.get(name) for name in ReadOptions.model_fields}
    return open_source(body, ReadOptions.checked(**options), block=SLICE_BYTES)


@contextmanager
def refusing(part: str = "body") -> Iterator[None]:
    """Turns what is wrong with a part of the request into a 422."""
    try:
        yield
    except InputError as error:
        raise InvalidRequest.of(error, part) from None


@contextmanager
def reading_rows() -> Iterator[None]:
    """Turns what is wrong with a body of many rows into a 422."""
    try:
        yield
    except ValidationError as error:
        raise InvalidRequest.first_of(error.errors(), "body") from None
    except InputError as error:
        raise InvalidRequest.of(error, "body", "rows") from None
    except LikewiseError as error:
        raise InvalidRequest(str(error), "body") from None


def parse_json(body: bytes) -> Any:
    with suppress(*NOT_JSON):
        return msgspec.json.decode(body)
    # NaN and 1e999 are read as infinity here, so that the error can name their field. The hook
    # is Python code, which lets other threads have their turn during a long body.
    try:
        return json.loads(body, parse_constant=lambda _: math.inf, object_hook=lambda members: members)
    except (ValueError, RecursionError) as error:
        reason = str(error)[:200] if isinstance(error, ValueError) else "it is nested too deeply"
        raise InvalidRequest(f"The body is not valid JSON: {reason}.", "body", kind="json_invalid") from None


class JsonStream(StreamingResponse):
    """Unlike Starlette's, it starts no task to watch for a client that leaves: the work queue does that."""

    media_type = JSON

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)


class JsonRequest(Request):
    document: Any

    async def json(self) -> Any:
        return self.document


class JsonRoute(APIRoute):
    """A route whose declared body is read as JSON whatever its Content-Type, and on a thread if long."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle_json(given: Request) -> Response:
            refuse_in_query(given)
            del MutableHeaders(scope=given.scope)["content-type"]  # without one, FastAPI takes `json()`
            request = JsonRequest(given.scope, given.receive)
            request.document = await request.app.service.parse(request, parse_json)
            return await handler(request)

        return handle_json if self.body_field else handler

"""One request and its reply, close to ASGI: the routes that answer cases cannot afford more."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import orjson
from starlette.types import Receive, Scope

from likewise.errors import InputError, quote, suggest
from likewise.server.settings import ServiceSettings

SMALL_BODY = 64 * 1024
JSON = b"application/json"
CLIENT_LEFT = 499  # nginx's status for it, seen in metrics and logs only
PRIVATE = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))

Headers = Iterable[tuple[bytes, bytes]]


class Reply(NamedTuple):
    body: bytes | AsyncIterator[bytes]
    status: int = 200
    content_type: bytes = JSON
    headers: Headers = ()


class Refusal(Exception):
    """A request that will not be answered. `location` makes `detail` a list, as FastAPI's 422 is."""

    def __init__(
        self,
        status: int,
        message: str,
        *location: str | int,
        kind: str = "value_error",
        headers: Headers = (),
    ) -> None:
        super().__init__(message)
        self.status, self.location, self.kind, self.headers = status, location, kind, headers

    @classmethod
    def of(cls, error: InputError, *within: str) -> "Refusal":
        return cls(422, str(error), "body", *within, *error.location, kind=error.kind)

    def reply(self, path: str) -> Reply:
        message = str(self)
        content: dict[str, Any] = {"detail": message}
        if path.startswith("/v2"):
            content = {"error": message}
        elif self.location:
            content = {"detail": [{"type": self.kind, "loc": self.location, "msg": message}]}
        # Unlike orjson, json can write a lone surrogate that a client sent as a name.
        return Reply(json.dumps(content).encode(), self.status, JSON, self.headers)


def busy(kind: str) -> Refusal:
    return Refusal(503, f"Too many {kind} are at work. Try again shortly.", headers=[(b"retry-after", b"1")])


@dataclass
class Slots:
    """How many more large requests this worker will take on."""

    free: int


class Call:
    __slots__ = ("_holds_slot", "_slots", "headers", "path", "receive", "restricted", "scope", "settings")
    receive: Receive  # set where the body is still to be read

    def __init__(self, scope: Scope, settings: ServiceSettings, slots: Slots) -> None:
        self.scope = scope
        self.path: str = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.settings = settings
        self.restricted = False
        self._slots, self._holds_slot = slots, False

    def query(self) -> dict[str, str]:
        text = self.scope["query_string"]
        return dict(parse_qsl(text.decode("latin-1"), keep_blank_values=True)) if text else {}

    def neighbors(self) -> int | None:
        """How many neighbours to list; None for all."""
        text = self.query().get("neighbors") if self.scope["query_string"] else None
        if text is not None and not (text.isascii() and text.isdigit() and len(text) < 100):
            message = f"neighbors must be a whole number, 0 or more, not {quote(text)}."
            raise Refusal(422, message, "query", "neighbors", kind="int_parsing")
        return None if text is None else int(text)

    async def body(self) -> bytes:
        self._check_size(int(self.headers.get(b"content-length", 0)))
        async with asyncio.timeout(self.settings.body_timeout):
            parts, size = [], 0
            while True:
                message = await self.receive()
                if message["type"] == "http.disconnect":
                    raise Refusal(400, "The connection closed before the body was complete.")
                parts.append(message.get("body", b""))
                size += len(parts[-1])
                self._check_size(size)
                if not message.get("more_body"):
                    return b"".join(parts)

    async def disconnected(self) -> None:
        """Returns once the client has left."""
        while (await self.receive())["type"] != "http.disconnect":
            pass

    def take_slot(self) -> None:
        """Count this request as a large one, or refuse it if too many are at work."""
        if not self._holds_slot:
            if not self._slots.free:
                raise busy("large requests")
            self._slots.free -= 1
            self._holds_slot = True

    def release(self) -> None:
        self._slots.free += self._holds_slot

    def check_rows(self, count: int) -> None:
        if count > self.settings.max_rows:
            limit = f"{self.settings.max_rows:,} rows (LIKEWISE_MAX_ROWS)"
            raise Refusal(413, f"The request has more than the limit of {limit}. Send it in parts.")

    def _check_size(self, size: int) -> None:
        if size > self.settings.max_body_bytes:
            limit = f"{self.settings.max_body_bytes:,} bytes (LIKEWISE_MAX_BODY_BYTES)"
            raise Refusal(413, f"The body is larger than the limit of {limit}. Send it in parts.")
        if size > SMALL_BODY:
            self.take_slot()


def parse_json(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    # NaN and 1e999 are read as infinity here, so that the refusal can name their field. The hook
    # is Python code, which lets other threads have their turn during a long body.
    try:
        return json.loads(body, parse_constant=lambda _: math.inf, object_hook=lambda members: members)
    except (ValueError, RecursionError) as error:
        reason = str(error) if isinstance(error, ValueError) else "it is nested too deeply"
        raise Refusal(
            422, f"The body is not valid JSON: {reason[:200]}.", "body", kind="json_invalid"
        ) from None


def member(document: Any, name: str, example: str, optional: Sequence[str] = ()) -> Any:
    """A body's required field. Unknown ones are refused, or their sender would think that they count."""
    if type(document) is not dict or name not in document:
        raise Refusal(422, f'The body must be {{"{name}": {example}}}.', "body", name, kind="missing")
    known = (name, *optional)
    for key in document:
        if key not in known:
            message = f"{quote(key)} is not a field of this request.{suggest(key, known)}"
            raise Refusal(422, message, "body", key[:200], kind="extra_forbidden")
    return document[name]

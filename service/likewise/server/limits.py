"""Limits on a request's bytes, rows and time, and on how many large requests are at work."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

from likewise.server.compression import ENCODINGS, Unpacker
from likewise.server.http import SMALL_BODY
from likewise.server.settings import ServiceSettings

_SLOT = "likewise.slot"  # its value stands for the request, in any copy of the scope


def busy(kind: str) -> HTTPException:
    return HTTPException(503, f"Too many {kind} are at work. Try again shortly.", {"retry-after": "1"})


class Limits:
    def __init__(self, settings: ServiceSettings) -> None:
        self._settings = settings
        self._large: set[object] = set()

    def take_slot(self, scope: Scope) -> None:
        """Count a request as a large one, or refuse it if too many are at work."""
        if scope[_SLOT] not in self._large and len(self._large) >= self._settings.max_large_requests:
            raise busy("large requests")
        self._large.add(scope[_SLOT])

    def release_slot(self, scope: Scope) -> None:
        self._large.discard(scope.get(_SLOT))

    def check_rows(self, count: int) -> None:
        if count > self._settings.max_rows:
            limit = f"{self._settings.max_rows:,} rows (LIKEWISE_MAX_ROWS)"
            raise HTTPException(413, f"The request has more than the limit of {limit}. Send it in parts.")

    def limit_body(self, scope: Scope, receive: Receive) -> Receive:
        """`receive`, which refuses a body before more of it is read than the limits allow."""
        scope[_SLOT] = object()
        headers = dict(scope["headers"])
        stated = int(headers.get(b"content-length", 0))
        unpacker = Unpacker() if headers.get(b"content-encoding", b"").lower() in ENCODINGS else None
        deadline = asyncio.get_running_loop().time() + self._settings.body_timeout
        size, complete = 0, False

        async def limited() -> Message:
            nonlocal size, complete
            if complete:
                return await receive()
            self._check_size(scope, stated)
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                late = (
                    f"The body took over {self._settings.body_timeout:g} s to arrive (LIKEWISE_BODY_TIMEOUT)."
                )
                raise HTTPException(408, late, {"connection": "close"}) from None
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "The connection closed before the body was complete.")
            body, complete = message.get("body", b""), not message.get("more_body")
            if unpacker:
                room = self._settings.max_body_bytes - size
                message["body"] = body = unpacker.unpack(body, most=room + 1, last=complete)
            size += len(body)
            self._check_size(scope, size)
            return message

        return limited

    def _check_size(self, scope: Scope, size: int) -> None:
        if size > self._settings.max_body_bytes:
            limit = f"{self._settings.max_body_bytes:,} bytes (LIKEWISE_MAX_BODY_BYTES)"
            raise HTTPException(413, f"The body is larger than the limit of {limit}. Send it in parts.")
        if size > SMALL_BODY:
            self.take_slot(scope)

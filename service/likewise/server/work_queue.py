"""Work that is too long for the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from fastapi import HTTPException, Request

from likewise.server.http import CLIENT_LEFT
from likewise.server.limits import busy

Result = TypeVar("Result")


class Run(Protocol):
    """Calls `work`, on the loop or on a queue's thread."""

    async def __call__(self, work: Callable[..., Result], /, *arguments: Any) -> Result: ...


class WorkQueue:
    """Threads for one kind of work, so that a backlog of it delays no other kind."""

    def __init__(self, kind: str, *, threads: int, limit: int = 1024) -> None:
        self._kind, self._free = kind, limit
        self._pool = ThreadPoolExecutor(threads, "likewise")
        self._turn = asyncio.Lock()

    async def run(self, request: Request, work: Callable[..., Result], *arguments: Any) -> Result:
        """For a request whose body has been read. If its client leaves first, the work is never begun."""
        if not self._free:
            raise busy(self._kind)
        result = asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)
        leaving = asyncio.create_task(_cancel_on_disconnect(request, result))
        self._free -= 1
        try:
            return await result
        except asyncio.CancelledError:
            if not leaving.done():
                raise
            raise HTTPException(CLIENT_LEFT, "The connection closed before the answer was ready.") from None
        finally:
            self._free += 1
            leaving.cancel()

    async def run_on_loop(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """For work that is short. One runs in each turn of the loop, so a backlog holds nothing else up."""
        if not self._free:
            raise busy(self._kind)
        self._free -= 1
        try:
            async with self._turn:
                await asyncio.sleep(0)
                return work(*arguments)
        finally:
            self._free += 1


async def on_loop(work: Callable[..., Result], *arguments: Any) -> Result:
    """In place of `WorkQueue.run`, for work that is short."""
    return work(*arguments)


async def _cancel_on_disconnect(request: Request, work: asyncio.Future[Any]) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    work.cancel()

"""Plain FastAPI on uvicorn, with uvloop, httptools, orjson and no access log.

A single case is checked by a pydantic model of the table's columns. Batches skip pydantic. Routes
return a ready Response, so FastAPI's encoder never runs. /batching/predict answers all the cases of
one turn of the event loop by one search, and waits for none. PEER_USUAL adds the usual three calls
under /usual.
"""

import asyncio
import os
from typing import Any

import orjson
import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import create_model

from peers.answers import Answerer, Case, from_environment


def reply(content: Any) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")


def routes(answerer: Answerer) -> APIRouter:
    router = APIRouter()
    fields: dict[str, Any] = {
        name: (str if name in answerer.categories else float) | None for name in answerer.names
    }
    Body = create_model("Body", features=create_model("Features", **fields))

    waiting: list[tuple[Case, asyncio.Future[Case]]] = []

    def answer_waiting() -> None:
        rows, futures = zip(*waiting, strict=True)
        waiting.clear()
        for future, answer in zip(futures, answerer.for_rows(list(rows)), strict=True):
            future.set_result(answer)

    @router.post("/batching/predict")
    async def batching(body: Body) -> Response:
        loop = asyncio.get_running_loop()
        if not waiting:
            loop.call_soon(answer_waiting)
        waiting.append((vars(body.features), future := loop.create_future()))
        return reply(await future)

    @router.post("/predict")
    async def predict(body: Body) -> Response:
        return reply(answerer.for_rows([vars(body.features)])[0])

    @router.post("/predict/batch")
    async def batch(request: Request) -> Response:
        return reply({"results": answerer.for_body(await request.body(), request.headers["content-type"])})

    @router.post("/v2/models/{name}/infer")
    async def infer(request: Request) -> Response:
        inputs = orjson.loads(await request.body())["inputs"]
        return reply({"outputs": answerer.for_tensors({each["name"]: each["data"] for each in inputs})})

    return router


if __name__ == "__main__":
    app = FastAPI()
    app.include_router(routes(from_environment()))
    if os.environ.get("PEER_USUAL"):
        app.include_router(routes(from_environment(one_search=False)), prefix="/usual")
    port = int(os.environ["PEER_PORT"])
    uvicorn.run(app, host="127.0.0.1", port=port, loop="uvloop", http="httptools", access_log=False)

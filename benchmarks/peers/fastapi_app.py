"""Plain FastAPI on uvicorn, with uvloop, httptools, orjson and no access log.

A single case is checked by a pydantic model of the table's columns. Batches skip pydantic. Routes
return a ready Response, so FastAPI's encoder never runs. Each route is `async def`, unless its path
starts with /def; those under /one-search call kneighbors alone. PEER_ONE_SEARCH adds the latter.
"""

import os
from typing import Any

import orjson
import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import create_model

from peers.answers import Answerer, from_environment


def reply(content: Any) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")


def routes(answerer: Answerer) -> APIRouter:
    router = APIRouter()
    fields: dict[str, Any] = {
        name: (str if name in answerer.categories else float) | None for name in answerer.names
    }
    Body = create_model("Body", features=create_model("Features", **fields))

    def answer(body: Body) -> Response:
        return reply(answerer.for_rows([vars(body.features)])[0])

    @router.post("/predict")
    async def predict(body: Body) -> Response:
        return answer(body)

    @router.post("/predict/batch")
    async def batch(request: Request) -> Response:
        return reply({"results": answerer.for_body(await request.body(), request.headers["content-type"])})

    @router.post("/v2/models/{name}/infer")
    async def infer(request: Request) -> Response:
        inputs = orjson.loads(await request.body())["inputs"]
        return reply({"outputs": answerer.for_tensors({each["name"]: each["data"] for each in inputs})})

    router.post("/def/predict")(answer)
    return router


if __name__ == "__main__":
    app = FastAPI()
    app.include_router(routes(from_environment()))
    if os.environ.get("PEER_ONE_SEARCH"):
        app.include_router(routes(from_environment(one_search=True)), prefix="/one-search")
    port = int(os.environ["PEER_PORT"])
    uvicorn.run(app, host="127.0.0.1", port=port, loop="uvloop", http="httptools", access_log=False)

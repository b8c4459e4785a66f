"""The routes that answer cases: /predict, /predict/batch and /explain."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import orjson
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import WithJsonSchema

from likewise.errors import InputError, quote
from likewise.explain.schema import Explanation
from likewise.server.auth import ROLE, Role, require_full_key
from likewise.server.http import DOCUMENT_HEADERS, FAILED, JSON, InvalidRequest, JsonStream
from likewise.server.routes.batch_reader import Batch, BatchReader
from likewise.server.routes.schemas import Schemas, errors
from likewise.server.service import Service
from likewise.server.version import Version, View

_COMMA = ord(",")
_Neighbors = Annotated[
    str | None,
    WithJsonSchema({"type": "integer", "minimum": 0}),
    Query(description="List at most this many neighbours. The vote does not change."),
]


def allowed_view(neighbors: str | None, role: Role) -> View:
    if neighbors is not None and not (neighbors.isascii() and neighbors.isdigit() and len(neighbors) < 100):
        message = f"neighbors must be a whole number, 0 or more, not {quote(neighbors)}."
        raise InvalidRequest(message, "query", "neighbors", kind="int_parsing")
    view = View(None if neighbors is None else int(neighbors), rounded=role == "restricted")
    if view.neighbors != 0:
        require_full_key(role, "neighbours (ask for /predict?neighbors=0)")
    return view


async def _view(request: Request, neighbors: _Neighbors = None) -> View:
    return allowed_view(neighbors, request[ROLE])


AllowedView = Annotated[View, Depends(_view)]


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    schemas = Schemas(version.snapshot, service.settings.max_rows)
    bodies = {"requestBody": {"required": True, "content": schemas.batch_content}}
    batches = BatchReader(service, version, schemas.batch)
    post = partial(router.post, responses=errors(), generate_unique_id_function=lambda route: route.name)

    @post("/predict", response_model=schemas.answer, summary="Answer one case")
    async def predict(request: Request, body: schemas.predict, view: AllowedView) -> Response:  # type: ignore[name-defined]
        if version.budget.allows(body.features):
            delivered = asyncio.Queue[bytes]()
            service.batcher.submit(version, view, body.features[0], delivered.put_nowait)
            answer = await delivered.get()
        else:
            answer = await service.singles.run(request, version.answer, body.features, view)
        if not answer:
            raise HTTPException(500, FAILED)
        return Response(answer, media_type=JSON)

    # FastAPI would parse a declared body whole and on the event loop, so this route reads its own.
    @post("/predict/batch", response_model=schemas.answers, summary="Answer many cases", openapi_extra=bodies)
    async def predict_batch(request: Request, neighbors: _Neighbors = None) -> Response:
        view = allowed_view(neighbors, request[ROLE])
        batch = await batches.read(request)
        if version.budget.allows(batch.values):
            answers = version.answer(batch.values, view, end=_COMMA, input_rows=batch.input_rows)
            return Response(b'{"results":[%b]}' % answers[:-1], media_type=JSON)
        service.limits.take_slot(request.scope)
        return JsonStream(stream(request, batch, view))

    async def stream(request: Request, batch: Batch, view: View) -> AsyncIterator[bytes]:
        step, count = version.slice_rows(view.neighbors), len(batch.values)
        for start in range(0, count, step):
            part = slice(start, start + step)
            rows = None if batch.input_rows is None else batch.input_rows[part]
            answer = partial(version.answer, end=_COMMA, threads=service.threads, input_rows=rows)
            text = await service.batches.run(request, answer, batch.values[part], view)
            opening, closing = b"" if start else b'{"results":[', b"," if start + step < count else b"]}"
            yield b"".join([opening, memoryview(text)[:-1], closing])

    with_notice = {200: {"content": {"text/html": {"schema": {"type": "string"}}}}, **errors()}

    @post("/explain", response_model=Explanation, summary="Explain one decision", responses=with_notice)
    async def explain(request: Request, body: schemas.explain) -> Response:  # type: ignore[name-defined]
        if body.audience != "person":
            require_full_key(request[ROLE], "explanations for the analyst")
        given = version.snapshot.cases.checked((await request.json())["features"])
        as_notice = "text/html" in request.headers.get("accept", "")

        def respond() -> Response:
            explain = partial(version.model.explainer.explain, on_decision=version.counter.count)
            answer = explain(body.features, audience=body.audience, fixed=body.fixed, features=given)
            if not as_notice:
                return Response(orjson.dumps(answer), media_type=JSON)
            from likewise.explain.notice import notice_html

            return HTMLResponse(notice_html(answer, version.model.manifest), headers=DOCUMENT_HEADERS)

        try:
            return await service.explanations.run(request, respond)
        except InputError as error:
            raise InvalidRequest.of(error, "body") from None

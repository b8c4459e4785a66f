"""The routes that answer cases: /predict, /predict/batch and /explain."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, cast

import orjson
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import WithJsonSchema

from likewise.answering import Cases
from likewise.errors import InputError, quote
from likewise.explain.schema import Explanation
from likewise.predict.selection import Selection
from likewise.server.auth import ROLE, Role, require_full_key
from likewise.server.http import DOCUMENT_HEADERS, FAILED, JSON, InvalidRequest, JsonStream
from likewise.server.routes.batch_reader import BatchReader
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

    def selected(request: Request, where: Any, k: Any) -> Selection | None:
        if where is not None or k is not None:
            require_full_key(request[ROLE], "where or k")
        with _refusing():
            return Selection.of(version.model.manifest, where, k)

    @post("/predict", response_model=schemas.answer, summary="Answer one case")
    async def predict(request: Request, body: schemas.predict, view: AllowedView) -> Response:  # type: ignore[name-defined]
        cases = Cases(body.features)
        if selection := selected(request, body.where, body.k):
            cases = cases._replace(given=[(await request.json())["features"]])
            with _refusing():
                answer = await service.singles.run(
                    request, version.answer, cases, view._replace(selection=selection)
                )
        elif version.budget.allows(body.features):
            delivered = asyncio.Queue[bytes]()
            service.batcher.submit(version, view, body.features[0], delivered.put_nowait)
            answer = await delivered.get()
        else:
            answer = await service.singles.run(request, version.answer, cases, view)
        if not answer:
            raise HTTPException(500, FAILED)
        return Response(answer, media_type=JSON)

    # FastAPI would parse a declared body whole and on the event loop, so this route reads its own.
    @post("/predict/batch", response_model=schemas.answers, summary="Answer many cases", openapi_extra=bodies)
    async def predict_batch(request: Request, neighbors: _Neighbors = None) -> Response:
        view = allowed_view(neighbors, request[ROLE])
        cases, selection = await batches.read(request, partial(selected, request))
        if not len(cases.values) or (not selection and version.budget.allows(cases.values)):
            answers = version.answer(cases, view, end=_COMMA)
            return Response(b'{"results":[%b]}' % answers[:-1], media_type=JSON)
        service.limits.take_slot(request.scope)
        view = view._replace(selection=selection)
        pinned = version.pinned()
        step = pinned.slice_rows(view)
        parts = [
            (start, cases.part(slice(start, start + step))) for start in range(0, len(cases.values), step)
        ]
        with _refusing():  # once the answer has begun, it is too late to say that no row meets the filter
            for start, part in parts if selection else ():
                runs = pinned.model.answerer.select(part, cast(Selection, selection), start)
                await service.batches.run(request, list, runs)
        return JsonStream(stream(request, pinned, parts, view))

    async def stream(
        request: Request, pinned: Version, parts: list[tuple[int, Cases]], view: View
    ) -> AsyncIterator[bytes]:
        for start, part in parts:
            answer = partial(pinned.answer, end=_COMMA, threads=service.threads)
            text = await service.batches.run(request, answer, part, view)
            opening, closing = b"" if start else b'{"results":[', b"]}" if part is parts[-1][1] else b","
            yield b"".join([opening, memoryview(text)[:-1], closing])

    with_notice = {200: {"content": {"text/html": {"schema": {"type": "string"}}}}, **errors()}

    @post("/explain", response_model=Explanation, summary="Explain one decision", responses=with_notice)
    async def explain(request: Request, body: schemas.explain) -> Response:  # type: ignore[name-defined]
        if body.audience != "person":
            require_full_key(request[ROLE], "explanations for the analyst")
        given = version.snapshot.cases.checked((await request.json())["features"])
        selection = selected(request, body.where, body.k)
        as_notice = "text/html" in request.headers.get("accept", "")

        def respond() -> Response:
            explain = partial(version.model.answerer.explain, on_decision=version.counter.count)
            answer = explain(body.features, given, selection, audience=body.audience, fixed=body.fixed)
            if not as_notice:
                return Response(orjson.dumps(answer), media_type=JSON)
            from likewise.explain.notice import notice_html

            return HTMLResponse(notice_html(answer, version.model.manifest), headers=DOCUMENT_HEADERS)

        with _refusing():
            return await service.explanations.run(request, respond)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InvalidRequest.of(error, "body") from None

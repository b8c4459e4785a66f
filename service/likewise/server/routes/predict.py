"""The routes that answer cases: /predict and /predict/batch."""

import asyncio
from collections.abc import AsyncIterator, Callable
from functools import partial
from itertools import islice
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import WithJsonSchema
from starlette.exceptions import HTTPException

from likewise.answering import Cases
from likewise.errors import quote
from likewise.predict.case_ids import NEWLINE, Id, ids_in, with_references
from likewise.predict.selection import Selection
from likewise.server.auth import ROLE, Role, require_full_key
from likewise.server.draft import Draft
from likewise.server.http import JSON, InvalidRequest, JsonStream, reading_rows, refusing
from likewise.server.routes.batch_reader import BatchReader
from likewise.server.routes.schemas import Schemas, errors
from likewise.server.service import Service
from likewise.server.version import Version, View
from likewise.server.work_queue import Run, on_loop

_COMMA = ord(",")
_NEIGHBORS_HELD = 500_000  # in a filtered batch. Past that, its filters are worked out twice instead
_Text = Callable[[], bytes | memoryview]
_DryRun = Annotated[bool, Query(description="As `dry_run` in a JSON body; for CSV.")]
_Neighbors = Annotated[
    str | None,
    WithJsonSchema({"type": "integer", "minimum": 0}),
    Query(description="List at most this many neighbours. The vote does not change."),
]


class _Part(NamedTuple):
    cases: Cases
    ids: list[Id]
    first: int | None = None  # its place in a batch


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


def selected(request: Request, version: Version, where: Any, k: Any) -> Selection | None:
    if where is not None or k is not None:
        require_full_key(request[ROLE], "where or k")
    with refusing():
        return version.model.answerer.selection(where, k)


def add_routes(router: APIRouter, service: Service, version: Version, schemas: Schemas) -> None:
    bodies = {"requestBody": {"required": True, "content": schemas.batch_content}}
    batches = BatchReader(service, version, schemas.batch)
    post = partial(router.post, responses=errors(), generate_unique_id_function=lambda route: route.name)

    async def prepare(run: Run, version: Version, parts: list[_Part], view: View) -> list[_Text]:
        """For each part, what gives its answers with commas between.

        Once an answer has begun, it is too late to say that no row meets a filter, or that the decisions
        cannot be stored. So both are settled here.
        """
        recorder, selection = None if view.dry_run else service.recorder, view.selection
        count = sum(len(part.ids) for part in parts)
        if not recorder and not (
            selection and 1 < count <= _NEIGHBORS_HELD // (selection.k or version.snapshot.k)
        ):
            for cases, _, first in parts if selection and count > 1 else ():
                await run(list, version.model.answerer.select(cases, selection, first))
            return [partial(_answer, version, part, view) for part in parts]

        def draft(cases: Cases, ids: list[Id], first: int | None) -> Draft:
            requests = version.requests(cases, view, ids) if recorder else None
            return Draft(version.decide(cases, view, first), view, ids, requests)

        drafts = [await run(draft, *part) for part in parts]
        names = iter(
            await recorder.store([entry for each in drafts for entry in each.entries]) if recorder else ()
        )
        return [partial(_finish, each, list(islice(names, len(each.entries)))) for each in drafts]

    @post("/predict", response_model=schemas.answer, summary="Answer one case")
    async def predict(request: Request, body: schemas.predict, view: AllowedView) -> Response:  # type: ignore[name-defined]
        view = view._replace(selection=selected(request, version, body.where, body.k), dry_run=body.dry_run)
        given = version.checked((await request.json())["features"]) if version.kept or view.selection else {}
        with refusing():
            id = version.id_of(body.id, given)
            if view.selection or not version.budget.allows(body.features):
                run = partial(service.singles.run, request)
                (answer,) = await prepare(
                    run, version, [_Part(Cases(body.features, given=[given]), [id])], view
                )
                return Response(await run(answer), media_type=JSON)
            logged = version.request(id, given) if service.recorder else b""
        delivered = asyncio.Queue[bytes | HTTPException]()
        service.batcher.submit(version, view, (body.features[0], id, logged, delivered.put_nowait))
        if isinstance(text := await delivered.get(), HTTPException):
            raise text
        return Response(text, media_type=JSON)

    # FastAPI would parse a declared body whole and on the event loop, so this route reads its own.
    @post("/predict/batch", response_model=schemas.answers, summary="Answer many cases", openapi_extra=bodies)
    async def predict_batch(
        request: Request, neighbors: _Neighbors = None, dry_run: _DryRun = False
    ) -> Response:
        view = allowed_view(neighbors, request[ROLE])
        batch = await batches.read(request, partial(selected, request, version))
        cases, selection = batch.cases, batch.selection
        view = view._replace(selection=selection, dry_run=dry_run or batch.dry_run)
        with reading_rows():
            ids = ids_in(cases.given, version.id_column, len(cases.values))
        if not ids:
            return Response(b'{"results":[]}', media_type=JSON)
        if not selection and version.budget.allows(cases.values):
            with refusing():
                (answer,) = await prepare(on_loop, version, [_Part(cases, ids, 0)], view)
            return Response(b"".join([b'{"results":[', answer(), b"]}"]), media_type=JSON)
        service.limits.take_slot(request.scope)
        pinned, run = version.pinned(), partial(service.batches.run, request)
        step = pinned.slice_rows(view)
        slices = [slice(start, start + step) for start in range(0, len(ids), step)]
        parts = [_Part(cases.part(each), ids[each], each.start) for each in slices]
        with refusing():
            answers = await prepare(run, pinned, parts, view._replace(threads=service.threads))
            return JsonStream(_stream(run, await run(answers[0]), answers[1:]))


def _answer(version: Version, part: _Part, view: View) -> bytes | memoryview:
    if part.ids.count(None) == len(part.ids):
        return memoryview(version.answer(part.cases, view, end=_COMMA))[:-1]
    return b",".join(with_references(version.answer(part.cases, view, end=NEWLINE), part.ids))


def _finish(draft: Draft, names: list[str]) -> bytes:
    return b",".join(draft.answers(names))


async def _stream(
    run: Run, first: bytes | memoryview, rest: list[_Text]
) -> AsyncIterator[bytes | memoryview]:
    yield b'{"results":['
    yield first
    for answer in rest:
        yield b","
        yield await run(answer)
    yield b"]}"

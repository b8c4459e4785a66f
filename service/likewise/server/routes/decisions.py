"""The routes of the decision log: records, outcomes, erasure and /monitor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse

from likewise.errors import DecisionNotFound, InputError, ModelError, RowNotFound
from likewise.server.http import DOCUMENT_HEADERS, JSON, InvalidRequest, allow_in_query, refusing, wants_html
from likewise.server.routes.decision_schemas import (
    Erasure,
    Monitor,
    OutcomeReceipt,
    OutcomeRequest,
    Page,
    Record,
)
from likewise.server.routes.schemas import WITH_NOTICE, Error, errors
from likewise.server.service import Service
from likewise.server.version import Version
from likewise.storage.decisions import encode

_Id = Annotated[str, Query(description="The caller's name for the case.")]
_RESPONSES = errors() | {
    404: {"description": "There is no such decision.", "model": Error},
    503: {"description": "The database is away or full.", "model": Error},
}
_MOST_LISTED = 1000


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    if not (service.recorder and (rows := service.reloader.row_log)):
        for path in ("/decisions", "/decisions/{decision}", "/decisions/{decision}/outcome", "/monitor"):
            router.add_api_route(path, _no_log, methods=["GET", "POST", "DELETE"], include_in_schema=False)
        return
    from likewise.monitoring import outcomes, records, scores

    log = service.recorder.log
    route = partial(
        router.api_route, responses=_RESPONSES, generate_unique_id_function=lambda route: route.name
    )

    async def respond(request: Request, work: Callable[..., Any], *arguments: Any) -> Response:
        await request.body()
        with _answering():
            queue = service.records if request.method == "GET" else service.writes
            return Response(encode(await queue.run(request, work, *arguments)), media_type=JSON)

    @route("/decisions", methods=["GET"], response_model=Page, summary="List decisions, newest first")
    async def list_decisions(
        request: Request,
        id: Annotated[str | None, Query(description="Only those on this case.")] = None,
        review: Annotated[bool | None, Query(description="Only those sent to review, or not.")] = None,
        outcome: Annotated[bool | None, Query(description="Only those with an outcome, or without.")] = None,
        limit: Annotated[int, Query(ge=1, le=_MOST_LISTED)] = 100,
        after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    ) -> Response:
        page = partial(records.list_decisions, id=id or None, review=review, has_outcome=outcome)
        with refusing("query"):
            return await respond(request, page, log, limit, after)

    @route(
        "/decisions/{decision}",
        methods=["GET"],
        response_model=Record,
        summary="Show a decision, or its notice",
        responses=WITH_NOTICE | _RESPONSES,
    )
    async def show_decision(request: Request, decision: str) -> Response:
        if not wants_html(request):
            return await respond(request, records.full_record, log, decision, rows, version.snapshot)
        await request.body()
        with _answering():
            issue = partial(records.notice_of, log, decision, rows, version.model.answerer)
            return HTMLResponse(
                (await service.explanations.run(request, issue))["html"], headers=DOCUMENT_HEADERS
            )

    @route(
        "/decisions/{decision}/outcome",
        methods=["POST"],
        response_model=OutcomeReceipt,
        summary="Record what happened",
    )
    async def record_outcome(request: Request, decision: str, body: OutcomeRequest) -> Response:
        allow_in_query(request)
        with refusing():
            label = outcomes.checked_label(version.snapshot, body.label)
            record = partial(outcomes.record_outcome, learn=body.learn)
            return await respond(request, record, log, decision, label, service.reloader.rows.write)

    @route("/decisions", methods=["DELETE"], response_model=Erasure, summary="Erase the decisions on an id")
    async def erase_decisions(request: Request, id: _Id) -> Response:
        allow_in_query(request, ["id"])
        if not id.strip():
            raise InvalidRequest("Give the id whose decisions are to be erased.", "query", "id")
        return await erase(request, lambda: list(log.all(id=id)))

    @route("/decisions/{decision}", methods=["DELETE"], response_model=Erasure, summary="Erase a decision")
    async def erase_decision(request: Request, decision: str) -> Response:
        allow_in_query(request)
        return await erase(request, lambda: list(log.named([decision]).values()))

    async def erase(request: Request, find: Callable[[], Any]) -> Response:
        try:
            return await respond(request, outcomes.erase_decisions, log, find, service.reloader.rows.write)
        except InputError as error:  # the learnt row is the model's last
            raise HTTPException(409, str(error)) from None

    @route("/monitor", methods=["GET"], response_model=Monitor, summary="Score decisions by their outcomes")
    async def monitor(request: Request) -> Response:
        return await respond(request, scores.monitor, log, version.model.manifest)


async def _no_log() -> None:
    raise HTTPException(404, "Decisions are not logged. Start the service with --log-decisions.")


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (DecisionNotFound, RowNotFound) as error:
        raise HTTPException(404, str(error)) from None
    except ModelError as error:
        raise HTTPException(503, str(error), {"retry-after": "1"}) from None

"""The route that explains a decision, as JSON or as its notice."""

from functools import partial
from typing import Annotated, Any, NamedTuple

import orjson
from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse

from likewise.errors import DatabaseUnavailable, DecisionNotFound, ModelError
from likewise.explain.schema import Explanation
from likewise.monitoring.entries import entry_of_explanation
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Decisions
from likewise.server.auth import ROLE, require_full_key
from likewise.server.http import DOCUMENT_HEADERS, JSON, refusing, wants_html
from likewise.server.recorder import Recorder, not_stored
from likewise.server.routes.predict import selected
from likewise.server.routes.schemas import WITH_NOTICE, Schemas, errors
from likewise.server.service import Service
from likewise.server.version import Version

_Notice = Annotated[bool, Query(description="Add the person's notice to the JSON, as HTML in `notice`.")]


class _Explained(NamedTuple):
    answer: dict[str, Any]  # for the audience that was asked for
    personal: dict[str, Any]  # for the notice. The analyst's shows rows, so only this one is stored
    manifest: Manifest


def add_routes(router: APIRouter, service: Service, version: Version, schemas: Schemas) -> None:
    @router.post(
        "/explain",
        response_model=Explanation,
        summary="Explain one decision",
        responses=WITH_NOTICE | errors(),
        operation_id="explain",
    )
    async def explain(request: Request, body: schemas.explain, notice: _Notice = False) -> Response:  # type: ignore[name-defined]
        if body.audience != "person":
            require_full_key(request[ROLE], "explanations for the analyst")
        answerer, recorder = version.model.answerer, None if body.dry_run else service.recorder
        selection = selected(request, version, body.where, body.k)
        given, decided = version.checked((await request.json())["features"]), list[Decisions]()
        explain_to = partial(answerer.explain, body.features, given, selection, fixed=body.fixed)

        def explain_case() -> _Explained:
            answer = explain_to(audience=body.audience, on_decision=decided.append)
            if not body.dry_run:
                version.counter.count(decided[0])
            again = body.audience != "person" and (recorder or notice)
            personal = explain_to(audience="person") | {"time": answer["time"]} if again else answer
            return _Explained(answer, personal, answerer.snapshot.manifest)

        with refusing():
            id = version.id_of(body.id, given)
            logged = version.request(id, given, selection) if recorder else b""
            queue = service.explanations
            quick = not selection and version.budget.allows_what_ifs(body.features, answerer.what_ifs)
            explained = await (queue.run_on_loop(explain_case) if quick else queue.run(request, explain_case))
        references: dict[str, Any] = {} if id is None else {"id": id}
        if recorder:
            entry = entry_of_explanation(
                version.layout, id, logged, explained.answer, (answerer.snapshot, decided[0])
            )
            (references["decision"],) = await recorder.store([entry])
        explained.answer.update(references)
        explained.personal.update(references)
        if not (recorder or notice or wants_html(request)):
            return Response(orjson.dumps(explained.answer), media_type=JSON)
        respond = partial(_with_notice, explained, recorder, in_json=notice, as_page=wants_html(request))
        try:
            return await service.notices.run(request, respond)
        except DatabaseUnavailable:
            raise not_stored() from None
        except DecisionNotFound as error:  # erased just now
            raise HTTPException(409, str(error)) from None
        except ModelError as error:  # from the user's own template
            raise HTTPException(500, str(error)) from None


def _with_notice(
    explained: _Explained, recorder: Recorder | None, *, in_json: bool, as_page: bool
) -> Response:
    from likewise.explain.notice import notice_html

    answer, personal, manifest = explained
    if recorder:
        from likewise.monitoring.records import keep_notice

        html = keep_notice(recorder.log, personal, manifest)["html"]
    else:
        html = notice_html(personal, manifest)
    if as_page:
        return HTMLResponse(
            html if personal is answer else notice_html(answer, manifest), headers=DOCUMENT_HEADERS
        )
    return Response(orjson.dumps(answer | ({"notice": html} if in_json else {})), media_type=JSON)

"""The routes that describe the service: /model, /report, /metrics, /health and /ready."""

import io
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from likewise.predict.describe import describe
from likewise.server.http import DOCUMENT_HEADERS
from likewise.server.routes.schemas import errors
from likewise.server.service import Service
from likewise.server.ui.report_link import with_page_link
from likewise.server.version import Version
from likewise.storage.folder import REPORT, checksum_of


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    keyed = errors(401, 403)
    no_report = {404: {"description": "This version has no report."}}

    @router.get("/model", summary="Describe the model", responses=keyed)
    def model(request: Request) -> dict[str, Any]:
        from likewise.explain.statistics import readable_names

        snapshot = version.snapshot
        return describe(snapshot.manifest) | {
            "labels": readable_names(snapshot.manifest),
            "revision": snapshot.revision,
            "rows": snapshot.rows.count,
            "rows_changed": snapshot.rows.changed,
            "retrain_due": snapshot.rows.retrain_due,
            "access": {
                "rows": True,  # the restricted key does not open this route
                "write": service.auth.may_write(request.scope),
                "writable": service.auth.has_write_key,
                "decisions": bool(service.recorder),
                "report": REPORT in version.model.attachments,
            },
        }

    @router.get("/health", summary="The process is alive")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @router.get("/ready", summary="A model is loaded and warm")
    async def ready() -> dict[str, str]:
        return {"status": "ready"}  # the port opens only once that is so

    @router.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse, responses=keyed)
    def metrics() -> Response:
        service.reloader.show_rows()
        page = service.metrics.page() + service.outcome_metrics(version.model.manifest)
        return Response(page, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/report/", include_in_schema=False)
    @router.get(
        "/report", summary="The training report", response_class=HTMLResponse, responses=keyed | no_report
    )
    def report(request: Request) -> Response:
        loaded = version.model
        if REPORT not in loaded.attachments:
            raise HTTPException(
                404, "This version has no report: it was imported, or trained with --no-report."
            )
        with suppress(OSError):
            loaded.attachments[REPORT](page := io.BytesIO())
            if loaded.manifest.files.get(REPORT) in (None, checksum_of(page.getvalue())):
                return HTMLResponse(
                    with_page_link(page.getvalue(), request.url.path), headers=DOCUMENT_HEADERS
                )
        raise HTTPException(
            404, f"The report of version {loaded.version} was deleted or changed after it was loaded."
        )

"""The FastAPI app."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from likewise.model import Model
from likewise.predict.describe import describe
from likewise.server.http import Refusal
from likewise.server.middleware import Gate
from likewise.server.reloader import Live
from likewise.server.routes.predict import NOTICE_POLICY
from likewise.server.routes.v2 import add_v2
from likewise.server.settings import ServiceSettings
from likewise.server.ui.docs import add_docs
from likewise.server.ui.page import add_page
from likewise.storage.folder import REPORT, checksum_of


def create_app(path: str | PathLike[str] | Model, **settings: Any) -> FastAPI:
    """The service for a model. `settings` are named as in ServiceSettings, and override LIKEWISE_*."""
    checked = ServiceSettings.checked(**settings)
    return build_app(Live(path if isinstance(path, Model) else Path(path), checked), checked)


def build_app(live: Live, checked: ServiceSettings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        following = asyncio.create_task(live.follow())
        yield {"gate": gate, "settings": checked}  # for the HTTP protocol
        following.cancel()

    app = FastAPI(
        lifespan=lifespan,
        root_path=checked.root_path.rstrip("/"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={Refusal: _refuse, HTTPException: _refuse},
        # FastAPI's own telemetry would record error messages, which can quote a value.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    gate = Gate(live, checked, app.routes)

    def openapi() -> dict[str, Any]:
        from likewise.server.openapi import build_openapi

        return build_openapi(app, live.version.model.manifest, checked)

    app.openapi = openapi  # type: ignore[method-assign]
    _add_descriptions(app, live)
    add_v2(app, live)
    add_docs(app)
    add_page(app, lambda: live.version.model)
    app.add_middleware(gate.in_front_of)
    if checked.cors_origin:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=checked.cors_origin,
            allow_methods=["GET", "POST"],
            allow_headers=["authorization", "content-type", "x-request-id"],
            expose_headers=["x-request-id", "retry-after"],
        )
    return app


async def _refuse(request: Request, error: Any) -> Response:
    refusal = error if isinstance(error, Refusal) else Refusal(error.status_code, error.detail)
    reply = refusal.reply(request.scope["path"].removeprefix(request.scope.get("root_path", "")))
    headers = None if error is refusal else error.headers
    return Response(reply.body, reply.status, headers, media_type="application/json")


def _add_descriptions(app: FastAPI, live: Live) -> None:
    @app.get("/model", summary="Describe the model")
    def model() -> dict[str, Any]:
        from likewise.explain.statistics import readable_names

        manifest = live.version.model.manifest
        return describe(manifest) | {"labels": readable_names(manifest)}

    @app.get("/health", summary="The process is alive")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/ready", summary="A model is loaded and warm")
    async def ready() -> dict[str, str]:
        return {"status": "ready"}  # the port opens only once that is so

    @app.get("/metrics", summary="Prometheus metrics", response_class=PlainTextResponse)
    def metrics() -> Response:
        return Response(live.metrics.page(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    absent: dict[int | str, dict[str, Any]] = {404: {"description": "This version has no report."}}

    @app.get("/report", summary="The training report", response_class=HTMLResponse, responses=absent)
    def report() -> Response:
        return HTMLResponse(_report(live.version.model), headers={"content-security-policy": NOTICE_POLICY})


def _report(model: Model) -> bytes:
    if REPORT not in model.attachments:
        raise Refusal(404, "This version has no report: it was imported, or trained with --no-report.")
    page = io.BytesIO()
    with suppress(OSError):
        model.attachments[REPORT](page)
        if model.manifest.files.get(REPORT) in (None, checksum_of(page.getvalue())):
            return page.getvalue()
    raise Refusal(404, f"The report of version {model.version} was deleted or changed after it was loaded.")

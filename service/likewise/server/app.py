"""The FastAPI app."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute
from starlette.types import ASGIApp

from likewise.model import Model
from likewise.server.auth import OPEN, writes
from likewise.server.http import InvalidRequest, JsonRoute, error_response
from likewise.server.middleware import ServiceMiddleware
from likewise.server.routes import decisions, explain, predict, rows, status, v2
from likewise.server.routes.schemas import Schemas
from likewise.server.service import Service
from likewise.server.settings import ServiceSettings
from likewise.server.ui import pages
from likewise.server.version import Version


def create_app(path: str | PathLike[str] | Model, **settings: Any) -> FastAPI:
    """The service for a model. `settings` are named as in ServiceSettings, and override LIKEWISE_*."""
    return App(Service(path if isinstance(path, Model) else Path(path), ServiceSettings.checked(**settings)))


class App(FastAPI):
    """Its routes are typed from a version's columns, so each version brings its own."""

    def __init__(self, service: Service) -> None:
        super().__init__(
            summary="Predictions with the training rows behind them.",
            lifespan=_lifespan,
            root_path=service.settings.root_path.rstrip("/"),
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            exception_handlers={HTTPException: _handle_error, RequestValidationError: _handle_error},
            # FastAPI's own telemetry would record error messages, which can quote a value.
            telemetry={"tracing": False, "metrics": False, "logs": False},
        )
        self.service, self._own_routes = service, list[BaseRoute]()
        self._install(self._routes_for(service.reloader.version))
        self.add_middleware(ServiceMiddleware, service=service)
        if service.settings.cors_origin:
            self.add_middleware(
                CORSMiddleware,
                allow_origins=service.settings.cors_origin,
                allow_methods=["GET", "POST", "PUT", "DELETE"],
                allow_headers=["authorization", "content-type", "x-request-id"],
                expose_headers=["x-request-id", "retry-after"],
            )

    def build_middleware_stack(self) -> ASGIApp:
        """Runs as the app starts. FastAPI gives a route only the dependencies that were there before it."""
        if self.router.dependencies:
            self._install(self._routes_for(self.service.reloader.version))
        return super().build_middleware_stack()

    async def switch_to(self, version: Version) -> None:
        self._install(await asyncio.to_thread(self._routes_for, version))

    def openapi(self) -> dict[str, Any]:
        model = self.service.reloader.version.model
        self.title, self.version = f"Likewise: {model.name}", model.version
        document = super().openapi()
        # The middleware checks the keys, so FastAPI does not know of them.
        for path in document["paths"].keys() - OPEN:
            for method, operation in document["paths"][path].items():
                writing = writes(method.upper(), path)
                if writing or self.service.auth.has_key:
                    name = "write_key" if writing else "key"
                    schemes = document["components"].setdefault("securitySchemes", {})
                    schemes[name] = {"type": "http", "scheme": "bearer"}
                    operation["security"] = [each | {name: []} for each in operation.get("security", [{}])]
        return document

    def _routes_for(self, version: Version) -> list[BaseRoute]:
        router = APIRouter(
            dependencies=self.router.dependencies,
            dependency_overrides_provider=self,
            route_class=JsonRoute,
            strict_content_type=False,
        )
        schemas = Schemas(version.snapshot, self.service.settings.max_rows)
        predict.add_routes(router, self.service, version, schemas)
        explain.add_routes(router, self.service, version, schemas)
        for module in (rows, decisions, v2, status, pages):
            module.add_routes(router, self.service, version)
        return router.routes

    def _install(self, routes: list[BaseRoute]) -> None:
        self.router.routes = routes + [route for route in self.routes if route not in self._own_routes]
        self._own_routes, self.openapi_schema = routes, None


@asynccontextmanager
async def _lifespan(app: App) -> AsyncIterator[dict[str, Any]]:
    reloader, interval = app.service.reloader, app.service.settings.reload_interval
    recorder, days = app.service.recorder, app.service.settings.keep_days
    chores = [reloader.follow(interval, app.switch_to), reloader.follow_rows(interval)]
    chores += [recorder.expire(days)] if recorder and days else []
    tasks = list(map(asyncio.create_task, chores))
    yield {"service": app.service}  # for the HTTP protocol
    for task in tasks:
        task.cancel()
    if recorder:
        recorder.close()


async def _handle_error(request: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        error = InvalidRequest.first_of(error.errors())
    return error_response(request.scope, error)

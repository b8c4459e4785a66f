"""The web page and Swagger UI. All files are installed, so they work offline."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from likewise.server.service import Service
from likewise.server.ui import page_routes
from likewise.server.version import Version

_STATIC, _SWAGGER = Path(__file__).with_name("static"), Path(__file__).with_name("swagger")
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SWAGGER_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
)


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html", headers={"content-security-policy": _PAGE_POLICY})

    @router.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(_SWAGGER / "index.html", headers={"content-security-policy": _SWAGGER_POLICY})

    @router.get("/docs/", include_in_schema=False)
    async def docs_with_slash() -> Response:
        return RedirectResponse("../docs")  # relative, as the page's links are, to work behind any proxy

    router.mount("/static", StaticFiles(directory=_STATIC))
    router.mount("/docs", StaticFiles(directory=_SWAGGER, packages=[("fastapi_swagger", "resources")]))
    page_routes.add_routes(router, service, version)

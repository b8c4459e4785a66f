"""The web page, the rows behind its plot, and Swagger UI. All files are installed, so they work offline."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

import orjson
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from likewise import explain
from likewise.errors import quote
from likewise.server.http import JSON
from likewise.server.service import Service
from likewise.server.version import Version

_STATIC, _SWAGGER = Path(__file__).with_name("static"), Path(__file__).with_name("swagger")
_SWAGGER_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
)
_PLOTTED_ROWS = 600
_NOTICE = Path(explain.__file__).with_name("templates") / "notice.html"


def _policy() -> str:
    """The page prints the notice, whose one inline style is let in by its hash."""
    style = _NOTICE.read_text("utf-8").partition("<style>")[2].partition("</style>")[0]
    digest = b64encode(sha256(style.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{digest}'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


def add_routes(router: APIRouter, service: Service, version: Version) -> None:
    shell, policy = (_STATIC / "index.html").read_bytes(), _policy()

    @router.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(shell, headers={"content-security-policy": policy})

    @router.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(_SWAGGER / "index.html", headers={"content-security-policy": _SWAGGER_POLICY})

    @router.get("/docs/", include_in_schema=False)
    async def docs_with_slash() -> Response:
        return RedirectResponse("../docs")  # relative, as the page's links are, to work behind any proxy

    router.mount("/static", StaticFiles(directory=_STATIC))
    router.mount("/docs", StaticFiles(directory=_SWAGGER, packages=[("fastapi_swagger", "resources")]))

    @router.get("/plot", include_in_schema=False)
    def plot(x: str | None = None, y: str | None = None) -> Response:
        """Two columns of a sample of the rows, as in `values`. By default, two that sway the vote."""
        snapshot = version.snapshot
        columns = snapshot.manifest.columns
        plotted = {column.name: at for at, column in enumerate(columns) if not column.wide}
        influential = snapshot.manifest.statistics.get("influential_columns", [])
        ranked = sorted(
            plotted.values(), key=lambda at: (not columns[at].ordered, at not in influential)
        ) or [0]
        x, y = x or columns[ranked[0]].name, y or columns[ranked[1 % len(ranked)]].name
        for name in (x, y):
            if name not in plotted:
                raise HTTPException(422, f"{quote(name)} is not a column of this model that can be plotted.")
        rows = snapshot.rows.sample(_PLOTTED_ROWS)
        across, up = (snapshot.values[rows, plotted[name]].tolist() for name in (x, y))
        points = list(zip(across, up, snapshot.targets[rows].tolist(), strict=True))
        return Response(orjson.dumps({"x": x, "y": y, "points": points}), media_type=JSON)

"""Swagger UI at /docs, from installed files, so that it works offline."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse, Response

_OWN = Path(__file__).with_name("swagger")
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


def add_docs(app: FastAPI) -> None:
    spec = find_spec("fastapi_swagger")
    library = Path(spec.origin if spec and spec.origin else "").with_name("resources")
    files = {name: library / name for name in ("swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png")}
    files["start.js"] = _OWN / "start.js"

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return FileResponse(_OWN / "index.html", headers={"content-security-policy": _POLICY})

    @app.get("/docs/{name}", include_in_schema=False)
    async def docs_file(name: str) -> Response:
        return FileResponse(files[name]) if name in files else Response(status_code=404)

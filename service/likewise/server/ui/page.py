"""The web page: an empty shell, its files, and the rows behind its plot."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import orjson
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from likewise import explain
from likewise.errors import quote
from likewise.model import Model
from likewise.server.http import Refusal

_STATIC = Path(__file__).with_name("static")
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


def add_page(app: FastAPI, current: Callable[[], Model]) -> None:
    shell = (_STATIC / "index.html").read_bytes()
    headers = {"content-security-policy": _policy()}
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(shell, headers=headers)

    @app.get("/plot", include_in_schema=False)
    def plot(x: str | None = None, y: str | None = None) -> Response:
        """Two columns of a sample of the rows, as in `values`. By default, two that sway the vote."""
        from likewise.rows.sampling import even_sample

        snapshot = current().snapshot
        names, columns = snapshot.cases.names, snapshot.manifest.columns
        influential_columns = snapshot.manifest.statistics.get("influential_columns", [])
        ranked = sorted(
            range(len(names)), key=lambda at: (not columns[at].ordered, at not in influential_columns)
        )
        x, y = x or names[ranked[0]], y or names[ranked[1 % len(names)]]
        for name in (x, y):
            if name not in names:
                raise Refusal(422, f"{quote(name)} is not a column of this model.")
        rows = even_sample(len(snapshot.values), _PLOTTED_ROWS)
        across, up = (snapshot.values[rows, names.index(name)].tolist() for name in (x, y))
        content = {
            "x": x,
            "y": y,
            "points": list(zip(across, up, snapshot.targets[rows].tolist(), strict=True)),
        }
        return Response(orjson.dumps(content), media_type="application/json")

"""The app of `create_app`, as its user extends it."""

import asyncio
import subprocess
import sys
from typing import Annotated

import httpx
import pytest
from fastapi import Depends, Header, HTTPException, Request

import likewise
from conftest import CASE, PINNED, make_customers
from server.helpers import ONE, ROWS

BODIES = {"/predict": ONE, "/predict/batch": {"rows": ROWS}, "/explain": ONE}


async def require_team(x_team: Annotated[str, Header()] = ""):
    if x_team != "risk":
        raise HTTPException(403, "Ask the risk team.")


def post(app, path, **options):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as http:
            return await http.post(path, json=BODIES[path], **options)

    return asyncio.run(send())


@pytest.mark.parametrize("path", BODIES)
def test_an_added_dependency_guards_the_routes(customers_model, path):
    app = likewise.create_app(customers_model)
    app.router.dependencies.append(Depends(require_team))
    assert post(app, path).json() == {"detail": "Ask the risk team."}
    assert post(app, path, headers={"x-team": "risk"}).status_code == 200
    app.dependency_overrides[require_team] = lambda: None
    assert post(app, path).status_code == 200


@pytest.mark.parametrize("path", BODIES)
def test_an_added_middleware_sees_the_routes(customers_model, path):
    app = likewise.create_app(customers_model)

    @app.middleware("http")
    async def name_route(request: Request, call_next):
        response = await call_next(request)
        response.headers["x-route"] = request.scope["route"].path
        return response

    reply = post(app, path)
    assert (reply.status_code, reply.headers["x-route"]) == (200, path) and reply.json()


def test_added_dependencies_and_routes_outlive_a_swap(tmp_path):
    likewise.train(make_customers(), "bought", out=tmp_path, **PINNED)
    app = likewise.create_app(tmp_path, reload_interval=0.02)
    app.router.dependencies.append(Depends(require_team))
    app.get("/own")(lambda: "mine")
    new = likewise.train(make_customers(90), "bought", out=tmp_path, promote=True, **PINNED)

    async def check():
        options = {"base_url": "http://localhost", "headers": {"x-team": "risk"}}
        http = httpx.AsyncClient(transport=httpx.ASGITransport(app), **options)
        async with app.router.lifespan_context(app), http, asyncio.timeout(120):
            while (await http.post("/predict", json=ONE)).json()["model"]["version"] != new.version:
                await asyncio.sleep(0.02)
            assert (await http.post("/predict", json=ONE, headers={"x-team": "other"})).status_code == 403
            assert (await http.get("/own")).json() == "mine"

    asyncio.run(check())


def test_serving_imports_no_training_library(customers_model):
    program = (
        "import sys, likewise; likewise.create_app(sys.argv[1]).openapi()\n"
        f"likewise.load(sys.argv[1]).explain({CASE})\n"
        "print(*{'sklearn', 'pandas', 'polars', 'joblib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, customers_model], text=True).strip() == ""

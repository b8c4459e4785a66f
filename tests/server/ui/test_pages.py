"""The routes behind the web page, and Swagger UI."""
# ruff: noqa: F811

import io

import numpy as np
import pandas as pd
import pytest

import likewise
from browsers import browser  # noqa: F401
from conftest import PINNED, make_customers


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    table, root = make_customers(), tmp_path_factory.mktemp("model")
    table.insert(0, "flag", np.where(table["bought"] == "yes", 1, 0) * (table["age"] > 30))
    likewise.train(table, "bought", out=root, show="customer_id", **PINNED)
    return serve_for_module(root, "--max-rows=50")


def test_the_shell_is_empty_and_its_policy_strict(server):
    response = server.http.get("/")
    assert "income" not in response.text
    assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]
    assert "unsafe" not in response.headers["content-security-policy"]


def test_the_plot_opens_on_columns_that_spread_the_rows_out(server):
    plot = server.http.get("/plot").json()
    assert len({plot["x"], plot["y"]} & {"age", "income", "joined"}) == 2
    assert server.http.get("/plot", params={"x": "flag"}).json()["x"] == "flag"
    assert server.http.get("/plot", params={"x": "customer_id"}).status_code == 422


def test_a_file_is_scored_as_a_batch_is(server):
    body = make_customers(20, seed=3).assign(flag=1).to_csv(index=False)
    scored = pd.read_csv(io.BytesIO(server.http.post("/score", content=body).content))
    batch = server.http.post("/predict/batch", content=body, headers={"content-type": "text/csv"})
    assert scored["prediction"].tolist() == [answer["prediction"] for answer in batch.json()["results"]]


def test_a_file_that_is_too_long_or_no_table_is_refused(server):
    long = make_customers(51).assign(flag=1).to_csv(index=False)
    assert server.http.post("/score", content=long).status_code == 413
    for body in (b"", b"PK\x03\x04 cut short", b"a,b\n1,2\n"):
        assert server.http.post("/score", content=body).status_code == 422


def test_docs_need_nothing_from_outside(server):
    page = server.http.get("/docs").text
    assert "//" not in page
    assert all(server.http.get(f"/docs/{name}").is_success for name in ("swagger-ui-bundle.js", "start.js"))


def test_the_prefilled_request_of_the_docs_is_answered(server, browser):
    page = browser.new_page()
    page.goto(f"{server.url}/docs/")
    page.locator("#operations-default-predict .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/predict") as reply:
        page.get_by_role("button", name="Execute").click()
    assert reply.value.status == 200 and "joined" in reply.value.request.post_data
    page.close()

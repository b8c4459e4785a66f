"""The routes that describe the service."""

import pytest

import likewise
from conftest import PINNED, make_customers


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model)


def test_the_model_describes_itself(server):
    model = server.http.get("/model").json()
    columns = {column["name"]: column for column in model["columns"]}
    assert [column["type"] for column in columns.values()] == [
        "number",
        "number",
        "category",
        "category",
        "date",
    ]
    assert (columns["age"]["min"], columns["member"]["categories"]) == (18, [False, True])
    assert (model["classes"], model["settings"]["k"]) == (["no", "yes"], 5) and model["scores"]["value"] > 0.7
    assert server.http.get("/report").status_code == 404


def test_the_report_is_there_with_a_slash_too(tmp_path, serve):
    likewise.train(make_customers(60), "bought", out=tmp_path, **PINNED | {"no_report": False})
    http = serve(tmp_path).http
    with_slash = http.get("/report/").raise_for_status().text
    assert with_slash.replace('href="../"', 'href="./"') == http.get("/report").text

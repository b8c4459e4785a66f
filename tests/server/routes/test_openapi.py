"""The OpenAPI document, which is generated from the routes and their schemas."""

import json
import shutil
import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import CASE, PINNED, make_customers, make_tickets
from likewise.columns import AnyColumn
from server.helpers import ask


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model, tmp_path_factory):
    root = shutil.copytree(customers_model, tmp_path_factory.mktemp("documented") / "customers")
    return serve_for_module(root, "--access-log", "--log-decisions")


def test_openapi_and_logs_hold_no_values(server):
    ask(server, region="secret-place")
    ask(server, age="secret-age")
    server.http.get("/secret-path?secret-query")
    document = server.http.get("/openapi.json")
    features = document.json()["components"]["schemas"]["Features"]
    assert features["required"] == list(CASE) and features["properties"]["age"]["type"] == ["number", "null"]
    assert "north" not in document.text and '"yes"' not in document.text
    assert "secret" not in server.log.read_text()
    entries = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert any(entry.get("route") == "/predict" and entry["status"] == 422 for entry in entries)


def test_schemathesis_finds_no_failure(server, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance,content_type_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "40", "--phases", "coverage,fuzzing"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout + result.stderr


def test_the_examples_are_answered_whatever_the_column_types(serve, tmp_path):
    table = make_customers(80).drop(columns="customer_id")
    count = np.arange(80)
    table = table.assign(
        message=make_tickets(80)["message"],
        embedding=[json.dumps([at % 7, at % 5 / 2, 1.5 * (at % 3)]) for at in range(80)],
        latitude=50 + count % 13 / 10,
        longitude=8 + count % 11 / 10,
        seen=[f"2021-03-{1 + at % 28:02} {at % 24:02}:15:00" for at in count],
        opens=[f"{at % 24:02}:30" for at in count],
        waited=pd.to_timedelta(count % 17 * 95, "s"),
        price=[f"${at % 19}.50" for at in count],
    )
    likewise.train(table, "bought", text="message", vector="embedding", out=tmp_path, shuffle=True, **PINNED)
    http = serve(tmp_path, "--log-decisions").http
    kinds = {column["type"] for column in http.get("/model").json()["columns"]}
    assert kinds == {each.model_fields["kind"].default for each in get_args(get_args(AnyColumn)[0])}
    document = http.get("/openapi.json").json()
    for path, name in [("/predict", "PredictRequest"), ("/explain", "ExplainRequest")]:
        (body,) = document["components"]["schemas"][name]["examples"]
        assert "decision" not in http.post(path, json=body).raise_for_status().json()
    content = document["paths"]["/predict/batch"]["post"]["requestBody"]["content"]
    in_json = http.post("/predict/batch", json=content["application/json"]["example"])
    in_csv = http.post(
        "/predict/batch", content=content["text/csv"]["example"], headers={"content-type": "text/csv"}
    )
    (first,), (second,) = (each.json()["results"] for each in (in_json, in_csv))
    assert first["neighbors"] == second["neighbors"]
    assert http.get(f"/decisions/{second['decision']}", headers={"accept": "text/html"}).is_success
    assert "reasons" in http.get(f"/decisions/{second['decision']}").json()  # so the case was stored whole


def test_every_option_of_explain_is_described(server):
    options = server.http.get("/openapi.json").json()["components"]["schemas"]["ExplainRequest"]["properties"]
    assert options["audience"]["description"] and options["audience"]["enum"] == ["person", "analyst"]
    assert options["fixed"]["description"] and options["fixed"]["items"]["enum"] == list(CASE)


def test_an_answer_has_the_fields_and_types_of_its_task():
    table = make_customers(60)
    for target, kind, has_votes in [("bought", "string", True), ("income", "number", False)]:
        document = likewise.create_app(likewise.train(table, target, **PINNED), api_key="key").openapi()
        answer = document["components"]["schemas"]["Answer"]
        assert answer["properties"]["prediction"]["type"] == kind
        assert ("votes" in answer["required"]) == ("votes" in answer["properties"]) == has_votes
        assert document["paths"]["/predict"]["post"]["security"] == [{"key": []}]
        assert "security" not in document["paths"]["/health"]["get"]

"""The OpenAPI document, which is generated from the routes and their schemas."""

import csv
import json
import subprocess
import sys

import pytest

import likewise
from conftest import CASE, PINNED, make_customers
from server.helpers import ask


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model, "--access-log")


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


def test_the_examples_are_answered(server):
    document = server.http.get("/openapi.json").json()
    (case,) = document["components"]["schemas"]["Features"]["examples"]
    assert server.http.post("/predict", json={"features": case}).status_code == 200
    table = document["paths"]["/predict/batch"]["post"]["requestBody"]["content"]["text/csv"]["example"]
    assert next(csv.reader(table.splitlines())) == list(CASE)
    reply = server.http.post("/predict/batch", content=table, headers={"content-type": "text/csv"})
    assert len(reply.json()["results"]) == 1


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

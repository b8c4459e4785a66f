"""/predict, /predict/batch and /explain, against a real server process."""

import json

import pytest

import likewise
from conftest import CASE, PINNED, make_customers, numbered
from server.helpers import (
    MANY,
    ONE,
    ROWS,
    ask,
    read_all,
    request,
    sent,
)


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model, "--access-log")


def test_an_answer_shows_its_evidence(server, customers_model):
    answer = ask(server).json()
    assert list(answer) == [
        *("prediction", "votes", "probabilities", "tie", "unusual", "review"),
        "neighbors",
        "warnings",
        "model",
    ]
    assert answer == likewise.load(customers_model).predict(CASE)[0]
    assert answer["model"] == {
        "name": "customers",
        "version": (customers_model / "current").read_text().strip(),
        "revision": 0,
    }
    table = json.loads(make_customers().to_json(orient="records"))
    for neighbor in answer["neighbors"]:
        row = table[neighbor["row"] - 1]
        assert neighbor["features"] == {name: row[name] for name in CASE}
        assert (neighbor["label"], neighbor["info"]) == (row["bought"], {"customer_id": row["customer_id"]})


@pytest.mark.parametrize("count", [0, 2, 99])
def test_listing_fewer_neighbours_leaves_the_vote(server, count):
    whole = ask(server).json()
    fewer = server.http.post(f"/predict?neighbors={count}", json={"features": CASE}).json()
    assert fewer == whole | {"neighbors": whole["neighbors"][:count]}


@pytest.mark.parametrize(
    "changes",
    [
        {"age": "41"},
        {"age": 41.0},
        {"region": " NORTH"},
        {"member": "true"},
        {"member": 1},
        {"customer_id": 7, "bought": "no"},
    ],
)
def test_other_spellings_give_the_same_answer(server, changes):
    assert ask(server, **changes).json() == ask(server).json()


@pytest.mark.parametrize("content_type", [None, "application/x-www-form-urlencoded", "text/plain"])
def test_json_is_read_whatever_its_content_type_and_order(server, content_type):
    body = json.dumps({"features": dict(reversed(CASE.items()))})
    headers = {"content-type": content_type} if content_type else {}
    assert server.http.post("/predict", content=body, headers=headers).json() == ask(server).json()


def test_blank_and_unseen_values_are_answered_with_a_warning(server):
    filled, unseen = ask(server, income=None, region="moon").json()["warnings"]
    assert "'income' is missing" in filled and "'region' has a value never seen" in unseen


@pytest.mark.parametrize(
    "bad", ["true", '"abc"', "[]", "{}", "NaN", "-Infinity", "1e999", "1e300", "9" * 400, '"NaN"']
)
def test_a_bad_number_is_named(server, bad):
    case = json.dumps(CASE | {"age": "?!"}).replace('"?!"', bad)
    single = server.http.post("/predict", content=f'{{"features": {case}}}')
    assert (single.status_code, single.json()["detail"][0]["loc"]) == (422, ["body", "features", "age"])
    batch = server.http.post("/predict/batch", content=f'{{"rows": [{json.dumps(CASE)}, {case}]}}')
    assert (batch.status_code, batch.json()["detail"][0]["loc"]) == (422, ["body", "rows", 1, "age"])


def test_half_a_character_and_a_bad_encoding_are_refused(server):
    assert (
        server.http.post(
            "/explain", content=json.dumps({"features": CASE | {"region": "\ud800"}})
        ).status_code
        == 422
    )
    csv = {"content": "age\n1", "headers": {"content-type": "text/csv"}}
    assert server.http.post("/predict/batch?encoding=%00", **csv).status_code == 422


def test_a_missing_or_misspelt_key_is_named(server):
    rest = {name: value for name, value in CASE.items() if name != "income"}
    (missing,) = server.http.post("/predict", json={"features": rest}).json()["detail"]
    assert missing["loc"] == ["body", "features", "income"]
    (misspelt,) = server.http.post("/predict", json={"features": rest | {"incom": 1}}).json()["detail"]
    assert misspelt["loc"][-1] == "incom" and "Did you mean 'income'?" in misspelt["msg"]


@pytest.mark.parametrize("route", ["/predict", "/predict/batch", "/explain", "/v2/models/customers/infer"])
@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"null", b'{"features": {"age', b'{"features": "\xff"}', b"[" * 100_000, b'{"rows": [1]}',
     b'{"rows": ' + b"[" * 5000 + b"]" * 5000 + b"}",
     b'{"features": {"\\ud800": 1}, "rows": [{"\\ud800": 1}]}'],
    ids=range(9),
)  # fmt: skip
def test_a_broken_body_is_a_4xx_in_json(server, route, body):
    response = server.http.post(route, content=body)
    assert 400 <= response.status_code < 500 and response.json()


@pytest.mark.parametrize("count", [0, 1, 700])
def test_batches_equal_single_answers(server, customers_model, count):
    expected = {"results": likewise.load(customers_model).predict(ROWS[:count])}
    assert server.http.post("/predict/batch", json={"rows": ROWS[:count]}).json() == expected
    text = make_customers(700, seed=4)[:count].to_csv(index=False, sep=";", decimal=",")
    assert server.http.post("/predict/batch", content=text, headers={"content-type": "text/csv"}).json() == {
        "results": numbered(expected["results"])
    }


def test_a_bad_cell_deep_in_a_batch_is_named(server):
    rows = ROWS * 10
    rows[6543] = CASE | {"joined": "soon"}
    assert server.http.post("/predict/batch", json={"rows": rows}).json()["detail"][0]["loc"][2:] == [
        6543,
        "joined",
    ]
    text = "age,income,region,member,joined\n" + "1,2,a,b,2020-01-01\n" * 3 + "x,2,a,b,2020-01-01"
    (problem,) = server.http.post(
        "/predict/batch", content=text, headers={"content-type": "text/csv"}
    ).json()["detail"]
    assert problem["loc"][2:] == [3, "age"] and problem["msg"].startswith("Row 4")


def test_hostile_names_stay_text(tmp_path, serve):
    names = ["<script>", "=1+1", "model_config", "class", 'a "b"/c\\', "größe"]
    table = make_customers(60).drop(columns="customer_id").set_axis(names, axis=1)
    table["größe"] = table["größe"].map({"yes": 'y"\\e}s', "no": "=no"})
    likewise.train(table, "größe", out=tmp_path, **PINNED)
    http = serve(tmp_path).http
    answer = http.post("/predict", json={"features": dict.fromkeys(names[:-1])}).json()
    assert list(answer["neighbors"][0]["features"]) == names[:-1] and list(answer["votes"]) == [
        "=no",
        'y"\\e}s',
    ]
    assert 'likewise_filled_values_total{column="a \\"b\\"/c\\\\"} 1.0' in http.get("/metrics").text
    assert http.get("/openapi.json").json()["components"]["schemas"]["Features"]["required"] == names[:-1]


@pytest.mark.parametrize(
    ("route", "content"), [("/predict", ONE), ("/predict/batch", {"rows": [CASE]}), ("/predict/batch", MANY)]
)
def test_an_unknown_field_is_refused(server, route, content):
    reply = read_all(sent(server, request(route, content | {"threshold": 0.9}) + request("/none", {}, "1.0")))
    assert reply.startswith(b"HTTP/1.1 422") and b'"loc": ["body", "threshold"]' in reply


@pytest.mark.parametrize(
    ("route", "name", "value"),
    [
        ("/explain", "audience", "everyone"),
        ("/explain", "audience", ["\ud800"]),
        ("/explain", "fixed", "age"),
        ("/explain", "fixed", [1] * 1000),
        ("/predict/batch", "rows", {}),
    ],
)
def test_a_wrong_option_is_named(server, route, name, value):
    body = {name: value} | ({"features": CASE} if route == "/explain" else {})
    reply = server.http.post(route, content=json.dumps(body))
    (problem,) = reply.json()["detail"]
    assert reply.status_code == 422 and problem["loc"][:2] == ["body", name]
    assert problem["msg"].startswith(name)

"""The decision log through a real server: records, notices, outcomes and erasure."""

import json
import shutil

import httpx
import pandas as pd
import pytest

import likewise
from conftest import CASE, PINNED, make_customers, run
from server.helpers import QUICK, ROWS, holding, read_all, request, sent, train_with_ids, wait_until

KEYS = {"LIKEWISE_API_KEY": "full", "LIKEWISE_RESTRICTED_KEY": "few", "LIKEWISE_WRITE_KEY": "write"}
HTML = {"accept": "text/html"}
ANSWERED = ("prediction", "votes", "probabilities", "review", "unusual", "warnings", "model")


def key(name):
    return {"authorization": f"Bearer {name}"}


def start(serve, root, env=None):
    server = serve(root, "--log-decisions", env=KEYS | QUICK | (env or {}))
    server.http.headers.update(key("write"))
    server.root = root
    return server


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train_with_ids(tmp_path_factory.mktemp("logged") / "model")


@pytest.fixture(scope="module")
def server(trained, serve_for_module, tmp_path_factory):
    return start(serve_for_module, shutil.copytree(trained, tmp_path_factory.mktemp("served") / "model"))


def post(server, path, headers=None, **body):
    return server.http.post(path, json={"features": CASE} | body, headers=headers).raise_for_status()


def record_of(server, answer):
    return server.http.get(f"/decisions/{answer['decision']}").raise_for_status().json()


def notice_of(server, answer):
    return server.http.get(f"/decisions/{answer['decision']}", headers=HTML).raise_for_status().text


def outcome(server, answer, **body):
    return server.http.post(f"/decisions/{answer['decision']}/outcome", json=body)


def listed(server, **query):
    with likewise.Client(server.url, api_key="full") as client:
        return [each["decision"] for each in client.decisions(**query)]


@pytest.mark.parametrize(
    ("extra", "headers"),
    [
        ({}, None),
        ({}, {"origin": "http://localhost"}),  # not by the shortcut
        ({"features": CASE | {"income": 1e30, "region": "abroad"}}, None),  # on a thread
        ({"where": {"region": {"same": True}}, "k": 3}, None),
    ],
)
def test_a_record_holds_the_request_and_the_answer_as_sent(server, extra, headers):
    answer = post(server, "/predict", headers, id="loan/7 é", **extra).json()
    record = record_of(server, answer)
    assert (answer["id"], record["id"], record["outcome"]) == ("loan/7 é", "loan/7 é", None)
    assert [record[name] for name in ANSWERED] == [answer[name] for name in ANSWERED]
    kept = ("row", "id", "distance", "weight")
    assert record["neighbors"] == [{name: each[name] for name in kept} for each in answer["neighbors"]]
    asked = {"features": CASE, "where": None, "k": None} | extra
    assert {name: record[name] for name in asked} == asked
    explained = post(server, "/explain", dry_run=True, **extra).json()
    assert notice_of(server, answer).startswith("<!doctype html>")
    assert record_of(server, answer)["reasons"] == explained["reasons"]


@pytest.mark.parametrize("count", [2, 700])
def test_batches_in_json_csv_and_v2_are_logged_under_their_ids(server, count):
    rows = [row | {"customer_id": f"b{count}-{at}"} for at, row in enumerate(ROWS[:count])]
    table, ids = pd.DataFrame(rows), [row["customer_id"] for row in rows]
    csv = {
        "content": table.to_csv(index=False, sep=";", decimal=","),
        "headers": {"content-type": "text/csv"},
    }
    inputs = [
        {"name": name, "shape": [count], "datatype": "BYTES", "data": [row[name] for row in rows]}
        for name in rows[0]
    ]
    v2 = "/v2/models/model/infer"
    before = len(listed(server))
    for reply in (
        server.http.post("/predict/batch", json={"rows": rows, "dry_run": True}),
        server.http.post("/predict/batch?dry_run=true", **csv),
        server.http.post(v2, json={"inputs": inputs, "parameters": {"dry_run": True}}),
    ):
        assert '"decision"' not in reply.raise_for_status().text
    names = []
    for body in (
        {"json": {"rows": rows}},
        csv,
        {"json": {"rows": rows, "where": {"member": {"same": True}}}},
    ):
        answers = server.http.post("/predict/batch", **body).json()["results"]
        assert [each["id"] for each in answers] == ids
        assert record_of(server, answers[-1])["votes"] == answers[-1]["votes"]
        names.append(answers[-1]["decision"])
    (tensor,) = (
        each
        for each in server.http.post(v2, json={"inputs": inputs}).json()["outputs"]
        if each["name"] == "decision"
    )
    names.append(tensor["data"][-1])
    assert listed(server, id=ids[-1]) == names[::-1]
    assert len(set(listed(server))) == before + 4 * count
    for name in names:
        assert record_of(server, {"decision": name})["features"] == {name: rows[-1][name] for name in CASE}


def test_a_dry_run_is_neither_logged_nor_counted(server):
    def counted():
        return [
            line for line in server.http.get("/metrics").text.splitlines() if "predictions_total{" in line
        ]

    before = counted(), listed(server)
    for path in ("/predict", "/explain"):
        answer = post(server, path, id=5, dry_run=True).json()
        assert (answer["id"], "decision" in answer) == (5, False)
    assert (counted(), listed(server)) == before


def test_each_key_does_only_its_part(server):
    answer = post(server, "/predict?neighbors=0", key("few")).json()
    assert record_of(server, answer)["votes"] == answer["votes"]
    name, status = (
        answer["decision"],
        lambda *call, by: server.http.request(*call, headers=key(by)).status_code,
    )
    for path in ("/decisions", f"/decisions/{name}", "/monitor"):
        assert [status("GET", path, by=by) for by in ("none", "few", "full")] == [401, 403, 200]
    for call in (
        ("POST", f"/decisions/{name}/outcome"),
        ("DELETE", "/decisions?id=x"),
        ("DELETE", f"/decisions/{name}"),
    ):
        assert [status(*call, by=by) for by in ("none", "few", "full")] == [401, 403, 403]
    assert status("GET", f"/decisions/{name[:-4]}none", by="full") == 404
    assert status("GET", f"/decisions/{name[:14]}{'0' * 24}", by="full") == 404
    access = [server.http.get("/model", headers=key(by)).json()["access"] for by in ("full", "write")]
    both = {"rows": True, "writable": True, "decisions": True, "report": False}
    assert access == [both | {"write": False}, both | {"write": True}]


@pytest.mark.parametrize("id", [True, ["a"], "x" * 201, "\ud800", 2**70])
def test_a_bad_id_is_refused(server, id):
    reply = server.http.post("/predict", content=json.dumps({"features": CASE, "id": id}))
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", "id"])


def test_replies_keep_the_order_of_pipelined_requests_and_outlast_a_half_close(server):
    head = "authorization: Bearer full\r\n"
    connection = sent(server, b"")
    for id in range(20):
        connection.sendall(request("/predict?neighbors=0", {"features": CASE, "id": id}, headers=head))
    connection.shutdown(1)
    parts = read_all(connection).split(b',"id":')[1:]
    assert [int(part.partition(b",")[0]) for part in parts] == list(range(20))


def test_the_review_queue_is_paged_and_shrinks_as_outcomes_come(server):
    server.http.post("/predict/batch", json={"rows": ROWS[:150]}).raise_for_status()
    with likewise.Client(server.url, api_key="write") as client:
        queue = [each["decision"] for each in client.decisions() if each["review"] and not each["outcome"]]
        assert listed(server, review=True, outcome=False) == queue
        assert client.record_outcome(queue[1], "no")["outcome"]["label"] == "no"
        assert client.decision(queue[1])["outcome"]["learned"] is False
    assert listed(server, review=True, outcome=False) == [queue[0], *queue[2:]]
    assert listed(server, review=True, outcome=True) == [queue[1]]
    assert outcome(server, {"decision": queue[0]}, label="maybe").status_code == 422
    assert server.http.get("/decisions?after=x").status_code == 422


def test_notices_outlast_erasure_and_retraining_and_hold_nothing_of_a_row(serve, tmp_path):
    table = make_customers().assign(customer_id=[f"c-{row}" for row in range(240)], note="")
    table.loc[7, [*CASE, "customer_id", "note"]] = [
        41,
        52_001.37,
        "north",
        True,
        "2021-03-05",
        "ann@x.example",
        "private",
    ]
    likewise.train(table, "bought", id="customer_id", show="note", out=tmp_path / "model", **PINNED)
    server = start(serve, root := tmp_path / "model")
    issued = post(server, "/explain?notice=true", audience="analyst", id="a").json()
    assert issued["neighbors"][0]["id"] == "ann@x.example"
    page = post(server, "/explain", HTML, id="page").text
    far = CASE | {"age": 75, "region": "west", "member": False, "income": 20_000}
    unasked, elsewhere = post(server, "/predict").json(), post(server, "/predict", features=far).json()
    reasons = post(server, "/explain", features=far, dry_run=True).json()["reasons"]

    run("rows", "erase", root, "ann@x.example")
    run("retrain", root, "--k=9", "--no-report", "--promote")
    wait_until(lambda: server.http.get("/model").json()["settings"]["k"] == 9)
    assert notice_of(server, issued) == issued["notice"]
    assert notice_of(server, {"decision": listed(server, id="page")[0]}) == page
    assert run("decisions", "show", root, issued["decision"], "--html").stdout == issued["notice"]
    assert notice_of(server, unasked) == notice_of(server, unasked)
    assert "reasons" not in record_of(server, unasked)  # its evidence is gone
    assert elsewhere["decision"] in notice_of(server, elsewhere)
    assert record_of(server, elsewhere)["reasons"] == reasons
    ids = [each["id"] for each in issued["neighbors"]]
    assert [each["id"] for each in record_of(server, issued)["neighbors"]] == [None, *ids[1:]]
    for trace in ("ann@x.example", "52001.37", "private"):
        assert not holding(root, trace)
        assert trace not in issued["notice"]


@pytest.mark.parametrize("named", [True, False])
def test_a_case_is_learnt_once_corrected_and_erased_with_its_decisions(
    server, customers_model, serve, tmp_path, named
):
    if not named:
        server = start(serve, shutil.copytree(customers_model, tmp_path / "model"))
    case = CASE | {"income": 61_234.75, "region": "atlantis"}
    first, second = (
        post(server, path, features=case, id="bo@x.example").json() for path in ("/explain", "/predict")
    )
    rows = server.http.get("/model").json()["rows"]

    def learnt():
        nearest = post(server, "/predict", features=case, dry_run=True).json()["neighbors"][0]
        return server.http.get("/model").json()["rows"] - rows, nearest["distance"] == 0 and nearest["label"]

    receipts = [outcome(server, second, label="yes", learn=True).json() for _ in range(2)]
    assert receipts[0] == receipts[1]
    assert (receipts[0]["outcome"]["learned"], learnt()) == (True, (1, "yes"))
    assert outcome(server, second, label="no").json()["row"]["row"] == receipts[0]["row"]["row"]
    assert learnt() == (1, "no")
    assert holding(server.root, "bo@x.example")

    erased = server.http.delete("/decisions", params={"id": "bo@x.example"}).json()
    assert (erased["erased"], len(erased["rows"]), learnt()) == (2, 1, (0, False))
    assert not [trace for trace in ("bo@x.example", "61234.75", "atlantis") if holding(server.root, trace)]
    with pytest.raises(httpx.HTTPStatusError, match="404"):
        notice_of(server, first)


def test_without_the_log_ids_are_echoed_and_sqlalchemy_is_not_imported(trained, serve):
    server = serve(trained, env={"PYTHONPROFILEIMPORTTIME": "1"})
    for path in ("/predict", "/explain"):
        answer = post(server, path, id="x").json()
        assert (answer["id"], "decision" in answer) == ("x", False)
    answers = server.http.post("/predict/batch", json={"rows": ROWS[:2]}).json()["results"]
    assert [each["id"] for each in answers] == [row["customer_id"] for row in ROWS[:2]]
    assert "--log-decisions" in server.http.get("/decisions").json()["detail"]
    assert "uvicorn" in server.log.read_text()
    assert "sqlalchemy" not in server.log.read_text()
    assert not list(trained.glob("decisions*"))


def test_a_key_of_the_body_is_refused_in_the_url_and_not_passed_over(server):
    name = post(server, "/predict", id="stays").json()["decision"]
    before, one = (listed(server), server.http.get("/model").json()["revision"]), {"features": CASE}
    for method, url, body in [
        ("POST", "/predict?dry_run=true", one),
        ("POST", "/predict?neighbors=0&k=1", one),
        ("POST", "/explain?dry_run=true", one),
        ("POST", "/predict/batch?k=1", {"rows": [CASE]}),
        ("POST", "/v2/models/model/infer?dry_run=true", {}),
        ("POST", f"/decisions/{name}/outcome?learn=true", {"label": "no"}),
        ("POST", "/rows?dry_run=true", {"rows": [one | {"id": "new", "label": "no"}]}),
        ("DELETE", "/rows/c-1?dry_run=true", None),
        ("DELETE", f"/decisions/{name}?dry_run=true", None),
        ("DELETE", "/decisions?id=stays&review=true", None),
        ("DELETE", "/decisions?id=other&id=stays", None),
    ]:
        reply = server.http.request(method, url, json=body)
        assert reply.status_code == 422, url
        assert '"query"' in reply.text, url
    assert (listed(server), server.http.get("/model").json()["revision"]) == before


@pytest.mark.parametrize("id", ["customer_id", None])
def test_a_learnt_row_is_erased_after_a_correction_and_from_a_version_out_of_service(serve, tmp_path, id):
    root, table = tmp_path / "model", make_customers().assign(customer_id=lambda table: table.index + 1000)
    options = PINNED | ({"id": id} if id else {"drop": "customer_id"})
    likewise.train(table, "bought", out=root, **options)
    server, rows = start(serve, root), {}
    for name, income in (("corrected", 61_234.75), ("left behind", 71_234.75)):
        answer = post(server, "/predict", features=CASE | {"income": income}, id=name).json()
        rows[name] = outcome(server, answer, label="yes", learn=True).json()["row"]
    corrected = {"features": CASE | {"income": 81_234.75}, "label": "no"}
    server.http.put(f"/rows/{rows['corrected']['id']}", json=corrected).raise_for_status()
    assert len(server.http.delete("/decisions?id=corrected").json()["rows"]) == 1
    assert not holding(root, "81234.75")

    likewise.retrain(root, keep_distance=True)
    likewise.train(make_customers(300).assign(customer_id=range(300)), "bought", **options).save(
        root, promote=True
    )
    assert holding(root, "71234.75")
    assert "1 learnt row" in run("decisions", "erase", root, "left behind").stdout
    assert not holding(root, "71234.75")
    assert likewise.load(root).snapshot.rows.count == 300


@pytest.mark.parametrize("target", ["bought", "age"])
def test_the_notice_of_a_deleted_version_keeps_its_own_target_and_inputs(trained, serve, tmp_path, target):
    server = start(serve, root := shutil.copytree(trained, tmp_path / "model"))
    answer = post(server, "/predict").json()
    table = make_customers()[["age", "member", "bought"]].assign(region=range(240))
    likewise.train(table, target, **PINNED).save(root, promote=True)
    shutil.rmtree(root / answer["model"]["version"])
    notice = run("decisions", "show", root, answer["decision"]).stdout.lower()
    assert f"answer for bought is “{answer['prediction']}”" in notice
    assert all(text in notice for text in (*CASE, CASE["region"]))

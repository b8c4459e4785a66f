"""The /rows routes, on one server that these tests share."""

import csv
from urllib.parse import quote

import pytest

import likewise
from conftest import CASE, PINNED, make_customers
from server.helpers import WRITE_KEY, WRITING, metric, nearest, record, train_with_ids


@pytest.fixture(scope="module")
def server(serve_for_module, tmp_path_factory):
    keys = WRITE_KEY | {"LIKEWISE_API_KEY": "full", "LIKEWISE_RESTRICTED_KEY": "lesser"}
    root = train_with_ids(tmp_path_factory.mktemp("rows"))
    started = serve_for_module(root, "--access-log", "--max-rows=50", env=keys)
    started.http.headers.update(WRITING)
    return started


def revision(server):
    return server.http.get("/model").json()["revision"]


def test_a_row_is_added_corrected_shown_and_erased(server):
    before, case = server.http.get("/model").json(), CASE | {"age": 33, "region": "atlantis"}
    added = server.http.put("/rows/ann", json={"features": case, "label": "yes"}).json()
    assert added == {"id": "ann", "row": added["row"], "revision": before["revision"] + 1}
    assert added["row"] > 240
    assert nearest(server, case) | {"id": "ann", "label": "yes"} == nearest(server, case)

    corrected = server.http.put("/rows/ann", json={"features": case, "label": "no"}).json()
    assert corrected == added | {"revision": added["revision"] + 1}
    assert server.http.get("/rows/ann").json() == corrected | {"features": case, "label": "no", "info": {}}
    explained = server.http.post("/explain", json={"features": case, "audience": "analyst"}).json()
    assert explained["neighbors"][0]["label"] == "no"
    assert explained["model"]["revision"] == corrected["revision"]
    described = server.http.get("/model").json()
    assert described["rows"] == metric(server, "rows") == before["rows"] + 1
    assert described["rows_changed"] == metric(server, "rows_changed") == before["rows_changed"] + 1
    assert described["revision"] == metric(server, "revision") == corrected["revision"]

    assert server.http.delete("/rows/ann").json() == added | {"revision": added["revision"] + 2}
    assert nearest(server, case)["id"] != "ann"
    assert [server.http.request(each, "/rows/ann").status_code for each in ("GET", "DELETE")] == [404, 404]


@pytest.mark.parametrize("id", ["2024/17", "/a//b/", "Ærø 東京", "50%?#&", "..", "007", "two\nlines"])
def test_any_text_is_an_id_and_is_never_logged(server, id):
    path = f"/rows/{quote(id, safe='').replace('.', '%2E')}"
    assert server.http.put(path, json={"features": CASE, "label": "yes"}).json()["id"] == id
    assert server.http.get(path).json()["id"] == id
    with likewise.Client(server.url, api_key="full", write_key="write") as client:
        assert [each["id"] for each in client.erase(id)] == [id]
    assert server.http.get(path).status_code == 404
    for text in (server.log.read_text(), server.http.get("/metrics").text):
        assert {part.partition('"')[0] for part in text.split('"/rows')[1:]} <= {"", "/{id}"}


@pytest.mark.parametrize(
    ("change", "location"),
    [
        ({"label": "perhaps"}, ["label"]),
        ({"features": CASE | {"age": "old"}}, ["features", "age"]),
        ({"id": "first"}, ["id"]),
        ({"id": None}, ["id"]),
        ({"lable": "yes"}, ["lable"]),
    ],
)
def test_nothing_of_a_bad_batch_is_kept(server, change, location):
    before = revision(server)
    reply = server.http.post("/rows", json={"rows": [record("first"), record("second") | change]})
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, ["body", "rows", 1, *location])
    assert server.http.get("/rows/first").status_code == 404
    assert revision(server) == before


def test_a_bad_body_is_named(server):
    def problem(**body):
        (found,) = server.http.put("/rows/bob", json=record("bob") | body).json()["detail"]
        return found

    assert problem(features=CASE | {"age": "old"})["loc"] == ["body", "features", "age"]
    assert not problem(label="perhaps")["msg"].startswith("Row")
    assert server.http.put("/rows/M%FCller", json={"features": CASE, "label": "no"}).status_code == 422
    assert problem(id="ann")["loc"] == ["body", "id"]
    assert server.http.post("/rows", json={"rows": [record(each) for each in range(51)]}).status_code == 413
    for rows in ([3], [{"id": "x", "features": [], "label": "yes"}], {}):
        assert server.http.post("/rows", json={"rows": rows}).status_code == 422
    assert server.http.post("/rows", json={"rows": []}).json() == {"rows": [], "revision": revision(server)}


def test_csv_and_the_clients_frames_give_the_same_rows(server):
    table = make_customers(12, seed=8).assign(customer_id=[f"new-{each}" for each in range(12)])

    def stored():
        return [server.http.get(f"/rows/{id}").json() | {"revision": 0} for id in table.customer_id]

    def post(text):
        return server.http.post("/rows?decimal=,", content=text, headers={"content-type": "text/csv"})

    receipts = post(table.to_csv(index=False, sep=";", decimal=",")).json()["rows"]
    assert [each["id"] for each in receipts] == list(table.customer_id)
    from_csv = stored()
    assert from_csv[0]["features"]["income"] == table.income[0]
    with likewise.Client(server.url, api_key="write") as client:
        client.erase(table.customer_id)
        assert [each["id"] for each in client.add(table)] == list(table.customer_id)
        assert [row | {"row": 0} for row in stored()] == [row | {"row": 0} for row in from_csv]
        assert client.add(record("nested"))[0]["revision"] == revision(server)
    assert post(table.drop(columns="bought").to_csv(index=False)).status_code == 422
    assert post(make_customers(51).to_csv(index=False, sep=";", decimal=",")).status_code == 413


def test_only_the_write_key_writes_and_the_restricted_key_sees_no_row(server):
    def statuses(key):
        calls = [("PUT", "/rows/c-1"), ("POST", "/rows"), ("DELETE", "/rows/c-1"), ("GET", "/rows/c-1")]
        headers = {"authorization": f"Bearer {key}"}
        return [server.http.request(*call, headers=headers).status_code for call in calls]

    assert statuses("wrong") == [401] * 4
    assert statuses("lesser") == [403] * 4
    assert statuses("full") == [403, 403, 403, 200]


def test_openapi_describes_the_routes(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    assert paths["/rows/{id}"]["get"]["security"] == [{"key": []}]
    for operation in (paths["/rows"]["post"], paths["/rows/{id}"]["put"], paths["/rows/{id}"]["delete"]):
        assert operation["security"] == [{"write_key": []}]
    header = paths["/rows"]["post"]["requestBody"]["content"]["text/csv"]["example"]
    assert next(csv.reader([header])) == ["customer_id", *CASE, "bought"]


def test_loopback_needs_the_write_key_too_and_ids_default_to_row_numbers(tmp_path, serve):
    likewise.train(make_customers(), "bought", out=tmp_path / "model", **PINNED)
    (key := tmp_path / "key").write_text("write\n")
    http = serve(tmp_path / "model", env={"LIKEWISE_WRITE_KEY_FILE": str(key)}).http
    assert http.delete("/rows/7").status_code == 401
    assert http.get("/rows/7").json()["id"] == 7
    assert http.delete("/rows/7", headers=WRITING).json() == {"id": 7, "row": 7, "revision": 1}
    added = http.post("/rows", json={"rows": [{"features": CASE, "label": "no"}]}, headers=WRITING).json()
    assert added["rows"] == [{"id": 241, "row": 241, "revision": 2}]


def test_without_a_write_key_nothing_is_written(customers_model, serve):
    before, server = set(customers_model.iterdir()), serve(customers_model)
    refusal = server.http.delete("/rows/1")
    assert refusal.status_code == 403 and "LIKEWISE_WRITE_KEY" in refusal.text
    assert set(customers_model.iterdir()) == before


def test_a_write_key_needs_a_folder_and_must_not_be_the_restricted_key(customers_model):
    with pytest.raises(likewise.OptionError, match="only a model folder"):
        likewise.create_app(likewise.train(make_customers(), "bought", **PINNED), write_key="key")
    with pytest.raises(likewise.OptionError, match="must differ"):
        likewise.create_app(customers_model, api_key="full", restricted_key="key", write_key="key")

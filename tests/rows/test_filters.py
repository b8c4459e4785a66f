"""`where` and `k`, through every interface."""

import json

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import CASE, PINNED, make_customers, numbered, run
from likewise.errors import InputError


def make_table():
    table, random = make_customers(400), np.random.default_rng(1)
    days = np.datetime64("2020-01-01") + random.integers(900, size=400)
    return table.assign(
        agent=random.choice(["Ada", "Bo", None], 400), sold=days.astype(str), fee=np.arange(400) / 4
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("models") / "customers"
    options = {"id": "customer_id", "show": ["agent", "sold", "fee"], "changeable": ["income", "region"]}
    likewise.train(make_table(), "bought", out=root, **options, **PINNED)
    return root


@pytest.fixture(scope="module")
def model(folder):
    return likewise.load(folder)


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"region": "NORTH"}, "region == 'north'"),
        ({"region": ["east", None, "nowhere"]}, "region == 'east' or region.isna()"),
        ({"region": {"same": True}, "member": False}, "region == 'north' and not member"),
        ({"age": {"min": 30, "max": 35}}, "30 <= age <= 35"),
        ({"income": {"max": "40,000"}}, "income <= 40000"),
        ({"joined": {"min": "2022-06-01"}}, "joined >= '2022-06-01'"),
        ({"agent": {"same": True}}, "agent == 'Bo'"),
        ({"agent": None, "fee": {"max": 50}}, "agent.isna() and fee <= 50"),
        ({"sold": {"min": "2021-01-01", "max": "2021-03-31"}}, "'2021-01-01' <= sold <= '2021-03-31'"),
    ],
)
def test_the_neighbours_are_the_nearest_rows_that_meet_the_filter(model, where, query):
    wanted = set(make_table().query(query).index + 1)
    nearest = [row for row in model.kneighbors(CASE, k=400)[1][0].tolist() if row in wanted]
    (answer,) = model.predict(CASE | {"agent": "bo"}, where=where, k=1000)
    assert [each["row"] for each in answer["neighbors"]] == nearest
    labels = make_table()["bought"][np.array(nearest) - 1]
    assert answer["votes"]["yes"] == pytest.approx((labels == "yes").mean())
    assert [warning[:12] for warning in answer["warnings"]] == ["Fewer than k", "The filter o"]


@pytest.mark.parametrize("most", [3, 80, 600])
def test_a_filter_gives_the_same_rows_however_often_it_is_asked_and_after_changes(most):
    """Such shares are listed, masked and then indexed, and only masked."""
    random = np.random.default_rng(most)
    table = pd.DataFrame(random.integers(9, size=(9000, 2)), columns=["a", "b"]).assign(
        c=random.integers(1000, size=9000), y=np.arange(9000) % 2, id=np.arange(9000)
    )
    model = likewise.train(table[:8000], "y", id="id", **PINNED)
    model.add(table[8000:])
    model.erase(list(range(0, 9000, 7)))
    model.add(corrected := table[1:8000:70].assign(c=2))
    table.loc[corrected.index] = corrected
    where, cases = {"c": {"max": most}, "a": [1, 2, 3, 4, 5, 6, 7]}, table[["a", "b", "c"]].to_numpy()[:60]
    wanted = table.query(f"c <= {most} and 1 <= a <= 7 and id % 7 > 0").index + 1
    ranked = model.kneighbors(cases, k=model.snapshot.rows.count)[1]
    expected = ranked[np.isin(ranked, wanted)].reshape(60, -1)[:, :20]
    found = [model.kneighbors(case, k=20, where=where)[1][0] for case in cases[:, None]]
    np.testing.assert_array_equal(found, expected)


def test_a_filter_that_keeps_every_row_changes_nothing(model):
    assert model.predict(CASE, where={"age": {"min": 0}}, k=5) == model.predict(CASE)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"where": {"regoin": "north"}}, "Did you mean 'region'"),
        ({"where": {"region": {"min": "a"}}}, "has categories"),
        ({"where": {"age": {"over": 3}}}, "must be a value"),
        ({"where": {"age": "old"}}, "must be a number"),
        ({"where": {"age": {"min": None}}}, "need a value"),
        ({"where": {"agent": {"min": 1}}}, "needs numbers"),
        ({"where": {"agent": {"same": True}}}, "among the features"),
        ({"where": {"age": {"min": 200}}}, "No row meets"),
        ({"where": ["age"]}, "must be an object"),
        *(({"k": k}, "from 1 to 1,000") for k in (0, 1001, 2.5, True, "3")),
    ],
)
def test_a_faulty_filter_or_k_is_named(model, keys, cause):
    with pytest.raises(InputError, match=cause):
        model.predict(CASE, **keys)


def test_the_whole_explanation_keeps_to_the_filter(model):
    where, changes = {"region": {"same": True}, "age": {"max": 60}}, 0
    for case in make_customers(30, seed=3).dropna().to_dict("records"):
        answer = model.explain(case, audience="analyst", where=where, k=3)
        assert (answer["where"], answer["k"], len(answer["neighbors"])) == (where, 3, 3)
        for row in (*answer["neighbors"], answer["counterexample"]):
            assert (row["features"]["region"], row["features"]["age"] <= 60) == (case["region"], True)
        for change in answer["changes"]:
            assert (
                model.predict(case | change["features"], where=where, k=3)[0]["prediction"]
                == change["prediction"]
            )
            changes += 1
    assert changes > 10
    alone = model.explain(CASE, audience="analyst", where={"fee": 2.25})
    assert ([row["row"] for row in alone["neighbors"]], alone["counterexample"]) == ([10], None)


def test_within_km_reaches_across_the_date_line():
    table = pd.DataFrame(
        {"lat": [0, 0, 0, 0.5, 9], "lon": [179.9, -179.9, -179.0, 180, 0], "y": [1.0, 2, 3, 4, 5]}
    )
    model = likewise.train(table, "y", location="lat,lon", **PINNED)
    (answer,) = model.predict({"lat": 0, "lon": 179.95}, where={"location": {"within_km": 56}})
    assert [row["row"] for row in answer["neighbors"]] == [1, 2, 4]
    with pytest.raises(InputError, match="needs the case's latitude"):
        model.predict({"lat": None, "lon": 3}, where={"location": {"within_km": 1}})


def test_every_interface_gives_the_same_answers(model, folder, serve, tmp_path):
    cases = make_table().dropna()[:40]
    cases.to_csv(path := tmp_path / "cases.csv", index=False)
    keys, records = {"where": {"agent": {"same": True}, "age": {"min": 40}}, "k": 7}, cases.to_dict("records")
    answers = model.predict(cases, **keys)
    assert {row["info"]["agent"] for row in answers[3]["neighbors"]} == {records[3]["agent"]}
    where = json.dumps(keys["where"])
    run("predict", folder, path, "--out", tmp_path / "out.jsonl", "--where", where, "--k", 7)
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == numbered(answers)

    server = serve(folder, env={"LIKEWISE_API_KEY": "f" * 32, "LIKEWISE_RESTRICTED_KEY": "r" * 32})
    with likewise.Client(server.url, api_key="f" * 32) as client:
        assert client.predict_batch(cases, **keys) == answers
        assert client.predict(records[0], **keys) == answers[0]
        assert client.explain(records[0], audience="analyst", **keys)["votes"] == answers[0]["votes"]
    full, restricted = ({"authorization": f"Bearer {key * 32}"} for key in "fr")
    as_csv = {"content": path.read_bytes(), "params": {"where": where, "k": 7, "neighbors": 0}}
    for headers, status in ((full, 200), (restricted, 403)):
        reply = server.http.post("/predict/batch", **as_csv, headers=headers | {"content-type": "text/csv"})
        assert reply.status_code == status
        assert status == 403 or [each["votes"] for each in reply.json()["results"]] == [
            each["votes"] for each in answers
        ]
    for route, body in (
        ("predict", {"features": CASE}),
        ("explain", {"features": CASE}),
        ("predict/batch", {"rows": [CASE]}),
    ):
        for own in ({"k": 1}, {"where": {"age": 41}}):
            assert (
                server.http.post(f"/{route}?neighbors=0", json=body | own, headers=restricted).status_code
                == 403
            )
    late = server.http.post(
        "/predict/batch", json=keys | {"rows": [*records, CASE | {"agent": "Cy"}]}, headers=full
    )
    assert (late.status_code, late.json()["detail"][0]["msg"]) == (422, "Row 41: No row meets the filter.")

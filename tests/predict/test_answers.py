"""What an answer says beside the decision: its warnings, its place in a file, and its rounding."""

import gc
import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import CASE, PINNED, make_customers, run

KEYS = {"LIKEWISE_API_KEY": "full-key", "LIKEWISE_RESTRICTED_KEY": "small-key"}
RESTRICTED = {"authorization": "Bearer small-key"}


@pytest.mark.parametrize(
    "impossible", [{"age": 390}, {"age": -5}, {"income": -1}, {"income": 3e9}, {"joined": "2039-06-01"}]
)
def test_a_value_well_outside_the_range_is_named(customers_model, impossible):
    model, (name,) = likewise.load(customers_model), impossible
    (warning,) = model.predict(CASE | impossible)[0]["warnings"]
    assert f"'{name}' is well outside" in warning
    assert any(warning in each for each in model.explain(CASE | impossible, audience="analyst")["warnings"])


def test_ordinary_new_cases_get_no_range_warning(customers_model):
    cases = make_customers(2000, seed=7).dropna().assign(joined="2023-12-01")
    assert np.mean([bool(a["warnings"]) for a in likewise.load(customers_model).predict(cases)]) < 0.005


def test_an_impossible_value_is_reviewed_only_if_its_column_matters():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"tenure": random.integers(0, 72, 600), "noise": random.random(600)})
    model = likewise.train(table.assign(y=table["tenure"] < 30), "y", scaler="learned", no_report=True)
    assert not model.explain({"tenure": 1, "noise": 0.5})["review"]
    assert model.explain({"tenure": -1, "noise": 0.5})["review"]
    assert not model.explain({"tenure": 1, "noise": -0.01})["review"]


def test_answers_to_a_file_name_their_input_row(customers_model, serve, tmp_path):
    header, *rows = make_customers(3000, seed=2).to_csv(index=False).splitlines()
    text = "\n".join([header, rows[0], ",,,,,,", rows[1], "", ",,", header, *rows[2:]])
    expected = [1, 3, *range(6, 3004)]
    (tmp_path / "new.csv").write_text(text)
    reply = serve(customers_model).http.post(
        "/predict/batch", content=text, headers={"content-type": "text/csv"}
    )
    assert [answer["input_row"] for answer in reply.json()["results"]] == expected
    assert likewise.load(customers_model).predict(tmp_path / "new.csv") == reply.json()["results"]
    for name in ("out.jsonl", "out.csv"):
        run("predict", customers_model, "new.csv", "--out", name, cwd=tmp_path)
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()] == reply.json()[
        "results"
    ]
    assert pd.read_csv(tmp_path / "out.csv")["input_row"].tolist() == expected


def test_the_restricted_key_reads_back_no_record(serve, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(10, 2, (1500, 3)).round(2), columns=list("abc"))
    table["price"] = (table.prod(axis=1) * 100 + random.normal(0, 20_000, len(table))).round()
    model = likewise.train(table, "price", out=tmp_path, no_report=True)
    http = serve(tmp_path, env=KEYS).http

    def ask(case):
        return http.post("/predict?neighbors=0", json={"features": case}, headers=RESTRICTED).json()[
            "prediction"
        ]

    records = table[:20].to_dict("records")
    assert [ask(row) for row in records] == [model.explain(row)["prediction"] for row in records]
    assert sum(ask(row) == row["price"] for row in records) <= 1
    found = 0
    for row in records:
        scan = np.round(row["a"] + np.arange(-20, 21) * 0.01, 2)
        answers = np.array([ask(row | {"a": value}) for value in scan])
        found += np.flatnonzero(
            abs(answers - row["price"]) == abs(answers - row["price"]).min()
        ).tolist() == [20]
    assert found <= 1


def test_the_restricted_key_gets_rounded_votes_and_no_word_of_exact_matches(serve, tmp_path):
    table = pd.DataFrame({"x": [1] * 5 + [5], "y": list("aabbba")})
    likewise.train(table, "y", out=tmp_path, **PINNED | {"k": 3})
    http = serve(tmp_path, env=KEYS).http
    answer = http.post("/predict?neighbors=0", json={"features": {"x": 1}}, headers=RESTRICTED).json()
    assert (answer["votes"], answer["warnings"]) == ({"a": 0.67, "b": 0.33}, [])


def test_predicting_on_many_threads_leaves_garbage_collection_on(customers_model, monkeypatch):
    model, was_enabled = likewise.load(customers_model), gc.isenabled

    def yielding():  # hands over to another thread at the worst moment
        enabled = was_enabled()
        time.sleep(0.001)
        return enabled

    monkeypatch.setattr(gc, "isenabled", yielding)
    monkeypatch.setattr(gc, "disable", lambda disable=gc.disable: (disable(), time.sleep(0.001)))
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(model.predict, [CASE] * 80))
        assert was_enabled()
    finally:
        gc.enable()


def test_a_failed_save_leaves_the_name(customers_model, tmp_path):
    model = likewise.load(customers_model)
    (tmp_path / "taken").write_text("a file")
    with pytest.raises(likewise.ModelError):
        model.save(tmp_path / "taken")
    assert model.name == model.predict(CASE)[0]["model"]["name"] == "customers"

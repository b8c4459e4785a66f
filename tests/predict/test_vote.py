"""Smooth weights, and cases that more than k rows match exactly."""

import joblib
import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import PINNED, make_customers, run


def equal_rows(against, agreeing):
    labels = ["a"] * against + ["b"] * agreeing + ["a"] * 3
    return pd.DataFrame({"x": [1] * (against + agreeing) + [5, 6, 7], "y": labels})


def shares_by_label(answer):
    listed = pd.DataFrame(answer["neighbors"]).groupby("label")["weight"].sum()
    return {label: pytest.approx(listed.get(label, 0)) for label in answer["votes"]}


@pytest.mark.parametrize("target", ["bought", "age"])
def test_default_weights_are_smooth_and_equal_the_pipelines(tmp_path, target):
    table = make_customers().drop(columns=["customer_id", "joined"])
    cases = pd.concat([make_customers(40, seed=1)[table.columns], table[:10]])
    model = likewise.train(table, target, no_report=True)
    pipeline = joblib.load(model.save(tmp_path) / "pipeline.joblib")
    answers = model.predict(cases)
    assert model.manifest.settings.weights == "smooth"
    for answer in answers:
        weights = [neighbor["weight"] for neighbor in answer["neighbors"]]
        assert weights == sorted(weights, reverse=True) and weights[-1] > 0 and weights[0] < 1
    distances, _ = model.kneighbors(cases, k=model.manifest.settings.k + 1)
    clear = distances[:, -1] - distances[:, -2] > 1e-9
    ours = [list(a["votes"].values()) if "votes" in a else a["prediction"] for a in answers]
    theirs = getattr(pipeline, "predict_proba", pipeline.predict)(cases[model.columns])
    assert clear.sum() > 25
    np.testing.assert_allclose(np.array(ours)[clear], theirs[clear], atol=1e-7)


@pytest.mark.parametrize(("against", "agreeing"), [(2, 3), (90, 110)])
@pytest.mark.parametrize("order", [1, -1])
def test_every_exact_match_votes_and_is_listed(against, agreeing, order):
    model = likewise.train(equal_rows(against, agreeing)[::order], "y", no_report=True)
    far, answer, again = model.predict([{"x": 6.5}, {"x": 1}, {"x": 1}])
    assert answer == again and len(far["neighbors"]) == model.manifest.settings.k
    assert (answer["prediction"], answer["warnings"]) == ("b", [])
    assert answer["votes"]["b"] == pytest.approx(agreeing / (against + agreeing))
    assert len(answer["neighbors"]) == against + agreeing and answer["votes"] == shares_by_label(answer)
    explained = model.explain({"x": 1}, audience="analyst")
    assert [row["row"] for row in explained["neighbors"]] == [row["row"] for row in answer["neighbors"]]
    assert explained["votes"] == answer["votes"]


def test_balanced_and_regression_votes_hear_every_match():
    table = equal_rows(90, 110)
    (answer,) = likewise.train(table, "y", class_weight="balanced", no_report=True).predict({"x": 1})
    assert answer["votes"]["b"] == pytest.approx(1 / (1 + 90 / 93)) and answer["votes"] == shares_by_label(
        answer
    )
    amounts = table.assign(y=np.arange(len(table)) * 1.5)
    (answer,) = likewise.train(amounts, "y", no_report=True).predict({"x": 1})
    assert answer["prediction"] == pytest.approx(amounts["y"][:200].mean())


def test_thousands_of_matches_all_vote_and_a_thousand_are_listed():
    model = likewise.train(equal_rows(3000, 4000), "y", no_report=True)
    (answer,) = model.predict({"x": 1})
    assert answer["votes"]["b"] == pytest.approx(4 / 7) and len(answer["neighbors"]) == 1000
    assert "All of them voted" in answer["warnings"][0]
    assert model.manifest.scores.value == pytest.approx(4 / 7, abs=0.01)


def test_a_row_that_is_left_out_is_not_among_its_matches(tmp_path):
    equal_rows(90, 110).to_csv(tmp_path / "rows.csv", index=False)
    likewise.train(tmp_path / "rows.csv", "y", out=tmp_path / "model", no_report=True)
    run("predict", "model", "rows.csv", "--leave-self-out", "--out=out.jsonl", cwd=tmp_path)
    answers = pd.read_json(tmp_path / "out.jsonl", lines=True)[:200].to_dict("records")
    assert [a["votes"]["b"] for a in answers] == pytest.approx([110 / 199] * 90 + [109 / 199] * 110)
    for row, answer in enumerate(answers, 1):
        assert {each["row"] for each in answer["neighbors"]} == set(range(1, 201)) - {row}


def test_a_pinned_k_keeps_to_k_and_warns_where_matches_disagree():
    disputed, agreed = (likewise.train(equal_rows(n, 5 - n), "y", **PINNED | {"k": 3}) for n in (2, 0))
    (answer,) = disputed.predict({"x": 1})
    assert (answer["prediction"], len(answer["neighbors"])) == ("a", 3) and "k=3" in answer["warnings"][0]
    assert answer["warnings"][0] in disputed.explain({"x": 1}, audience="analyst")["warnings"]
    assert "exactly" not in str(disputed.explain({"x": 1}))
    assert agreed.predict({"x": 1})[0]["warnings"] == []

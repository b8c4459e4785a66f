"""Reasons and changes against a made-up lender, whose true trends are known."""

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import PINNED

WAYS = {"income": 1, "debt": -1, "years": 1}
JOBS = ["none", "casual", "steady"]  # each better than the last
OPTIONS = PINNED | {"k": 25, "cost": "bad=4", "favourable": "good"}


def make_loans(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({name: random.integers(0, 200, rows) for name in [*WAYS, "noise"]})
    job = random.integers(0, 3, rows)
    merit = (
        sum(way * (table[name] - 100) for name, way in WAYS.items()) / 60 + job + random.logistic(size=rows)
    )
    return table.assign(job=np.take(JOBS, job), status=np.where(merit > -0.5, "good", "bad"))


@pytest.fixture(scope="module")
def table():
    return make_loans(1500, seed=0)


@pytest.fixture(scope="module")
def model(table):
    return likewise.train(table, "status", changeable=[*WAYS, "noise", "job"], **OPTIONS)


@pytest.fixture(scope="module")
def explained(model):
    return [(case, model.explain(case)) for case in make_loans(150, seed=1)[model.columns].to_dict("records")]


def test_changes_go_with_the_trend_and_hold_when_pushed(model, explained):
    changes = [(case, change) for case, answer in explained for change in answer["changes"]]
    assert len(changes) > 50
    for case, change in changes:
        moves = change["features"]
        assert change["prediction"] == "good"
        assert "noise" not in moves
        assert "job" not in moves or JOBS.index(moves["job"]) > JOBS.index(case["job"])
        steps = {name: moves[name] - case[name] for name in WAYS.keys() & moves}
        assert all(step * WAYS[name] > 0 for name, step in steps.items())
        twice = {name: int(np.clip(moves[name] + step, 0, 199)) for name, step in steps.items()}
        assert [each["prediction"] for each in model.predict([case | moves, case | moves | twice])] == [
            "good"
        ] * 2
    assert any("No change will be suggested to 'noise'" in notice for notice in model.manifest.notices)


def test_the_favourable_answer_gets_no_advice(model, explained):
    case = next(case for case, answer in explained if answer["prediction"] == "good")
    for audience in ("person", "analyst"):
        answer = model.explain(case, audience=audience)
        assert (answer["changes"], answer["changes_note"]) == ([], "No change is needed.")


def test_a_direction_is_obeyed_and_fixing_is_told_truthfully(table, explained):
    model = likewise.train(table, "status", changeable=["income=down", "debt = DOWN"], **OPTIONS)
    declined = [case for case, answer in explained if answer["prediction"] == "bad"]
    changed = {
        name for case in declined for change in model.explain(case)["changes"] for name in change["features"]
    }
    assert changed == {"debt"}
    assert "were to stay as they are" in model.explain(declined[0], fixed=["income", "debt"])["changes_note"]


def test_the_summary_says_why_the_largest_vote_lost(model, explained):
    overruled = 0
    for case, answer in explained:
        outcome, exact = answer["prediction"], model.predict(case)[0]
        assert outcome == exact["prediction"] and f"is “{outcome}”." in answer["summary"]
        assert answer["votes"] == pytest.approx(exact["votes"], abs=0.011)
        assert (answer["probabilities"]["bad"] >= 0.2) == (outcome == "bad")
        assert f"from {20 if outcome == 'bad' else 80}% up" in answer["summary"]
        lost = answer["votes"][outcome] < 0.5
        assert (
            lost == ("leaned towards “good”" in answer["summary"]) == ("worse mistake" in answer["summary"])
        )
        overruled += lost
    assert overruled > 20


def test_reasons_matter_and_agree_with_the_trend(explained):
    reasons = [(answer, reason) for _, answer in explained for reason in answer["reasons"]]
    assert len(reasons) > 200
    for answer, reason in reasons:
        assert reason["effect"] > 0.02 or len(answer["reasons"]) == 1 or "fits" in reason["text"]
        if way := WAYS.get(reason["column"]):
            helps = (reason["value"] - 100) * way * (1 if answer["prediction"] == "good" else -1)
            assert helps > -8 or "does not usually" in reason["text"]
    assert all(answer["reasons"] or answer["reasons_note"] for _, answer in explained)


def test_a_trait_that_decided_is_named_even_against_its_trend():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"sex": random.choice(["f", "m"], 900), "night": random.random(900) < 0.2})
    table["hired"] = (table.sex == "m") != table.night  # by night, men are turned down
    model = likewise.train(table, "hired", **PINNED)
    for case, against in [({"sex": "f", "night": False}, False), ({"sex": "m", "night": True}, True)]:
        (reason,) = [each for each in model.explain(case)["reasons"] if each["column"] == "sex"]
        assert ("does not usually" in reason["text"]) == against


def test_a_case_that_fails_two_rules_is_told_of_both():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (900, 3)), columns=["a", "b", "noise"])
    model = likewise.train(table.assign(passed=(table.a > 50) & (table.b > 50)), "passed", **PINNED)
    reasons = model.explain({"a": 10, "b": 10, "noise": 5})["reasons"]
    assert {reason["column"] for reason in reasons} == {"a", "b"}


def test_a_unanimous_case_in_review_is_not_called_close():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200) + [0, 50] * 100, "y": [0, 1] * 100})
    model = likewise.train(table, "y", review_rate=0.5, **PINNED)
    answers = [model.explain({"x": x}) for x in np.linspace(-2, 2, 20)]
    reviewed = [each for each in answers if each["review"] and not each["unusual"]]
    assert reviewed
    assert all(
        "weaker than" in each["warnings"][0] and "clear majority" in each["summary"] for each in reviewed
    )


def test_advice_between_two_of_many_classes_goes_their_way():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": random.integers(0, 300, 900), "noise": random.integers(0, 300, 900)})
    table["band"] = np.take(["small", "medium", "large"], table["size"] // 100)
    model = likewise.train(table, "band", changeable=["size", "noise"], favourable="medium", **PINNED)
    for size, low, high in [(60, 100, 125), (240, 175, 199)]:
        (change,) = model.explain({"size": size, "noise": 150})["changes"]
        assert change["prediction"] == "medium" and list(change["features"]) == ["size"]
        assert low <= change["features"]["size"] <= high


def test_a_version_without_trends_works_them_out(model, explained):
    statistics = model.manifest.statistics | {"has_trends": False}
    statistics["profiles"] = [each | {"trend": [], "levels": []} for each in statistics["profiles"]]
    older = model.with_snapshot(model.snapshot.with_manifest(statistics=statistics))
    for case, answer in explained[:20]:
        again = older.explain(case)
        assert (again["reasons"], again["changes"]) == (answer["reasons"], answer["changes"])


def test_a_value_that_the_rows_find_helpful_is_not_blamed_in_silence():
    """`proxy` rises with the outcome among the rows, but only through `cause`; by itself it makes a wave."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"cause": random.normal(size=1500)})
    table["proxy"] = table.cause + random.normal(size=1500)
    table["amount"] = 2 * table.cause + 2 * np.cos(2 * table.proxy)
    model = likewise.train(table[200:], "amount", **PINNED)
    against = [
        reason
        for case in table[:200][model.columns].to_dict("records")
        for reason in model.explain(case)["reasons"]
        if reason["column"] == "proxy"
        and abs(reason["value"]) > 0.3
        and reason["effect"] * reason["value"] < 0
    ]
    assert against
    assert all("does not usually" in reason["text"] for reason in against)

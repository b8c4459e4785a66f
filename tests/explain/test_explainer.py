import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import likewise
from conftest import CASE, PINNED, make_customers
from likewise.errors import InputError, OptionError
from likewise.explain.notice import notice_html, notice_text
from likewise.explain.schema import Explanation

FEATURES = list(CASE)
METRICS = ["euclidean", "manhattan", "chebyshev", "hamming"]


def train(table, target, **options):
    return likewise.train(table, target, **{**PINNED, **options})


def cases(table, names=FEATURES):
    return table[names].astype(object).where(table.notna(), None).to_dict("records")


def timeless(answer):
    return {name: value for name, value in answer.items() if name != "time"}


@pytest.fixture(scope="module")
def table():
    return make_customers(600)


@pytest.fixture(scope="module")
def model(table):
    return train(table, "bought", show="customer_id", changeable=["income", "region"])


@pytest.fixture(scope="module")
def unseen():
    return cases(make_customers(60, seed=1))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_explanation_is_the_decision(table, unseen, metric, weights):
    model = train(table, "bought", metric=metric, weights=weights, k=6, show="customer_id")
    for case in unseen[:12]:
        answer, plain = model.explain(case, audience="analyst"), model.predict(case)[0]
        TypeAdapter(Explanation).validate_python(json.loads(json.dumps(answer, allow_nan=False)))
        for name in ("prediction", "votes", "tie", "unusual", "model"):
            assert answer[name] == plain[name]
        for row, own in zip(answer["neighbors"], plain["neighbors"], strict=True):
            gaps = row.pop("gaps")
            assert row == own
            assert sum(gaps.values()) == pytest.approx(1)
            assert all(gaps[name] == 0 for name in FEATURES if row["features"][name] == case[name])
        distances, rows = model.kneighbors(case, k=len(table))
        first = np.flatnonzero(table.bought.to_numpy()[rows[0] - 1] != answer["prediction"])[0]
        other = answer["counterexample"]
        assert (other["row"], other["distance"]) == (rows[0, first], distances[0, first])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("euclidean", [0.36, 0.64]),
        ("manhattan", [3 / 7, 4 / 7]),
        ("chebyshev", [0, 1]),
        ("hamming", [0.5, 0.5]),
    ],
)
def test_gaps_are_shares_of_the_distance(metric, expected):
    table = pd.DataFrame({"a": [3.5, 50.5, 60.5, 70.5], "b": [4.5, 50.5, 65.5, 80.5], "y": list("ppqq")})
    model = train(table, "y", metric=metric, scaler="none", k=1)
    apart, same = (model.explain({"a": a, "b": b}, audience="analyst") for a, b in [(0.5, 0.5), (3.5, 4.5)])
    assert list(apart["neighbors"][0]["gaps"].values()) == pytest.approx(expected)
    assert same["neighbors"][0]["gaps"] == {"a": 0, "b": 0}


@pytest.mark.parametrize("metric", METRICS[:3])
def test_a_counterexample_beyond_thousands_of_rows_is_found(metric):
    points = np.random.default_rng(0).normal(size=(3000, 2))
    points[-20:] += 50
    model = train(pd.DataFrame(points, columns=["a", "b"]).assign(y=points[:, 0] > 25), "y", metric=metric)
    distances, rows = model.kneighbors({"a": 0, "b": 0}, k=2981)
    other = model.explain({"a": 0, "b": 0}, audience="analyst")["counterexample"]
    assert (other["row"], other["distance"]) == (rows[0, -1], pytest.approx(distances[0, -1]))


def test_effect_is_the_share_lost_when_the_column_is_drawn_afresh(table):
    table = table.dropna()
    model = train(table, "bought", k=15)
    case = CASE | {"age": 45}
    answer = model.explain(case, audience="analyst")
    (effect,) = [reason["effect"] for reason in answer["reasons"] if reason["column"] == "region"]
    drawn = model.predict([case | {"region": region} for region in table.region])
    without = np.mean([each["votes"][answer["prediction"]] for each in drawn])
    assert effect == pytest.approx(answer["votes"][answer["prediction"]] - without, abs=1e-3)


def test_the_columns_that_decide_come_first():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 10)), columns=list("abcdefghij"))
    model = train(table[100:].assign(y=lambda rows: rows.c + rows.g > 0), "y", scaler="learned", k=15)
    firsts = [model.explain(case)["reasons"][0]["column"] for case in table[:100].to_dict("records")]
    assert np.isin(firsts, ["c", "g"]).mean() >= 0.95


def test_columns_that_back_each_other_up_are_still_named():
    random = np.random.default_rng(0)
    side = random.integers(0, 2, 200)
    table = pd.DataFrame(side[:, None] * 10 + random.normal(size=(200, 6)), columns=list("abcdef"))
    answer = train(table.assign(y=side), "y").explain(dict.fromkeys("abcdef", 10))
    assert len(answer["reasons"]) == 4 and "does not hang on any one" in answer["reasons_note"]
    assert all(reason["effect"] == 0 and "fits “1”" in reason["text"] for reason in answer["reasons"])


def test_changes_hold_and_keep_to_the_rules(model, table, unseen):
    changed = set()
    for case in unseen:
        answer = model.explain(case, audience="analyst", fixed=["member"])
        names = [name for change in answer["changes"] for name in change["features"]]
        assert len(names) == len(set(names))
        changed.update(names)
        for change in answer["changes"]:
            again = model.predict(case | change["features"])[0]
            assert again["prediction"] == change["prediction"] != answer["prediction"]
            assert not again["unusual"]
            assert len(change["features"]) <= 2
            for name, value in change["features"].items():
                assert value != case[name]
                assert table[name].dropna().min() <= value <= table[name].dropna().max()
                assert type(value) is type(CASE[name]) or name == "income"
    assert changed == {"age", "income", "region"}  # the date of joining has no bearing, so no trend


def test_a_change_is_found_where_a_scan_finds_one(model, table, unseen):
    options = [{"income": value} for value in table.income.dropna()]
    options += [{"region": value} for value in table.region.dropna().unique()]
    found = []
    for case in unseen:
        answer = model.explain(case)
        scan = model.predict([case | option for option in options], neighbors=0)
        if any(each["prediction"] != answer["prediction"] and not each["unusual"] for each in scan):
            found.append(bool(answer["changes"]))
    assert len(found) > 20
    assert np.mean(found) >= 0.95


def test_a_change_is_small():
    table = pd.DataFrame({"hours": np.arange(600) % 100}).assign(y=lambda rows: rows.hours >= 60)
    (change,) = train(table, "y", keep="hours").explain({"hours": 20}, audience="analyst")["changes"]
    assert change["features"] == {"hours": 60}


def test_a_change_never_pairs_categories_that_were_never_together():
    rows = [("wife", "f", 1), ("husband", "m", 1), ("single", "f", 0), ("single", "m", 0)] * 30
    table = pd.DataFrame(rows, columns=["role", "sex", "y"])
    table["noise"] = np.where(table.y, 0.0, 0.5)  # breaks the tie between a new pair's two halves
    table.loc[:3, "noise"] = [40, -40, 80, -80]  # so that a new pair is not unusual as well
    model = train(table, "y", scaler="none", k=3)
    for sex, role, barred in [("m", "husband", "wife"), ("f", "wife", "husband")]:
        case = {"role": "single", "sex": sex, "noise": 0}
        tempting = model.predict(case | {"role": barred})[0]
        assert (tempting["prediction"], tempting["unusual"]) == (1, False)
        changes = model.explain(case, audience="analyst", fixed=["sex", "noise"])["changes"]
        assert [change["features"] for change in changes] == [{"role": role}]


def test_two_columns_change_when_one_is_not_enough():
    table = pd.DataFrame(np.random.default_rng(0).random((800, 2)), columns=["a", "b"])
    model = train(table.assign(y=(table.a > 0.6) & (table.b > 0.6)), "y")
    (change,) = model.explain({"a": 0.2, "b": 0.2}, audience="analyst")["changes"]
    assert change["features"] == {"a": pytest.approx(0.65, abs=0.1), "b": pytest.approx(0.65, abs=0.1)}
    stuck = model.explain({"a": 0.2, "b": 0.2}, audience="analyst", fixed=["a"])
    assert stuck["changes"] == []
    assert "No change to one or two details was found" in stuck["changes_note"]


def test_regression():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((2300, 2)) * 100, columns=["size", "noise"])
    table["price"] = table["size"] * random.normal(1000, 100, len(table))
    model = train(table[300:], "price", changeable="size")
    answers = [model.explain(case, audience="analyst") for case in table[:300].to_dict("records")]
    low, high = np.array([answer["plausible"] for answer in answers]).T
    assert 0.85 <= np.mean((low <= table.price[:300]) & (table.price[:300] <= high)) <= 0.95
    for size, sign, verb in [(90, 1, "raised"), (10, -1, "lowered")]:
        case = {"size": size, "noise": 50}
        answer = model.explain(case)
        TypeAdapter(Explanation).validate_python(answer)
        assert "votes" not in answer
        assert answer["reasons"][0]["effect"] == pytest.approx(sign * 40_000, rel=0.25)
        assert verb in answer["reasons"][0]["text"]
        (change,) = answer["changes"]
        assert change["prediction"] != answer["prediction"]
        again = model.predict(case | change["features"])[0]
        assert change["prediction"] == pytest.approx(again["prediction"], rel=0.05)


@pytest.mark.parametrize(
    ("labels", "options", "analyst", "person"),
    [
        ("ppqqq", {"k": 4}, "tied with “q”", "tied with “q”"),
        ("ppqqq", {"k": 5}, "3 of the 5 most similar past cases. It was close", "only just ahead of “p”"),
        ("ppppq", {"k": 5}, "4 of the 5 most similar past cases.", "clear majority"),
        (
            "pqqqq",
            {"k": 3, "weights": "distance"},
            "55% of the weighted vote",
            "only just ahead of “q”",
        ),
        ("pppqrst", {"k": 7}, "3 of the 7", "without a majority"),
    ],
)
def test_the_summary_is_true_of_the_vote(labels, options, analyst, person):
    table = pd.DataFrame({"x": np.arange(len(labels)) + 1.5, "y": list(labels)})
    model = train(table, "y", keep="x", **options)
    answer = model.explain({"x": 0.5}, audience="analyst")
    assert analyst in answer["summary"]
    assert person in model.explain({"x": 0.5})["summary"]
    assert answer["tie"] == any("tied" in warning for warning in answer["warnings"]) == ("tied" in analyst)


def test_review_names_its_cause(model, unseen):
    clear = CASE | {"age": 74, "income": 70_000}
    assert (model.explain(clear)["review"], model.explain(clear)["warnings"]) == (False, [])
    for change, cause in [({"income": 9e6}, "unlike almost all"), ({"age": None}, "It matters")]:
        answer = model.explain(clear | change)
        assert answer["review"]
        assert cause in " ".join(answer["warnings"])
    for case in unseen:
        answer = model.explain(case)
        assert answer["review"] == model.predict(case)[0]["review"]
        assert answer["warnings"] or not answer["review"]


@pytest.mark.parametrize("k", [1, 7])
def test_a_person_learns_nothing_of_any_one_record(table, k):
    model = train(table, "bought", k=k, weights="distance", show="customer_id", changeable="income")
    incomes = set(table.income.dropna())
    for case in cases(table.dropna().query("income % 1 > 0")[:25]):
        answer = model.explain(case)
        told = json.dumps(timeless(answer) | {"model": None}) + notice_html(answer, model.manifest)
        assert not re.search(r"\b(row|distance|neighbou?rs?|exact\w*|match\w*)\b", told)
        quoted = {float(text.replace(",", "")) for text in re.findall(r"\d[\d,]*\.?\d*", told)}
        assert all(number % 100 == 0 for number in quoted & set(table.customer_id))
        assert quoted & incomes == {case["income"]}
        assert all(change["features"].keys() == {"income"} for change in answer["changes"])
        nudged = model.explain(case | {"income": case["income"] + 0.001})
        for name in ("summary", "votes", "probabilities", "plausible", "review", "warnings"):
            assert answer[name] == nudged[name]


def test_a_person_is_not_given_a_neighbours_figure(table):
    table = table.dropna()
    model = train(table, "income", k=1, changeable="age")
    for case in cases(table[:20], model.columns):
        assert model.predict(case)[0]["prediction"] in set(table.income)
        answer = model.explain(case)
        figures = [
            answer["prediction"],
            *answer["plausible"],
            *(each["prediction"] for each in answer["changes"]),
        ]
        assert all(figure % 100 == 0 for figure in figures)


def test_a_person_is_not_told_of_rare_categories_or_of_a_handful_of_rows():
    table = pd.DataFrame({"job": ["clerk"] * 60 + ["astronaut"] * 6, "y": [0] * 60 + [1] * 6})
    model = train(table, "y", changeable="job")
    assert model.predict({"job": "astronaut"})[0]["prediction"] == 1
    assert "astronaut" not in json.dumps(model.explain({"job": "clerk"}))
    tiny = train(pd.DataFrame({"x": [1.5, 2.5, 3.5, 7.5, 8.5, 9.5], "y": list("pppqqq")}), "y", k=1)
    assert tiny.explain({"x": 2})["reasons"][0]["text"] == "X of 2 counted towards “p”."


def test_a_person_is_advised_only_of_changeable_columns_but_told_every_reason(table):
    answer = train(table, "bought").explain(CASE | {"age": 20})
    assert answer["changes"] == []
    assert "not suggested for this kind of decision" in answer["changes_note"]
    assert answer["reasons"][0]["column"] == "age"


def test_a_filled_value_is_not_quoted(model, unseen):
    answers = [model.explain(case | {"income": None}) for case in unseen]
    reasons = [reason for answer in answers for reason in answer["reasons"] if reason["column"] == "income"]
    assert reasons
    assert all(reason["value"] is None and not re.search(r"\d", reason["text"]) for reason in reasons)
    advice = [change["text"] for answer in answers for change in answer["changes"]]
    assert any("income were" in text for text in advice)
    assert not any(re.search(r"income were \S+ instead", text) for text in advice)


def test_a_saved_answer_replays(model, tmp_path):
    case = {
        "age": np.int64(41),
        "income": np.nan,
        "region": "moon",
        "member": np.True_,
        "joined": date(2021, 3, 4),
    }
    saved = json.loads(
        json.dumps(model.explain(case | {"customer_id": 7}, audience="analyst", fixed=["age"]))
    )
    assert saved["features"] == CASE | {"income": None, "region": "moon"}
    reopened = likewise.load(model.save(tmp_path / model.name))
    again = reopened.explain(saved["features"], audience=saved["audience"], fixed=saved["fixed"])
    assert timeless(again) == timeless(saved)
    for notice in (notice_html(saved, model.manifest), notice_text(saved, model.manifest)):
        assert all(
            part in notice for part in (saved["time"], model.version, "moon", "4 March 2021", "not given")
        )


def test_threads_share_an_explainer(model, unseen):
    def explain(case):
        return timeless(model.explain(case, audience="analyst"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(explain, unseen)) == list(map(explain, unseen))


def test_bad_requests_are_refused(model):
    with pytest.raises(InputError, match="Did you mean 'income'") as refusal:
        model.explain(CASE, fixed=["incom"])
    assert refusal.value.location == ("fixed",)
    with pytest.raises(OptionError, match="'person' or 'analyst'"):
        model.explain(CASE, audience="auditor")


@pytest.mark.parametrize("seed", range(12))
def test_odd_tables_and_cases_are_explained(seed):
    random = np.random.default_rng(seed)
    rows = [3, 8, 30, 150][seed % 4]
    table = pd.DataFrame(
        {
            "scaled": random.normal(size=rows) * 10.0 ** random.choice([-30, -4, 0, 30]),
            "sparse": np.append(1, random.random(rows - 1) < 0.1) * random.integers(1, 9999, rows),
            "moment": (np.datetime64("2020-01-01T00:00:00") + random.integers(0, 10**5, rows)).astype(str),
            "kind": random.choice([f"kind {n}" for n in range(rows // 3 + 1)], rows),
            "y": random.normal(size=rows) if seed % 3 == 0 else np.arange(rows) % 2,
        }
    )
    names = ["scaled", "sparse", "moment"]
    model = train(
        table, "y", k=3, metric=METRICS[seed // 3], weights="distance", keep=names, changeable=names
    )
    own = cases(table, model.columns)[0]
    extreme = own | {"scaled": 1e100, "sparse": -1e100, "moment": "9999-12-30"}
    for case in (own, extreme, dict.fromkeys(own)):
        for audience in ("person", "analyst"):
            answer = model.explain(case, audience=audience)
            TypeAdapter(Explanation).validate_python(json.loads(json.dumps(answer, allow_nan=False)))
            assert model.version in notice_html(answer, model.manifest)
        for change in answer["changes"]:
            assert model.predict(case | change["features"])[0]["prediction"] == change["prediction"]


def test_a_notice_refuses_a_time_that_was_tampered_with(model):
    with pytest.raises(InputError, match="not 'yesterday'"):
        notice_text(model.explain(CASE) | {"time": "yesterday"}, model.manifest)


def test_a_person_is_not_told_a_records_whole_number():
    table = make_customers(200).drop(columns="bought")
    model = likewise.train(table, "age", **PINNED | {"k": 1})
    rows = table.head(40).to_dict("records")
    told = np.array([model.explain(row)["prediction"] for row in rows])
    assert not (told % 2).any() and np.abs(told - table.age[:40]).max() == 1


def test_a_flag_is_told_as_a_category():
    table = make_customers(200).assign(flag=[0, 1, 1, 1] * 50)
    model = likewise.train(table.assign(bought=table.flag), "bought", **PINNED)
    reason = model.explain(CASE | {"flag": 0}, audience="analyst")["reasons"][0]
    assert reason["column"] == "flag" and reason["text"].endswith("more often than others.")

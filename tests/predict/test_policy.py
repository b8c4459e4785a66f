import json
import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import likewise
from conftest import run

PLAIN = {"k": 15, "metric": "euclidean", "weights": "distance", "scaler": "standard", "no_report": True}


def loans(rows, seed=0, labels=("good", "bad")):
    """Each label is rarer than the one before."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=["debt", "income", "noise"])
    risk = 1.5 * table.debt - table.income + random.logistic(size=rows)
    return table.assign(status=[labels[at] for at in np.digitize(risk, [1.5, 3, 4.5][: len(labels) - 1])])


def column(answers, name):
    return np.array([list(each[name].values()) if name.endswith("s") else each[name] for each in answers])


@pytest.fixture(scope="module")
def plain_folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("policy") / "loans"
    likewise.train(loans(1500), "status", out=root, **PLAIN)
    return root


@pytest.fixture
def root(plain_folder, tmp_path):
    return Path(shutil.copytree(plain_folder, tmp_path / "loans"))


@pytest.mark.parametrize(
    ("labels", "options", "costs"),
    [
        (("good", "bad"), {"cost": "BAD=5"}, {"bad": 5}),
        (("<=50K", ">50K"), {"cost": ["<=50K=3", ">50K=0.5"]}, {"<=50K": 3, ">50K": 0.5}),
        ((False, True), {"threshold": {np.True_: 0.2}}, {True: 4}),
        ((1, 0), {"threshold": "1.0=0.8"}, {0: 4}),
        ((10, 2, 3, 4), {"cost": {2: 2, 4: 12}}, {2: 2, 4: 12}),
    ],
)
def test_the_service_and_the_pipeline_give_the_least_expected_cost(tmp_path, labels, options, costs):
    table, cases = loans(600, labels=labels), loans(400, 1).drop(columns="status")
    model = likewise.train(table, "status", out=tmp_path, **PLAIN, **options)
    classes = np.array(model.manifest.target.classes)
    prices = [costs.get(label, 1) for label in classes.tolist()]
    for asked in ({"where": {"noise": {"min": 0}}}, {"k": 4}, {}):
        answers = model.predict(cases, **asked)
        expected = classes[(column(answers, "probabilities") * prices).argmax(axis=1)]
        assert (column(answers, "prediction") == expected).all()
    assert (classes[column(answers, "votes").argmax(axis=1)] != expected).sum() > 20
    saved = tmp_path / model.version / "pipeline.joblib"
    assert (joblib.load(saved).predict(cases) == expected).all()
    assert b"likewise" not in saved.read_bytes()


def test_every_interface_gives_the_policys_prediction(root, serve):
    model = likewise.retrain(root, keep_distance=True, cost="bad=5")
    cases = loans(30, 1)[model.columns]
    expected = np.where(column(model.predict(cases), "probabilities")[:, 0] >= 1 / 6, "bad", "good").tolist()
    assert (column(model.predict(cases), "votes")[:, 0] < 0.5)[np.equal(expected, "bad")].any()
    http, records = serve(root).http, cases.to_dict("records")
    for route in ("/predict", "/explain"):
        assert [
            http.post(route, json={"features": each}).json()["prediction"] for each in records
        ] == expected
    tensor = {"name": "features", "datatype": "FP64", "shape": [30, 3], "data": cases.to_numpy().tolist()}
    assert (
        http.post("/v2/models/loans/infer", json={"inputs": [tensor]}).json()["outputs"][0]["data"]
        == expected
    )
    cases.to_csv(root.parent / "cases.csv", index=False)
    run("predict", root, "cases.csv", "--out=out.csv", cwd=root.parent)
    assert pd.read_csv(root.parent / "out.csv").prediction.tolist() == expected


def test_exact_matches_beyond_k_obey_the_policy():
    table = pd.DataFrame({"x": np.repeat([0.0, 1.0, 2.0], 100)})
    table["status"] = ["good"] * 70 + ["bad"] * 130 + ["good"] * 100
    model = likewise.train(table, "status", cost="bad=9", shuffle=True, no_report=True)
    (answer,) = model.predict({"x": 0})
    assert (answer["prediction"], answer["votes"]["good"]) == ("bad", pytest.approx(0.7))


def test_a_level_vote_is_no_tie_under_costs():
    model = likewise.train(loans(300), "status", cost="bad=5", **PLAIN | {"k": 2, "weights": "uniform"})
    level = [each for each in model.predict(loans(200, 1)) if each["votes"]["bad"] == 0.5]
    assert level and {(each["prediction"], each["tie"]) for each in level} == {("bad", False)}


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("ab", {"cost": "c=5"}, "names 'c', but the classes of 'status' are 'a' and 'b'"),
        ("ab", {"favourable": "c"}, "--favourable names 'c'"),
        ("ab", {"cost": "5"}, "takes CLASS=NUMBER"),
        ("ab", {"cost": "a=nan"}, "takes CLASS=NUMBER"),
        ("ab", {"cost": {"a": 0}}, "above 0"),
        ("ab", {"cost": ["a=2", "A=3"]}, "twice"),
        ("ab", {"threshold": "a=20"}, "below 1"),
        ("ab", {"threshold": {"a": 0.2, "b": 0.8}}, "one class"),
        ("ab", {"cost": "a=2", "threshold": "a=0.2"}, "--cost and --threshold"),
        ("ab", {"cost": "a=2", "class_weight": "balanced"}, "--cost and --class-weight"),
        ("ab", {"review_rate": 10}, "--review-rate cannot be 10"),
        ("abc", {"threshold": "a=0.2"}, "needs two classes"),
        ((1.5, 2.5), {"cost": "1.5=2", "task": "regression"}, "applies to classes"),
    ],
)
def test_a_policy_that_cannot_be_meant_is_refused(labels, options, message):
    with pytest.raises(likewise.OptionError, match=message):
        likewise.train(loans(200, labels=labels), "status", **PLAIN, **options)


def test_held_out_scores_obey_the_policy_and_foretell_the_cost():
    model = likewise.train(loans(3000), "status", cost="bad=5", **PLAIN)
    scores, cases = model.manifest.scores, loans(4000, 1)
    (_, missed), (false_alarms, _) = scores.confusion
    assert scores.cost.value == pytest.approx((5 * missed + false_alarms) / scores.rows)
    assert scores.cost.value < 0.85 * scores.cost.plain and scores.recall["bad"] > 0.8
    assert scores.cost.baseline == pytest.approx(sum(scores.confusion[1]) / scores.rows)
    real = confusion_matrix(cases.status, column(model.predict(cases), "prediction"), normalize="all")
    assert 5 * real[0, 1] + real[1, 0] == pytest.approx(scores.cost.value, abs=3 * scores.cost.error)


@pytest.mark.parametrize("before", [{}, {"class_weight": "balanced"}, {"threshold": "good=0.3"}])
def test_keeping_the_distance_gives_what_training_with_the_policy_gives(tmp_path, before):
    policy, table = {"cost": "bad=5", "review_rate": 0.3, "favourable": "good"}, loans(600)
    likewise.train(table, "status", out=tmp_path, **PLAIN, **before)
    kept = likewise.retrain(tmp_path, keep_distance=True, **policy)
    fresh, cases = likewise.train(table, "status", **PLAIN, **policy), loans(300, 1)
    assert (kept.manifest.policy, kept.manifest.notices) == (fresh.manifest.policy, fresh.manifest.notices)
    slack = 0.02 * ("class_weight" in before)  # each fold had weights of its own
    assert kept.manifest.scores.cost.value == pytest.approx(
        fresh.manifest.scores.cost.value, abs=slack + 1e-9
    )
    for name in ("prediction", "review"):
        assert np.mean(column(kept.predict(cases), name) != column(fresh.predict(cases), name)) <= slack
    pipeline = joblib.load(tmp_path / kept.version / "pipeline.joblib")
    assert (pipeline.predict(cases.drop(columns="status")) == column(kept.predict(cases), "prediction")).all()


def test_a_policy_is_saved_replaced_and_cleared(root):
    first = likewise.load(root).manifest.scores
    printed = run("retrain", root, "--keep-distance", "--cost", "bad=9", "--favourable", "good").stdout
    assert "'bad' from a probability of 0.1 up" in printed and "Mean cost:" in printed
    assert likewise.retrain(root).manifest.policy.costs == [9, 1]
    described = json.loads(run("retrain", root, "--keep-distance", "--threshold=bad=0.25", "--json").stdout)
    assert described["policy"] == {
        "costs": {"bad": 3, "good": 1},
        "cutoff": {"class": "bad", "probability": 0.25},
        "favourable": "good",
        "review_rate": 0.1,
    }
    cleared = likewise.retrain(root, keep_distance=True, cost="none", favourable="none").manifest
    assert (cleared.policy.costs, cleared.policy.favourable, cleared.scores.cost) == ([], None, None)
    assert cleared.scores == first


def test_the_guard_holds_back_a_forgotten_policy_and_a_dearer_model(root):
    likewise.retrain(root, keep_distance=True, cost="bad=20")  # far less accurate, and meant to be
    with pytest.raises(likewise.NotPromoted, match="lacks the costs"):
        likewise.train(loans(1500), "status", out=root, **PLAIN)
    spoilt = loans(1500).assign(debt=loans(1500, 1).debt)
    with pytest.raises(likewise.NotPromoted, match="mean cost went"):
        likewise.train(spoilt, "status", out=root, cost="bad=20", **PLAIN)
    with pytest.raises(likewise.NotPromoted, match="roc_auc"):
        likewise.train(spoilt, "status", out=root, cost="bad=2", **PLAIN)


def test_a_folder_of_format_1_takes_a_policy(tmp_path):
    root = shutil.copytree(Path(__file__).parents[1] / "formats" / "1", tmp_path / "old")
    case = json.loads((Path(__file__).parents[1] / "formats" / "1.json").read_text())["features"]
    (before,) = likewise.load(root).predict(case)
    other = min(before["votes"], key=before["votes"].get)
    model = likewise.retrain(root, keep_distance=True, cost={other: 1e6})
    assert "review" not in before and model.manifest.scores is None
    assert max(model.predict(case)[0]["votes"].values()) == max(before["votes"].values())
    explained = model.explain(case)
    assert (
        explained["prediction"] != before["prediction"] and explained["prediction"] in explained["plausible"]
    )


def ordinary_review(model, cases):
    answers = [each for each in model.predict(cases, neighbors=0) if not each["unusual"]]
    return answers, column(answers, "review")


@pytest.mark.parametrize("rate", [0, 0.1, 0.3, 1])
def test_review_takes_the_cases_nearest_the_cut_off(root, rate):
    model = likewise.retrain(root, keep_distance=True, cost="bad=4", review_rate=rate)
    answers, review = ordinary_review(model, loans(3000, 1))
    assert review.mean() == pytest.approx(rate, abs=0.03 if 0 < rate < 1 else 0)
    gaps = np.abs(column(answers, "probabilities")[:, 0] - 0.2)
    assert gaps[review].max(initial=0) <= gaps[~review].min(initial=1) + 1e-9


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize("solved", [False, True])
def test_a_coarse_vote_keeps_the_review_rate(k, solved):
    table, cases = loans(2000), loans(3000, 1)
    if solved:
        table["status"] = np.where(table.debt > 1.5, "bad", "good")
    model = likewise.train(table, "status", review_rate=0.2, **PLAIN | {"k": k, "weights": "uniform"})
    assert ordinary_review(model, cases)[1].mean() == pytest.approx(0.2, abs=0.03)


def test_regression_reviews_the_widest_intervals():
    def sales(rows, seed):
        table = loans(rows, seed)
        return table.assign(status=table.income + np.exp(table.debt) * loans(rows, seed + 9).noise)

    answers, review = ordinary_review(likewise.train(sales(1500, 0), "status", **PLAIN), sales(3000, 1))
    widths = np.ptp(column(answers, "interval"), axis=1)
    assert review.mean() == pytest.approx(0.1, abs=0.03) and widths[review].min() >= widths[~review].max()


def test_an_impossible_value_calls_for_review_only_where_the_column_matters():
    table = loans(1500)
    table.loc[::5, "income"] = np.nan
    model = likewise.train(table, "status", review_rate=0, no_report=True)
    case = {"debt": 0.1, "income": 0.2, "noise": 0.3}
    changes = [{}, {"debt": 90}, {"debt": None}, {"income": None}, {"noise": 90}]
    answers = model.predict([case | change for change in changes])
    assert column(answers, "review").tolist() == [False, True, True, False, False]


def test_plausible_holds_the_prediction_and_covers_each_class():
    labels = ("low", "some", "high", "severe")
    model = likewise.train(loans(4000, labels=labels), "status", cost="severe=30", **PLAIN | {"k": 63})
    sizes = []
    for label, rows in loans(4000, 1, labels).groupby("status"):
        answers = [model.explain(case) for case in rows[model.columns][:120].to_dict("records")]
        assert 0.83 <= np.mean([label in answer["plausible"] for answer in answers]) <= 0.99
        assert all(answer["prediction"] in answer["plausible"] for answer in answers)
        assert column(answers, "review").tolist() == column(model.predict(rows[:120]), "review").tolist()
        sizes += [len(answer["plausible"]) for answer in answers]
    assert np.mean(sizes) < 3.3


def test_the_restricted_figures_never_contradict_the_prediction(root):
    model = likewise.retrain(root, keep_distance=True, threshold="bad=0.204")
    cases = loans(2000, 1)[model.columns]
    near = cases[np.abs(column(model.predict(cases), "probabilities")[:, 0] - 0.204) < 0.004]
    answers = [model.explain(case) for case in near.to_dict("records")]
    assert {(each["prediction"], each["probabilities"]["bad"]) for each in answers} == {
        ("bad", 0.21),
        ("good", 0.2),
    }

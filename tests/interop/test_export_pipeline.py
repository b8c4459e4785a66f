"""Answers are held to scikit-learn's."""

import itertools
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_wine

import likewise
from conftest import PINNED, make_customers, numbered
from likewise.predict.settings import VoteRule
from likewise.training.tuning.search_space import Choice, SearchSpace

SCALERS = ["standard", "minmax", "robust", "quantile", "none", "learned"]
METRICS = ["euclidean", "manhattan", "chebyshev", "hamming"]


def cleaned(table):
    """The table as pipeline.joblib takes it."""
    days = (pd.to_datetime(table["joined"]) - pd.Timestamp("1970-01-01")).dt.days
    return table.assign(joined=days)[["age", "income", "region", "member", "joined"]]


@pytest.mark.parametrize(("scaler", "metric"), list(itertools.product(SCALERS, METRICS)))
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_distances_and_votes_equal_the_pipelines(tmp_path, scaler, metric, weights):
    table = make_customers(120)
    queries = pd.concat([make_customers(60, seed=1), table[:10]], ignore_index=True)
    queries.loc[0, ["age", "income", "region"]] = [200, -5.0, "moon"]
    queries.loc[1, "age"] = np.nan
    model = likewise.train(
        table, "bought", k=4, scaler=scaler, metric=metric, weights=weights, no_report=True
    )
    pipeline = joblib.load(model.save(tmp_path) / "pipeline.joblib")
    rows, points = (pipeline[:-1].transform(cleaned(frame)) for frame in (table, queries))
    direct = cdist(points, rows, metric.replace("manhattan", "cityblock"))

    distances, numbers = model.kneighbors(queries)
    ordered = np.sort(direct, axis=1)
    np.testing.assert_allclose(distances, ordered[:, :4], rtol=1e-12, atol=1e-9)
    np.testing.assert_allclose(np.take_along_axis(direct, numbers - 1, 1), distances, rtol=1e-12, atol=1e-9)

    oracle = clone(pipeline[-1]).set_params(algorithm="ball_tree").fit(rows, table["bought"])
    clear = ordered[:, 4] - ordered[:, 3] > 1e-9
    answers = pd.DataFrame(model.predict(queries))[clear]
    if clear.any():  # Hamming distances can tie for every query
        shares = [list(votes.values()) for votes in answers["votes"]]
        np.testing.assert_allclose(shares, oracle.predict_proba(points[clear]), atol=1e-9)
        assert list(answers["prediction"]) == list(oracle.predict(points[clear]))
    assert clear.any() or metric == "hamming"


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_regression_equals_the_pipelines(tmp_path, weights):
    table, queries = load_wine(as_frame=True).data.pipe(lambda wine: (wine[::2], wine[1::2]))
    model = likewise.train(table, "alcohol", **PINNED | {"weights": weights})
    pipeline = joblib.load(model.save(tmp_path) / "pipeline.joblib")
    answers = model.predict(queries)
    np.testing.assert_allclose(
        [a["prediction"] for a in answers], pipeline.predict(queries.drop(columns="alcohol"))
    )
    assert not {"votes", "tie"} & answers[0].keys()
    assert sum(neighbor["weight"] for neighbor in answers[0]["neighbors"]) == pytest.approx(1)


@pytest.mark.parametrize("scaler", ["standard", "learned"])
def test_the_pipeline_predicts_without_likewise(tmp_path, scaler):
    table = make_customers()
    model = likewise.train(table, "bought", **PINNED | {"scaler": scaler})
    queries = make_customers(30, seed=2)
    cleaned(queries).to_csv(tmp_path / "queries.csv", index=False)
    program = (
        "import sys; sys.modules['likewise'] = sys.modules['numba'] = None\n"
        "import joblib, pandas\n"
        "print(*joblib.load(sys.argv[1]).predict(pandas.read_csv(sys.argv[2])))"
    )
    files = [model.save(tmp_path / "model") / "pipeline.joblib", tmp_path / "queries.csv"]
    printed = subprocess.check_output([sys.executable, "-c", program, *files], text=True)
    assert printed.split() == [answer["prediction"] for answer in model.predict(queries)]


def with_interactions(rows, seed):
    table, random = make_customers(rows, seed), np.random.default_rng(seed)
    table["member"] = table.member.astype(object).mask(table.index % 29 == 0)
    days = cleaned(table).joined
    signal = np.sign(table.age - 45) * np.sign(days - 18_500) * 2 + table.age / 10 + (table.region == "east")
    table["amount"] = np.maximum(signal + random.normal(0, 0.3, rows) - 3, 0)
    table["grade"] = pd.cut(table.amount, [-1, 0.5, 3, 99], labels=list("abc")).astype(str)
    return table


@pytest.mark.parametrize(
    ("target", "options"),
    [("grade", {}), ("amount", {}), ("amount", {"adjust": False})]
    + [("amount", PINNED | {"adjust": True, "weights": weights}) for weights in ("uniform", "distance")],
)
def test_scores_and_adjustments_predict_without_likewise(tmp_path, monkeypatch, target, options):
    monkeypatch.setattr(
        SearchSpace, "best", lambda self, _: Choice(self.candidates[-1], VoteRule(15, "smooth"))
    )
    table, queries = with_interactions(400, 0), with_interactions(80, 1)
    queries.loc[1, ["age", "income", "region"]] = [200, -5.0, "moon"]
    queries.loc[2, "age"] = np.nan
    inputs = list(cleaned(table))
    model = likewise.train(table[[*inputs, target]], target, **{"no_report": True, **options})
    assert model.manifest.settings.score_model == (None if "scaler" in options else "trees")
    cleaned(queries).to_pickle(tmp_path / "queries")
    program = (
        "import sys; sys.modules['likewise'] = sys.modules['numba'] = None\n"
        "import joblib, numpy, pandas\n"
        "pipeline = joblib.load(sys.argv[1])\n"
        "answer = getattr(pipeline, 'predict_proba', pipeline.predict)\n"
        "numpy.save(sys.argv[3], answer(pandas.read_pickle(sys.argv[2])))"
    )
    files = [model.save(tmp_path / "model") / "pipeline.joblib", tmp_path / "queries", tmp_path / "out.npy"]
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program, *files], check=True)
    answers = likewise.load(tmp_path / "model").predict(queries[inputs])
    ours = np.array(
        [list(each["votes"].values()) if "votes" in each else each["prediction"] for each in answers]
    )
    distances, _ = model.kneighbors(queries[inputs], k=model.snapshot.k + 1)
    clear = distances[:, -1] - distances[:, -2] > 1e-9
    assert clear.sum() > 60
    np.testing.assert_allclose(ours[clear], np.load(files[2])[clear], atol=1e-7)


def test_exact_matches_share_the_vote_and_can_tie():
    table = pd.DataFrame({"x": [0, 0, 1], "y": ["a", "b", "b"]})
    (answer,) = likewise.train(table, "y", **PINNED | {"k": 3, "weights": "distance"}).predict({"x": 0})
    assert (answer["prediction"], answer["votes"], answer["tie"]) == ("a", {"a": 0.5, "b": 0.5}, True)
    assert [neighbor["weight"] for neighbor in answer["neighbors"]] == [0.5, 0.5, 0]


def test_small_gaps_survive_huge_offsets():
    table = pd.DataFrame({"x": [100_000_000, 100_000_001], "y": ["a", "b"]})
    distances, rows = likewise.train(table, "y", **PINNED | {"k": 2, "scaler": "none"}).kneighbors(
        [[100000000.9]]
    )
    np.testing.assert_allclose(distances, [[0.1, 0.9]], atol=1e-7)
    assert rows.tolist() == [[2, 1]]


def test_balanced_weights_add_up_to_the_shares():
    table = make_customers().query("bought == 'no' or age > 70")
    model = likewise.train(table, "bought", class_weight="balanced", **PINNED | {"k": 15})
    counts = table["bought"].value_counts()
    for answer in model.predict(make_customers(20, seed=3)):
        say = {
            label: sum(n["label"] == label for n in answer["neighbors"]) / counts[label]
            for label in counts.index
        }
        assert answer["votes"]["yes"] == pytest.approx(say["yes"] / sum(say.values()))
        listed = sum(neighbor["weight"] for neighbor in answer["neighbors"] if neighbor["label"] == "yes")
        assert answer["votes"]["yes"] == pytest.approx(listed)


def test_about_one_case_in_a_hundred_is_unusual():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 3)), columns=list("abc")).assign(y=[0, 1] * 1000)
    model = likewise.train(table, "y", **PINNED)
    assert (
        0.003 < np.mean([answer["unusual"] for answer in model.predict(random.normal(size=(5000, 3)))]) < 0.02
    )
    assert model.predict([[9, 9, 9]])[0]["unusual"]


def test_every_way_of_passing_rows_gives_one_answer(tmp_path):
    wine = load_wine(as_frame=True).frame
    model = likewise.train(wine, "target", **PINNED)
    rows = wine[:20].drop(columns="target") * 1.01
    rows.to_csv(tmp_path / "rows.csv", index=False)
    expected = model.predict(rows)
    for form in (rows.to_numpy(), rows.to_numpy().tolist(), rows.to_dict("records")):
        assert model.predict(form) == expected
    assert model.predict(tmp_path / "rows.csv") == numbered(expected)
    assert model.predict(rows[rows.columns[::-1]]) == expected
    assert model.predict([]) == []
    with pytest.raises(likewise.InputError, match=r"\(rows, 13\), got \(20, 12\)"):
        model.kneighbors(rows.to_numpy()[:, 1:])
    with pytest.raises(likewise.InputError, match="Row 1: 'alcohol'"):
        model.kneighbors(np.full((1, 13), np.inf))

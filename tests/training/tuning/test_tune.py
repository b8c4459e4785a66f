import contextlib
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold

import likewise
from conftest import PINNED, make_customers
from likewise.errors import TableError
from likewise.predict.settings import VoteRule
from likewise.tables.dataset import read_dataset
from likewise.training.evaluation import cross_validation
from likewise.training.options import TrainOptions
from likewise.training.tuning.search_space import Choice, SearchSpace
from likewise.training.tuning.tune import tune

WINE = load_wine(as_frame=True).frame.rename(columns={"target": "y"})
LEARNED = {"scaler": "learned", "metric": "manhattan", "weights": "distance", "k": 7}


def train(table, target="y", **options):
    return likewise.train(table, target, **{"no_report": True, **options})


def noise(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("n")


def answers(model, table):
    return np.array([answer["prediction"] for answer in model.predict(table, neighbors=0)])


def notice(model, words):
    return next((text for text in model.manifest.notices if words in text), "")


def used(model):
    return {model.columns[axes.column] for axes in model.manifest.space}


def test_wine_among_200_noise_columns_keeps_its_accuracy_on_unseen_rows():
    table = pd.concat([WINE, noise(len(WINE), 200)], axis=1)
    right = []
    for learning, unseen in StratifiedKFold(3, shuffle=True, random_state=0).split(table, table.y):
        model = train(table.iloc[learning])
        right.extend(answers(model, table.iloc[unseen]) == table.y.iloc[unseen])
        assert len(used(model) - set(WINE)) <= 10
    assert np.mean(right) >= 0.95
    assert len(model.columns) == 213
    assert "--drop" in notice(model, "no weight to")


def test_shuffled_labels_score_at_chance():
    table = noise(300, 200).assign(y=np.random.default_rng(1).permutation(300) % 2)
    assert train(table).manifest.scores.value == pytest.approx(0.5, abs=0.08)


def test_shuffled_targets_score_at_chance_on_average():
    """A fold's rows are neighbours in the folds that choose its settings, which must gain it nothing."""
    gains = []
    for seed in range(12):
        table = noise(130, 6, seed).assign(y=np.random.default_rng(seed).permutation(130) % 2)
        gains.append(train(table).manifest.scores.value - 0.5)
    assert np.mean(gains) < 0.02


def tuned(dataset):
    return tune(dataset, TrainOptions(target=dataset.target.name), lambda *_: None)


@pytest.mark.parametrize("candidate", [0, 1, 2, 3, 4, -1])
def test_a_folds_own_targets_have_no_part_in_its_answers(monkeypatch, candidate):
    def fixed(self, losses):
        return Choice(self.candidates[candidate], VoteRule(31, "smooth"))

    monkeypatch.setattr(SearchSpace, "best", fixed)
    monkeypatch.setattr("likewise.training.tuning.tune._TREE_COUNTS", [50])
    dataset = read_dataset(WINE.iloc[:, :6], TrainOptions(target="alcohol"))
    before = tuned(dataset).held_out
    fold = before.folds[0][1]
    targets = dataset.targets.copy()
    targets[fold] = 100 * dataset.values[fold, 3]
    after = tuned(replace(dataset, targets=targets)).held_out
    assert sorted(before.positions) == list(range(len(WINE)))
    np.testing.assert_array_equal(before.outcomes[: len(fold)], after.outcomes[: len(fold)])
    assert not np.allclose(before.outcomes[len(fold) :], after.outcomes[len(fold) :])


def test_a_folds_own_errors_have_no_part_in_its_settings(monkeypatch):
    dataset = read_dataset(WINE.iloc[:, :6], TrainOptions(target="alcohol"))
    before, losses = tuned(dataset), SearchSpace.losses
    fold = before.held_out.folds[0][1]

    def upside_down(self, found, *aims):
        own = np.array_equal(found.truth, dataset.targets[fold])
        return 1e6 / losses(self, found, *aims) if own else losses(self, found, *aims)

    monkeypatch.setattr(SearchSpace, "losses", upside_down)
    after = tuned(dataset)
    assert after.settings != before.settings
    np.testing.assert_array_equal(before.held_out.outcomes[: len(fold)], after.held_out.outcomes[: len(fold)])


@pytest.mark.parametrize(
    ("boundary", "model"), [("n0 + n1 + n2 + n3 + n4", "additive"), ("n0 * n1 + n2 * n3", "trees")]
)
def test_a_score_sees_columns_together(boundary, model):
    table = noise(2400, 5)
    table["y"] = table.eval(boundary) > 0
    scored, plain = train(table[:1200]), train(table[:1200], scaler="learned", weights="distance")
    assert (scored.manifest.settings.score_model, plain.manifest.settings.score_model) == (model, None)
    right = [np.mean(answers(each, table[1200:]) == table.y[1200:]) for each in (scored, plain)]
    assert right[0] > right[1] + 0.015
    assert scored.manifest.scores.value == pytest.approx(right[0], abs=0.03)
    assert np.mean([answer["unusual"] for answer in scored.predict(table[1200:], neighbors=0)]) < 0.03


def test_copies_neither_flatter_the_score_nor_steer_the_choice():
    table = noise(200, 3)
    table["y"] = table.n0 + noise(200, 1, seed=1).n0 > 0  # at best 75% can be right
    manifest = train(pd.concat([table] * 3)).manifest
    assert 0.6 < manifest.scores.value < 0.82
    assert manifest.settings.k > 3


def test_groups_do_not_flatter_the_score():
    people = noise(150, 3).assign(person=np.arange(150), y=np.arange(150) % 2)
    table = pd.concat([people.assign(n0=people.n0 + visit / 1000) for visit in range(4)])
    assert train(table, drop="person", shuffle=True, **PINNED).manifest.scores.value > 0.75
    assert train(table, group="person").manifest.scores.value < 0.63


def test_rows_sorted_by_class_score_as_well_as_any():
    assert train(WINE.sort_values("y"), **PINNED).manifest.scores.value > 0.94


def test_many_equal_rows_sorted_by_class_are_all_heard():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.choice(["p", "q"], 1200), "b": random.choice(["r", "s"], 1200)})
    table["y"] = random.random(1200) < np.where(table.a == "p", 0.75, 0.25)
    assert list(answers(train(table.sort_values("y")), [{"a": "p", "b": "r"}, {"a": "q", "b": "r"}])) == [
        True,
        False,
    ]


def test_columns_that_matter_only_together_are_kept():
    table = noise(1500, 20)
    model = train(table.assign(y=table.n0 * table.n1 > 0), **LEARNED)
    assert model.manifest.scores.value > 0.93
    # Here n0 tells something alone, and n1 nothing.
    model = train(table.assign(y=table.n0 * (1 + 2 * np.sign(table.n1))), **LEARNED)
    assert {"n0", "n1"} <= used(model)
    assert model.manifest.scores.value < 0.7


def test_regression_learns_past_skew_and_noise():
    table = noise(800, 10)
    table["y"] = table.n0 + np.sin(2 * table.n1) + 0.1 * noise(800, 1, seed=1).n0
    table["n0"] = np.exp(3 * table.n0)
    model = train(table)
    assert model.manifest.settings.scaler == "learned"
    assert model.manifest.scores.value < 0.25 < 0.75 < train(table, **PINNED).manifest.scores.value


def test_thousands_of_categories_stay_narrow_and_count_only_if_they_tell():
    random = np.random.default_rng(0)
    shop, table = random.integers(0, 1000, 8000), noise(8000, 1)
    table = table.assign(shop=shop, till=random.integers(0, 2000, 8000), y=table.n0 + 2 * (shop % 2) > 1)
    model = train(table, categorical=["shop", "till"], **LEARNED)
    assert model.snapshot.space.width < 40
    assert model.manifest.scores.value > 0.92  # n0 alone gives 0.66


@pytest.mark.parametrize("metric", ["manhattan", "euclidean"])
def test_a_learned_model_is_its_stock_pipeline(metric, tmp_path):
    table = make_customers(400).drop(columns=["customer_id", "joined"])
    table["member"] = table.member.astype(object).mask(table.index % 7 == 0)
    table.loc[table.member.isna(), "bought"] = "yes"
    model = train(table[:300], "bought", **LEARNED | {"metric": metric})
    assert {"age", "income", "region", "member"} == used(model)
    pipeline = joblib.load(model.save(tmp_path / "model") / "pipeline.joblib")
    unseen = table[300:].drop(columns="bought").astype({"region": object})
    unseen.loc[300, ["age", "region"]] = [150, "abroad"]
    shares = [list(answer["votes"].values()) for answer in model.predict(unseen)]
    np.testing.assert_allclose(shares, pipeline.predict_proba(unseen), atol=1e-9)


def test_a_wild_value_is_unusual_under_a_learned_distance():
    model = train(WINE, **LEARNED)
    case = WINE.drop(columns="y").iloc[0].to_dict()
    assert not model.predict(case)[0]["unusual"]
    assert all(model.predict(case | {name: 1e6})[0]["unusual"] for name in used(model))


def test_the_version_does_not_depend_on_the_number_of_threads(monkeypatch):
    versions = set()
    for cores in (1, 3):
        monkeypatch.setattr(cross_validation, "usable_cores", lambda cores=cores: cores)
        versions.add(train(WINE, scaler="learned").version)
    assert len(versions) == 1


def test_pinned_settings_stay_and_the_vote_is_smooth():
    chosen = train(WINE, metric="chebyshev", scaler="robust").manifest.settings
    assert (chosen.metric, chosen.scaler, chosen.weights) == ("chebyshev", "robust", "smooth")
    assert train(WINE[WINE.y > 0], k=4, scaler="standard").manifest.settings.weights == "smooth"


def test_of_settings_that_score_alike_the_simplest_wins():
    table = noise(100, 2).assign(y=np.arange(100) % 2)
    chosen = train(table.assign(n0=table.n0 + 50 * table.y, n1=table.n1 - 50 * table.y)).manifest.settings
    assert (chosen.k, chosen.scaler, chosen.metric) == (5, "standard", "euclidean")


def test_a_mostly_missed_class_is_named_and_the_advice_works():
    table = noise(1500, 2)
    table["y"] = np.where(table.n0 + 1.2 * noise(1500, 1, seed=1).n0 > 2.1, "yes", "no")
    assert "--class-weight balanced" in notice(train(table), "Class 'yes' is mostly missed")
    balanced = train(table, class_weight="balanced", score="balanced_accuracy")
    assert balanced.manifest.scores.recall["yes"] > 0.65
    assert not notice(balanced, "mostly missed")


def test_a_class_too_small_to_score_is_named():
    model = train(pd.DataFrame({"x": [1.1, 1.3, 1.2, 5.1, 5.4, 5.2, 9.5], "y": list("aaabbbc")}))
    assert notice(model, "Class 'c' could not be scored")
    assert model.manifest.scores.recall["c"] is None
    assert answers(model, [{"x": 5.3}]) == ["b"]


def test_a_column_that_gives_away_the_target_or_dwarfs_the_rest_is_questioned():
    table, question = noise(1000, 4), "known at the time of the decision"
    table["y"] = table.sum(axis=1) > 0
    assert not notice(train(table, **PINNED), question)
    for leak in (table.y.map({True: "paid", False: "open"}), table.y * 100 + table.n0):
        assert "'later' alone all but gives away 'y'" in notice(
            train(table.assign(later=leak), **PINNED), question
        )
    strong = table.assign(y=6 * table.n2 + table.sum(axis=1) + 4 * noise(1000, 1, seed=1).n0 > 0)
    assert "'n2' says far more" in notice(train(strong, **PINNED), question)


def test_k_may_be_all_the_rows_but_then_there_is_no_score():
    model = train(noise(6, 2).assign(y=list("aabbbb")), **PINNED | {"k": 6})
    assert model.manifest.scores is None
    assert notice(model, "no score")


def test_a_large_table_is_tuned_on_a_sample_and_served_whole():
    table = noise(60_000, 2)
    manifest = train(table.assign(y=table.n0 > table.n1**2), scaler="learned", metric="manhattan").manifest
    assert manifest.rows == 60_000
    assert 4000 <= manifest.scores.rows < 11_000
    assert manifest.scores.value > 0.99


CELLS = st.sampled_from([[0.0, 1.0], [0.5, 1e-90, -1e90, None], ["p", "q", "r", None], [True, False, None]])
LABELS = st.sampled_from([["a", "b"], list("abcde"), [0.25, -3.5, 1e60]])


@settings(max_examples=40)
@given(st.data(), st.integers(2, 12), st.sampled_from([{}, {"scaler": "learned"}, LEARNED | {"k": 2}]))
def test_any_tiny_table_trains_or_is_refused(data, rows, options):
    def column(kinds):
        return data.draw(st.lists(st.sampled_from(data.draw(kinds)), min_size=rows, max_size=rows))

    table = pd.DataFrame({"u": column(CELLS), "v": column(CELLS), "y": column(LABELS)})
    with contextlib.suppress(TableError):
        model = train(table, **options)
        assert np.isfinite(model.kneighbors(table)[0]).all()


def test_the_error_of_a_score_counts_groups_not_rows():
    random = np.random.default_rng(0)
    customers = pd.DataFrame(random.normal(size=(40, 3))).add_prefix("x")
    customers = customers.assign(who=range(40), target=["a", "b"] * 20)
    table = customers.loc[customers.index.repeat(25)].reset_index(drop=True)
    table[["x0", "x1", "x2"]] += random.normal(0, 0.01, (1000, 3))
    scores = likewise.train(table, "target", group="who", **PINNED).manifest.scores
    assert scores.error == pytest.approx(np.sqrt(0.25 / 40), rel=0.4)
    with pytest.raises(likewise.OptionError, match="names the target"):
        likewise.train(table, "target", group="target")


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_target_that_is_a_sum_of_columns_is_noticed(noise):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 4)), columns=list("abcd"))
    table["y"] = table.b - 0.7 * table.d + random.normal(0, noise, 300)
    notices = likewise.train(table, "y", k=5, scaler="standard", no_report=True).manifest.notices
    assert any("'b' and 'd' together all but give away" in each for each in notices) == (not noise)

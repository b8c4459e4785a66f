import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import likewise
from likewise.errors import OptionError, TableError
from likewise.training.tuning.sweep import noise_note

WINE = load_wine(as_frame=True).frame
ONE = {"k": 1, "metric": "euclidean", "weights": "uniform"}
SCALERS = {
    "standard": preprocessing.StandardScaler(),
    "minmax": preprocessing.MinMaxScaler(),
    "robust": preprocessing.RobustScaler(),
    "none": "passthrough",
}


def means(table, target="target", **options):
    return [row["mean"] for row in likewise.sweep(table, target, **options)]


def coin_flips(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 4))).add_prefix("x")
    return table.assign(target=random.choice(["a", "b"], rows))


@pytest.mark.parametrize(
    ("options", "published"),
    [
        ({"k": 5, "scaler": "none"}, [0.691]),
        ({"k": "1,3,5,11,25,51"}, [0.950, 0.944, 0.949, 0.955, 0.961, 0.961]),
        ({"k": 11, "weights": "distance"}, [0.961]),
        ({"k": [11], "metric": "manhattan"}, [0.978]),
    ],
)
def test_wine_gives_the_published_figures(options, published):
    assert means(WINE, no_shuffle=True, **ONE | options) == pytest.approx(published, abs=5e-4)


def test_chebyshev_on_wine_differs_from_the_published_figure_by_one_tied_row():
    # Three rows are equally far from wine 123, in 11th place; scikit-learn does not take the first.
    (mean,) = means(WINE, no_shuffle=True, **ONE | {"k": 11, "metric": "chebyshev"})
    assert mean - 1 / 35 / 5 == pytest.approx(0.921, abs=5e-4)


@pytest.mark.parametrize("scaler", SCALERS)
def test_a_shuffled_sweep_equals_grid_search(scaler):
    grid = {
        "n_neighbors": [1, 4, 15],
        "weights": ["uniform", "distance"],
        "metric": ["euclidean", "manhattan"],
    }
    search = GridSearchCV(
        make_pipeline(SCALERS[scaler], KNeighborsClassifier()),
        {f"kneighborsclassifier__{name}": values for name, values in grid.items()},
        cv=StratifiedKFold(3, shuffle=True, random_state=7),
    ).fit(WINE.drop(columns="target"), WINE.target)
    expected = pd.DataFrame(search.cv_results_)
    rows = pd.DataFrame(likewise.sweep(WINE, "target", k=grid["n_neighbors"], scaler=scaler, folds=3, seed=7))
    assert list(rows) == ["k", "metric", "weights", "scaler", "mean", "sd"]
    np.testing.assert_allclose(rows[["mean", "sd"]], expected[["mean_test_score", "std_test_score"]])


@pytest.mark.parametrize("score", ["balanced_accuracy", "f1_macro", "roc_auc"])
def test_each_measure_with_blanks_and_categories_fitted_inside_the_folds(score):
    table = coin_flips(150).assign(kind=np.random.default_rng(1).choice(["p", "q", "r"], 150))
    table.loc[::9, "x0"] = np.nan
    numbers = make_pipeline(SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    prepare = make_column_transformer((preprocessing.OneHotEncoder(), ["kind"]), remainder=numbers)
    pipeline = make_pipeline(prepare, KNeighborsClassifier(5))
    expected = cross_val_score(pipeline, table.drop(columns="target"), table.target, scoring=score)
    assert means(table, score=score, shuffle=False, **ONE | {"k": 5}) == pytest.approx([expected.mean()])


def test_regression_reports_the_error_and_the_lowest_is_best():
    table = load_diabetes(as_frame=True).frame
    pipeline = make_pipeline(preprocessing.StandardScaler(), KNeighborsRegressor(15))
    folds = KFold(5, shuffle=True, random_state=0)
    expected = cross_val_score(
        pipeline, table.drop(columns="target"), table.target, cv=folds, scoring="neg_root_mean_squared_error"
    )
    rows = likewise.sweep(table, "target", **ONE | {"k": "1,15"})
    assert rows.best["k"] == 15
    assert rows.best["mean"] == pytest.approx(-expected.mean())


def test_repeats_pool_the_folds_of_successive_seeds():
    single = [means(WINE, seed=seed, **ONE)[0] for seed in range(3)]
    assert len(set(single)) > 1
    assert means(WINE, repeats=3, **ONE) == pytest.approx([np.mean(single)])


def test_copies_share_a_fold_unless_plain_folds_are_asked_for():
    table = pd.concat([coin_flips(200)] * 3)
    assert means(table, **ONE)[0] < 0.62
    assert means(table, plain_folds=True, **ONE)[0] > 0.9


def test_values_that_repeat_naturally_are_not_taken_for_copies():
    bits = np.random.default_rng(0).integers(0, 2, (600, 4))
    table = pd.DataFrame(bits).add_prefix("x").assign(target=bits.sum(axis=1) % 2)
    assert means(table, **ONE) == [1.0]  # parity can be learnt from equal rows only


def test_groups_share_a_fold():
    table = pd.concat([coin_flips(200).assign(person=np.arange(200))] * 3)
    table["x0"] += np.random.default_rng(1).normal(0, 1e-3, len(table))
    assert means(table, drop="person", shuffle=True, **ONE)[0] > 0.9
    assert means(table, group="person", **ONE)[0] < 0.62


def test_the_learned_scaler_is_learnt_inside_each_fold():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 60))).add_prefix("n")
    options = {"k": 7, "metric": "manhattan", "weights": "uniform", "scaler": "standard,learned"}
    plain, learned = means(noise.assign(target=noise.n0 > 0), **options)
    assert plain < 0.8 < 0.93 < learned
    assert max(means(noise.assign(target=coin_flips(200, seed=5).target), **options)) < 0.62


def test_the_note_says_whether_differences_are_noise():
    def note(**options):
        return noise_note(likewise.sweep(WINE, "target", **ONE | options))

    assert "leads all others" in note(scaler="none,standard")
    assert "2 of the 2 settings lie within the noise" in note(weights="uniform,distance")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 143}, TableError, "143 rows.*178 rows leave 142"),
        ({"folds": 179}, TableError, "179.*178"),
        ({"k": "3,x"}, OptionError, "--k"),
        ({"k": ""}, OptionError, "--k"),
        ({"metric": "cosine"}, OptionError, "manhattan"),
        ({"repeats": 2, "no_shuffle": True}, OptionError, "--repeats"),
        ({"score": "rmse"}, OptionError, "accuracy"),
    ],
)
def test_what_cannot_be_swept_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        likewise.sweep(WINE, "target", **options)


def test_the_seed_moves_groups_of_unlike_sizes():
    table = coin_flips(210).assign(who=np.repeat(range(20), range(1, 21)))
    assert len({means(table, group="who", seed=seed, **ONE | {"k": 1})[0] for seed in range(4)}) == 4

import shutil

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import likewise
from conftest import CASE, PINNED, make_customers, run

WINE = load_wine(as_frame=True)
QUERIES = WINE.data[::7] * 1.013


def imported(folder, pipeline, **options):
    joblib.dump(pipeline, folder / "theirs.joblib")
    return likewise.load(folder / "theirs.joblib", **options)


def assert_same_votes(model, pipeline, queries):
    answers = model.predict(queries)
    np.testing.assert_allclose(
        [[*a["votes"].values()] for a in answers], pipeline.predict_proba(queries), atol=1e-6
    )
    assert [answer["prediction"] for answer in answers] == pipeline.predict(queries).tolist()


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [pre.StandardScaler()],
        [pre.StandardScaler(with_mean=False)],
        [pre.MinMaxScaler(clip=True)],
        [pre.RobustScaler()],
        [pre.MaxAbsScaler()],
        [pre.PowerTransformer()],
        [pre.QuantileTransformer(n_quantiles=100)],
        [SimpleImputer(), pre.FunctionTransformer(np.log1p), pre.StandardScaler()],
    ],
    ids=str,
)
@pytest.mark.parametrize("as_array", [False, True])
def test_scalers_are_reproduced_and_undone(tmp_path, steps, as_array):
    rows, queries = (np.asarray(frame) if as_array else frame for frame in (WINE.data, QUERIES))
    pipeline = make_pipeline(*steps, KNeighborsClassifier(7, weights="distance", p=1)).fit(rows, WINE.target)
    model = imported(tmp_path, pipeline)
    assert_same_votes(model, pipeline, queries)
    nearest = model.predict(queries)[3]["neighbors"][0]
    assert list(nearest["features"].values()) == pytest.approx(
        WINE.data.iloc[nearest["row"] - 1].tolist(), 1e-9
    )
    assert model.columns == ([f"x{at}" for at in range(13)] if as_array else list(WINE.data))


def mixed_pipeline(**encoder):
    categories = make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(**encoder))
    numbers = make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler())
    columns = make_column_transformer((numbers, ["income", "age"]), (categories, ["region"]))
    return make_pipeline(columns, KNeighborsClassifier())


@pytest.mark.parametrize(
    "encoder", [{"handle_unknown": "ignore"}, {"drop": "first"}, {"sparse_output": False}]
)
def test_a_grid_search_fitted_on_part_of_a_file(tmp_path, encoder):
    table = make_customers()
    table.to_csv(tmp_path / "all.csv", index=False)
    fitted_on, queries = train_test_split(table, random_state=0)
    search = GridSearchCV(mixed_pipeline(**encoder), {"kneighborsclassifier__n_neighbors": [3, 9]}, cv=3)
    search.fit(fitted_on.drop(columns="bought"), fitted_on["bought"])
    queries = queries.drop(columns="bought")
    assert_same_votes(imported(tmp_path, search), search, queries)

    run("import", tmp_path / "theirs.joblib", "--data", tmp_path / "all.csv", "--out", tmp_path / "model")
    model = likewise.load(tmp_path / "model")
    assert_same_votes(model, search, queries)
    assert model.manifest.target.name == "bought"
    in_file = table.astype(object).where(table.notna(), None)
    for neighbor in (each for answer in model.predict(queries) for each in answer["neighbors"]):
        assert neighbor["row"] - 1 in fitted_on.index
        assert neighbor["features"] == in_file.loc[neighbor["row"] - 1, ["age", "income", "region"]].to_dict()


def test_data_names_the_columns_of_an_array(tmp_path):
    pipeline = make_pipeline(pre.StandardScaler(), KNeighborsRegressor()).fit(
        WINE.data.to_numpy(), WINE.target * 1.5
    )
    table = WINE.data.copy()
    table.insert(4, "grade", WINE.target * 1.5)
    model = imported(tmp_path, pipeline, data=table)
    assert (model.columns, model.manifest.target.name) == (list(WINE.data), "grade")
    assert [a["prediction"] for a in model.predict(QUERIES)] == pytest.approx(
        pipeline.predict(QUERIES.to_numpy())
    )


def test_dummy_columns_and_encoded_labels(tmp_path):
    table = make_customers()
    rows = pd.get_dummies(table[["age", "region", "member"]]).assign(change=table["age"] / 100 - 0.9)
    steps = make_column_transformer((pre.FunctionTransformer(np.log1p), ["change"]), remainder="passthrough")
    pipeline = make_pipeline(steps, pre.StandardScaler(), KNeighborsClassifier()).fit(
        rows, pre.LabelEncoder().fit_transform(table["bought"])
    )
    model = imported(tmp_path, pipeline, data=rows.assign(code=table["region"], bought=table["bought"]))
    queries = rows.assign(change=rows["change"] + 0.003)
    np.testing.assert_allclose(
        model.kneighbors(queries)[0], pipeline[-1].kneighbors(pipeline[:-1].transform(queries))[0]
    )
    assert model.manifest.target.name == "bought"
    with pytest.raises(likewise.InputError, match="'age'"):
        model.predict(queries.iloc[0].to_dict() | {"age": True})


def test_other_data_is_refused(tmp_path):
    pipeline = make_pipeline(pre.StandardScaler(), KNeighborsClassifier()).fit(WINE.data, WINE.target)
    altered = WINE.frame.copy()
    altered.loc[10, "ash"] += 0.01
    with pytest.raises(likewise.ModelError, match="1 of its 178 fitted rows"):
        imported(tmp_path, pipeline, data=altered)


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ([PCA(3), KNeighborsClassifier()], "PCA"),
        ([pre.Normalizer(), KNeighborsClassifier()], "Normalizer"),
        ([pre.FunctionTransformer(np.sqrt), KNeighborsClassifier()], "sqrt"),
        ([pre.StandardScaler(), LogisticRegression()], "LogisticRegression"),
        ([KNeighborsClassifier(metric="cosine")], "cosine"),
        ([KNeighborsClassifier(p=3)], "minkowski"),
    ],
)
def test_a_step_that_cannot_be_reproduced_is_named(tmp_path, steps, name):
    with pytest.raises(likewise.ModelError, match=name):
        imported(tmp_path, make_pipeline(*steps).fit(WINE.data, WINE.target))


def test_what_is_not_a_fitted_pipeline_is_refused(tmp_path):
    with pytest.raises(likewise.ModelError, match="not been fitted"):
        imported(tmp_path, make_pipeline(pre.StandardScaler(), KNeighborsClassifier()))
    (tmp_path / "broken.joblib").write_text("no pickle")
    with pytest.raises(likewise.ModelError, match=r"broken\.joblib"):
        likewise.load(tmp_path / "broken.joblib")


@pytest.mark.parametrize("scaler", ["standard", "quantile", "learned"])
def test_our_own_pipeline_in_and_out_of_its_folder(tmp_path, customers_file, scaler):
    model = likewise.train(customers_file, "bought", **PINNED | {"scaler": scaler})
    pipeline = model.save(tmp_path / "model") / "pipeline.joblib"
    assert likewise.load(pipeline).predict(CASE) == model.predict(CASE)
    moved = likewise.load(shutil.copy(pipeline, tmp_path), data=customers_file)
    queries = pd.read_csv(customers_file).assign(age=lambda table: table["age"] + 0.3)
    np.testing.assert_allclose(moved.kneighbors(queries)[0], model.kneighbors(queries)[0], atol=1e-9)


def test_a_joblib_file_is_served(tmp_path, serve):
    pipeline = make_pipeline(pre.StandardScaler(), KNeighborsClassifier()).fit(WINE.data, WINE.target)
    joblib.dump(pipeline, tmp_path / "wine.joblib")
    answer = serve(tmp_path / "wine.joblib").http.post(
        "/predict", json={"features": WINE.data.iloc[0].to_dict()}
    )
    assert answer.json()["neighbors"][0] | {"weight": 0} == {
        **{"row": 1, "label": 0, "distance": 0, "weight": 0},
        "features": WINE.data.iloc[0].to_dict(),
    }


def steps_on(column, *steps):
    columns = make_column_transformer((make_pipeline(*steps), [column]), (pre.StandardScaler(), ["size"]))
    return make_pipeline(columns, KNeighborsRegressor(3))


def ordinal(**options):
    return pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, **options)


def fitted_on(cells, steps):
    table = pd.DataFrame(
        {"odd": pd.Series(cells * 8), "size": np.random.default_rng(0).normal(size=8 * len(cells))}
    )
    return steps_on("odd", *steps).fit(table, table["size"] * 2.5), table.assign(price=table["size"] * 2.5)


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize(
    ("cells", "steps", "asked"),
    [
        ([0.0, 1.5, 4.0], [SimpleImputer(missing_values=0.0)], [0.0, 0, 2.0]),
        ([0.0, 1.5, 4.0], [SimpleImputer(missing_values=0.0, add_indicator=True)], [0.0, 2.0]),
        (
            ["a", "b", "c"],
            [ordinal(), SimpleImputer(missing_values=-1, strategy="constant", fill_value=7)],
            ["new", "b"],
        ),
        (
            [np.nan, 1.5, 4.0],
            [SimpleImputer(strategy="constant", fill_value=-1), SimpleImputer(missing_values=-1)],
            [np.nan, -1.0, 2.0],
        ),
        (["", "a", "b"], [pre.OneHotEncoder(handle_unknown="ignore")], ["", "a", "new", None]),
        (["", "a", "b"], [pre.OrdinalEncoder()], ["", "a"]),
        (
            ["?", "a", "a", "b"],
            [
                SimpleImputer(missing_values="?", strategy="most_frequent"),
                pre.OneHotEncoder(handle_unknown="ignore"),
            ],
            ["?", "b", "new"],
        ),
    ],
    ids=["zero", "zero flagged", "unknown code", "two imputers", "empty one-hot", "empty ordinal", "marker"],
)
def test_markers_blanks_and_unseen_values_go_where_the_pipeline_puts_them(
    tmp_path, cells, steps, asked, with_data
):
    pipeline, table = fitted_on(cells, steps)
    table.to_csv(tmp_path / "table.csv", index=False)
    model = imported(tmp_path, pipeline, data=tmp_path / "table.csv" if with_data else None)
    cases = [{"odd": cell, "size": 0.1} for cell in asked]
    expected = pipeline[-1].kneighbors(pipeline[:-1].transform(pd.DataFrame(cases)))[0]
    for given in (cases, pd.DataFrame(cases)):
        np.testing.assert_allclose(model.kneighbors(given)[0], expected, atol=1e-7)


def test_a_difference_that_no_fitted_row_shows_is_refused(tmp_path):
    """A blank and the marker get different fillings, and Likewise has one place for both."""
    steps = [SimpleImputer(strategy="constant", fill_value=9), SimpleImputer(missing_values=-999)]
    with pytest.raises(likewise.ModelError, match="when 'odd' is -999"):
        imported(tmp_path, fitted_on([1.0, 2.0, 4.0], steps)[0])

"""Which columns a table has, and of what type."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likewise
from conftest import PINNED, make_customers
from reading import column, lines, train


@pytest.mark.parametrize(
    ("labels", "classes", "rows"),
    [
        (["None", "NA", "Mild", ""], ["Mild", "NA", "None"], 9),
        (["1", "0", "NA"], [0, 1], 8),
        (["1.0", "2.0"], [1, 2], 12),
        (["007", "7"], ["007", "7"], 12),
        (["True", "FALSE"], [False, True], 12),
        (["1", "2", "3+"], ["1", "2", "3+"], 12),
        (["0.5", "1"], [], 12),
        ([str(31_250 + 997 * at) for at in range(12)], [], 12),
    ],
)
def test_labels_keep_their_type(labels, classes, rows):
    model = train(lines("x,y", np.arange(12) * 1.5, labels))
    assert repr(model.manifest.target.classes) == repr(classes)
    assert model.manifest.rows == rows
    assert any("no label" in notice for notice in model.manifest.notices) == (rows < 12)
    assert model.kneighbors([[13.5]])[1].item() == 10  # rows without a label keep their numbers


def test_more_options_settle_more():
    assert train("Acme, Inc.\nx,y\n1,a\n2,b", skip_rows=1).columns == ["x"]
    assert column(train(lines("x,y", ["007", "010", "123"]), numeric="x"), "x").low == 7
    assert column(train("x;y\n-99,9;a\n1,5;b\n2,5;a", na="x=-99,9"), "x").missing == 1


def test_a_frames_declared_categories_hold():
    codes = pd.Categorical(np.arange(150) % 30)
    model = likewise.train(pd.DataFrame({"x": pd.Categorical([10, 20, 99] * 50), 2: codes}), 2, **PINNED)
    assert (column(model, "x").kind, model.manifest.target.classes) == ("category", list(range(30)))
    assert (
        model.predict(pd.Series({"x": 10.0})) == model.predict({" x ": "10.0"}) != model.predict({"x": pd.NA})
    )


@pytest.mark.parametrize(
    ("name", "low", "kept"),
    [("price", 10**6, True), ("created_at", 10**9, True), ("Reynolds number", 100, True),
     ("PATIENTID", 10**4, False), ("Kundennummer", 10**4, False), ("anything", 10**9, False)],
)  # fmt: skip
def test_distinct_whole_numbers_are_measurements_unless_they_look_issued(name, low, kept):
    numbers = low + np.random.default_rng(0).choice(8 * max(low, 10**4), 50, replace=False)
    assert (name in train(lines(f"{name},z,y", [f"{n},{n % 7}" for n in numbers])).columns) == kept


def test_columns_that_name_rows_or_say_nothing_are_left_out():
    random = np.random.default_rng(0)
    useless = {
        "n": np.arange(50) + 1,
        "Customer No": random.permutation(900)[:50] + 10_000,
        "who": [f"Person {at}" for at in range(50)],
        "mail": [f"p{at % 30}@example.com" for at in range(50)],
        "note": [f"a remark of quite some length about case {at % 25}" for at in range(50)],
        "constant": 14.62,
        "empty": None,
    }
    table = pd.DataFrame(useless | {"weight": random.permutation(5000)[:50] + 2000, "y": [0, 1] * 25})
    model = train(table.to_csv())
    assert model.columns == ["weight"]
    assert model.manifest.left_out.keys() == {"Unnamed: 0", *useless}
    assert model.predict({"weight": 3000, "constant": 1000}) == model.predict({"weight": 3000})
    assert train(table.to_csv(), keep=["n", "who"]).columns == ["n", "who", "weight"]


def test_unused_columns_are_not_stored(tmp_path):
    table = make_customers(60).assign(
        secret=[f"hush-{at}" for at in range(60)], badge=[f"shown-{at}" for at in range(60)]
    )
    model = train(table.to_csv(index=False), "bought", show="badge", no_report=False)
    stored = b"".join(path.read_bytes() for path in model.save(tmp_path / "model").iterdir())
    assert b"hush-" not in stored
    assert model.predict(table[7:8])[0]["neighbors"][0]["info"] == {"badge": "shown-7"}


CELLS = st.sampled_from(
    ["", " ", "NA", "0", "1", "2", "-1", "0.5", "1e99", "1e-300", "007", "1,5", "a", "A", "b", "true",
     "FALSE", "nan", "inf", "2024-01-31", "31/01/2024", "0001-01-01", '"', "=1+1", "größe", "\n", "\0", ";"]
)  # fmt: skip


NAMES = st.sampled_from(
    ["a", "b", "id", "", "class", "model_config", "a b/c", "<script>", "*", "^a.*$", "größe"]
)


@st.composite
def small_tables(draw):
    names = [*draw(st.lists(NAMES, min_size=1, max_size=4, unique=True)), "y"]
    choices = [st.sampled_from(draw(st.lists(CELLS, min_size=2, max_size=4, unique=True))) for _ in names]
    return [names, *draw(st.lists(st.tuples(*choices), min_size=1, max_size=14))]


@settings(max_examples=150)
@given(
    small_tables(),
    st.sampled_from([None, None, "standard", "minmax", "robust", "quantile", "none", "learned"]),
)
def test_any_small_table_trains_and_answers_or_is_refused(tmp_path_factory, rows, scaler):
    path = tmp_path_factory.mktemp("any") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    try:
        model = likewise.train(
            path, "y", scaler=scaler, no_report=scaler is not None, out=path.parent / "model"
        )
    except likewise.LikewiseError as error:
        assert len(str(error)) > 20
        return
    model = likewise.load(path.parent / "model")
    own_rows = [answer["neighbors"][0]["features"] for answer in model.predict(model_rows(model))]
    for answer in model.predict(own_rows):
        assert answer["neighbors"][0]["distance"] == 0
    assert model.explain(own_rows[0])["summary"]


def model_rows(model):
    """Every training row, as the model serves it."""

    columns = model.manifest.columns
    return [
        {c.name: c.show(value) for c, value in zip(columns, row, strict=True)}
        for row in model.snapshot.values
    ]

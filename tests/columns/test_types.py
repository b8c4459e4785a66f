"""A column's type decides how a cell is read."""

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import PINNED
from reading import column, lines, train


def test_codes_stay_as_written():
    model = train(lines("zip,y", ["00501", "501"] * 2))
    assert [model.predict({"zip": code})[0]["prediction"] for code in ("00501", "501", 501)] == [
        "a",
        "b",
        "b",
    ]
    assert column(train(lines("area,y", ["NA", "EU", "APAC"] * 2)), "area").categories == ["APAC", "EU", "NA"]


def test_a_padded_measurement_is_a_number_and_a_number_can_name_a_category():
    assert column(train(lines("x,y", ["08", "9.5", "10"])), "x").kind == "number"
    model = train(lines("x,y", ["3.0", "2.50"] * 2), categorical="x")
    assert [(a["prediction"], a["warnings"]) for a in model.predict([{"x": 3}, {"x": 2.5}])] == [
        ("a", []),
        ("b", []),
    ]


def test_a_scored_row_does_not_depend_on_other_cells(tmp_path):
    model = train(lines("x,day,y", ["7.925,13/01/2024", "7925,03/04/2024", "1.5,04/03/2024"]))
    (tmp_path / "new.csv").write_text('x,day,note\n7.925,03/04/2024,"12,14"\n')
    (alone,) = model.predict({"x": 7.925, "day": "2024-04-03"})
    assert model.predict(tmp_path / "new.csv") == [alone | {"input_row": 1}]
    (tmp_path / "new.csv").write_text("x,day\n1,03/04/2024\n1,01/13/2024\n")
    with pytest.raises(likewise.InputError, match=r"Row 2.*--date-order"):
        model.predict(tmp_path / "new.csv")
    (tmp_path / "new.csv").write_text('x\n1\n""\n3\n')
    assert len(train(lines("x,y", [1, 5])).predict(tmp_path / "new.csv")) == 3


def test_a_marker_is_missing_in_training_and_in_requests():
    model = train(lines("x,y", [0, 10, 20, 30]), na="x=0")
    assert (column(model, "x").missing, column(model, "x").low) == (1, 10)
    assert model.predict({"x": 0}) == model.predict({"x": None}) == model.predict(np.zeros((1, 1)))
    assert model.predict({"x": 0})[0]["neighbors"][0]["features"] == {"x": None}


def test_thousands_of_categories_stay_narrow_and_distinct():
    model = train(lines("shop,y", [f"s{at % 3000}" for at in range(9000)]), k=4)
    assert model.snapshot.space.width <= 64
    distances, rows = model.kneighbors({"shop": "s2500"})
    assert rows[0, :3].tolist() == [2501, 5501, 8501] and distances[0, 2] == 0 < distances[0, 3]


def test_typical_values_of_whole_columns_are_whole(tmp_path, serve):
    days = (np.datetime64("2020-01-01") + np.arange(20)).astype(str)
    table = pd.DataFrame({"day": days, "flag": [0, 1] * 10, "y": list("aabb") * 5})
    likewise.train(table, "y", out=tmp_path, **PINNED)
    columns = serve(tmp_path).http.get("/model").json()["columns"]
    assert [column["typical"] for column in columns] == ["2020-01-10", 0]

"""Which spellings are one category, and which numbers are codes."""

import numpy as np
import polars as pl
import pytest

import likewise
from conftest import PINNED
from reading import column, lines, notices, one_column, read, stored, train


def test_merged_spellings_are_listed_and_an_option_keeps_them_apart():
    cells = ["Bbb", "Bbb", "Bbb", "BBB", "C", "NA"]
    assert "reads 'BBB' as 'Bbb'. If they differ, give --exact 'x'" in notices(one_column(cells))
    exact = one_column(cells, exact="x")
    assert stored(exact) == cells
    assert (read(exact, " BBB "), read(exact, "bbb"), read(exact, "c")) == ("BBB", None, None)


@pytest.mark.parametrize(
    ("labels", "categories"),
    [
        ("aabb", ["BB", "Bb"]),
        ([1.5, 2.5, 7.5, 8.5], ["BB", "Bb"]),
        ("abab", ["BB"]),
        ([1.5, 7.5] * 2, ["BB"]),
    ],
)
def test_common_spellings_stay_apart_if_the_target_tells_them_apart(labels, categories):
    model = one_column(["BB", "BB", "Bb", "Bb"] * 10, labels, keep="x")
    assert column(model, "x").categories == categories
    assert read(model, "Bb") == categories[-1]


@pytest.mark.parametrize("cells", [["2.1", "2.10", "2.9"], ["5E1", "12E4", "7E2"], ["NA", "T1", "T2"]])
def test_codes_that_look_like_something_else_stay_as_written(cells):
    assert stored(one_column(cells * 3)) == cells * 3


@pytest.mark.parametrize("cells", [["2.5", "2.50", "3.00", "3"], ["5e1", "12E+04", "7E-2"]])
def test_numbers_in_several_formats_stay_numbers(cells):
    assert stored(one_column(cells * 3)) == [float(cell) for cell in cells * 3]


def test_a_marker_among_the_labels_is_noticed():
    labels = ["keep", "drop", "N/A", "keep"]
    assert "'y' has 'N/A' among its classes. If that means no label, give --na 'y=N/A'" in notices(
        one_column([1, 5, 7, 9], labels)
    )
    assert one_column([1, 5, 7, 9], labels, na="y=N/A").manifest.target.classes == ["drop", "keep"]


def test_labels_with_more_digits_than_a_float_stay_apart():
    labels = [2**60 + 1, 2**60 + 2]
    frame = pl.DataFrame({"x": [1, 5, 7, 9], "y": labels * 2})
    for model in (one_column([1, 5, 7, 9], labels), likewise.train(frame, "y", **PINNED | {"k": 1})):
        assert [answer["prediction"] for answer in model.predict([{"x": 1}, {"x": 9}])] == list(
            map(str, labels)
        )


@pytest.mark.parametrize("name", ["KundenNr", "Mitgliedsnummer", "numero_cliente", "Member No."])
def test_short_customer_numbers_are_left_out(name):
    numbers = np.random.default_rng(0).integers(1, 900, 60)
    assert train(lines(f"{name},x,y", [f"{number},{number % 7}" for number in numbers])).columns == ["x"]

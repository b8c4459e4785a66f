"""A latitude and a longitude as one column."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

import likewise
from conftest import predict_without_likewise, predictions
from likewise.errors import OptionError

DEGREES = ["lat", "lon"]


def make_islands(rows, seed=0):
    """Far south and astride the date line, where a degree east is half as long as one north."""
    random = np.random.default_rng(seed)
    lat, east = random.uniform(-62, -58, rows), random.uniform(176, 184, rows)
    price = 100 * np.exp(-((lat + 60) ** 2 + (east - 180) ** 2 / 4)) + random.normal(0, 1, rows)
    return pd.DataFrame({"lat": lat, "lon": (east + 180) % 360 - 180, "price": price})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("models") / "islands"
    likewise.train(make_islands(600).assign(rooms=np.arange(600) % 5), "price", out=root)
    return root


@pytest.mark.parametrize("scaler", ["learned", "standard"])
def test_the_nearest_rows_are_those_along_the_ground(scaler):
    table, cases = make_islands(500), make_islands(40, seed=1)[DEGREES]
    cases.loc[:2, "lon"] = [179.999, -179.999, 180]
    model = likewise.train(table, "price", k=5, metric="euclidean", scaler=scaler, no_report=True)
    along_ground = haversine_distances(np.radians(cases), np.radians(table[DEGREES]))
    assert (model.kneighbors(cases)[1] - 1 == np.argsort(along_ground)[:, :5]).all()


def test_a_place_has_one_reason_in_kilometres(folder):
    answer = likewise.load(folder).explain({"lat": -60, "lon": 179.99, "rooms": 2}, audience="analyst")
    assert answer["prediction"] > 85
    assert (answer["reasons"][0]["column"], answer["reasons"][0]["value"]) == ("location", [-60, 179.99])
    assert " km " in answer["reasons"][0]["text"]
    for neighbor in answer["neighbors"]:
        ends = np.radians([[-60, 179.99], [neighbor["features"][name] for name in DEGREES]])
        assert neighbor["km"]["location"] == pytest.approx(6371 * haversine_distances(ends)[0, 1], rel=1e-4)
        assert neighbor["gaps"].keys() == {"location", "rooms"}


def test_half_a_place_is_a_missing_one(folder):
    model = likewise.load(folder)
    cases = [{"lat": lat, "lon": lon, "rooms": 1} for lat, lon in ((None, 179), (-60, None), (None, None))]
    assert len(set(predictions(model, cases))) == 1
    assert model.explain(cases[0], audience="analyst")["neighbors"][0]["km"] == {"location": None}


def test_other_names_are_given_with_an_option():
    table = make_islands(100).rename(columns={"lat": "north", "lon": "east"})
    assert likewise.train(table, "price", location="north,east", no_report=True).manifest.places
    assert not likewise.train(table, "price", no_report=True).manifest.places
    with pytest.raises(OptionError, match="'east' as a latitude"):
        likewise.train(table, "price", location="east,north")


def test_the_pipeline_gives_the_same_answers_without_likewise(folder):
    cases = make_islands(30, seed=2)[DEGREES].assign(rooms=1)
    cases.loc[0, "lon"] = np.nan
    ours = predictions(likewise.load(folder), cases)
    np.testing.assert_allclose(predict_without_likewise(folder, cases), ours, rtol=1e-6, atol=1e-6)

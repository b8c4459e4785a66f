"""Neighbours whose values are adjusted to the case."""

import numpy as np
import pandas as pd
import pytest

import likewise
from conftest import PINNED, run


def houses(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"size": random.uniform(50, 250, rows), "years": random.uniform(0, 80, rows)})
    table["area"] = random.choice(["hill", "river", "town"], rows)
    price = 1000 * table["size"] - 500 * table.years + 30_000 * (table.area == "hill")
    return table.assign(price=price + 50_000 + random.normal(0, 3000, rows))


def train(table, target="price", **options):
    return likewise.train(table, target, **{"no_report": True, **options})


def predictions(model, cases):
    return np.array([answer["prediction"] for answer in model.predict(cases, neighbors=0)])


def check_the_sums(model, case):
    answer, explained = model.predict(case)[0], model.explain(case, audience="analyst")
    rows = pd.DataFrame(explained["neighbors"])
    assert rows.adjusted.tolist() == [row["adjusted"] for row in answer["neighbors"]]
    assert answer["prediction"] == pytest.approx(rows.weight @ rows.adjusted)
    np.testing.assert_allclose(
        rows.label + pd.DataFrame(list(rows.adjustments)).sum(axis=1), rows.adjusted, atol=1e-6
    )
    return rows


@pytest.fixture(scope="module")
def model():
    return train(houses(500))


def test_a_reader_can_redo_the_sum(model):
    for case in houses(10, seed=1).to_dict("records"):
        for row in check_the_sums(model, case).itertuples():
            assert (row.adjustments["size"] > 0) == (case["size"] > row.features["size"])
            assert case["area"] != row.features["area"] or row.adjustments["area"] == 0


def test_only_the_analyst_is_told_a_rows_adjustments(model):
    case = {"size": 120.5, "years": 30.5, "area": "town"}
    analyst, person = model.explain(case, audience="analyst"), model.explain(case)
    assert f"The nearest, row {analyst['neighbors'][0]['row']}, had" in analyst["summary"]
    assert " for size" in analyst["summary"]
    assert "each adjusted" in person["summary"] and "row" not in person["summary"]
    assert "neighbors" not in person


def test_adjusting_is_more_accurate_and_steadier(model):
    cases, unadjusted = houses(500, seed=2), train(houses(500), adjust=False)
    assert "adjusted" not in unadjusted.predict(cases[:1])[0]["neighbors"][0]
    errors = [np.std(predictions(each, cases) - cases.price) for each in (model, unadjusted)]
    assert errors[0] < min(3300, errors[1])
    assert (predictions(model, cases.assign(size=cases["size"] + 5)) > predictions(model, cases)).all()


def test_one_mistyped_target_spoils_only_the_answers_near_it():
    table, cases = houses(1000), houses(300, seed=2)
    table.loc[0, "price"] *= 10_000
    assert np.median(np.abs(predictions(train(table), cases) - cases.price)) < 6000


def test_plain_settings_adjust_only_when_asked(tmp_path):
    houses(100).to_csv(tmp_path / "houses.csv", index=False)
    assert not train(houses(100), **PINNED).manifest.settings.adjust
    check_the_sums(train(houses(100), **PINNED, adjust=True), houses(1).iloc[0].to_dict())
    printed = run(
        "train", "houses.csv", "--target=price", "--no-adjust", "--k=9", "--no-report", cwd=tmp_path
    ).stdout
    assert "Settings: k=9" in printed and "adjusted" not in printed
    with pytest.raises(likewise.OptionError, match="--adjust applies to a number"):
        train(houses(100), "area", adjust=True)


@pytest.mark.parametrize(("low", "high"), [(0, np.inf), (1, 5)])
def test_adjusted_values_keep_to_the_targets_range(low, high):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 3)), columns=list("abc"))
    table["y"] = (2.5 + table.sum(axis=1) + random.normal(0, 0.5, 600)).clip(low, high)
    model, at_a_limit = train(table, "y"), 0
    for case in (2 * table[list("abc")][:30]).to_dict("records"):
        adjusted = check_the_sums(model, case).adjusted
        (answer,) = model.predict(case)
        assert adjusted.between(low, high).all()
        assert low <= answer["interval"][0] <= answer["prediction"] <= answer["interval"][1] <= high
        at_a_limit += adjusted.isin([low, high]).any()
    assert at_a_limit


@pytest.mark.parametrize("size", [0.0, 3.0, 40.0])
def test_exact_matches_beyond_k_are_all_adjusted(size):
    """Under the quantile scaler, every size below the least matches the least."""
    random = np.random.default_rng(0)
    table = pd.DataFrame({"size": np.repeat([10.0, 20.0, 30.0], 100)})
    table["price"] = np.maximum(table["size"] - 5 + random.normal(0, 4, 300), 0)
    model = train(table, scaler="quantile", metric="manhattan", adjust=True)
    rows = check_the_sums(model, {"size": size})
    assert len(rows) == 100 and (rows.adjusted != rows.label).any() and rows.adjusted.min() >= 0


def test_a_trend_goes_on_past_the_last_date_but_not_for_ever():
    random = np.random.default_rng(0)
    days = np.sort(random.integers(0, 1500, 1500))
    table = pd.DataFrame({"date": np.datetime64("2020-01-01") + days, "x": random.normal(size=1500)})
    table["price"] = 100 + 10 * table.x + days / 15 + random.normal(0, 3, 1500)
    model, later = train(table[:1200]), table[1200:]
    error = np.sqrt(np.mean((predictions(model, later) - later.price) ** 2))
    assert model.manifest.scores.split.method == "time"
    assert error < 4.5 and error / 1.5 < model.manifest.scores.value < error * 1.5
    far, farther = predictions(model, [{"date": date, "x": 0} for date in ("2030-01-01", "2060-01-01")])
    assert far == pytest.approx(farther, abs=5) and far < 215

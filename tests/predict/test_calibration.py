"""Probabilities and intervals: that they are right, and the same in every interface."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import likewise
from conftest import PINNED, run

KEYS = {"LIKEWISE_API_KEY": "full-key", "LIKEWISE_RESTRICTED_KEY": "small-key"}


def made_up(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 3)), columns=list("abc"))
    chance = expit(2 * table.a - table.b - 1.5)
    amount = 1000 + 100 * table.a + random.normal(size=rows) * 10 * np.exp(table.b / 2)
    return table.assign(sale=np.where(random.random(rows) < chance, "yes", "no"), amount=amount)


def train(target, rows=2000, **options):
    return likewise.train(made_up(rows, 0)[[*"abc", target]], target, **{"no_report": True, **options})


@pytest.mark.parametrize("options", [{}, PINNED | {"k": 1}, {"class_weight": "balanced"}])
def test_probabilities_come_true_as_often_as_they_say(options):
    cases = made_up(6000, 1)
    answers = train("sale", **options).predict(cases[list("abc")], neighbors=0)
    chances = pd.DataFrame([answer["probabilities"] for answer in answers])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    gaps = np.bincount((chances.yes * 10).astype(int), chances.yes - (cases.sale == "yes"))
    assert np.abs(gaps).sum() / len(cases) < (0.12 if "k" in options else 0.035)
    if "class_weight" not in options:
        assert chances.idxmax(axis=1).tolist() == [answer["prediction"] for answer in answers]


@pytest.mark.parametrize("coverage", [0.6, 0.9, 0.98])
def test_intervals_and_plausible_classes_cover_as_asked(coverage):
    cases, model = made_up(4000, 1), train("amount", coverage=coverage)
    low, high = np.array([answer["interval"] for answer in model.predict(cases[list("abc")], neighbors=0)]).T
    assert cases.amount.between(low, high).mean() == pytest.approx(coverage, abs=0.035)
    assert coverage < 0.9 or (high - low)[cases.b > 1].mean() > 1.5 * (high - low)[cases.b < -1].mean()
    explained = model.explain(cases[list("abc")].iloc[0].to_dict(), audience="analyst")
    assert explained["plausible"] == explained["interval"] == [low[0], high[0]]
    model, some = train("sale", coverage=coverage), cases[:400]
    sets = [model.explain(case)["plausible"] for case in some[list("abc")].to_dict("records")]
    assert (
        coverage - 0.06
        < np.mean([sale in own for sale, own in zip(some.sale, sets, strict=True)])
        < coverage + 0.25
    )


@pytest.mark.parametrize("coverage", [0, 1, 90])
def test_an_impossible_coverage_is_refused(coverage):
    with pytest.raises(likewise.OptionError, match="--coverage"):
        train("amount", coverage=coverage)


@pytest.mark.parametrize(
    ("target", "field", "columns"),
    [
        ("sale", "probabilities", ["probability_no", "probability_yes"]),
        ("amount", "interval", ["interval_low", "interval_high"]),
    ],
)
def test_every_interface_gives_the_same_figures(tmp_path, serve, target, field, columns):
    model, cases = train(target, 300, out=tmp_path / "model"), made_up(5, 1)[list("abc")]
    answers = model.predict(cases)
    figures = pd.DataFrame([answer[field] for answer in answers]).to_numpy()
    http, full = serve(tmp_path / "model", env=KEYS).http, {"authorization": "Bearer full-key"}
    case = {"features": cases.iloc[0].to_dict()}
    assert http.post("/predict", json=case, headers=full).json() == answers[0]
    assert field in http.get("/openapi.json").json()["components"]["schemas"]["Answer"]["properties"]

    tensor = {
        "name": "features",
        "datatype": "FP64",
        "shape": [5, 3],
        "data": cases.to_numpy().ravel().tolist(),
    }
    last = http.post("/v2/models/model/infer", json={"inputs": [tensor]}, headers=full).json()["outputs"][-1]
    assert (last["name"], last["shape"], last["data"]) == (field, [5, 2], figures.ravel().tolist())

    cases.to_csv(tmp_path / "cases.csv", index=False)
    run("predict", "model", "cases.csv", "--out=out.csv", cwd=tmp_path)
    scored = pd.read_csv(tmp_path / "out.csv")
    assert list(scored)[-3:] == [*columns, "review"]
    np.testing.assert_allclose(scored[columns], figures)

    restricted = http.post(
        "/predict?neighbors=0", json=case, headers={"authorization": "Bearer small-key"}
    ).json()
    assert restricted[field] == model.explain(case["features"])[field]
    if field == "interval":
        low, high = restricted[field]
        assert low <= figures[0, 0] and figures[0, 1] <= high and low % 5 == high % 5 == 0
    else:
        told = list(restricted[field].values())
        assert told == np.round(told, 2).tolist() == pytest.approx(figures[0], abs=0.01)


def test_a_folder_of_format_1_gains_no_field():
    model = likewise.load(Path(__file__).parents[1] / "formats" / "1")
    case = dict.fromkeys(model.columns)
    assert not {"probabilities", "interval"} & {*model.predict(case)[0], *model.explain(case)}


def test_an_interval_widens_as_fewer_rows_vote():
    cases, model, widths = made_up(2000, 1), train("amount"), []
    for k in (1, 2, 4, None):
        answers = model.predict(cases[list("abc")], neighbors=0, k=k)
        low, high = np.array([answer["interval"] for answer in answers]).T
        assert cases.amount.between(low, high).mean() > 0.87
        widths.append((high - low).mean())
    assert widths == sorted(widths, reverse=True)

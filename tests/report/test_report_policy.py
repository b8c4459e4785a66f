"""What the report says of the policy, the probabilities and the groups, and of versions made later."""

import re

import numpy as np
import pytest
from report_pages import PLAIN, Page, loans, noise, page_of, report, report_arguments
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import likewise
from likewise.predict.snapshot import Snapshot
from likewise.report.page import write_kept_report, write_report

SMOOTH = PLAIN | {"k": 31, "weights": "smooth"}


@pytest.fixture(scope="module")
def costly():
    table = loans().drop(columns=["sex", "height"])
    dataset, snapshot, tuning, _ = arguments = report_arguments(table, cost="bad=5", **SMOOTH)
    held = tuning.held_out
    bad, chances = dataset.targets[held.positions] == 0, snapshot.probabilities(held.shares)[:, 0]
    return Page(write_report(*arguments)), bad, chances, arguments


def cost(bad, declined):
    return f"{np.mean(5 * (bad & ~declined) + (declined & ~bad)):.3f}"


def test_every_threshold_has_its_cost_and_one_is_in_force(costly):
    page, bad, chances, _ = costly
    for heading, threshold in {"5%": 0.05, "16.7% (in force)": 1 / 6, "50%": 0.5}.items():
        declined = chances >= threshold
        counts = [str(np.sum(bad & ~declined)), str(np.sum(declined & ~bad))]
        assert page.row("thresholds", heading) == [f"{declined.mean():.0%}", *counts, cost(bad, declined)]
    assert page.text["thresholds"].count("(in force)") == 1


def test_the_summary_the_matrix_and_the_curves_obey_the_costs(costly):
    page, bad, chances, _ = costly
    declined = chances >= 1 / 6
    assert "It answers bad from a probability of 16.7% up" in page.text["summary"]
    assert f"Cost per case {cost(bad, declined)}," in page.text["summary"]
    assert page.row("mistakes", "bad")[:2] == [str(np.sum(bad & declined)), str(np.sum(bad & ~declined))]
    assert f"cost per case is {cost(bad, declined)}." in page.text["clusters"]
    at = page.row("trials", "Neighbours").index("31")
    assert page.row("trials", "Rows kept aside")[at] == cost(bad, declined)


def test_other_methods_decide_at_the_same_costs(costly):
    page, bad, _, (dataset, _, tuning, _) = costly
    model, values = make_pipeline(StandardScaler(), LogisticRegression()), dataset.values
    chances = [
        model.fit(values[learn], dataset.targets[learn]).predict_proba(values[test])[:, 0]
        for learn, test in tuning.held_out.folds
    ]
    assert page.row("baselines", "Logistic regression")[0] == cost(bad, np.concatenate(chances) >= 1 / 6)
    always = page.row("baselines", "Always the cheapest single answer")[0]
    assert always == cost(bad, np.ones_like(bad))
    assert f"against {always} " in page.text["summary"]


def test_maps_give_the_dearer_class_more_ground(costly):
    def ground(page):
        path = re.findall(r'class="area" fill="url\(#fill1\)" d="([^"]*)"', page.html)[1]
        return sum(map(int, re.findall(r"h(\d+)", path)))

    assert ground(costly[0]) > 1.5 * ground(report(loans().drop(columns=["sex", "height"]), **SMOOTH))


def test_review_catches_more_than_its_share(costly):
    page, bad, chances, _ = costly
    losses = np.where(bad, 5, 1) * (bad != (chances >= 1 / 6))
    nearest = np.argsort(np.abs(chances - 1 / 6))[: len(bad) // 10]
    assert page.row("review", "10% (in force)")[0] == f"{losses[nearest].sum() / losses.sum():.0%}"


def test_the_calibration_curve_counts_what_came_true(costly):
    page, bad, chances, _ = costly
    rows = page.rows["calibration"][1:]
    ends = np.cumsum([int(row[1]) for row in rows])
    assert 5 < len(rows) <= 10 and ends[-1] == len(bad)
    for row, part in zip(rows[-5:], np.split(np.argsort(chances), ends[:-1])[-5:], strict=True):
        assert row[2] == f"{chances[part].mean():.0%}"
        assert row[3].lstrip("▲▼ ").startswith(f"{bad[part].mean():.0%}")


def test_probabilities_are_called_off_only_if_they_are(costly):
    dataset, snapshot, tuning, seed = costly[3]
    held = tuning.held_out

    def verdict(chances):
        targets = dataset.targets.copy()
        targets[held.positions] = np.random.default_rng(0).random(len(chances)) >= chances
        page = write_kept_report(
            Snapshot(snapshot.manifest, {**snapshot.arrays, "targets": targets}), [], held.predictions, seed
        )
        return Page(page).text["summary"]

    assert "No clear gap was found" in verdict(costly[2])
    assert "They are off in places" in verdict(costly[2] / 2)


def test_the_coverage_of_intervals_is_measured():
    table = noise(600, 2)
    table["y"] = 5 * table["x0"] + noise(600, 1, seed=1)["x0"]
    dataset, snapshot, tuning, seed = report_arguments(table, coverage=0.8, **PLAIN)
    narrow = snapshot.manifest.margin.model_copy(update={"constant": 0.5, "slope": 0.0})
    page = Page(write_report(dataset, snapshot.with_manifest(margin=narrow), tuning, seed))
    errors = dataset.targets[tuning.held_out.positions] - tuning.held_out.outcomes
    assert f"{np.mean(np.abs(errors) <= 0.5):.0%} held the truth, against 80% stated" in page.text["summary"]
    assert all(row[-1].startswith("▼") for row in page.rows["calibration"][1:])


def test_groups_are_compared_on_misses_and_what_stands_in_is_named():
    page = report(loans().assign(month=np.arange(900) % 12), audit="sex", favourable="good", **SMOOTH)
    assert re.search(
        r"Answers differ by 'sex'.* misses .* Other inputs stand in for sex", page.text["summary"]
    )
    misses = page.row("fairness", "Group").index("Misses")
    assert re.fullmatch(r"▲ ?\d+% ?\d+% to \d+%", page.row("fairness", "male")[misses])
    assert "Alone: height" in page.text["fairness"]
    assert "month" not in page.text["fairness"]


def test_later_versions_carry_a_report_of_their_own(tmp_path):
    likewise.train(loans(300), "y", out=tmp_path, **SMOOTH).erase([7])
    anew = likewise.retrain(tmp_path)
    assert f"version {anew.version}." in page_of(anew).html
    likewise.load(tmp_path).add(loans(30).assign(sex="unstated"))
    kept = likewise.retrain(tmp_path, keep_distance=True, cost="bad=3", promote=True)
    page = page_of(kept)
    assert f"version {kept.version}." in page.html and anew.version not in page.html
    assert "329 rows" in page.text["summary"]
    assert page.row("thresholds", "25% (in force)")[-1] == f"{kept.manifest.scores.cost.value:.3f}"
    assert page.left_out() == {"baselines", "trials"}

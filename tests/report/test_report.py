"""The training report, read as a user would find it in a model folder."""

import re

import numpy as np
import pandas as pd
import pytest
from report_pages import PLAIN, Page, blobs, mixed, noise, report, report_arguments
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import likewise
from likewise.report.page import write_report

SECTIONS = {
    *("summary", "testing", "baselines", "calibration", "review", "fairness", "mistakes", "clusters"),
    *("columns", "learning", "trials", "boundaries", "nearness", "rows"),
}


@pytest.fixture(scope="module")
def wine():
    arguments = report_arguments(load_wine(as_frame=True).frame.rename(columns={"target": "y"}), **PLAIN)
    return arguments[0], arguments[2].held_out, Page(write_report(*arguments))


def accuracy_on_folds(model, dataset, held_out):
    values, targets = dataset.values, dataset.targets
    right = [
        model.fit(values[learn], targets[learn]).predict(values[test]) == targets[test]
        for learn, test in held_out.folds
    ]
    return f"{np.concatenate(right).mean():.1%}"


def test_default_training_writes_every_section_and_fetches_nothing():
    page = report(mixed(), audit="kind")
    assert page.text.keys() == SECTIONS | {"thresholds"}
    assert not page.left_out()
    assert not page.tags & {"script", "img", "iframe", "object"}
    assert all(value.startswith(("#", "data:")) for name, value in page.attributes if name in ("href", "src"))
    assert not re.search(r"url\((?!#)|@import|https?:", page.html)


def test_no_report_skips_it(tmp_path):
    version = likewise.train(blobs(), "y", no_report=True, **PLAIN).save(tmp_path / "model")
    assert not (version / "report.html").exists()


def test_baselines_are_scikit_learns_on_the_models_own_folds(wine):
    dataset, held_out, page = wine
    for name, model in {
        "This model": make_pipeline(StandardScaler(), KNeighborsClassifier(5)),
        "Logistic regression": make_pipeline(StandardScaler(), LogisticRegression()),
        "Gradient boosting": HistGradientBoostingClassifier(),
    }.items():
        assert page.row("baselines", name)[0] == accuracy_on_folds(model, dataset, held_out)


@pytest.mark.parametrize("k", [1, 11, 51])
def test_curves_are_scikit_learns(wine, k):
    dataset, held_out, page = wine
    at = page.row("trials", "Neighbours").index(str(k))
    for name, model in {
        "Rows kept aside": make_pipeline(StandardScaler(), KNeighborsClassifier(k)),
        "Manhattan": make_pipeline(StandardScaler(), KNeighborsClassifier(k, metric="manhattan")),
        "Not scaled": KNeighborsClassifier(k),
    }.items():
        assert page.row("trials", name)[at] == accuracy_on_folds(model, dataset, held_out)
    assert (page.row("trials", "Rows it learnt from")[at] == "100.0%") == (k == 1)


def test_confusion_matrix_is_scikit_learns(wine):
    dataset, held_out, page = wine
    shown = [[int(cell.replace("·", "0")) for cell in page.row("mistakes", label)[:3]] for label in "012"]
    assert shown == confusion_matrix(dataset.targets[held_out.positions], held_out.outcomes).tolist()


def test_an_unscaled_column_of_large_numbers_is_shown_to_take_over():
    table = blobs().assign(x1=lambda table: table["x1"] * 1e5)
    page = report(table, **PLAIN | {"scaler": "none"})
    assert re.search(r"x1 number >99%", page.text["columns"])
    assert "Another setting may do better: standard scaling" in page.text["trials"]
    assert "Another method does better" in page.text["summary"]
    assert "no better than the baseline" in page.text["summary"]


def test_a_sound_model_raises_no_concern():
    assert (
        "None of the other checks in this report raised a concern" in report(blobs(), **PLAIN).text["summary"]
    )


def test_a_learned_distance_gives_the_telling_column_the_largest_share():
    table = noise(300, 8)
    page = report(table.assign(y=table["x5"] > 0), scaler="learned")
    name, share = re.search(r"(x\d) number >?(\d+)%", page.text["columns"]).groups()
    assert name == "x5"
    assert int(share) > 50


def test_outliers_are_counted():
    table = blobs(200)
    table.loc[:3, "x1"] = 500.0
    assert "x1 number · 2.0% outliers" in report(table, **PLAIN).text["columns"]


def test_maps_take_the_strongest_columns_and_three_ks():
    table = noise(300, 6)
    table["y"] = table["x4"] + 0.7 * table["x2"] > 0
    text = report(table, **PLAIN).text["boundaries"]
    assert "x4 (across) and x2 (up)" in text
    assert re.findall(r"k = (\d+) \(", text) == ["1", "5", "51"] * 2


def test_maps_claim_no_more_than_they_show():
    table = noise(300, 2).assign(kind=np.repeat(["a", "b"], 150))
    table["y"] = (table["kind"] == "a") + table["x0"] / 3 + table["x1"] / 3
    text = report(table, **PLAIN).text["boundaries"]
    assert "these rank" in text and "strongest" not in text and "Unscaled" not in text
    text = report(table.drop(columns="kind").eval("x1 = x1 * 1000"), **PLAIN).text["boundaries"]
    assert "Unscaled, x1 has by far the larger numbers" in text


def test_effects_are_told_in_the_answers_own_units():
    table = noise(800, 2).assign(kind=np.repeat(["a", "b"], 400))
    table["y"] = 100 + 10 * table["x0"] + 50 * (table["kind"] == "b")
    text = report(table, **PLAIN).text["learning"]
    figures = re.search(r"x0 goes from (\S+) up to (\S+), it rises from (\S+) to (\S+)\.", text)
    low, high, first, last = map(float, figures.groups())
    assert last - first == pytest.approx(10 * (high - low), rel=0.1)
    assert re.search(r"By kind, it is lowest at a .* highest at b", text)
    assert "x1" not in text


@pytest.mark.parametrize(("score", "name"), [("rmse", "RMSE"), ("mae", "mean absolute error")])
def test_a_regression_has_one_measure_and_one_baseline(score, name):
    table = noise(600, 2)
    table["y"] = np.exp(table["x0"] + noise(600, 1, seed=1)["x0"] / 3) * 100
    page = report(table, score=score, **PLAIN)
    own, baseline = re.search(r" (\S+), give or take \S+, against (\S+) ", page.text["summary"]).groups()
    assert [row[1] for row in page.rows["baselines"]][1::3] == [own, baseline]
    assert f"the {name} is {own}." in page.text["clusters"]
    weak, overall = re.search(rf"{name} (\S+), against (\S+) overall", page.text["summary"]).groups()
    assert overall == own and float(weak) > float(own)


def test_the_split_and_its_reason_are_told():
    table = mixed().assign(shop=np.arange(200) // 10)
    page = report(table, group="shop", **PLAIN)
    assert "folds of whole groups by 'shop'" in page.text["summary"]
    assert "Why: --group names the groups." in page.text["testing"]
    assert page.row("testing", "Fold 1")[:2] == ["160", "40"]


def test_maps_put_each_class_on_its_own_side():
    html = report(blobs(), **PLAIN).html
    high, low = (re.findall(rf'class="area" fill="url\(#fill{at}\)" d="([^"]*)"', html)[1] for at in (1, 2))
    assert set(re.findall(r"M(\d+) ", low)) == {"0"}
    assert min(map(int, re.findall(r"M(\d+) ", high))) > 60


def test_width_that_blurs_the_distance_is_warned_of(wine):
    table = noise(150, 200).assign(y=np.arange(150) % 2)
    assert "Warning" in report(table, **PLAIN).text["nearness"]
    assert "Warning" not in wine[2].text["nearness"]


def test_a_badly_served_group_is_named_in_the_summary():
    table = blobs(600).assign(region=np.repeat(["north", "south", "west"], 200))
    table.loc[400:, "y"] = np.random.default_rng(0).choice(["high", "low"], 200)
    table.loc[400:, "x1"] += 30
    page = report(table, **PLAIN)
    assert re.search(r"weakest on \d+% of the rows, typically with [^:]*region west", page.text["summary"])
    weakest = page.text["clusters"].split("y:")[0]
    assert "weaker" in weakest
    assert "region: west in 100%" in weakest
    assert re.search(r"x1: 29\.\d+ to 30\.\d+", weakest)


@pytest.mark.parametrize("regression", [False, True])
def test_mislabelled_rows_are_named_by_their_place_in_the_file(regression):
    table = blobs()
    if regression:
        table["y"] = table["x0"]
    table.loc[[40, 130], "y"] = 90.0 if regression else "high"
    table.loc[3, "y"] = None  # takes no part, yet keeps its number
    text = report(table, **PLAIN).text["rows"]
    assert "2 rows contradicted" in text
    assert "header): 41, 131 " in text


def test_duplicates_and_their_disagreements_are_counted():
    table = blobs(100)
    table = pd.concat([table, table[:6], table[10:11].assign(y="high")], ignore_index=True)
    text = report(table, **PLAIN).text["rows"]
    assert "7 duplicate rows" in text
    assert "In 2 rows, copies disagree" in text


def test_hostile_names_and_cells_stay_text():
    names = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "$x^2$ {{ 7*7 }}", "年龄"]
    table = noise(200, 5).set_axis([*names, "long" * 2000], axis=1)
    table[names[0]] = np.repeat(["</td><script>", "<iframe>"], 100)
    table["y"] = np.where(table[names[1]] + table[names[2]] > 0, "</style><script>", "是")
    page = report(table, **PLAIN)
    assert not page.tags & {"script", "img", "iframe"}
    assert not [name for name, _ in page.attributes if name.startswith("on")]
    assert all(name in page.text["columns"] for name in names)
    assert "</style><script>" in page.text["mistakes"]
    assert "long" * 50 not in page.html


def test_no_row_or_rare_value_is_quoted():
    table = blobs(120).assign(who=[f"person-{at // 2}" for at in range(120)])
    table["note"] = [f"secret-{at}" for at in range(120)]
    page = report(table, keep="who", show="note", **PLAIN)
    assert "who 60 categories" in page.text["columns"]
    assert "person-" not in page.html
    assert "secret-" not in page.html
    tiny = report(pd.DataFrame({"pay": [731.5, 846.5, 952.5], "y": ["a", "b", "a"]}))
    assert not re.search(
        "731|846|952", " ".join(tiny.text.values()).replace(tiny.html.split("version ")[1][:12], "")
    )


def test_the_page_depends_on_the_seed_alone():
    table = mixed()
    assert report(table, seed=3, **PLAIN).html == report(table, seed=3, **PLAIN).html


def test_a_large_table_is_sampled_and_says_so():
    table = noise(70_000, 2)
    page = report(table.assign(y=table["x0"] * table["x1"]), **PLAIN)
    for section in ("baselines", "clusters", "trials", "boundaries", "rows"):
        assert "sample of" in page.text[section]


def test_a_model_that_could_not_be_scored_says_so():
    dataset, snapshot, tuning, seed = report_arguments(mixed(), **PLAIN)
    tuning.held_out = None
    page = Page(write_report(dataset, snapshot.with_manifest(scores=None), tuning, seed))
    assert SECTIONS - page.left_out() == {"summary", "columns", "learning", "boundaries", "nearness", "rows"}
    assert "too small to test" in page.text["summary"]


def labelled(table, classes):
    return table.assign(y=[f"class {at % classes}" for at in range(len(table))])


AWKWARD = {
    "two rows": (lambda: labelled(noise(2, 2), 2), {"k": 1}),
    "two rows of numbers": (lambda: noise(2, 2).assign(y=[0.5, 1.5]), {"k": 2}),
    "k is every row": (lambda: blobs(30), {"k": 30}),
    "one column": (lambda: blobs(80).drop(columns="x1"), {}),
    "categories only": (lambda: labelled((noise(200, 3) > 0).map(str), 3), {"metric": "hamming"}),
    "dates only": (lambda: mixed(80).assign(then=lambda t: t["day"][::-1].array)[["day", "then", "y"]], {}),
    "regression with blanks": (lambda: mixed().assign(y=noise(200, 1)["x0"]), {"score": "mae"}),
    "nearly constant target": (lambda: noise(90, 2).assign(y=[0.5] * 89 + [1.5]), {}),
    "nearly empty column": (lambda: blobs(80).assign(x1=[1.0, 2.0] + [None] * 78), {"keep": "x1"}),
    "extreme numbers": (lambda: (noise(90, 3) * [1e95, 1e-200, 1e90]).rename(columns={"x2": "y"}), {}),
    "one wild cell": (lambda: blobs(80).assign(x1=[1e99, *noise(79, 1)["x0"]]), {"scaler": "none"}),
    "singleton class": (lambda: noise(70, 2).assign(y=["a"] * 69 + ["b"]), {"score": "roc_auc"}),
    "balanced": (lambda: mixed(90), {"class_weight": "balanced", "score": "f1_macro", "metric": "chebyshev"}),
    "costs of three classes": (lambda: labelled(noise(90, 2), 3), {"cost": "class 1=4"}),
    "extreme threshold": (lambda: blobs(60), {"threshold": "high=0.00001", "review_rate": 1}),
    "26 classes": (lambda: labelled(noise(78, 2), 26), {"weights": "distance"}),
    "500 classes": (lambda: labelled(noise(1500, 2), 500), {}),
    "2,000 columns": (lambda: labelled(noise(40, 2000), 2), {}),
    "3,000 categories": (lambda: blobs(6000).assign(town=np.arange(6000) // 2), {"categorical": "town"}),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_get_a_whole_page(name):
    make, options = AWKWARD[name]
    page = report(make(), **PLAIN | options)
    assert page.text.keys() >= SECTIONS
    assert not re.search(r"\b(nan|inf|None(?! of))\b", page.html)
    assert len(page.html) < 400_000

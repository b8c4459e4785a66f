"""The training report, read as a user would find it in a model folder."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import likewise
from likewise.report.page import write_report
from likewise.tables.dataset import read_dataset
from likewise.training.fit import fit
from likewise.training.options import TrainOptions

PLAIN = {"k": 5, "metric": "euclidean", "weights": "uniform", "scaler": "standard"}
SECTIONS = {
    *("summary", "baselines", "mistakes", "clusters", "categories"),
    *("columns", "learning", "settings", "boundaries", "nearness", "rows"),
}


class Page(HTMLParser):
    """The text and the table rows of each section, and every tag and attribute."""

    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.attributes = html, set(), []
        self.text, self.rows, self._section, self._in_cell = {}, {}, None, False
        self.feed(html)
        self.text = {name: " ".join(text.split()) for name, text in self.text.items()}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        if tag == "section":
            self._section = dict(attributes)["id"]
            self.text[self._section], self.rows[self._section] = "", []
        elif tag == "tr":
            self.rows[self._section].append([])
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._section:
            self.text[self._section] += data
        if self._in_cell:
            self.rows[self._section][-1][-1] += data.strip()

    def row(self, section, heading):
        return next(cells[1:] for cells in self.rows[section] if cells[0] == heading)

    def left_out(self):
        return {name for name, text in self.text.items() if re.match(r"\d[^?]*\? Left out, because", text)}


@pytest.fixture
def report(tmp_path):
    def train(table, **options):
        model = likewise.train(table, "y", **options)
        return Page((model.save(tmp_path / model.version) / "report.html").read_text(encoding="utf-8"))

    return train


def report_arguments(table, **options):
    """The arguments of write_report, for tests that need training's own folds."""
    checked = TrainOptions.checked(target="y", **options)
    dataset = read_dataset(table, checked)
    snapshot, _, tuning = fit(dataset, checked, "model", lambda stage, done: None)
    return dataset, snapshot, tuning, checked.seed


def noise(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")


def blobs(rows=300):
    """Two classes that x0 tells apart without fail."""
    table = noise(rows, 2)
    table["y"] = np.where(np.arange(rows) % 2, "high", "low")
    table["x0"] += np.where(table["y"] == "high", 12, 0)
    return table


def mixed(rows=200):
    random = np.random.default_rng(1)
    table = noise(rows, 2)
    table["kind"] = random.choice(["a", "b", "c"], rows)
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=rows), "D")
    table = table.mask(random.random(table.shape) < 0.1)
    return table.assign(y=table["x0"].fillna(0) + random.normal(size=rows) > 0)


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


def test_default_training_writes_every_section_and_fetches_nothing(report):
    page = report(mixed())
    assert page.text.keys() == SECTIONS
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
    at = page.row("settings", "k").index(str(k))
    for name, model in {
        "Rows kept aside": make_pipeline(StandardScaler(), KNeighborsClassifier(k)),
        "Manhattan": make_pipeline(StandardScaler(), KNeighborsClassifier(k, metric="manhattan")),
        "Not scaled": KNeighborsClassifier(k),
    }.items():
        assert page.row("settings", name)[at] == accuracy_on_folds(model, dataset, held_out)
    assert (page.row("settings", "Rows it learnt from")[at] == "100.0%") == (k == 1)


def test_confusion_matrix_is_scikit_learns(wine):
    dataset, held_out, page = wine
    shown = [[int(cell.replace("·", "0")) for cell in page.row("mistakes", label)[:3]] for label in "012"]
    assert shown == confusion_matrix(dataset.targets[held_out.positions], held_out.outcomes).tolist()


def test_an_unscaled_column_of_large_numbers_is_shown_to_take_over(report):
    table = blobs().assign(x1=lambda table: table["x1"] * 1e5)
    page = report(table, **PLAIN | {"scaler": "none"})
    assert re.search(r"x1 number >99%", page.text["columns"])
    assert "Another setting may do better: standard scaling" in page.text["settings"]
    assert "Another method does better" in page.text["summary"]
    assert "not clearly better than giving every case the same answer" in page.text["summary"]


def test_a_sound_model_raises_no_concern(report):
    assert "None of the checks in this report raised a concern" in report(blobs(), **PLAIN).text["summary"]


def test_a_learned_distance_gives_the_telling_column_the_largest_share(report):
    table = noise(300, 8)
    page = report(table.assign(y=table["x5"] > 0), scaler="learned")
    name, share = re.search(r"(x\d) number >?(\d+)%", page.text["columns"]).groups()
    assert name == "x5"
    assert int(share) > 50


def test_outliers_are_counted(report):
    table = blobs(200)
    table.loc[:3, "x1"] = 500.0
    assert "x1 number · 2.0% outliers" in report(table, **PLAIN).text["columns"]


def test_maps_take_the_strongest_columns_and_three_ks(report):
    table = noise(300, 6)
    table["y"] = table["x4"] + 0.7 * table["x2"] > 0
    text = report(table, **PLAIN).text["boundaries"]
    assert "x4 (across) and x2 (up)" in text
    assert re.findall(r"k = (\d+) \(", text) == ["1", "5", "51"] * 2


def test_maps_put_each_class_on_its_own_side(report):
    html = report(blobs(), **PLAIN).html
    high, low = (re.findall(rf'class="area" fill="url\(#fill{at}\)" d="([^"]*)"', html)[1] for at in (1, 2))
    assert set(re.findall(r"M(\d+) ", low)) == {"0"}
    assert min(map(int, re.findall(r"M(\d+) ", high))) > 60


def test_width_that_blurs_the_distance_is_warned_of(report, wine):
    table = noise(150, 200).assign(y=np.arange(150) % 2)
    assert "Warning" in report(table, **PLAIN).text["nearness"]
    assert "Warning" not in wine[2].text["nearness"]


def test_a_badly_served_group_shows_in_clusters_and_categories(report):
    table = blobs(600).assign(region=np.repeat(["north", "south", "west"], 200))
    table.loc[400:, "y"] = np.random.default_rng(0).choice(["high", "low"], 200)
    table.loc[400:, "x1"] += 30
    page = report(table, **PLAIN)
    assert page.row("categories", "west▼ weaker")[0] == "200"
    assert page.row("categories", "north")[:2] == ["200", "100%"]
    weakest = page.text["clusters"].split("y:")[0]
    assert "weaker" in weakest
    assert "region: west in 100%" in weakest
    assert re.search(r"x1: 29\.\d+ to 30\.\d+", weakest)


@pytest.mark.parametrize("regression", [False, True])
def test_mislabelled_rows_are_named_by_their_place_in_the_file(report, regression):
    table = blobs()
    if regression:
        table["y"] = table["x0"]
    table.loc[[40, 130], "y"] = 90.0 if regression else "high"
    table.loc[3, "y"] = None  # takes no part, yet keeps its number
    text = report(table, **PLAIN).text["rows"]
    assert "2 rows contradicted" in text
    assert "header): 41, 131 " in text


def test_duplicates_and_their_disagreements_are_counted(report):
    table = blobs(100)
    table = pd.concat([table, table[:6], table[10:11].assign(y="high")], ignore_index=True)
    text = report(table, **PLAIN).text["rows"]
    assert "7 duplicate rows" in text
    assert "In 2 rows, copies disagree" in text


def test_hostile_names_and_cells_stay_text(report):
    names = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "$x^2$ {{ 7*7 }}", "年龄"]
    table = noise(200, 5).set_axis([*names, "long" * 2000], axis=1)
    table[names[0]] = np.repeat(["</td><script>", "<iframe>"], 100)
    table["y"] = np.where(table[names[1]] + table[names[2]] > 0, "</style><script>", "是")
    page = report(table, **PLAIN)
    assert not page.tags & {"script", "img", "iframe"}
    assert not [name for name, _ in page.attributes if name.startswith("on")]
    assert all(name in page.text["columns"] for name in names)
    assert page.row("mistakes", "</style><script>")
    assert "long" * 30 not in page.html


def test_no_row_or_rare_value_is_quoted(report):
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


def test_the_page_depends_on_the_seed_alone(report):
    table = mixed()
    assert report(table, seed=3, **PLAIN).html == report(table, seed=3, **PLAIN).html


def test_a_large_table_is_sampled_and_says_so(report):
    table = noise(70_000, 2)
    page = report(table.assign(y=table["x0"] * table["x1"]), **PLAIN)
    for section in ("baselines", "clusters", "settings", "boundaries", "rows"):
        assert "sample of" in page.text[section]


def test_a_model_that_could_not_be_scored_says_so():
    dataset, snapshot, tuning, seed = report_arguments(mixed(), **PLAIN)
    tuning.held_out = tuning.scores = None
    page = Page(write_report(dataset, snapshot, tuning, seed))
    assert page.left_out() == {"baselines", "mistakes", "clusters", "categories", "settings"}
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
    "26 classes": (lambda: labelled(noise(78, 2), 26), {"weights": "distance"}),
    "500 classes": (lambda: labelled(noise(1500, 2), 500), {}),
    "2,000 columns": (lambda: labelled(noise(40, 2000), 2), {}),
    "3,000 categories": (lambda: blobs(6000).assign(town=np.arange(6000) // 2), {"categorical": "town"}),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_get_a_whole_page(report, name):
    make, options = AWKWARD[name]
    page = report(make(), **PLAIN | options)
    assert page.text.keys() == SECTIONS
    assert not re.search(r"\b(nan|inf|None(?! of))\b", page.html)
    assert len(page.html) < 400_000

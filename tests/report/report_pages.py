"""Made-up tables, and their reports as text."""

import io
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd

import likewise
from likewise.tables.dataset import read_dataset
from likewise.training.fit import fit
from likewise.training.options import TrainOptions

PLAIN = {"k": 5, "metric": "euclidean", "weights": "uniform", "scaler": "standard"}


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


def page_of(model):
    model.attachments["report.html"](file := io.BytesIO())
    return Page(file.getvalue().decode())


def report(table, **options):
    return page_of(likewise.train(table, "y", **options))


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


def loans(rows=900):
    """One in four goes bad. `sex` counts, and `height` stands in for it."""
    random, table = np.random.default_rng(2), noise(rows, 2)
    table["sex"] = random.choice(["female", "male"], rows)
    table["height"] = random.normal(165, 6, rows) + 13 * (table["sex"] == "male")
    odds = 1.5 * table["x0"] + 2 * (table["sex"] == "male") - 2.7
    return table.assign(y=np.where(random.logistic(size=rows) < odds, "bad", "good"))

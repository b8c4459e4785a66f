"""Whether explanations are fit to send, and what they cost.

Each table loses ROWS rows before training. Those rows are then explained for the person affected,
with every column changeable and no direction given.

- Against the trend: changes that move a column the wrong way by a judge that shares nothing with
  Likewise. The way is wrong if the training rows' Pearson correlation with the aim (for a category,
  the difference of the two means) says so, or if the partial dependence of scikit-learn's boosted trees does.
- Hold: a change is predicted afresh and gives the stated outcome, the favourable one if there is one.
- Pushed: the same with its numbers moved further by three random shares, up to the change's own size.
- Found: among rows where a scan finds a one-column change that goes the judge's way, is not unusual and holds
  at every further value, those with a change listed.
- Agree: the explanation, its summary and both notices give the outcome of `predict`, and a summary says
  why if that is not the largest vote.
- Weak reasons: those with an effect of 0.02 or less; and those that blame a value on the other side of the
  median, by the same judge, without saying that this is against the trend.
- First reason: on a made-up table where two of ten columns decide, how often one of them leads.
- Cost: the median CPU time of one explanation, on one thread.
"""

import argparse
import html
import time
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import likewise
from likewise.explain.notice import notice_html, notice_text

TABLES = {
    "credit": ("Status", {"cost": "bad=5", "favourable": "good"}),
    "telco-churn": ("Churn", {"cost": "Yes=3", "favourable": "No"}),
    "adult": ("income", {"favourable": ">50K"}),
    "concrete": ("compressive_strength", {}),
    "penguins": ("species", {}),
    "diabetes": ("Outcome", {"favourable": "0"}),
    "bank": ("y", {"threshold": "yes=0.2", "favourable": "yes"}),
}
ROWS = 300
SCAN = 40


class Judge:
    """Which moves favour an aim: a class and the one to leave, if any; for regression, 1 or -1."""

    def __init__(self, table, target, columns, classes):
        self.table, self.target, self.classes = table, target, classes
        self.inputs = table[columns].apply(
            lambda cells: cells if is_number(cells) else cells.astype("category")
        )
        self.sample = self.inputs[:300]
        self.wanted, self.trees, self.slopes, self.means = map(
            cache, (self._wanted, self._trees, self._slopes, self._means)
        )

    def _wanted(self, aim):
        truth = self.table[self.target]
        if not self.classes:
            return aim * truth
        return (1.0 * (truth == aim[0])).where(truth.isin(self.classes if aim[1] is None else aim))

    def _trees(self, aim):
        wanted = self.wanted(aim).dropna()
        return HistGradientBoostingRegressor(max_depth=3, random_state=0).fit(
            self.inputs.loc[wanted.index], wanted
        )

    def _dependence(self, name, value, aim):
        cases = self.sample.copy()
        cases[name] = pd.Series(value, cases.index).astype(
            float if is_number(cases[name]) else cases[name].dtype
        )
        return self.trees(aim).predict(cases).mean()

    def _slopes(self, name, aim):
        cells = self.inputs[name]
        points = np.unique([cells.min(), *cells.quantile(np.linspace(0.02, 0.98, 13)), cells.max()])
        dependence = np.interp(cells.dropna(), points, [self._dependence(name, x, aim) for x in points])
        return np.array([cells.corr(self.wanted(aim)), np.cov(cells.dropna(), dependence)[0, 1]])

    def _means(self, name, value, aim):
        if pd.isna(value):
            return np.array([self.wanted(aim).mean(), self.trees(aim).predict(self.sample).mean()])
        return np.array(
            [self.wanted(aim)[self.inputs[name] == value].mean(), self._dependence(name, value, aim)]
        )

    def gains(self, name, old, new, aim):
        """By the rows and by the trees; positive if the move favours the aim."""
        if not is_number(self.inputs[name]):
            return self.means(name, new, aim) - self.means(name, old, aim)
        return self.slopes(name, aim) * (new - (self.inputs[name].median() if old is None else old))


def is_number(cells):
    return pd.api.types.is_numeric_dtype(cells)


def reaches(model, answer, aim, cases):
    """For each case, whether it is answered as aimed, and is not unusual."""
    again = model.predict(cases, neighbors=0)
    if model.manifest.target.classes:
        turned = [each["prediction"] == aim[0] for each in again]
    else:
        error = model.manifest.statistics["conformal"]["usual_error"]
        turned = [(each["prediction"] - answer["prediction"]) * aim >= error for each in again]
    return np.array(turned), np.array([not each["unusual"] for each in again])


def pushed(judge, case, change, share):
    further = dict(change)
    for name, value in change.items():
        if is_number(cells := judge.inputs[name]):
            step = (value - (cells.median() if case[name] is None else case[name])) * share
            step = step if (cells.dropna() % 1).any() else round(step)
            further[name] = float(np.clip(value + step, cells.min(), cells.max()))
    return case | further


def scan_finds(model, judge, case, answer, aims):
    for aim in aims:
        for name, cells in judge.inputs.items():
            values = cells.dropna().value_counts().loc[lambda counts: counts >= 10].index
            if is_number(cells):
                values = np.unique(cells.quantile(np.linspace(0, 1, SCAN), interpolation="nearest"))
            values = [
                value for value in values.tolist() if (judge.gains(name, case[name], value, aim) > 0).all()
            ]
            if not values:
                continue
            if is_number(cells):
                values.sort(key=lambda value: -judge.gains(name, case[name], value, aim)[0])
            turned, usual = reaches(model, answer, aim, [case | {name: value} for value in values])
            if ((np.logical_and.accumulate(turned) if is_number(cells) else turned) & usual).any():
                return True
    return False


def agrees(model, case, answer):
    plain, classes = model.predict(case, neighbors=0)[0], model.manifest.target.classes
    page, text = html.unescape(notice_html(answer, model.manifest)), notice_text(answer, model.manifest)
    shared = answer["summary"] in page and answer["summary"] in text and answer["review"] == plain["review"]
    if not classes:
        low, high = answer["plausible"]
        near = abs(answer["prediction"] - plain["prediction"]) <= (high - low) / 4
        return shared and near and f"about {answer['prediction']:,g}." in answer["summary"]
    outcome = str(plain["prediction"])
    overruled = answer["votes"][outcome] < max(answer["votes"].values())
    return (
        shared
        and answer["prediction"] == plain["prediction"] in answer["plausible"]
        and f"is “{outcome}”." in answer["summary"]
        and f'"outcome">{outcome}<'.lower() in page.lower()
        and all(f"“{outcome}”" in reason["text"] for reason in answer["reasons"])
        and overruled == ("leaned towards" in answer["summary"])
    )


def count_faults(model, judge, case, answer, random):
    classes, favourable = model.manifest.target.classes, model.manifest.policy.favourable
    own = answer["prediction"]
    aims = [(each, own) for at, each in enumerate(classes) if each != own and favourable in (None, at)]
    aims = aims if classes else [1, -1]
    counts = Counter(notices=1, agree=agrees(model, case, answer), reasonless=not answer["reasons"])
    for change in answer["changes"]:
        aim = (change["prediction"], own) if classes else int(np.sign(change["prediction"] - own))
        moves = change["features"]
        cases = [pushed(judge, case, moves, share) for share in (0, *random.random(3))]
        turned, usual = reaches(model, answer, aim, cases)
        gains = np.array([judge.gains(name, case[name], value, aim) for name, value in moves.items()])
        counts.update(
            changes=1, hold=int(aim in aims and turned[0] and usual[0]), pushed=int(turned[1:].all())
        )
        counts.update(by_rows=int((gains[:, 0] < 0).any()), by_trees=int((gains[:, 1] < 0).any()))
    if scan_finds(model, judge, case, answer, aims):
        counts.update(possible=1, found=bool(answer["changes"]))
    for reason in answer["reasons"]:
        name, aim = reason["column"], (own, None) if classes else int(np.sign(reason["effect"]))
        blames = case[name] is not None and (judge.gains(name, None, case[name], aim) < 0).all()
        counts.update(reasons=1, small=bool(classes) and reason["effect"] <= 0.02)
        counts.update(blames=bool(blames) and "does not usually" not in reason["text"])
    return counts


def milliseconds(model, cases, audience):
    times = []
    for case in cases:
        start = time.process_time()
        model.explain(case, audience=audience)
        times.append(time.process_time() - start)
    return f"{np.median(times) * 1000:.2f}"


def split(path, target, options):
    """The model, its training rows, and the cases that it has not seen."""
    table = pd.read_csv(path, sep=None, engine="python", na_values=["?", " "]).sample(frac=1, random_state=0)
    count = min(ROWS, len(table) // 3)
    unseen, rest = table[:count], table[count:]
    # A column that names each row is left out by training, and so cannot be changeable.
    inputs = [
        name for name, cells in rest.items() if name != target and (is_number(cells) or not cells.is_unique)
    ]
    model = likewise.train(rest, target, no_report=True, changeable=inputs, **options)
    return model, rest, unseen[model.columns].astype(object).where(unseen.notna(), None).to_dict("records")


def measure(path, target, options, letters):
    model, rest, cases = split(path, target, options)
    judge, random = (
        Judge(rest, target, model.columns, model.manifest.target.classes),
        np.random.default_rng(0),
    )
    answers, n = list(map(model.explain, cases)), Counter()
    for case, answer in zip(cases, answers, strict=True):
        n.update(count_faults(model, judge, case, answer, random))
    if letters:
        (letters / f"{path.stem}.txt").write_text(
            "\f\n".join(notice_text(each, model.manifest) for each in answers)
        )
    return [
        f"{n['by_rows']}, {n['by_trees']}",
        f"{n['hold']} of {n['changes']}",
        f"{n['pushed']}",
        f"{n['found']} of {n['possible']}",
        f"{n['agree']} of {n['notices']}",
        f"{n['small']}, {n['blames']} of {n['reasons']}",
        f"{n['reasonless']}",
        ", ".join(milliseconds(model, cases, audience) for audience in ("person", "analyst")),
    ]


def first_reasons(rule, **options):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000 + ROWS, 10)), columns=list("abcdefghij"))
    model = likewise.train(table[ROWS:].assign(label=rule), "label", no_report=True, **options)
    answers = [model.explain(case) for case in table[:ROWS].to_dict("records")]
    return np.mean([bool(each["reasons"]) and each["reasons"][0]["column"] in "cg" for each in answers])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the CSV files")
    parser.add_argument("--tables", nargs="*", choices=TABLES, help="only these, and no made-up table")
    parser.add_argument("--notices", type=Path, help="a folder to write the notices to, for reading")
    arguments = parser.parse_args()
    heads = ["Table", "Against the trend: by rows, by trees", "Hold", "Pushed", "Found", "Agree"]
    heads += ["Weak reasons: small, blaming", "No reason", "ms: person, analyst"]
    print(f"| {' | '.join(heads)} |\n{'| --- ' * len(heads)}|")
    for name in arguments.tables or TABLES:
        cells = measure(arguments.data / f"{name}.csv", *TABLES[name], arguments.notices)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if arguments.tables:
        return
    rules = {
        "c + g > 0": lambda table: table.c + table.g > 0,
        "c > 0 and g > 0": lambda table: (table.c > 0) & (table.g > 0),
        "c and g have one sign": lambda table: table.c * table.g > 0,
    }
    print(
        "\n| Label | First reason is c or g | The same with k=5 and standard scaling |\n| --- | --- | --- |"
    )
    plain = {"k": 5, "scaler": "standard", "metric": "euclidean", "weights": "uniform"}
    for name, rule in rules.items():
        print(f"| {name} | {first_reasons(rule):.1%} | {first_reasons(rule, **plain):.1%} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

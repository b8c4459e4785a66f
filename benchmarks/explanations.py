"""How far explanations can be trusted, and what they cost.

Each table loses ROWS rows before training with default settings; those rows are then explained
for the analyst, who may change every column.

- Changes hold: each listed change is predicted afresh and must give the stated, other outcome.
- Found: among rows where a scan finds an allowed one-column change, those with a change listed. The
  scan tries every value of a column that training saw (SCAN evenly ranked ones if there are more),
  and allows a change that is not unusual and makes no new pair of categories. For regression it
  must move the answer by the model's median held-out error, as listed changes must.
- Coverage: how often `plausible` holds the truth, in each class, with the standard error at 90%.
- First reason: on a made-up table where two of ten columns decide, how often one of them leads.
- Cost: CPU time of one explanation, over that of predict + predict_proba + kneighbors on one row in
  the model's own scikit-learn pipeline. One thread, taken in turns.
"""

import argparse
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import likewise
from likewise.columns.spelling import text_of

TABLES = {"titanic": "Survived", "bank": "y", "adult": "income", "housing": "median_house_value"}
ROWS = 200
SCAN = 150


def scan_finds(model, case):
    snapshot, columns = model.snapshot, model.manifest.columns
    values = snapshot.cases.one(case)
    own = snapshot.decide(values).vote.outcomes[0]
    enough = 1 if model.manifest.target.classes else model.manifest.statistics["conformal"]["usual_error"]
    categories = [at for at, column in enumerate(columns) if not column.ordered]
    for at in range(len(columns)):
        seen = np.unique(snapshot.values[:, at])
        seen = seen[~np.isnan(seen)]
        seen = seen[np.unique(np.linspace(0, len(seen) - 1, SCAN).round().astype(int))]
        cases = np.repeat(values, len(seen), axis=0)
        cases[:, at] = seen
        result = snapshot.decide(cases, threads=1).vote
        for changed in cases[(np.abs(result.outcomes - own) >= enough) & ~snapshot.unusual(result)]:
            if at not in categories:
                return True
            beside = snapshot.values[snapshot.values[:, at] == changed[at]][:, categories]
            wanted = changed[categories]
            if ((beside == wanted) | (np.isnan(beside) & np.isnan(wanted))).any(axis=0).all():
                return True
    return False


def coverage(model, answers, truths):
    if model.manifest.target.classes:
        hits = [truth in answer["plausible"] for answer, truth in zip(answers, truths, strict=True)]
        groups = pd.Series(hits).groupby([text_of(truth) for truth in truths])
    else:
        ends = np.array([answer["plausible"] for answer in answers])
        groups = pd.Series((ends[:, 0] <= truths) & (truths <= ends[:, 1])).groupby(["all"] * len(truths))
    return ", ".join(f"{name}: {hits.mean():.0%} ± {0.3 / len(hits) ** 0.5:.0%}" for name, hits in groups)


def costs(model, cases):
    """CPU seconds for each case: scikit-learn, the person, the analyst."""
    with tempfile.TemporaryDirectory() as folder:
        pipeline = joblib.load(model.save(Path(folder) / "model") / "pipeline.joblib")
    preparation = pipeline["prepare"]
    search = pipeline["neighbors"].transform if model.manifest.settings.adjust else pipeline["knn"].kneighbors

    def usual(frame):
        pipeline.predict(frame)
        if model.manifest.target.classes:
            pipeline.predict_proba(frame)
        search(preparation.transform(frame))

    def seconds(work, *arguments, **options):
        start = time.process_time()
        work(*arguments, **options)
        return time.process_time() - start

    times = []
    for case in cases:
        cleaned = zip(model.manifest.columns, model.snapshot.cases.one(case)[0], strict=True)
        cells = {column.name: column.show(value) for column, value in cleaned}
        if None not in cells.values():
            ours = [seconds(model.explain, case, audience=audience) for audience in ("person", "analyst")]
            times.append([seconds(usual, pd.DataFrame([cells])), *ours])
    return np.array(times)


def holds(model, case, answer, change):
    again = model.predict(case | change["features"], neighbors=0)[0]
    return again["prediction"] == change["prediction"] != answer["prediction"] and not again["unusual"]


def measure(path, target):
    table = pd.read_csv(path, sep=None, engine="python").sample(frac=1, random_state=0)
    unseen, rest = table[:ROWS], table[ROWS:]
    model = likewise.train(rest, target, no_report=True)
    cases = unseen[model.columns].astype(object).where(unseen.notna(), None).to_dict("records")
    answers = [model.explain(case, audience="analyst") for case in cases]
    pairs = list(zip(cases, answers, strict=True))
    held = [holds(model, case, answer, change) for case, answer in pairs for change in answer["changes"]]
    found = sum(bool(answer["changes"]) and scan_finds(model, case) for case, answer in pairs)
    possible = found + sum(not answer["changes"] and scan_finds(model, case) for case, answer in pairs)
    sent = np.mean([answer["review"] for answer in answers])
    times = costs(model, cases[:60])
    medians, means = np.median(times, axis=0), times.mean(axis=0)
    return [
        f"{sum(held)} of {len(held)}",
        f"{found} of {possible} ({found / possible:.1%})",
        coverage(model, answers, unseen[target].tolist()),
        f"{sent:.0%} ({model.manifest.statistics['review_share']:.0%})",
        f"{medians[0] * 1000:.1f}",
        f"{medians[1] / medians[0]:.2f}x",
        f"{medians[2] / medians[0]:.2f}x ({means[2] / means[0]:.2f}x)",
    ]


def first_reasons(rule, **options):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2000 + ROWS, 10)), columns=list("abcdefghij"))
    model = likewise.train(table[ROWS:].assign(label=rule), "label", no_report=True, **options)
    answers = [model.explain(case) for case in table[:ROWS].to_dict("records")]
    return np.mean([bool(each["reasons"]) and each["reasons"][0]["column"] in "cg" for each in answers])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the CSV files")
    parser.add_argument("--tables", nargs="*", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    heads = ["Table", "Changes hold", "Found", "Coverage", "Review (forecast)", "scikit-learn, ms"]
    heads += ["Person, no changes", "Analyst: median (mean)"]
    print(f"| {' | '.join(heads)} |\n{'| --- ' * len(heads)}|")
    for name in arguments.tables:
        cells = measure(arguments.data / f"{name}.csv", TABLES[name])
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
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

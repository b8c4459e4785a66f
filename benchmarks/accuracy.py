"""Default training against scikit-learn's default HistGradientBoosting, on rows that neither saw.

    python benchmarks/accuracy.py --data FOLDER [FILE=TARGET ...]

Each table is split into five outer folds, stratified, with copies of a row kept together. Both
methods train on four and answer the fifth, from the same cleaned columns, until 5,000 rows are
answered or the folds run out. Boosting is told which columns are categories. "Plain" is k=5 with
standard scaling. "Reported" is the mean of the scores that training itself gave, which should lie
near "Likewise". Without FILE=TARGET arguments, the tables are those below and scikit-learn's wine.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import likewise
from harness.cases import PLAIN
from harness.suite import print_table, verdict
from likewise.interop.export_pipeline import cleaned_table
from likewise.tables.dataset import read_dataset
from likewise.training.evaluation.folds import fold_groups, make_folds
from likewise.training.options import TrainOptions

TABLES = {
    "Social_Network_Ads.csv": "Purchased",
    "diabetes.csv": "Outcome",
    "winequality-red.csv": "quality",
    "penguins.csv": "species",
    "titanic.csv": "Survived",
    "bank.csv": "y",
    "telco-churn.csv": "Churn",
    "letter-recognition.csv": "letter",
    "adult.csv": "income",
    "mushrooms.csv": "type",
    "housing.csv": "median_house_value",
}
ENOUGH_ROWS = 5000
SEED = 1  # not training's own, so that outer and inner folds are unrelated
MOST_BOOSTED_CATEGORIES = 255


def boosted(dataset, learning, unseen):
    kind = HistGradientBoostingClassifier if dataset.target.classes else HistGradientBoostingRegressor
    categories = [0 < len(column.categories) <= MOST_BOOSTED_CATEGORIES for column in dataset.columns]
    model = kind(categorical_features=categories, random_state=0)
    if dataset.target.classes and 1 in np.bincount(dataset.targets[learning].astype(int)):
        model.set_params(early_stopping=False)  # which refuses a class of one row
    return model.fit(dataset.values[learning], dataset.targets[learning]).predict(dataset.values[unseen])


def compare(data, target):
    """Whether the target is classes, then the scores of plain, boosting, Likewise and its own report."""
    dataset = read_dataset(data, TrainOptions(target=target))
    table = cleaned_table(dataset.columns, dataset.values).assign(**{target: dataset.targets})
    categorical = [column.name for column in dataset.columns if not column.ordered]
    options = {"task": dataset.target.task, "categorical": categorical}
    truths, answers, reported = [], [], []
    for learning, unseen in make_folds(dataset, fold_groups(dataset), 5, SEED):
        models = [
            likewise.train(table.iloc[learning], target, no_report=True, **options | own)
            for own in (PLAIN, {})
        ]
        plain, tuned = (
            [answer["prediction"] for answer in model.predict(table.iloc[unseen], neighbors=0)]
            for model in models
        )
        answers.append([plain, boosted(dataset, learning, unseen), tuned])
        reported.append(models[1].manifest.scores.value)
        truths.extend(dataset.targets[unseen])
        if len(truths) >= ENOUGH_ROWS:
            break
    gaps = np.hstack(answers) - truths
    scores = np.mean(gaps == 0, axis=1) if dataset.target.classes else np.sqrt(np.mean(gaps**2, axis=1))
    return bool(dataset.target.classes), [*scores, np.mean(reported)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("tables", nargs="*", metavar="FILE=TARGET")
    given = parser.parse_args()
    targets = dict(each.split("=", 1) for each in given.tables) or TABLES
    results = {Path(file).stem: compare(given.data / file, target) for file, target in targets.items()}
    if not given.tables:
        results["wine"] = compare(load_wine(as_frame=True).frame, "target")

    header = ["Table", "Plain", "Boosting", "Likewise", "Reported"]
    if accuracies := {name: scores for name, (classes, scores) in results.items() if classes}:
        accuracies["**Mean**"] = np.mean(list(accuracies.values()), axis=0)
        leads = {name: 100 * (scores[2] - scores[1]) for name, scores in accuracies.items()}
        rows = [
            [name, *(f"{each:.3f}" for each in scores), f"{leads[name]:+.1f}"]
            for name, scores in accuracies.items()
        ]
        print_table("Accuracy", [*header, "Points ahead of boosting"], rows)
        print(verdict("Mean above boosting's", leads["**Mean**"] > 0), end=". ")
        print(verdict("No table more than 1.5 points behind", min(leads.values()) >= -1.5), end=".\n\n")
    if errors := {name: scores for name, (classes, scores) in results.items() if not classes}:
        rows = [[name, *scores, scores[2] / scores[1]] for name, scores in errors.items()]
        print_table("Root mean squared error", [*header, "Ratio to boosting"], rows)
        print(verdict("Within 5% of boosting", max(row[-1] for row in rows) <= 1.05), end=".\n")


if __name__ == "__main__":
    main()

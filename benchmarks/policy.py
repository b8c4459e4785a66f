"""What decisions cost against CatBoost's at the same cut-off, and how often cases go to review.

    pip install catboost
    python benchmarks/policy.py --data FOLDER [NAME ...]

harness/tables.py lists the tables. Each is cut to 10,000 rows and into four folds, and every fold is
answered by a model of the other three.
"""

import argparse
from pathlib import Path

import numpy as np
from pandas.util import hash_pandas_object
from sklearn.model_selection import GroupKFold

import likewise
from harness.methods import classes_of, run_catboost
from harness.suite import print_table, verdict
from harness.tables import FOLDS, TARGET, load

# The loader puts a "c" before each class.
COSTS = {
    "credit": {"cbad": 5},
    "bank": {"cyes": 8},
    "telco": {"cYes": 3},
    "titanic": {},
    "wine-red": {},
    "concrete": {},
}
REVIEW_RATE = 0.1


def fold_results(training, test, costs):
    """For each test row: whether it is ordinary and reviewed, and what each method's answer costs."""
    classes, cases = np.array(classes_of(training)), test.drop(columns=TARGET)
    task = "classification" if len(classes) else "regression"
    model = likewise.train(training, TARGET, task=task, cost=costs, review_rate=REVIEW_RATE, no_report=True)
    answers = model.predict(cases, neighbors=0)
    results = {
        "ordinary": [not answer["unusual"] and not answer["warnings"] for answer in answers],
        "review": [answer["review"] for answer in answers],
    }
    if costs:
        prices = np.array([costs.get(label, 1) for label in classes])
        predictions = {
            "Likewise": [answer["prediction"] for answer in answers],
            "plain": [max(answer["votes"], key=answer["votes"].get) for answer in answers],
            "CatBoost": classes[(run_catboost(training, test)["probabilities"] * prices).argmax(axis=1)],
        }
        stakes = np.array([costs.get(label, 1) for label in test[TARGET]])
        results |= {name: stakes * (test[TARGET] != own) for name, own in predictions.items()}
        results["reported"] = np.full(len(test), model.manifest.scores.cost.value)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("names", nargs="*", metavar="NAME", help="these tables alone")
    given = parser.parse_args()
    rows, targets = [], {}
    for name in given.names or COSTS:
        costs = COSTS.get(name, {})
        table = load(name, given.data)
        copies = hash_pandas_object(table.drop(columns=TARGET), index=False)
        tested = GroupKFold(FOLDS, shuffle=True, random_state=0).split(table, groups=copies)
        folds = [fold_results(table.iloc[train], table.iloc[test], costs) for train, test in tested]
        results = {key: np.concatenate([fold[key] for fold in folds]) for key in folds[0]}
        rate = results["review"][results["ordinary"]].mean()
        means = [
            results[key].mean() if costs else "" for key in ("Likewise", "CatBoost", "plain", "reported")
        ]
        rows.append((name, *means, f"{rate:.1%}", f"{results['review'].mean():.1%}"))
        targets[f"{name}: review within 3 points"] = abs(rate - REVIEW_RATE) <= 0.03
        if costs:
            targets[f"{name}: cost within 5% of CatBoost's"] = means[0] <= 1.05 * means[1]
    header = ["Table", "Mean cost", "CatBoost", "Largest vote", "Reported", "Review, ordinary", "Review, all"]
    print_table("Decisions on unseen rows", header, rows)
    for target, met in targets.items():
        print("-", verdict(target, met))


if __name__ == "__main__":
    main()

"""The sweep and default training against GridSearchCV.

    python benchmarks/tuning.py --data FOLDER

The grid is 13 values of k, two weightings and two metrics, after standard scaling, on five
unshuffled folds. Both sides start from the same frame, with compiled code cached, and may use every
core: GridSearchCV gets the better of n_jobs=1 and n_jobs=-1 on wine, and n_jobs=-1 on
letter-recognition, where it runs once. Other times are medians of three. Scores differ only where
neighbours are equally far.
"""

import argparse
import os
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import likewise
from harness.suite import print_table, verdict

KS = list(range(1, 27, 2))
WEIGHTS, METRICS = ["uniform", "distance"], ["euclidean", "manhattan"]


def timed(work, runs=3):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def grid_search(table, jobs):
    pipeline = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
    grid = {"knn__n_neighbors": KS, "knn__weights": WEIGHTS, "knn__metric": METRICS}
    search = GridSearchCV(pipeline, grid, cv=5, n_jobs=jobs, refit=False)
    return search.fit(table.drop(columns="target").to_numpy(), table.target.to_numpy()).cv_results_[
        "mean_test_score"
    ]


def against_grid_search(data):
    letters = pd.read_csv(data / "letter-recognition.csv").rename(columns={"letter": "target"})
    rows = []
    for name, table, all_jobs, runs in [
        ("wine", load_wine(as_frame=True).frame, [1, -1], 3),
        ("letter-recognition", letters, [-1], 1),
    ]:
        trials = [timed(partial(grid_search, table, jobs), runs) for jobs in all_jobs]
        theirs, expected = min(trials, key=lambda trial: trial[0])
        ours, swept = timed(
            partial(likewise.sweep, table, "target", k=KS, weights=WEIGHTS, metric=METRICS, shuffle=False)
        )
        gap = np.abs([row["mean"] for row in swept] - expected).max()
        if gap > 0.005:
            sys.exit(f"On {name} the sweep is {gap:.4f} from GridSearchCV.")
        training, _ = timed(partial(likewise.train, table, "target"))
        rows.append([name, theirs, ours, theirs / ours, f"{gap:.4f}", training])
    header = ["Table", "GridSearchCV, s", "Sweep, s", "Ratio", "Largest score gap", "Default training, s"]
    print_table(f"52 settings on {len(os.sched_getaffinity(0))} cores", header, rows)
    print(verdict("Sweep 40x as fast", min(row[3] for row in rows) >= 40), end=". ")
    print(
        verdict("Training on letter-recognition within that search's time", training <= theirs), end=".\n\n"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    against_grid_search(parser.parse_args().data)

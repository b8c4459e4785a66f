"""Time `Model.kneighbors` against the fastest other exact search, case by case.

    python benchmarks/search.py --data FOLDER [--avx2]

A case is a table, a metric, and either one query a call or 1,000, with k=10 on one thread. Queries
are rows held out of the table. Real tables are standardised and one-hot encoded beforehand, and
every library gets the same points; FAISS gets them as float32, converted outside the timing.

Each peer runs in several settings. All are first checked against Likewise's distances and timed on
30 queries; those within reach of the fastest are then timed in full, in turns with Likewise, and
the median counts. "Two cores" is Likewise's gain on the 1,000 queries from a second thread.
intelex's kd-tree misses some neighbours; it then still counts, marked "inexact".
`--avx2` holds every library to AVX2, and checks that each says so.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

from harness.vector_units import check_vector_units, restart_with_avx2

# These pin OpenBLAS to slower code, and are read when it loads.
if "--avx2" in sys.argv:
    restart_with_avx2()
else:
    os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["OMP_NUM_THREADS"] = "1"

import faiss
import numpy as np
import pandas as pd
import sklearn.neighbors
import sklearnex.neighbors
from daal4py import daalinit
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.datasets import load_digits

import likewise
from likewise.native.threads import usable_cores

K, BATCH, PROBE, ROUNDS = 10, 1000, 30, 5
REAL = {
    "housing": "median_house_value",
    "letter-recognition": "letter",
    "telco-churn": "Churn",
    "adult": "income",
    "mushrooms": "type",
}
SYNTHETIC = [
    ("normal", 2_000, 2),
    ("normal", 2_000, 20),
    ("normal", 2_000, 100),
    ("normal", 100_000, 4),
    ("normal", 100_000, 32),
    ("normal", 50_000, 100),
    ("clusters", 100_000, 50),
    ("normal", 1_000_000, 2),
    ("normal", 1_000_000, 8),
]

Search = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def tables(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    for name, target in REAL.items():
        frame = pd.read_csv(folder / f"{name}.csv", na_values=" ")
        frame = frame.drop(columns=[target, "customerID"], errors="ignore")
        numbers = frame.select_dtypes("number").columns
        frame[numbers] = ((frame[numbers] - frame[numbers].mean()) / frame[numbers].std()).fillna(0)
        yield name, rng.permutation(pd.get_dummies(frame).to_numpy(float))
    digits = rng.permutation(load_digits().data)
    yield "digits", np.concatenate([digits, digits[:BATCH] + rng.normal(0, 3, (BATCH, 64))])
    for kind, rows, width in SYNTHETIC:
        points = rng.normal(size=(rows + BATCH, width))
        if kind == "clusters":
            points += rng.normal(0, 3, (50, width))[rng.integers(50, size=len(points))]
        yield kind, points


def peers(points: np.ndarray, metric: str) -> Iterator[tuple[str, Search, type]]:
    """Each peer's name, search and number type."""
    euclidean = metric == "euclidean"
    for name, library in [("scikit-learn", sklearn.neighbors), ("intelex", sklearnex.neighbors)]:
        # intelex has a kd-tree of its own for Euclidean only.
        for algorithm in ["brute", "kd_tree"] if euclidean or name != "intelex" else ["brute"]:
            fitted = library.NearestNeighbors(n_neighbors=K, algorithm=algorithm, metric=metric, n_jobs=1)
            yield f"{name} {algorithm}", fitted.fit(points).kneighbors, np.float64
    for leaf in [16, 64]:
        tree = cKDTree(points, leafsize=leaf, balanced_tree=False)
        yield "cKDTree", partial(tree.query, k=K, p=2 if euclidean else 1), np.float64
        if euclidean:
            yield "pykdtree", partial(KDTree(points, leafsize=leaf).query, k=K), np.float64
    flat = faiss.IndexFlat(points.shape[1], faiss.METRIC_L2 if euclidean else faiss.METRIC_L1)
    flat.add(points.astype(np.float32))
    yield "FAISS", partial(flat.search, k=K), np.float32


def seconds(search: Search, calls: list[np.ndarray], at_least: float = 0.0) -> float:
    """The mean time of a call, repeating `calls` for `at_least` seconds."""
    start, made = time.perf_counter(), 0
    while not made or time.perf_counter() - start < at_least:
        for queries in calls:
            search(queries)
        made += len(calls)
    return (time.perf_counter() - start) / made


def in_turns(runs: list[tuple[str, Search, list[np.ndarray]]]) -> list[tuple[float, str]]:
    """The median time and name of the first run, and of the others that are near their fastest."""
    timed, start = [([], *run) for run in runs], time.perf_counter()
    for turn in range(ROUNDS):
        if turn >= 3 and time.perf_counter() - start > 1:
            break
        for times, _, search, calls in timed:
            times.append(seconds(search, calls, 0.01))
        fastest = min(min(times) for times, *_ in timed[1:])
        timed[1:] = [entry for entry in timed[1:] if min(entry[0]) < 1.5 * fastest]
    return [(median(times), name) for times, name, *_ in timed]


def compare(model: likewise.Model, points: np.ndarray, queries: np.ndarray, metric: str) -> Iterator[tuple]:
    """For one query and for the batch: its size, our time, and the fastest peer's time and name."""
    expected = model.kneighbors(queries[:PROBE])[0]
    probed = {1: [], BATCH: []}
    for name, search, kind in peers(points, metric):
        own = queries.astype(kind)
        start = time.perf_counter()
        found = search(own[:PROBE])[0]
        taken = time.perf_counter() - start
        squared = found if name == "FAISS" and metric == "euclidean" else found**2
        if not np.allclose(squared, expected**2, rtol=1e-4, atol=1e-3 if name == "FAISS" else 1e-9):
            if name != "intelex kd_tree":
                raise SystemExit(f"{name} and Likewise disagree on {points.shape}, {metric}.")
            name += " (inexact)"
        taken = min(taken, seconds(search, [own[:PROBE]])) if taken < 0.05 else taken
        probed[BATCH].append((taken, name, search, own))
        probed[1].append((min(seconds(search, split(own, 1)[:3]) for _ in range(2)), name, search, own))
    for size, entries in probed.items():
        fastest = min(entry[0] for entry in entries)
        # A short probe overstates the fixed cost of a call, so the quick ones get more room.
        close = [entry for entry in entries if entry[0] < max(2 * fastest, 0.003 if size > 1 else 0)]
        runs = [("Likewise", model.kneighbors, queries), *(entry[1:] for entry in close)]
        ours, *theirs = in_turns([(name, search, split(own, size)) for name, search, own in runs])
        yield size, ours[0], *min(theirs)


def split(queries: np.ndarray, size: int) -> list[np.ndarray]:
    return [queries] if size > 1 else np.split(queries[:100], 100)


def second_core_gain(model: likewise.Model, queries: np.ndarray) -> float:
    def on(threads: int) -> float:
        os.environ["OMP_NUM_THREADS"] = str(threads)
        usable_cores.cache_clear()
        return seconds(model.kneighbors, [queries], 0.02)

    return median(1 / on(2) * on(1) for _ in range(ROUNDS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of real tables")
    parser.add_argument("--avx2", action="store_true", help="as on a processor without AVX-512")
    given = parser.parse_args()
    print(f"Vector units: {check_vector_units(given.avx2)}.\n")
    daalinit(1)
    faiss.cvar.distance_compute_blas_threshold = 500  # values in a call: BLAS for batches, not for one query

    print(
        "| Table | Rows | Columns | Metric | Queries | Likewise, ms | Peer | Peer, ms | Ratio | Two cores |"
    )
    print("| --- | ---: | ---: | --- | ---: | ---: | --- | ---: | ---: | ---: |")
    ratios, gains = [], []
    for name, drawn in tables(given.data):
        varying = np.ptp(drawn[:-BATCH], axis=0) > 0  # training would drop a constant column
        points, queries = (np.ascontiguousarray(part[:, varying]) for part in np.split(drawn, [-BATCH]))
        columns = [f"x{axis}" for axis in range(points.shape[1])]
        frame = pd.DataFrame(points, columns=columns).assign(y=np.arange(len(points)) % 2)
        for metric in ["euclidean", "manhattan"]:
            settings = {"k": K, "metric": metric, "weights": "uniform", "scaler": "none"}
            model = likewise.train(frame, "y", keep=columns, no_report=True, **settings)
            gains.append(second_core_gain(model, queries))
            for size, ours, theirs, peer in compare(model, points, queries, metric):
                ratios.append(theirs / ours)
                print(
                    f"| {name} | {len(points):,} | {len(columns)} | {metric} | {size:,} | {ours * 1e3:.4g} "
                    f"| {peer} | {theirs * 1e3:.4g} | {ratios[-1]:.2f} | {f'{gains[-1]:.2f}' * (size > 1)} |",
                    flush=True,
                )
    print(
        f"\nGeometric mean of {len(ratios)} ratios: {geometric_mean(ratios):.2f}; lowest: {min(ratios):.2f}."
    )
    print(f"Two cores against one, geometric mean: {geometric_mean(gains):.2f}; lowest: {min(gains):.2f}.")


if __name__ == "__main__":
    main()

"""Time `Model.kneighbors(where=...)` against FAISS with a selector, and against a scan of the matching rows.

    python benchmarks/filters.py [--rows 1000000] [--columns 20]

The table is that of rows.py, with k=10 on one thread. A filter keeps a range of either a `--show` column
that has nothing to do with the distance, or an input column, whose rows mostly lie far from the query.
A "new" filter has another range at every call: the peers then compare the column in NumPy, and make a
bitmap or gather the rows. For one that "repeats" they keep that bitmap, or a FAISS index of those rows, and
Likewise is timed once it has settled. A column is sorted when it is first filtered, which is timed apart.
Peers get float32. All answers are first compared; the median of three turns counts.
"""

import argparse
import os
import time
from collections.abc import Callable
from itertools import cycle
from statistics import geometric_mean, median

os.environ["OMP_NUM_THREADS"] = "1"  # read as libraries load

import faiss
import numpy as np

import likewise
from harness.suite import print_table, verdict
from rows import make_table

K, BATCH, PROBE, SINGLES, TURNS = 10, 1000, 20, 12, 3
SHARES = [0.001, 0.1, 0.5]

Search = Callable[[np.ndarray], np.ndarray]  # queries to distances
Prepare = Callable[[float, float], Search]  # from a filter's two ends


def contenders(model: likewise.Model, points: np.ndarray, name: str, cells: np.ndarray) -> dict[str, Prepare]:
    whole = faiss.IndexFlatL2(points.shape[1])
    whole.add(points)

    def ours(low: float, high: float) -> Search:
        where = {name: {"min": low, "max": high}}
        return lambda queries: model.kneighbors(queries, where=where)[0]

    def selector(low: float, high: float) -> Search:
        bitmap = np.packbits((cells >= low) & (cells <= high), bitorder="little")
        parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
        return lambda queries: whole.search(queries, K, params=parameters)[0]

    def scan(low: float, high: float) -> Search:
        rows = np.flatnonzero((cells >= low) & (cells <= high))
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(points.take(rows, axis=0))
        return lambda queries: index.search(queries, K)[0]

    def scan_once(low: float, high: float) -> Search:
        matching = points.take(np.flatnonzero((cells >= low) & (cells <= high)), axis=0)
        return lambda queries: faiss.knn(queries, matching, K)[0]

    return {"Likewise": ours, "FAISS selector": selector, "scan, indexed": scan, "scan": scan_once}


def seconds(searches: Callable[[], Search], calls: list[np.ndarray]) -> float:
    """The mean time of a call, over at least 10 ms."""
    start, made = time.perf_counter(), 0
    while not made or time.perf_counter() - start < 0.01:
        for queries in calls:
            searches()(queries)
        made += len(calls)
    return (time.perf_counter() - start) / made


def compare(all_ways: dict[str, Prepare], ends: np.ndarray, queries: np.ndarray) -> list[list]:
    """A line for each of: a new filter or one that repeats, with one query or a batch."""
    kept = {name: prepare(*ends[0].tolist()) for name, prepare in all_ways.items()}
    typed = {name: queries if name == "Likewise" else queries.astype(np.float32) for name in kept}
    expected, probed = kept["Likewise"](queries[:PROBE]) ** 2, {}
    for name in list(kept)[1:]:
        start, found = time.perf_counter(), kept[name](typed[name][:PROBE])
        probed[name] = time.perf_counter() - start
        if not np.allclose(found, expected, rtol=1e-3, atol=1e-2):
            raise SystemExit(f"{name} and Likewise disagree.")
    lines, fresh = [], cycle(ends[1:].tolist())
    for kind in ("new", "repeats"):
        for size in (1, BATCH):
            names = [n for n in kept if size == 1 or probed.get(n, 0) < 3 * min(probed.values())]
            times: dict[str, list[float]] = {name: [] for name in names}
            for _ in range(3 if kind == "repeats" else 0):
                kept["Likewise"](queries)
            for _ in range(TURNS):
                for name in names:
                    calls = [typed[name]] if size > 1 else np.split(typed[name][:SINGLES], SINGLES)
                    if kind == "new":
                        taken = seconds(lambda name=name: all_ways[name](*next(fresh)), calls)
                    else:
                        taken = seconds(lambda name=name: kept[name], calls)
                    times[name].append(taken)
                fastest = min(min(times[name]) for name in names[1:])
                names[1:] = [name for name in names[1:] if min(times[name]) < 1.5 * fastest]
            theirs, peer = min((median(times[name]), name) for name in names[1:])
            own = median(times["Likewise"])
            lines.append([kind, f"{size:,}", 1000 * own, peer, 1000 * theirs, theirs / own])
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--data", help="unused; run.py gives it to every suite")
    given, random = parser.parse_args(), np.random.default_rng(0)
    faiss.cvar.distance_compute_blas_threshold = 500  # values in a call: BLAS for batches, not for one query
    table = make_table(1, given.rows, given.columns).drop("id")
    points = table.drop("y").to_numpy(order="c").astype(np.float32)
    queries = make_table(5 * given.rows, BATCH, given.columns).drop("id", "y").to_numpy(order="c")
    table = table.with_columns(price=random.random(given.rows).round(7))
    pinned = {"k": K, "metric": "euclidean", "weights": "uniform", "scaler": "none", "no_report": True}
    model = likewise.train(table, "y", show=["price"], **pinned)

    lines, firsts = [], []
    for name, role in [("price", "unrelated"), ("x0", "an input")]:
        cells, start = table[name].to_numpy(), time.perf_counter()
        model.kneighbors(queries[:1], where={name: {"min": 0}})
        firsts.append(f"{time.perf_counter() - start:.2f} s for {role}")
        all_ways, ordered = contenders(model, points, name, cells), np.sort(cells)
        for share in SHARES:
            kept = int(share * given.rows)
            ends = ordered[random.integers(given.rows - kept, size=(10_000, 1)) + np.array([0, kept - 1])]
            lines += [[role, f"{share:.1%}", *line] for line in compare(all_ways, ends, queries)]
    header = ["Column", "Kept", "Filter", "Queries", "Likewise, ms", "Peer", "Peer, ms", "Ratio"]
    print_table(f"Filters on {given.rows:,} rows of {given.columns} columns", header, lines)
    ratios = [line[-1] for line in lines]
    print(f"Geometric mean: {geometric_mean(ratios):.2f}; lowest: {min(ratios):.2f}.", end=" ")
    print(verdict("2x in every case", min(ratios) >= 2), end=".\n")
    print(f"A column's first filter: {', '.join(firsts)}.")


if __name__ == "__main__":
    main()

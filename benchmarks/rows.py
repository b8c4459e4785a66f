"""Writing rows to a saved model, and searching it afterwards.

    OMP_NUM_THREADS=1 python benchmarks/rows.py [--rows 1000000] [--columns 20]

The table is made up: clusters in four hidden dimensions, seen through more columns, with noise. Writes
go through `Model.add` and `Model.erase` to SQLite in a temporary folder. "Sync" is a bare one-row SQLite
commit in the same folder. Then a tenth of the rows change (half added, a quarter corrected, a quarter
erased), and `kneighbors` on one thread is timed in turns with that of `retrain --keep-distance`.
"""

import argparse
import sqlite3
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import likewise
from harness.suite import print_table, verdict

BATCH = 5000


def make_table(first, rows, columns):
    fixed, random = np.random.default_rng(0), np.random.default_rng(first)
    hidden = fixed.normal(0, 3, (50, 4))[random.integers(50, size=rows)] + random.normal(size=(rows, 4))
    seen = hidden @ fixed.normal(size=(4, columns)) + random.normal(0, 0.3, (rows, columns))
    cells = {f"x{at}": own for at, own in enumerate(seen.round(4).T)}
    return pl.DataFrame(cells | {"id": np.arange(rows) + first, "y": (hidden[:, 0] > 0) * 1})


def records(table):
    return [{"id": row.pop("id"), "label": row.pop("y"), "features": row} for row in table.to_dicts()]


def milliseconds(work):
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def sync_milliseconds(folder):
    with closing(sqlite3.connect(folder / "sync.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE t (x)")
        return float(
            np.median(
                [milliseconds(partial(database.execute, "INSERT INTO t VALUES (1)")) for _ in range(200)]
            )
        )


def measure_writes(model, folder, rows, columns):
    singles = records(make_table(2 * rows, 301, columns))
    first, *adds = (milliseconds(partial(model.add, [each])) for each in singles)
    erasures = [milliseconds(partial(model.erase, [id])) for id in range(rows - 300, rows)]
    added = make_table(3 * rows, rows // 20, columns)
    corrected = make_table(4 * rows, rows // 40, columns).with_columns(id=pl.int_range(pl.len()) * 40 + 1)
    batches = [records(part) for table in (added, corrected) for part in table.iter_slices(BATCH)]
    rate = sum(map(len, batches)) / sum(milliseconds(partial(model.add, each)) for each in batches) * 1000
    model.erase(list(range(2, rows - 300, 40)))
    sync, one = sync_milliseconds(folder), float(max(np.median(adds), np.median(erasures)))
    figures = [first, *np.percentile(adds, [50, 99]).tolist(), float(np.median(erasures)), sync, rate]
    header = [
        "First write, ms",
        "Add one, ms",
        "Its p99",
        "Erase one, ms",
        "Sync, ms",
        "Rows a second in batches",
    ]
    print_table(f"Writes to {rows:,} rows of {columns} columns", header, [figures])
    print(
        verdict("Under 3 ms plus the sync", one < 3 + sync),
        verdict("20,000 a second", rate >= 20_000),
        sep=". ",
    )


def measure_search(changed, fresh, queries):
    def one_by_one(model):
        for query in queries[:, None]:
            model.kneighbors(query)

    lines = []
    for name, search in (
        ("One at a time", one_by_one),
        ("Together", lambda model: model.kneighbors(queries)),
    ):
        turns = [[milliseconds(partial(search, model)) for model in (changed, fresh)] for _ in range(9)]
        after, retrained = np.min(turns, axis=0).tolist()
        lines.append([name, after, retrained, after / retrained])
    print_table("1,000 queries", ["", "A tenth changed, ms", "After retrain, ms", "Ratio"], lines)
    print(verdict("At most 1.5 times slower", all(line[3] <= 1.5 for line in lines)), end=".\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    given = parser.parse_args()
    pinned = {"k": 10, "metric": "euclidean", "weights": "uniform", "scaler": "standard", "no_report": True}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "model"
        likewise.train(make_table(1, given.rows, given.columns), "y", id="id", out=root, **pinned)
        model = likewise.load(root)
        measure_writes(model, Path(folder), given.rows, given.columns)
        queries = make_table(5 * given.rows, 1000, given.columns).drop("id", "y").to_numpy(order="c")
        measure_search(model, likewise.retrain(root, keep_distance=True), queries)


if __name__ == "__main__":
    main()

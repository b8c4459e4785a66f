"""How training and serving grow with the rows and the columns.

    python benchmarks/run.py --data FOLDER scale

Each line is one default `likewise train` of a made-up CSV file, report included, in a process of its
own, with compiled code cached. The million rows are the first of the ten million. The service then
starts on one core, and /predict is loaded with unseen rows as in serving.py. It needs 12 GiB of memory
and 10 of disk.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn.datasets import make_classification

from harness.cases import Case, records
from harness.load import Load, in_turns, single
from harness.processes import LIKEWISE, serving
from harness.suite import MIB, Options, print_table, read_options, verdict

# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
UNSEEN = 2000


def make_table(rows: int, columns: int) -> pl.DataFrame:
    points, labels = make_classification(rows, columns, n_informative=8, n_redundant=4, random_state=0)
    return pl.DataFrame(points.round(4, out=points)).with_columns(target=labels)


def training_cost(table: pl.DataFrame, folder: Path) -> list[float]:
    """Seconds, and the peak memory in MiB."""
    table.write_csv(file := folder / "table.csv")
    train = [*LIKEWISE, "train", file, "--target", "target", "--out", folder / "model"]
    started = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", LAUNCHER, *train])
    return [time.perf_counter() - started, int(peak) / 1024]


def costs(options: Options, table: pl.DataFrame, unseen: pl.DataFrame) -> list[float]:
    """Those of training, then the service's seconds to start, ms an answer and resident MiB."""
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        training, case = training_cost(table, Path(folder)), Case(options, "made-up")
        case.folder, case.table = Path(folder) / "model", pd.DataFrame(unseen.to_dict(as_series=False))
        with serving("likewise", case) as server:
            load = Load(server, [single(row) for row in records(case.table.drop(columns="target"))])
            (speed,) = in_turns({"": load}, quick=options.quick).values()
            return [*training, server.start_seconds, 1000 / speed.rate, server.resident() / MIB]


def main() -> None:
    options = read_options(__doc__)
    most = 100_000 if options.quick else 10_000_000
    table = make_table(most + UNSEEN, 20)
    small, large = (costs(options, table[:rows], table[most:]) for rows in (most // 10, most))
    ratios = np.divide(large, small).tolist()
    with tempfile.TemporaryDirectory() as folder:
        wide = training_cost(make_table(1000, 100 if options.quick else 3000), Path(folder))
    print_table(
        "Default training, and serving",
        ["Table", "Training, s", "Its peak, MiB", "Start, s", "An answer, ms", "Resident, MiB"],
        [[f"{most // 10:,} x 20", *small], [f"{most:,} x 20", *large], ["Ratio", *ratios], ["Wide", *wide]],
    )
    print(verdict("At most 10x", max(ratios) <= 10), verdict("Wide in 800 MiB", wide[1] <= 800), sep=". ")


if __name__ == "__main__":
    main()

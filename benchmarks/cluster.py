"""Time `likewise predict --scheduler` with one Dask worker and with two.

    python benchmarks/run.py --data FOLDER cluster

The parts are Parquet files of unseen rows, and the model is adult's with k=5. The cluster is local, on
loopback. Each worker has one thread and a core of its own; the scheduler and the command share those
cores. Times are whole runs of the command, start included, after a short run in which each worker
opens the model. Every output must equal that of the command without a cluster, byte for byte.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import polars as pl
from distributed import Client, LocalCluster

from harness.cases import Case
from harness.processes import ENVIRONMENT, LIKEWISE, LOAD_CORE, ON_ONE_CORE, SERVER_CORE
from harness.suite import figure, print_table, read_options, verdict

PARTS, TARGET = 24, 1.7


def write_parts(case: Case, rows: int, folder: Path) -> Path:
    folder.mkdir()
    for number in range(PARTS):
        pl.read_csv(case.unseen(rows, number).to_csv(index=False).encode()).write_parquet(
            folder / f"{number}.parquet"
        )
    return folder


def seconds(*command: str | Path) -> float:
    started = time.perf_counter()
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.perf_counter() - started


def pin(core: int) -> None:
    for thread in Path("/proc/self/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def on_cluster(workers: int, predict: list[str | Path], scratch: Path) -> float:
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        "env": {"POLARS_MAX_THREADS": "1"},
        "local_directory": scratch,
    }
    with LocalCluster(n_workers=workers, threads_per_worker=1, **options) as local, Client(local) as client:
        for address, core in zip(client.nthreads(), (SERVER_CORE, LOAD_CORE), strict=False):
            client.run(pin, core, workers=[address])
        predict = [*predict, "--scheduler", local.scheduler_address]
        seconds(*predict, scratch / "few", "--out", scratch / f"warm-{workers}")
        return seconds(*predict, scratch / "parts", "--out", scratch / f"out-{workers}")


def answers(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.parquet")}


def main() -> None:
    options = read_options(__doc__)
    case, rows = Case(options, "adult"), 500 if options.quick else 50_000
    predict: list[str | Path] = [*LIKEWISE, "predict", case.folder]
    with tempfile.TemporaryDirectory(dir=options.work) as name:
        scratch = Path(name)
        seconds(*predict, write_parts(case, 10, scratch / "few"), "--out", scratch / "warm")
        parts = write_parts(case, rows, scratch / "parts")
        alone = seconds(*ON_ONE_CORE, *predict, parts, "--out", scratch / "alone")
        one, two = (on_cluster(workers, predict, scratch) for workers in (1, 2))
        if not answers(scratch / "alone") == answers(scratch / "out-1") == answers(scratch / "out-2"):
            raise SystemExit("The cluster's answers differ from one process's.")
    gain = one / two
    print_table(
        f"`likewise predict`, {PARTS * rows:,} rows in {PARTS} parts",
        ["Model", "No cluster, one core, s", "One worker, s", "Two workers, s", "Two against one", "Target"],
        [[case, alone, one, two, f"{figure(gain)}x", verdict(f"{TARGET}x", gain >= TARGET)]],
    )


if __name__ == "__main__":
    main()

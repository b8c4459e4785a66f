"""Measure start-up time and memory.

    python benchmarks/run.py --data FOLDER footprint

Start-up runs from launch to the first answer from /predict, on one core: the median of five starts
in turns, after one that leaves .pyc files, numba's cache and the file cache warm. The FastAPI app
memory-maps its model; Likewise reads and checks all of its own. A worker's memory is its resident
size after 2,000 answers; MLServer runs without its worker pool, in one process.

A second worker's cost is measured with two workers that have both answered under load: the
proportional set size of all processes, less that with one worker. The same difference for the wine
model, which has next to no rows, is taken as the interpreters' own. The model's size is its arrays'.
"""

import time
from statistics import median
from typing import Any

from harness.cases import Case, records
from harness.load import CONNECTIONS, single, wrk
from harness.processes import Server, serving
from harness.suite import MIB, figure, print_table, read_options, verdict


def start_seconds(name: str, case: Case) -> float:
    with serving(name, case) as server:
        return server.start_seconds


def start_row(case: Case) -> list[Any]:
    rounds = 1 if case.options.quick else 5
    turns = [[start_seconds(name, case) for name in ("likewise", "fastapi")] for _ in range(1 + rounds)]
    ours, theirs = map(median, zip(*turns[1:], strict=True))
    rows = f"{case.manifest.rows:,}"
    return [case, rows, ours, theirs, f"{figure(theirs / ours)}x", verdict("no slower", ours <= theirs)]


def exercise(server: Server, case: Case, connections: int = CONNECTIONS) -> None:
    wrk(server, [single(row) for row in records(case.unseen(2000))], connections, answers=2000).all_ok()


def resident_mib(name: str, case: Case) -> float:
    start_seconds(name, case)  # compiling to .pyc would count otherwise
    with serving(name, case) as server:
        exercise(server, case)
        return server.resident() / MIB


def all_at_work(server: Server, case: Case, workers: int) -> None:
    """Load the server until every worker takes a share of the load."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        before = {process: process.cpu_times().user for process in server.processes()}
        exercise(server, case, 64)
        spent = [process.cpu_times().user - earlier for process, earlier in before.items()]
        if sum(each > 0.1 * sum(spent) for each in spent) == workers:
            return
    raise SystemExit(f"The load did not reach all {workers} workers.")


def second_worker_mib(case: Case) -> float:
    totals = []
    for workers in (1, 2):
        with serving("likewise", case, one_core=False, LIKEWISE_WORKERS=str(workers)) as server:
            for _ in range(3):
                all_at_work(server, case, workers)
            totals.append(sum(process.memory_full_info().pss for process in server.processes()))
    return (totals[1] - totals[0]) / MIB


def main() -> None:
    options = read_options(__doc__)
    wine, large = Case(options, "wine"), Case(options, "synthetic")
    print_table(
        "Start to first answer",
        ["Model", "Rows", "Likewise, s", "FastAPI, s", "Ratio", "Target"],
        [start_row(wine), start_row(large)],
    )

    ours, mlserver, fastapi = (resident_mib(name, wine) for name in ("likewise", "mlserver", "fastapi"))
    print_table(
        "One worker's memory, MiB",
        ["Model", "Likewise", "MLServer", "FastAPI", "Target"],
        [[wine, ours, mlserver, fastapi, verdict("no more than MLServer", ours <= mlserver)]],
    )

    size = sum(path.stat().st_size for path in large.version.glob("*.npy")) / MIB
    own, added = second_worker_mib(wine), second_worker_mib(large)
    share = (added - own) / size
    print_table(
        "A second worker's memory, MiB",
        ["Model", "Its size", "Added", "Added with wine", "Beyond that, of the model's size", "Target"],
        [[large, size, added, own, f"{share:.1%}", verdict("under 25%", share < 0.25)]],
    )


if __name__ == "__main__":
    main()

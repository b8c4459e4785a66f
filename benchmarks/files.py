"""Time `likewise predict` on a million rows against pandas and scikit-learn.

    python benchmarks/run.py --data FOLDER files

Each program reads a CSV file of unseen rows and writes a CSV file of answers, on one core, with a
k=5 model. Likewise's has more columns: probabilities, `review` and `input_row`.
Times are whole runs, start included, after a run on 1,000 rows whose outputs must
agree. Likewise's is the median of three runs; the scripts, being slow, run once. Peak memory is the
process's resident high-water mark, on this file and on one four times as long.
"""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd

from harness.cases import Case
from harness.processes import ENVIRONMENT, LIKEWISE, ON_ONE_CORE, peer_python
from harness.suite import MIB, figure, print_table, read_options, verdict

DISTINCT_ROWS = 100_000
FLAT = 1.1  # the most that memory may grow and still count as not growing


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def cost(*command: Any) -> Cost:
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [*ON_ONE_CORE, *command], env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None:
            # Not getrusage, whose figure for a child starts at its parent's.
            with suppress(IndexError, OSError):  # it has just ended
                peak = int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.01)
        if process.returncode:
            raise SystemExit(process.communicate()[1].decode())
    return Cost(time.perf_counter() - started, peak * 1024 / MIB)


def write_rows(case: Case, count: int, path: Path) -> None:
    header, rows = case.unseen(min(count, DISTINCT_ROWS)).to_csv(index=False).split("\n", 1)
    with path.open("w") as file:
        file.writelines([header, "\n", *[rows] * max(1, count // DISTINCT_ROWS)])


def check_same_file(ours: Path, theirs: Path) -> None:
    """But for the few rows where neighbours at equal distances were chosen differently."""
    our, their = pd.read_csv(ours), pd.read_csv(theirs)
    same = our["neighbor_rows"] == their["neighbor_rows"]
    if same.mean() < 0.95:
        raise SystemExit(f"The script finds other neighbours for {(~same).sum()} rows.")
    pd.testing.assert_frame_equal(our.loc[same, their.columns], their[same])


def compare(case: Case, count: int, scratch: Path) -> list[Any]:
    source, our_file, their_file = (scratch / f"{name}.csv" for name in ("rows", "ours", "theirs"))
    ours = [*LIKEWISE, "predict", case.folder, source, "--out", our_file]
    usual = [
        peer_python(case.options, "fastapi"),
        "-m",
        "peers.score_file",
        case.peer_model,
        source,
        their_file,
    ]
    scripts = [usual, [*usual, "--one-search"]]

    write_rows(case, 1000, source)
    cost(*ours)
    for script in scripts:
        cost(*script)
        check_same_file(our_file, their_file)

    write_rows(case, count, source)
    runs = [cost(*ours) for _ in range(1 if case.options.quick else 3)]
    seconds, peak = map(median, zip(*runs, strict=True))
    theirs = [cost(*script) for script in scripts]
    write_rows(case, 4 * count, source)
    longer_peak = cost(*ours).peak_mib
    return [
        *(case, seconds, *(f"{figure(each.seconds)} ({figure(each.seconds / seconds)}x)" for each in theirs)),
        *(peak, longer_peak, theirs[0].peak_mib),
        f"{verdict('5x', theirs[0].seconds >= 5 * seconds)}; {verdict('flat', longer_peak < FLAT * peak)}",
    ]


def main() -> None:
    options = read_options(__doc__)
    count = 10_000 if options.quick else 1_000_000
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        rows = [compare(Case(options, table), count, Path(scratch)) for table in ("wine", "bank")]
    times = ["Likewise, s", "Usual script, s (ratio)", "One-search script, s (ratio)"]
    peaks = ["Likewise's peak, MiB", f"On {4 * count:,} rows", "Script's peak"]
    print_table(f"`likewise predict`, {count:,} rows", ["Model", *times, *peaks, "Target"], rows)


if __name__ == "__main__":
    main()

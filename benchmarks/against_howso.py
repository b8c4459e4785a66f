"""Answer, add and erase one row from Python, against Howso Engine.

    python benchmarks/run.py --data FOLDER against_howso

Each side learns from 3,750 rows of a table with its default settings, and then takes 200 further rows
one by one, on one core. Answers come with their neighbours. Howso keeps its rows in memory only.
Likewise is timed so too, and with a model folder, where each change is on disk before it returns.
"""

import subprocess
import tempfile
from pathlib import Path

import orjson

import likewise
from harness.cases import Case, records
from harness.processes import ENVIRONMENT, ON_ONE_CORE, peer_python
from harness.suite import figure, median_milliseconds, print_table, read_options, verdict

ROWS, OTHERS = 3750, 200
TARGETS = {"Answer": 20, "Add": 2, "Erase": 2}


def timings(model: likewise.Model, rows: list[dict[str, object]]) -> list[float]:
    calls = ((model.predict, rows), (model.add, rows), (model.erase, range(1, len(rows) + 1)))
    return [median_milliseconds(call, inputs) for call, inputs in calls]


def lines(case: Case, folder: Path) -> list[list[object]]:
    table = case.table.sample(ROWS + OTHERS, random_state=0)
    table[:ROWS].to_csv(train := folder / "train.csv", index=False)
    table[ROWS:].to_csv(others := folder / "others.csv", index=False)
    command = [*ON_ONE_CORE, peer_python(case.options, "howso"), "-m", "peers.howso_rows", train, others]
    theirs = orjson.loads(subprocess.check_output(command, env=ENVIRONMENT, cwd=folder).splitlines()[-1])
    model, rows = likewise.train(train, "target", no_report=True), records(table[ROWS:])
    saved = model.with_snapshot(model.snapshot).save(folder / case.table_name).parent
    both = zip(timings(model, rows), timings(likewise.load(saved), rows), strict=True)
    return [
        [
            *(case.table_name, work, howso),
            *(f"{figure(each)} ({figure(howso / each)}x)" for each in ours),
            verdict(f"{target}x", howso / max(ours) >= target),
        ]
        for (work, target), howso, ours in zip(TARGETS.items(), theirs, both, strict=True)
    ]


def main() -> None:
    options = read_options(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "One row from Python, in ms",
            ["Table", "Work", "Howso Engine", "Likewise in memory", "Likewise on disk", "Target"],
            [line for name in ("adult", "bank") for line in lines(Case(options, name), Path(folder))],
        )


if __name__ == "__main__":
    main()

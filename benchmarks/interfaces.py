"""Time the Python API and the client.

    python benchmarks/run.py --data FOLDER interfaces

`Model.predict` is timed in this process, on one thread, beside the scikit-learn code that the peers
run; both take dicts and give the same answers as dicts, though the peers' code shares one cached
dict of features among all answers that list a row. `Client` calls a one-worker service with its key
on, one call at a time. Calls take unseen rows in turn for a second, and the median counts.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from statistics import median
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when numpy loads

import likewise
from harness.agree import check_agreement
from harness.cases import Case, records
from harness.processes import KEY, serving
from harness.suite import figure, print_table, read_options
from peers.answers import Answerer


def milliseconds(call: Callable[[Any], object], inputs: Sequence[Any], seconds: float) -> float:
    call(inputs[-1])
    timings: list[float] = []
    turns = cycle(inputs)
    end = time.perf_counter() + seconds
    while (started := time.perf_counter()) < end or len(timings) < 3:
        call(next(turns))
        timings.append(time.perf_counter() - started)
    return 1000 * median(timings)


def figures(case: Case) -> Iterator[tuple[str, Any]]:
    model, quick = likewise.load(case.folder), case.options.quick
    seconds = 0.1 if quick else 1.0
    rows = records(case.unseen(1000))
    peers = {
        "the usual scikit-learn calls": Answerer(case.peer_model),
        "one scikit-learn search": Answerer(case.peer_model, one_search=True),
    }
    for label, peer in peers.items():
        check_agreement(f"{label} ({case})", model.predict(rows[:100]), peer.for_rows(rows[:100]))
    for size, inputs in (("1 row", [[row] for row in rows]), ("1,000 rows", [rows])):
        ours = milliseconds(model.predict, inputs, seconds)
        yield f"`Model.predict`, {size}: ms", ours
        for label, peer in peers.items():
            ratio = milliseconds(peer.for_rows, inputs, seconds) / ours
            yield f"The same, against {label}", f"{figure(ratio)}x"
    yield "`Model.explain`: ms", milliseconds(model.explain, rows, seconds)

    with serving("likewise", case) as server, likewise.Client(server.url, api_key=KEY) as client:
        check_agreement(f"Client ({case})", model.predict(rows), client.predict_batch(rows))
        yield "`Client.predict`: ms", milliseconds(client.predict, rows, seconds)
        yield "`Client.predict_batch`, 1,000 rows: ms", milliseconds(client.predict_batch, [rows], seconds)


def main() -> None:
    options = read_options(__doc__)
    cases = [Case(options, table, tuned=not options.quick) for table in ("wine", "adult")]
    columns = [list(figures(case)) for case in cases]
    print_table(
        "The Python API and the client",
        ["Call", *map(str, cases)],
        ([cells[0][0], *(value for _, value in cells)] for cells in zip(*columns, strict=True)),
    )


if __name__ == "__main__":
    main()

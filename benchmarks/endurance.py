"""A million good and bad requests, and single requests beside full batches.

    python benchmarks/run.py --data FOLDER endurance

One worker with its key on serves the bank table (numbers and categories) with k=5.

The mix is 20,000 seeded requests in turn over 16 connections: singles, small JSON, CSV and V2
batches and explanations, of which about half are then spoilt. Resident memory is read after a
warm-up of one pass, and at the end. Any 5xx or dropped connection fails the suite.

Then wrk sends singles over 4 connections, while 10,000-row batches go back to back over 2 more, to
the tuned adult model. Here the server may use every core, as it does by default.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

from harness.cases import Case, records
from harness.load import CONNECTIONS, csv_batch, json_batch, single, v2_batch, wrk
from harness.processes import Request, serving
from harness.suite import MIB, print_table, read_options, verdict

ODD_CELLS = [None, "", "many", "é" * 300, 1e308, -1, True, [], {"a": 1}]
ODD_BODIES = [b"", b"null", b"[]", b"{}", b'{"features":NaN}', b"\xff\xfe", b"[" * 2000, b'{"rows":[1]}']


def spoilt_row(row: dict[str, Any], chance: random.Random) -> dict[str, Any]:
    name, novel = chance.choice(list(row)), f"new {chance.random()}"
    without = {other: cell for other, cell in row.items() if other != name}
    return chance.choice(
        [without, row | {novel: 1}, row | {name: novel}, row | {name: chance.choice(ODD_CELLS)}]
    )


def spoilt(request: Request, chance: random.Random) -> Request:
    body, at = request.body, chance.randrange(len(request.body))
    changes: list[dict[str, Any]] = [
        {"body": body[:at]},
        {"body": body[:at] + chance.randbytes(1) + body[at + 1 :]},
        {"body": chance.choice(ODD_BODIES)},
        {"path": f"{request.path}/{at}"},
        {"path": f"{request.path}?neighbors={chance.choice(['-1', 'x', '0', '999'])}"},
        {"content_type": chance.choice(["text/csv", "application/json", "image/png"])},
        {"key": f"wrong-{at}"},
    ]
    return request._replace(**chance.choice(changes))


def mix(unseen: pd.DataFrame) -> list[Request]:
    chance = random.Random(0)
    requests = []
    for at, row in enumerate(records(unseen)):
        kind = chance.random()
        if kind < 0.015:
            request = chance.choice([json_batch, csv_batch, v2_batch])(
                unseen[at : at + chance.randint(1, 50)]
            )
        else:
            path = "/explain" if kind < 0.02 else "/predict"
            request = single(spoilt_row(row, chance) if chance.random() < 0.25 else row, path)
        requests.append(spoilt(request, chance) if chance.random() < 0.33 else request)
    return requests


def soak(case: Case) -> bool:
    distinct, count = (2000, 10_000) if case.options.quick else (20_000, 1_000_000)
    requests = mix(case.unseen(distinct))
    with serving("likewise", case) as server:
        warm_up = wrk(server, requests, CONNECTIONS, answers=distinct)
        before = server.resident() / MIB
        run = wrk(server, requests, CONNECTIONS, answers=count)
        after = server.resident() / MIB
    faults = sum(
        number for each in (warm_up, run) for status, number in each.statuses.items() if status >= "500"
    )
    sound = not (faults or run.dropped or warm_up.dropped) and run.answers >= count
    statuses = ", ".join(f"{status}: {number:,}" for status, number in sorted(run.statuses.items()))
    growth = after / before - 1
    targets = f"{verdict('no 5xx', sound)}; {verdict('under 5%', growth < 0.05)}"
    print_table(
        "Good and bad requests",
        ["Requests", "Statuses", "Dropped", "MiB after warm-up", "At the end", "Growth", "Target"],
        [[f"{run.answers:,}", statuses, run.dropped, before, after, f"{growth:.1%}", targets]],
    )
    return sound


def beside_batches(case: Case) -> list[list[Any]]:
    seconds = 2 if case.options.quick else 8
    singles, rows = [single(row) for row in records(case.unseen(2000))], case.unseen(10_000, seed=1)
    table = []
    with serving("likewise", case, one_core=False) as server, ThreadPoolExecutor(1) as beside:
        for kind, batch in (("JSON", json_batch(rows)), ("CSV", csv_batch(rows)), ("V2", v2_batch(rows))):
            server.send(batch).raise_for_status()
            coming = beside.submit(wrk, server, [batch], 2, seconds=seconds, answers=2)
            run, batches = wrk(server, singles, 4, seconds=seconds).all_ok(), coming.result()
            rate = len(rows) * batches.all_ok().answers / batches.seconds
            table.append([case, kind, rate, run.p50_ms, run.p99_ms, verdict("p99 under 50", run.p99_ms < 50)])
    return table


def main() -> None:
    options = read_options(__doc__)
    sound = soak(Case(options, "bank"))
    print_table(
        "Single requests beside 10,000-row batches",
        ["Model", "Batches", "Their rows a second", "Singles' median, ms", "p99, ms", "Target"],
        beside_batches(Case(options, "adult", tuned=not options.quick)),
    )
    if not sound:
        raise SystemExit(f"Some requests failed; see {options.work / 'likewise.log'}")


if __name__ == "__main__":
    main()

"""Time /predict, /predict/batch and V2 against other model servers.

    python benchmarks/run.py --data FOLDER serving

Servers take turns, each with one worker on one core and the others paused; wrk runs on another core.
Likewise has its key and metrics on. The peers have neither, and run the same pipeline in the form that
is fastest for them (see peers/ and harness/peer_model.py). Each must first give Likewise's answers:
class, shares, and every neighbour's row, label, distance, weight and features.

Singles are 2,000 unseen rows in turn over 16 connections. Batches are 1,000 unseen rows each, over
one connection. A figure is the median of five rounds, in each of which every server runs once.
"Batching" is a server's own grouping of concurrent requests. BentoML and LitServe are not timed on
CSV and V2.

Targets are judged against the fastest peer that runs the usual app: predict, predict_proba and
kneighbors. The FastAPI app with one search and a hand-written vote is shown beside it.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import orjson

from harness.agree import Answer, check_agreement, from_tensors
from harness.cases import Case, records
from harness.load import CONNECTIONS, V2_PATH, Load, Speed, csv_batch, in_turns, json_batch, single, v2_batch
from harness.processes import Request, serving
from harness.suite import figure, print_table, read_options, verdict

US, ONE_SEARCH = "Likewise", "FastAPI, one search"
PLAIN_APPS = ["FastAPI, async def", "FastAPI, def"]
SINGLE, BATCH_ROWS, CHECKED_SINGLES = "single", 1000, 10


class Entry(NamedTuple):
    label: str
    work: str
    request: Callable[[Any], Request]  # from a row, or from a frame for a batch
    answers: Callable[[Any], list[Answer]]


def singles(label: str, path: str = "/predict") -> Entry:
    return Entry(label, SINGLE, partial(single, path=path), lambda reply: [reply])


def batches(label: str, prefix: str = "", path: str = "/predict/batch") -> list[Entry]:
    return [
        Entry(label, "JSON", partial(json_batch, path=prefix + path), lambda reply: reply["results"]),
        Entry(label, "CSV", partial(csv_batch, path=prefix + path), lambda reply: reply["results"]),
        Entry(label, "V2", partial(v2_batch, path=prefix + V2_PATH), from_tensors),
    ]


def as_text_tensor(row: dict[str, Any]) -> Request:
    tensor = {"name": "case", "shape": [1], "datatype": "BYTES", "data": [orjson.dumps(row).decode()]}
    return Request.json("/v2/models/batching/infer", {"inputs": [tensor]})


def from_text_tensor(reply: Any) -> list[Answer]:
    return [orjson.loads(text) for text in reply["outputs"][0]["data"]]


SERVERS = {
    "likewise": [singles(US), *batches(US)],
    "fastapi": [
        *(singles(PLAIN_APPS[0]), singles(PLAIN_APPS[1], "/def/predict"), *batches(PLAIN_APPS[0])),
        *(singles(ONE_SEARCH, "/one-search/predict"), *batches(ONE_SEARCH, "/one-search")),
    ],
    "mlserver": [
        singles("MLServer"),
        Entry("MLServer, batching", SINGLE, as_text_tensor, from_text_tensor),
        *batches("MLServer"),
    ],
    "bentoml": [
        singles("BentoML"),
        Entry("BentoML, batching", SINGLE, lambda row: Request.json("/batching", {"rows": [row]}), list),
        batches("BentoML")[0],
    ],
    "litserve": [singles("LitServe, batching"), batches("LitServe", path="/predict")[0]],
}


def measure(case: Case) -> dict[str, dict[str, Speed]]:
    """By work, then by server. Tuned models are timed on singles only."""
    rows, frames = records(case.unseen(2000)), [case.unseen(BATCH_ROWS, seed) for seed in range(1, 5)]
    expected: dict[str, list[Answer]] = {}
    loads: dict[str, dict[str, Load]] = {}
    with ExitStack() as running:
        for name, entries in SERVERS.items():
            print(f"Checking {name} on {case}", file=sys.stderr)
            server = running.enter_context(serving(name, case, PEER_ONE_SEARCH="1"))
            for label, work, request, answers in entries:
                if case.tuned and work != SINGLE:
                    continue
                inputs, checked, connections = (
                    (rows, CHECKED_SINGLES, CONNECTIONS) if work == SINGLE else (frames, 1, 1)
                )
                requests = [request(each) for each in inputs]
                given = [answer for each in requests[:checked] for answer in answers(server.ask(each))]
                check_agreement(f"{label} ({case}, {work})", expected.setdefault(work, given), given)
                loads.setdefault(work, {})[label] = Load(server, requests, connections)
            server.pause()
        return {work: in_turns(each, quick=case.options.quick) for work, each in loads.items()}


def fastest(speeds: dict[str, Speed], among: Callable[[str], bool] = bool) -> str:
    peers = [label for label in speeds if label not in (US, ONE_SEARCH) and among(label)]
    return max(peers, key=lambda label: speeds[label].rate)


def times(speeds: dict[str, Speed], label: str) -> float:
    return speeds[US].rate / speeds[label].rate


def single_ratios(case: Case, speeds: dict[str, Speed]) -> list[Any]:
    best, target = fastest(speeds), 10 if case.tuned else 20
    tail = speeds[best].p99_ms / speeds[US].p99_ms
    plain = times(speeds, fastest(speeds, PLAIN_APPS.__contains__))
    targets = [verdict(f"{target}x", times(speeds, best) >= target)]
    if not case.tuned:
        targets.append(verdict("p99 10x lower", tail > 10))
    if not case.tuned and case.table_name == "wine":
        targets.append(verdict("15x plain FastAPI", plain >= 15))
    unbatched = times(speeds, fastest(speeds, lambda label: "batching" not in label))
    ratios = (times(speeds, best), tail, unbatched, plain, times(speeds, ONE_SEARCH))
    return [case, best, *(f"{figure(ratio)}x" for ratio in ratios), "; ".join(targets)]


def print_singles(results: list[tuple[Case, dict[str, Speed]]]) -> None:
    print_table(
        "`/predict`: requests a second (p99 in ms)",
        ["Server", *(str(case) for case, _ in results)],
        ([label, *(speeds[label] for _, speeds in results)] for label in results[0][1]),
    )
    against = ["Against it", "p99 lower by", "Against the fastest without batching", "Against plain FastAPI"]
    print_table(
        "`/predict`: Likewise's ratios",
        ["Model", "Fastest peer", *against, "Against one search", "Target"],
        (single_ratios(*result) for result in results),
    )


def print_batches(results: list[tuple[str, dict[str, Speed]]]) -> None:
    labels = list(results[0][1])
    print_table(
        f"Batches of {BATCH_ROWS:,}: rows a second",
        ["Work", *labels, "Against the fastest peer", "Against one search", "Target"],
        (
            [
                work,
                *(speeds[label].rate * BATCH_ROWS if label in speeds else "" for label in labels),
                *(f"{figure(times(speeds, label))}x" for label in (fastest(speeds), ONE_SEARCH)),
                verdict("3x", times(speeds, fastest(speeds)) >= 3),
            ]
            for work, speeds in results
        ),
    )


def main() -> None:
    options = read_options(__doc__)
    cases = [Case(options, table, tuned) for tuned in (False, True) for table in ("wine", "adult")]
    results = [(case, measure(case)) for case in (cases[:1] if options.quick else cases)]
    print_singles([(case, works.pop(SINGLE)) for case, works in results])
    print_batches([(f"{case}, {work}", each) for case, works in results for work, each in works.items()])


if __name__ == "__main__":
    main()

"""Time /predict, /predict/batch and V2 against other model servers.

    python benchmarks/run.py --data FOLDER serving

Servers take turns, each with one worker on one core and the others paused; wrk runs on another core.
Likewise has its key and metrics on. The peers have neither. They search once, and run the same model in
the form that is fastest for them (see peers/ and harness/peer_model.py). Each must first give
Likewise's answers: class, shares, and every neighbour's row, label, distance, weight and features.

Singles are 2,000 unseen rows in turn over 16 connections. Batches are 1,000 unseen rows each, over
one connection. A figure is the median of five rounds, in each of which every server runs once.
"Batching" is the grouping of concurrent requests: a model server's own, or written by hand for FastAPI.
The "usual app" runs pipeline.joblib's predict, predict_proba and kneighbors.

Likewise is also timed with an X-Request-ID header and an `id` that differ each time, so that no
request's head repeats; with those and the decision log; and, at k=5, as its first release.
"""

import sys
import uuid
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

US, WITH_IDS, WITH_LOG, RELEASE = OURS = [
    "Likewise",
    "Likewise, ids",
    "Likewise, ids and log",
    "Likewise 0.1.0",
]
USUAL = "FastAPI, usual app"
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


def with_ids(label: str) -> Entry:
    def request(row: dict[str, Any]) -> Request:
        return single(row, id=uuid.uuid4().hex)._replace(request_id=str(uuid.uuid4()))

    return singles(label)._replace(request=request)


SERVERS = [
    ("likewise", {}, [singles(US), with_ids(WITH_IDS), *batches(US)]),
    ("likewise", {"LIKEWISE_LOG_DECISIONS": "true"}, [with_ids(WITH_LOG)]),
    ("release", {}, [singles(RELEASE)]),
    (
        "fastapi",
        {"PEER_USUAL": "1"},
        [
            *(singles(USUAL, "/usual/predict"), *batches(USUAL, "/usual")),
            *(singles("FastAPI"), singles("FastAPI, batching", "/batching/predict"), *batches("FastAPI")),
        ],
    ),
    (
        "mlserver",
        {},
        [Entry("MLServer, batching", SINGLE, as_text_tensor, from_text_tensor), *batches("MLServer")],
    ),
    (
        "bentoml",
        {},
        [Entry("BentoML, batching", SINGLE, lambda row: Request.json("/batching", {"rows": [row]}), list)],
    ),
    ("litserve", {}, [singles("LitServe, batching")]),
]


def measure(case: Case) -> dict[str, dict[str, Speed]]:
    """By work, then by server. Tuned models are timed on singles only."""
    rows, frames = records(case.unseen(2000)), [case.unseen(BATCH_ROWS, seed) for seed in range(1, 5)]
    expected: dict[str, list[Answer]] = {}
    loads: dict[str, dict[str, Load]] = {}
    with ExitStack() as running:
        for name, variables, entries in SERVERS:
            if case.tuned and name == "release":
                continue
            print(f"Checking {name} on {case}", file=sys.stderr)
            server = running.enter_context(serving(name, case, **variables))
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
    return max(
        (label for label in speeds if label not in OURS and among(label)),
        key=lambda label: speeds[label].rate,
    )


def times(speeds: dict[str, Speed], label: str, ours: str = US) -> float:
    return speeds[ours].rate / speeds[label].rate


def single_ratios(case: Case, speeds: dict[str, Speed]) -> dict[str, str]:
    best, server = fastest(speeds), fastest(speeds, lambda label: "FastAPI" not in label)
    target = {"wine": 15, "adult": 40}[case.table_name]
    ratios = {
        "Against the strongest peer": (times(speeds, best), target * case.tuned),
        "The same, with ids": (times(speeds, best, WITH_IDS), 0),
        "The same, with ids and the log": (times(speeds, best, WITH_LOG), 3),
        "Its p99 over ours": (speeds[best].p99_ms / speeds[US].p99_ms, 0),
        "Against the strongest model server": (times(speeds, server), 0),
        "Against the usual app": (times(speeds, USUAL), 0),
    } | ({} if case.tuned else {"Against 0.1.0": (times(speeds, RELEASE), 0.9)})
    return {"Strongest peer": best} | {
        name: f"{figure(ratio)}x" + (f" ({verdict(f'{goal}x', ratio >= goal)})" if goal else "")
        for name, (ratio, goal) in ratios.items()
    }


def print_singles(results: list[tuple[Case, dict[str, Speed]]]) -> None:
    for title, columns in (
        ("requests a second (p99 in ms)", [speeds for _, speeds in results]),
        ("Likewise's ratios", [single_ratios(*result) for result in results]),
    ):
        print_table(
            f"`/predict`: {title}",
            ["", *(str(case) for case, _ in results)],
            ([label, *(column.get(label, "") for column in columns)] for label in columns[0]),
        )


def print_batches(results: list[tuple[str, dict[str, Speed]]]) -> None:
    labels = list(results[0][1])
    print_table(
        f"Batches of {BATCH_ROWS:,}: rows a second",
        ["Work", *labels, "Against the fastest peer", "Against the usual app", "Target"],
        (
            [
                work,
                *(speeds[label].rate * BATCH_ROWS if label in speeds else "" for label in labels),
                *(f"{figure(times(speeds, label))}x" for label in (fastest(speeds), USUAL)),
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

"""Load from wrk, on another core than the server's. Every run ends by itself.

Latencies are wrk's own, which also count the requests that a stalled connection would have sent.
"""

import subprocess
import tempfile
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import orjson
import pandas as pd

from harness.cases import records
from harness.processes import LOAD_CORE, Request, Server
from harness.suite import figure

CONNECTIONS, ROUNDS = 16, 5
V2_PATH = "/v2/models/model/infer"


class Run(NamedTuple):
    statuses: dict[str, int]
    seconds: float  # until the last answer, so that a slow request cut off at the end costs nothing
    p50_ms: float
    p99_ms: float
    dropped: int  # connection errors and timeouts

    @property
    def answers(self) -> int:
        return sum(self.statuses.values())

    def all_ok(self) -> "Run":
        if self.statuses.keys() != {"200"} or self.dropped:
            raise SystemExit(f"Not every request was answered with 200: {self}")
        return self


class Speed(NamedTuple):
    rate: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{figure(self.rate)} ({figure(self.p99_ms)})"


def wrk(
    server: Server, requests: list[Request], connections: int, *, seconds: float = 0, answers: int = 1
) -> Run:
    """Send `requests` in turn, until both `seconds` and `answers` are reached."""
    longest = 120 + answers // 1000
    with tempfile.NamedTemporaryFile() as file:
        for request in requests:
            headers = request.headers | {"Host": "127.0.0.1", "Content-Length": len(request.body)}
            lines = [f"POST {request.path} HTTP/1.1", *(f"{name}: {text}" for name, text in headers.items())]
            raw = "\r\n".join([*lines, "", ""]).encode() + request.body
            file.write(b"%d\n%b" % (len(raw), raw))
        file.flush()
        command = ["taskset", "--cpu-list", LOAD_CORE, "wrk", "-t1", f"-c{connections}", f"-d{longest}s"]
        command += ["--timeout=60s", "--script", Path(__file__).with_suffix(".lua"), server.url]
        output = subprocess.check_output(list(map(str, [*command, "--", file.name, seconds, answers])))
    return Run(**orjson.loads(output.splitlines()[-1]))


class Load(NamedTuple):
    server: Server
    requests: list[Request]
    connections: int = CONNECTIONS

    def run(self, seconds: float) -> Run:
        """For `seconds`, or until two answers a connection. The server is left paused."""
        self.server.resume()
        self.server.ask(self.requests[0])
        run = wrk(*self, seconds=seconds, answers=2 * self.connections).all_ok()
        self.server.ask(self.requests[0])  # waits out what the run left in the queue
        self.server.pause()
        return run


def in_turns(loads: dict[str, Load], *, quick: bool) -> dict[str, Speed]:
    """Medians over rounds, after one to warm up. Taking turns evens out the machine's changing speed."""
    lengths = [0.2, 0.3] if quick else [0.3] + [1] * ROUNDS
    rounds = [[load.run(seconds) for load in loads.values()] for seconds in lengths]
    return {
        label: Speed(median(run.answers / run.seconds for run in runs), median(run.p99_ms for run in runs))
        for label, *runs in zip(loads, *rounds[1:], strict=True)
    }


def single(row: dict[str, Any], path: str = "/predict", **more: Any) -> Request:
    return Request.json(path, {"features": row, **more})


def json_batch(rows: pd.DataFrame, path: str = "/predict/batch") -> Request:
    return Request.json(path, {"rows": records(rows)})


def csv_batch(rows: pd.DataFrame, path: str = "/predict/batch") -> Request:
    return Request(path, rows.to_csv(index=False).encode(), "text/csv")


def v2_batch(rows: pd.DataFrame, path: str = V2_PATH) -> Request:
    """One JSON tensor a column."""
    inputs = [
        {
            "name": name,
            "shape": [len(rows)],
            "datatype": {"f": "FP64", "i": "INT64"}.get(cells.dtype.kind, "BYTES"),
            "data": cells.tolist(),
        }
        for name, cells in rows.items()
    ]
    return Request.json(path, {"inputs": inputs})

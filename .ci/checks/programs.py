"""Running programs for the deployment checks. Every server listens on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ["CI_TOOLS"])  # set by .ci/tools.sh
CLUSTER_TOOLS = TOOLS / "cluster_tools" / "bin"
LIKEWISE = [sys.executable, "-m", "likewise"]
QUICKLY = ["--k=5", "--metric=euclidean", "--weights=distance", "--scaler=standard", "--no-report"]
CASE = {"length": 0.4, "width": 12.5, "colour": "red"}
WINE = {
    **{"alcohol": 14.23, "malic_acid": 1.71, "ash": 2.43, "alcalinity_of_ash": 15.6, "magnesium": 127},
    **{"total_phenols": 2.8, "flavanoids": 3.06, "nonflavanoid_phenols": 0.28, "proanthocyanins": 2.29},
    **{"color_intensity": 5.64, "hue": 1.04, "od280/od315_of_diluted_wines": 3.92, "proline": 1065},
}


def make_table(rows=300, seed=0):
    random = np.random.default_rng(seed)
    length, width = random.normal(0, 1, rows).round(3), random.normal(10, 3, rows).round(3)
    colour = random.choice(["red", "green", "blåbär"], rows)
    label = np.where(length + (width - 10) / 3 + (colour == "red") > 0.3, "keep", "drop")
    return pd.DataFrame({"length": length, "width": width, "colour": colour, "label": label})


def _environment(extra):
    own = {
        name: value for name, value in os.environ.items() if not name.startswith(("LIKEWISE_", "PYTHONPATH"))
    }
    return own | {"no_proxy": "127.0.0.1"} | (extra or {})


def run(*command, env=None, ok=True, **options):
    result = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        env=_environment(env),
        timeout=1800,
        **options,
    )
    assert (result.returncode == 0) == ok, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result


def free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports


@dataclass
class Running:
    process: subprocess.Popen
    log: Path

    def wait_until(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if condition():
                    return
            time.sleep(0.2)
        pytest.fail(f"Waited in vain for {self.process.args}\n{self.log.read_text()[-4000:]}")


@contextmanager
def started(command, log, env=None):
    """Run a program for the length of the block, then end it and its children."""
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=_environment(env),
            cwd=log.parent,
        )
    try:
        yield Running(process, log)
    finally:
        if process.poll() is None:
            children = psutil.Process(process.pid).children(recursive=True)
            _signal([process, *children], signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            _signal([process, *children], signal.SIGKILL)
            process.wait()


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def serving(command, port, log, env=None, key=None):
    """A started service and a client for it, once it is ready."""
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    with (
        started(command, log, env) as running,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        ) as http,
    ):
        running.wait_until(lambda: http.get("/ready").is_success)
        yield running, http


def predict(http, case):
    return http.post("/predict", json={"features": case}).raise_for_status().json()

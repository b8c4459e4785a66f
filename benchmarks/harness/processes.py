"""Starting and stopping Likewise and its peers, on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import orjson
import psutil

from harness.cases import Case, records, release_source
from harness.suite import Options

KEY = secrets.token_hex(16)
LOAD_CORE, *_, SERVER_CORE = sorted(os.sched_getaffinity(0))
LIKEWISE = [sys.executable, "-m", "likewise"]
ON_ONE_CORE = [
    *("env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", "POLARS_MAX_THREADS=1"),
    *("taskset", "--cpu-list", str(SERVER_CORE)),
]
ENVIRONMENT = os.environ | {
    "PYTHONPATH": str(Path(__file__).resolve().parents[1]),
    "LIKEWISE_API_KEY": KEY,
    "BENTOML_DO_NOT_TRACK": "True",
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
}
_START_SECONDS = 300  # the first start compiles


class Request(NamedTuple):
    path: str
    body: bytes
    content_type: str = "application/json"
    key: str = KEY
    request_id: str = ""

    @classmethod
    def json(cls, path: str, content: Any) -> "Request":
        return cls(path, orjson.dumps(content))

    @property
    def headers(self) -> dict[str, str]:
        headers = {"Content-Type": self.content_type, "Authorization": f"Bearer {self.key}"}
        return headers | {"X-Request-ID": self.request_id} if self.request_id else headers


@dataclass
class Server:
    url: str
    process: psutil.Popen
    http: httpx.Client
    start_seconds: float = 0.0  # from launch to the first answer

    def send(self, request: Request) -> httpx.Response:
        return self.http.post(request.path, content=request.body, headers=request.headers)

    def ask(self, request: Request) -> Any:
        return orjson.loads(self.send(request).raise_for_status().content)

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def pause(self) -> None:
        """Some servers poll while idle, on the core that the next one needs."""
        for each in self.processes():
            each.suspend()

    def resume(self) -> None:
        for each in self.processes():
            each.resume()

    def resident(self) -> int:
        return sum(each.memory_info().rss for each in self.processes())


def peer_python(options: Options, name: str) -> str:
    return str(options.work / "envs" / name / "bin" / "python")


@contextmanager
def serving(name: str, case: Case, *, one_core: bool = True, **variables: str) -> Iterator[Server]:
    """Run "likewise", its first "release" or a peer on `case`, from its first answer on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if name in ("likewise", "release"):
        folder = case.folder if name == "likewise" else case.release_folder
        command = [*LIKEWISE, "serve", str(folder), "--host", "127.0.0.1", "--port", str(port)]
        variables |= {} if name == "likewise" else {"PYTHONPATH": str(release_source(case.options))}
    else:
        command = [peer_python(case.options, name), "-m", f"peers.{name}_app"]
        variables |= {"PEER_MODEL": str(case.peer_model), "PEER_PORT": str(port)}
    first = Request.json("/predict", {"features": records(case.unseen(1))[0]})
    log, url = case.options.work / f"{name}.log", f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as scratch,
        log.open("w") as output,
        httpx.Client(base_url=url, timeout=120, trust_env=False, headers={"Connection": "close"}) as http,
    ):
        started = time.perf_counter()
        process = psutil.Popen(
            [*ON_ONE_CORE, *command] if one_core else command,
            env=ENVIRONMENT | variables | {"BENTOML_HOME": scratch},
            cwd=scratch,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        server = Server(url, process, http)
        try:
            while not _answers(server, first):
                if process.poll() is not None or time.perf_counter() - started > _START_SECONDS:
                    raise SystemExit(f"{name} did not start; see {log}")
                time.sleep(0.01)
            server.start_seconds = time.perf_counter() - started
            yield server
        finally:
            _stop(server)


def _answers(server: Server, request: Request) -> bool:
    try:
        return server.send(request).is_success
    except httpx.TransportError:
        return False


def _stop(server: Server) -> None:
    if server.process.poll() is not None:
        return
    family = server.processes()
    server.resume()
    server.process.terminate()
    with suppress(psutil.TimeoutExpired):
        server.process.wait(3)
    for each in family:
        with suppress(psutil.NoSuchProcess):
            each.kill()

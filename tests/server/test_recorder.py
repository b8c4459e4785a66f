"""A decision is sent only once it is stored: through crashes, and a database that is away or full."""

import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import psutil
import pytest

from conftest import CASE, run
from likewise.storage.decision_log import DecisionLog
from likewise.storage.row_log import RowLog
from server.helpers import (
    ONE,
    WRITE_KEY,
    WRITING,
    away,
    holding,
    record,
    train_with_ids,
    wait_until,
    workers_started,
)

INPUTS = [{"name": name, "shape": [1], "datatype": "BYTES", "data": [cell]} for name, cell in CASE.items()]
WAYS = [  # the shortcut, the ordinary route, and the rest
    ("/predict", ONE),
    ("/predict", ONE | {"k": 3}),
    ("/predict/batch", {"rows": [CASE] * 300}),
    ("/explain", ONE),
    ("/v2/models/model/infer", {"inputs": INPUTS}),
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train_with_ids(tmp_path_factory.mktemp("recorded") / "model")


@pytest.fixture
def root(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")


def names_in(reply):
    content = reply.raise_for_status().json()
    if "outputs" in content:
        return content["outputs"][-1]["data"]
    return [answer["decision"] for answer in content.get("results", [content])]


def statuses(server):
    replies = [server.http.post(path, json=body) for path, body in WAYS]
    assert all(
        each.is_success or ("retry-after" in each.headers and "votes" not in each.text) for each in replies
    )
    return {each.status_code for each in replies}


def logged(root, url=None):
    with closing(DecisionLog.beside(RowLog(root, url))) as log:
        return {each.name for each in log.all()}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_every_answer_received_outlives_a_kill_of_two_workers_under_load(root, serve, database, request):
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else ""
    server = serve(root, "--workers=2", "--log-decisions", env=WRITE_KEY | {"LIKEWISE_DATABASE_URL": url})
    wait_until(lambda: workers_started(server) == 2)
    ways = WAYS + WAYS[:1] * 7
    received = [[] for _ in ways]

    def ask_until_killed(way, names):
        with (
            httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http,
            suppress(httpx.TransportError),
        ):
            for _ in range(100_000):
                names.append(names_in(http.post(way[0], json=way[1])))

    with ThreadPoolExecutor(len(ways)) as pool:
        parent = psutil.Process(server.process.pid)
        try:
            asking = pool.map(ask_until_killed, ways, received)
            for id in range(5):  # row changes and readers get their turns too
                server.http.put(f"/rows/{id}", json=record(id), headers=WRITING).raise_for_status()
                server.http.get("/decisions").raise_for_status()
            wait_until(lambda: min(map(len, received)) >= 5 and len(received[0]) >= 50)
        finally:
            for process in [parent, *parent.children()]:
                process.kill()
        list(asking)
    server.stop()
    names = [name for replies in received for reply in replies for name in reply]
    assert len(set(names)) == len(names)
    assert set(names) <= logged(root, url)


def test_while_postgresql_is_away_only_dry_runs_are_answered(root, serve, postgres_server, postgres_url):
    server = serve(root, "--log-decisions", env={"LIKEWISE_DATABASE_URL": postgres_url})
    assert statuses(server) == {200}
    with away(postgres_server, postgres_url):
        assert statuses(server) == {503}
        assert server.http.post("/predict", json=ONE | {"dry_run": True}).is_success
        assert server.http.get("/metrics").is_success
        assert server.http.get("/decisions").status_code == 503
    assert statuses(server) == {200}
    assert server.log.read_text().count("Decisions cannot be stored") == 1


def test_a_full_locked_or_deleted_sqlite_file_gives_503(root, serve):
    server = serve(root, "--log-decisions")
    assert statuses(server) == {200}
    before = logged(root)
    usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, usual[1]))  # no write gets further
    assert statuses(server) == {503}
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
    assert logged(root) == before
    with closing(sqlite3.connect(root / "decisions.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert server.http.post("/predict", json=ONE).status_code == 503
    assert statuses(server) == {200}
    assert {path.stat().st_mode & 0o777 for path in root.glob("decisions.db*") if path.stat().st_size} == {
        0o660
    }
    (root / "decisions.db").unlink()
    assert statuses(server) == {503}


def test_decisions_expire_only_when_told_to_and_move_to_postgresql(root, serve, postgres_url):
    server = serve(root, env={"LIKEWISE_LOG_DECISIONS": "1", "LIKEWISE_KEEP_DAYS": ""} | WRITE_KEY)
    answer = server.http.post("/explain?notice=true", json=ONE | {"id": "cy@x.example"}).json()
    path = f"/decisions/{answer['decision']}"
    server.http.post(f"{path}/outcome", json={"label": "no"}, headers=WRITING).raise_for_status()
    before = server.http.get(path).json()
    server.stop()

    moved, env = shutil.copytree(root, root.with_name("moved")), {"LIKEWISE_DATABASE_URL": postgres_url}
    assert "rows move" in run("monitor", moved, env=env, ok=False).stderr
    run("rows", "move", moved, env=env)
    assert not list(moved.glob("decisions.db*"))
    server = serve(moved, "--log-decisions", "--keep-days=1", env=env)
    assert server.http.get(path).json() == before
    assert server.http.get(path, headers={"accept": "text/html"}).text == answer["notice"]

    server = serve(root, "--log-decisions", "--keep-days=0.00001")
    wait_until(lambda: server.http.get(path).status_code == 404 and not holding(root, "cy@x.example"))


def test_a_log_needs_a_model_folder(root):
    (pipeline,) = root.glob("*/pipeline.joblib")
    assert "model folder" in run("serve", pipeline, "--log-decisions", "--workers=2", ok=False).stderr
    assert "--log-decisions" in run("serve", root, "--keep-days=3", ok=False).stderr

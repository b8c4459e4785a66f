"""Row changes across workers, machines, swaps, purges, crashes and a database that is away."""

import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import httpx

import likewise
from conftest import CASE, run
from server.helpers import (
    QUICK,
    WRITE_KEY,
    WRITING,
    away,
    metric,
    nearest,
    record,
    train_with_ids,
    wait_until,
    workers_started,
)


def connect(server):
    return httpx.Client(base_url=server.url, headers=WRITING, timeout=60, trust_env=False)


def put(server, id, **cells):
    return server.http.put(f"/rows/{id}", json=record(id, **cells), headers=WRITING)


def revision(http):
    return http.post("/predict", json={"features": CASE}).json()["model"]["revision"]


def test_the_next_request_sees_a_write_whichever_process_made_it(tmp_path, serve):
    server = serve(root := train_with_ids(tmp_path), "--workers=2", env=WRITE_KEY)
    wait_until(lambda: workers_started(server) == 2)
    outside = likewise.load(root)
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(8)]
        for written in range(1, 31):
            if written % 2:  # the first of these makes the database
                outside.add([record(written)])
            else:
                put(server, written).raise_for_status()
            assert [revision(http) for http in connections] == [written] * 8
    described = server.http.get("/model").json()
    assert (described["rows_changed"], described["retrain_due"]) == (30, True)
    assert metric(server, "retrain_due") == 1


def test_changes_outlive_a_swap_and_a_rollback_and_a_purge_reaches_the_workers_copy(tmp_path, serve):
    root, scratch = train_with_ids(tmp_path / "model"), tmp_path / "scratch"
    first = likewise.load(root).version
    scratch.mkdir()
    server = serve(root, "--workers=2", env=WRITE_KEY | QUICK | {"TMPDIR": str(scratch)})
    wait_until(lambda: workers_started(server) == 2)
    put(server, "added")
    server.http.delete("/rows/c-117", headers=WRITING).raise_for_status()

    def after_swaps(count):
        wait_until(lambda: metric(server, "model_swaps_total") == 2 * count)
        assert nearest(server, CASE)["id"] == "added"
        assert server.http.get("/rows/c-117").status_code == 404

    def copied():
        return any(b'"c-117"' in path.read_bytes() for path in scratch.rglob("*.npy"))

    likewise.retrain(root, k=7, promote=True)
    after_swaps(1)
    run("use", root, first)
    after_swaps(2)
    assert copied()
    likewise.purge(root)
    after_swaps(3)
    assert not copied()


def test_a_killed_server_loses_no_acknowledged_batch_and_leaves_none_half_made(tmp_path, serve):
    root, acknowledged, numbers = train_with_ids(tmp_path), set(), itertools.count()

    def write_until_killed(server):
        with connect(server) as http, suppress(httpx.TransportError):
            while (batch := next(numbers)) < 5000:
                rows = [record(f"{batch}-{each}") for each in range(20)]
                http.post("/rows", json={"rows": rows}).raise_for_status()
                acknowledged.add(batch)

    for enough in (10, 25):
        server = serve(root, env=WRITE_KEY)
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(write_until_killed, server) for _ in range(3)]
            wait_until(lambda enough=enough: len(acknowledged) >= enough)
            server.process.kill()
        assert [each.result() for each in writers] == [None] * 3
        server.stop()
    rows = likewise.load(root).snapshot.rows
    for batch in range(next(numbers)):
        kept = sum(rows.find(f"{batch}-{each}") is not None for each in range(20))
        assert kept == 20 or (kept == 0 and batch not in acknowledged)


def test_two_machines_share_postgresql_and_predict_on_without_it(
    tmp_path, serve, postgres_server, postgres_url
):
    env = WRITE_KEY | {"LIKEWISE_DATABASE_URL": postgres_url}
    root = train_with_ids(tmp_path / "one" / "model")
    elsewhere = shutil.copytree(root, tmp_path / "two" / "model")
    one, two = serve(root, env=env), serve(elsewhere, env=env)

    def write(server, name):
        with connect(server) as http:
            ids = [id for each in range(15) for id in (f"{name}-{each}", "contested")]
            return [http.put(f"/rows/{id}", json=record(id, age=20 + at)).json() for at, id in enumerate(ids)]

    with ThreadPoolExecutor() as pool:
        receipts = [each for part in pool.map(write, [one, two] * 2, "abcd") for each in part]
    assert sorted(each["revision"] for each in receipts) == list(range(1, 121))
    assert (
        len({each["row"] for each in receipts}) == len({(each["id"], each["row"]) for each in receipts}) == 61
    )
    wait_until(lambda: revision(one.http) == revision(two.http) == 120)
    answers = [each.http.post("/predict", json={"features": CASE}).json() for each in (one, two)]
    assert answers[0] == answers[1]

    with away(postgres_server, postgres_url):
        refusal = put(one, "late")
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        wait_until(lambda: metric(one, "rows_stale") == 1)
        assert one.http.post("/predict", json={"features": CASE}).json() == answers[0]
        starting = run("serve", root, "--port=0", env=env, ok=False).stderr
        assert "database" in starting
        password = urlsplit(postgres_url).password
        assert password not in refusal.text + starting + one.log.read_text()
    assert put(one, "late").json()["revision"] == 121
    wait_until(lambda: revision(two.http) == 121 and metric(one, "rows_stale") == 0)

"""Restores, deleted versions and lost workers, under a running service."""

import json
import shutil
import subprocess
import sys

import httpx
import psutil
import pytest

import likewise
from conftest import CASE, PINNED, make_customers
from server.helpers import (
    QUICK,
    metric,
    wait_until,
    workers_started,
)


@pytest.fixture
def root(customers_model, tmp_path):
    return shutil.copytree(customers_model, tmp_path / "customers")


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


def version_of(root):
    return root / (root / "current").read_text().strip()


def workers_of(server, started=2):
    wait_until(lambda: workers_started(server) == started)
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "spawn_main" in " ".join(child.cmdline())]


def answers(server):
    """From new connections, so that every worker gets some."""
    options = {"json": {"features": CASE}, "headers": {"connection": "close"}}
    return [server.http.post("/predict", **options).json() for _ in range(20)]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_restore_over_the_folder_changes_no_answer(root, customers_model, serve, workers):
    server = serve(root, f"--workers={workers}", env=QUICK)
    workers_of(server, workers)
    expected = answers(server)
    for path in version_of(root).iterdir():
        path.write_bytes(b"")  # as `cp` begins
    assert answers(server) == expected
    shutil.copytree(customers_model, root, dirs_exist_ok=True)
    assert answers(server) == expected and workers_started(server) == workers


def test_a_loaded_model_outlives_its_files(root):
    program = (
        "import json, pathlib, sys, likewise; model = likewise.load(sys.argv[1])\n"
        "for path in pathlib.Path(sys.argv[1]).rglob('*.npy'): path.write_bytes(b'')\n"
        f"print(json.dumps(model.predict({CASE})))"
    )
    expected = likewise.load(root).predict(CASE)
    assert json.loads(subprocess.check_output([sys.executable, "-c", program, root])) == expected


def test_workers_share_one_copy_of_the_version_in_service_only(root, scratch, serve):
    server = serve(root, "--workers=2", env=QUICK | {"TMPDIR": str(scratch)})
    workers = workers_of(server)
    model = likewise.train(make_customers(seed=1), "bought", out=root, promote=True, **PINNED)
    wait_until(lambda: metric(server, "model_swaps_total") == 2)
    (copy,) = scratch.rglob("values.npy")
    assert copy.parent.name == model.version
    assert all(str(copy) in {each.path for each in worker.memory_maps()} for worker in workers)
    server.stop()
    assert not list(scratch.iterdir())


def test_a_stopped_and_killed_worker_comes_back_though_its_version_is_gone(root, serve):
    server = serve(root, "--workers=2", env={"LIKEWISE_STOP_TIMEOUT": "1"})
    stuck, killed = workers_of(server)
    expected = answers(server)
    shutil.rmtree(version_of(root))
    stuck.suspend()
    killed.suspend()
    killed.kill()
    workers_of(server, 3)
    assert answers(server) == expected
    server.stop()
    assert server.process.returncode == 0 and not stuck.is_running()


def test_the_service_ends_if_no_worker_can_start(root, scratch, serve):
    server = serve(root, "--workers=2", env={"TMPDIR": str(scratch)})
    workers = workers_of(server)
    for path in [*root.rglob("values.npy"), *scratch.rglob("values.npy")]:
        path.unlink()
    for worker in workers:
        worker.kill()
    server.process.communicate(timeout=60)
    server.http.close()
    assert server.process.returncode == 1 and "No worker can start" in server.log.read_text()


def test_a_killed_service_frees_its_port_and_the_next_removes_its_rows(root, scratch, serve):
    server = serve(root, "--workers=2", env={"TMPDIR": str(scratch)})
    workers_of(server)
    (copy,) = scratch.rglob("values.npy")
    server.process.kill()
    server.process.communicate(timeout=60)  # the workers hold its output open while they live
    server.http.close()
    with pytest.raises(httpx.ConnectError):
        httpx.get(server.url, trust_env=False)
    serve(root, "--workers=2", env={"TMPDIR": str(scratch)})
    assert not copy.exists()


def test_a_lost_report_is_not_blamed_on_training(tmp_path, serve):
    likewise.train(make_customers(60), "bought", out=tmp_path, **PINNED | {"no_report": False})
    http = serve(tmp_path).http
    assert http.get("/report").status_code == 200
    (version_of(tmp_path) / "report.html").write_text("<html")
    assert "deleted or changed" in http.get("/report").json()["detail"]
    shutil.rmtree(version_of(tmp_path))
    assert "deleted or changed" in http.get("/report").json()["detail"]

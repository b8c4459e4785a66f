"""Live updates, workers and stopping."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx

import likewise
from conftest import CASE, PINNED, make_customers
from server.helpers import (
    QUICK,
    metric,
    wait_until,
    workers_started,
)


def test_swaps_and_a_broken_version_under_load_fail_no_request(tmp_path, serve):
    models = [
        likewise.train(make_customers(), "bought", out=tmp_path, promote=True, **PINNED | {"k": k})
        for k in (9, 3, 7)
    ]
    (tmp_path / models[0].version / "values.npy").write_bytes(b"broken")
    expected = {model.version: model.predict(CASE)[0] for model in models[1:]}
    server = serve(tmp_path, "--workers=2", env=QUICK)
    wait_until(lambda: workers_started(server) == 2)
    done = threading.Event()

    def load(batch):
        seen = []
        with httpx.Client(
            base_url=server.url, timeout=60, headers={"connection": "close"}, trust_env=False
        ) as http:
            while not done.is_set() and len(seen) < 100_000:
                if batch:
                    answers = http.post("/predict/batch", json={"rows": [CASE] * 600}).json()["results"]
                else:
                    answers = [http.post("/predict", json={"features": CASE}).json()]
                seen.append(answers[0]["model"]["version"])
                assert answers == [expected[seen[-1]]] * len(answers)
        return seen

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, batch) for batch in (False, False, True)]
        try:
            for swap in range(1, 21):
                models[2 - swap % 2].save(tmp_path, promote=True)
                wait_until(lambda swap=swap: metric(server, "model_swaps_total") == 2 * swap)
            (tmp_path / "current").write_text(models[0].version)
            wait_until(
                lambda: (
                    metric(server, "model_load_failures_total") >= 2
                    and "values.npy" in server.log.read_text()
                )
            )
        finally:
            done.set()
    singles, more_singles, batches = (each.result() for each in loads)
    assert set(singles) == expected.keys()
    assert metric(server, "model_info") == metric(server, "model_info", version=models[2].version) == 1
    assert metric(server, "predictions_total") == len(singles) + len(more_singles) + 600 * len(batches)


def test_a_swap_brings_its_own_columns_and_openapi(tmp_path, serve):
    likewise.train(make_customers(), "bought", out=tmp_path, **PINNED)
    http = serve(tmp_path, env=QUICK).http

    def required():
        return http.get("/openapi.json").json()["components"]["schemas"]["Features"]["required"]

    assert required() == list(CASE)
    likewise.train(make_customers()[["age", "bought"]], "bought", out=tmp_path, promote=True, **PINNED)
    wait_until(lambda: required() == ["age"])
    assert http.post("/predict", json={"features": {"age": 30}}).status_code == 200


def test_sigterm_finishes_the_request_in_hand(customers_model, serve):
    server = serve(customers_model)
    body = json.dumps({"features": CASE}).encode()
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30) as connection:
        head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        head += f"Content-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode())
        assert b" 100 " in connection.recv(100)
        server.process.terminate()
        wait_until(lambda: "Waiting for connections" in server.log.read_text())
        connection.sendall(body)
        with connection.makefile("rb") as reply:
            assert b'"prediction"' in reply.read()
    server.http.close()
    server.process.communicate(timeout=60)
    assert server.process.returncode == 0

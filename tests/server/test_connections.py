"""Clients that send too much, leave, stop reading, half-close or speak HTTP/1.0."""

import json
import os
import socket
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from test_reloader import metric, wait_until

from conftest import CASE, start_server

ONE, MANY = {"features": CASE}, {"rows": [CASE] * 10_000}


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model, "--no-auth", "--body-timeout=1")


def request(path, content, version="1.1", headers=""):
    body = json.dumps(content)
    head = f"POST {path} HTTP/{version}\r\nhost: localhost\r\n{headers}content-length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


def sent(server, data):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    connection.settimeout(30)
    connection.connect(("127.0.0.1", urlsplit(server.url).port))
    connection.sendall(data)
    return connection


def read_all(connection):
    with connection, connection.makefile("rb") as stream:
        return stream.read()


@pytest.mark.parametrize("route", ["/predict", "/predict/batch", "/explain"])
def test_answers_are_not_to_be_stored_or_sniffed(server, route):
    content = MANY if "batch" in route else ONE
    in_one_piece = read_all(sent(server, request(route, content) + request("/none", {}, "1.0")))
    head = in_one_piece.partition(b"\r\n\r\n")[0]
    assert b" 200 " in head and b"cache-control: no-store" in head and b"options: nosniff" in head


@pytest.mark.parametrize(
    ("route", "content"), [("/predict", ONE), ("/predict/batch", {"rows": [CASE]}), ("/predict/batch", MANY)]
)
def test_an_unknown_field_is_refused(server, route, content):
    reply = read_all(sent(server, request(route, content | {"threshold": 0.9}) + request("/none", {}, "1.0")))
    assert reply.startswith(b"HTTP/1.1 422") and b'"loc": ["body", "threshold"]' in reply


@pytest.mark.parametrize("size", [70_000, 5_000_000])
def test_a_head_past_the_limit_is_refused(server, size):
    for raw in (
        request("/predict", ONE, headers=f"cookie: {'x' * size}\r\n"),
        request("/health", {}, headers="a: b\r\n" * (size // 6)),
        request("/" + "x" * size, {}),
        b"GET /health HTTP/1.1\r\ncookie: " + b"x" * size,  # and no end
    ):
        with sent(server, raw) as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 431")


def test_a_long_head_within_the_limit_is_answered_again_and_again(server):
    for _ in range(3):
        reply = server.http.post(
            "/predict/batch", json={"rows": [CASE] * 900}, headers={"cookie": "x" * 60_000}
        )
        assert reply.status_code == 200


def test_http_1_0_gets_a_batch_without_chunks(server):
    head, _, body = read_all(sent(server, request("/predict/batch", MANY, "1.0"))).partition(b"\r\n\r\n")
    assert b"chunked" not in head and len(json.loads(body)["results"]) == 10_000


@pytest.mark.parametrize("route", ["/predict", "/explain"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_client_that_has_finished_sending_gets_its_replies(server, route, count):
    expected = server.http.post(route, json=ONE).json()["votes"]
    connection = sent(server, request(route, ONE) * count)
    connection.shutdown(socket.SHUT_WR)
    before, *replies = read_all(connection).split(b"HTTP/1.1 200 OK\r\n")
    bodies = [json.loads(reply.partition(b"\r\n\r\n")[2]) for reply in replies]
    assert not before and [body["votes"] for body in bodies] == [expected] * count


@pytest.mark.parametrize(
    "raw",
    [request("/predict/batch", MANY), b"GET /docs/swagger-ui-bundle.js HTTP/1.1\r\n\r\n" * 20],
    ids=[1, 2],
)
def test_a_client_that_stops_reading_is_cut_off(server, raw):
    with sent(server, raw) as connection:
        connection.recv(1)
        process, address = psutil.Process(server.process.pid), connection.getsockname()
        wait_until(lambda: all(each.raddr != address for each in process.net_connections()))


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_does_not_wait_for_ever(serve, customers_model, workers):
    server = serve(
        customers_model, f"--workers={workers}", "--body-timeout=600", env={"LIKEWISE_STOP_TIMEOUT": "1"}
    )
    with sent(server, request("/predict/batch", MANY)) as connection:
        connection.recv(1)
        server.stop()
    assert server.process.returncode == 0


# A server whose explanations wait for a file, and whose second slice of a batch fails.
RIGGED = """
import pathlib, sys, time
from likewise.server.version import Version
from likewise.cli import main
from likewise.explain.explainer import Explainer

gate, explain, answer = pathlib.Path(sys.argv.pop(1)), Explainer.explain, Version.answer

def held(*arguments, **options):
    while not gate.exists():
        time.sleep(0.01)
    return explain(*arguments, **options)

def failing(self, values, *rest, **options):
    if values[-1, 0] == 77:
        raise MemoryError
    return answer(self, values, *rest, **options)

Explainer.explain, Version.answer = held, failing
main()
"""


@pytest.fixture
def rigged(customers_model, tmp_path):
    command = [sys.executable, "-c", RIGGED, tmp_path / "go", "serve", customers_model]
    server = start_server(command, tmp_path / "log", {"LIKEWISE_MAX_EXPLANATIONS": "200"})
    yield server
    (tmp_path / "go").touch()
    server.stop()


def test_explanations_queue_apart_within_a_bound_and_not_for_clients_that_left(rigged, tmp_path):
    with ExitStack() as stack:
        for _ in range(205):
            stack.enter_context(sent(rigged, request("/explain", ONE)))
        wait_until(lambda: metric(rigged, "requests_total", route="/explain", status="503") == 5)
        far = {"features": CASE | {"age": 1e9}}  # which is answered off the event loop
        assert rigged.http.post("/predict", json=far).status_code == 200
        assert rigged.http.post("/predict/batch", json=MANY).status_code == 200
    wait_until(lambda: metric(rigged, "requests_total", route="/explain", status="499") == 200)
    (tmp_path / "go").touch()
    assert rigged.http.post("/explain", json=ONE).status_code == 200
    assert metric(rigged, "predictions_total") - 10_002 <= os.cpu_count()  # those already begun


def test_a_batch_that_fails_part_way_counts_as_a_failure(rigged):
    with pytest.raises(httpx.RemoteProtocolError):
        rigged.http.post("/predict/batch", json={"rows": [CASE] * 9_999 + [CASE | {"age": 77}]})
    assert metric(rigged, "requests_total", route="/predict/batch") == 1
    assert metric(rigged, "requests_total", route="/predict/batch", status="500") == 1

"""Clients that send too much, leave, stop reading, half-close or speak HTTP/1.0."""

import json
import socket

import psutil
import pytest

from conftest import CASE
from server.helpers import (
    MANY,
    ONE,
    read_all,
    request,
    sent,
    wait_until,
)


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model, "--no-auth", "--body-timeout=1")


@pytest.mark.parametrize("route", ["/predict", "/predict/batch", "/explain"])
def test_answers_are_not_to_be_stored_or_sniffed(server, route):
    content = MANY if "batch" in route else ONE
    in_one_piece = read_all(sent(server, request(route, content) + request("/none", {}, "1.0")))
    head = in_one_piece.partition(b"\r\n\r\n")[0]
    assert b" 200 " in head and b"cache-control: no-store" in head and b"options: nosniff" in head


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

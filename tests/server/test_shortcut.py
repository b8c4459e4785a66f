"""The quick ways through the service must answer as the general one does."""

import json
import socket
from contextlib import contextmanager
from http.client import parse_headers
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likewise
from conftest import CASE

KEYS = {"LIKEWISE_API_KEY": "full-key-0123456789", "LIKEWISE_RESTRICTED_KEY": "restricted-0123456789"}


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model)


def request(case, path="/predict", **headers):
    body = json.dumps({"features": case})
    lines = [f"{name}: {value}\r\n" for name, value in ({"host": "localhost"} | headers).items()]
    return f"POST {path} HTTP/1.1\r\n{''.join(lines)}content-length: {len(body)}\r\n\r\n{body}".encode()


@contextmanager
def connected(server):
    """A function that sends bytes, and one that reads the next reply's status and JSON."""
    address = ("127.0.0.1", urlsplit(server.url).port)
    with socket.create_connection(address, timeout=30) as connection, connection.makefile("rb") as stream:

        def receive():
            status = int(stream.readline().split()[1])
            return status, json.loads(stream.read(int(parse_headers(stream)["content-length"])))

        yield connection.sendall, receive


def test_requests_in_one_piece_in_parts_and_pipelined_get_the_same_answers(server):
    cases = [CASE | {"age": age} for age in [20, 30, [], 50, 60]]  # all with the same head
    replies = (server.http.post("/predict", json={"features": case}) for case in cases)
    expected = [(reply.status_code, reply.json()) for reply in replies]
    with connected(server) as (send, receive):
        for cut in (0, 10, -10):
            for case, reply in zip(cases, expected, strict=True):
                send(request(case)[:cut])
                server.http.get("/health")  # so that the first part is read on its own
                send(request(case)[cut:])
                assert receive() == reply
        send(request(cases[0], connection="Upgrade, HTTP2-Settings", upgrade="h2c"))
        assert receive() == expected[0]
        send(b"".join(map(request, cases)) + request(CASE, host="evil.example"))
        assert [receive() for _ in cases] == expected
        assert receive()[0] == 403


def test_a_body_that_looks_like_an_earlier_request_is_only_a_body(server):
    with connected(server) as (send, receive):
        send(request(CASE))
        assert receive()[0] == 200
        send(b"POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % len(request(CASE)))
        server.http.get("/health")
        send(request(CASE))
        assert receive()[0] == 422


def test_each_request_on_a_connection_stands_on_its_own_key(serve, customers_model):
    full, restricted = (f"Bearer {key}" for key in KEYS.values())
    turns = [
        (request(CASE, authorization=full), 200, 5),
        (request(CASE, authorization=full[:-1] + "x"), 401, 0),
        (request(CASE, "/predict?neighbors=0", authorization=restricted), 200, 0),
        (request(CASE, authorization=restricted), 403, 0),
        (request(CASE), 401, 0),
    ]
    server = serve(customers_model, env=KEYS)
    with connected(server) as (send, receive):
        for raw, status, neighbors in turns * 3:
            send(raw)
            reply = receive()
            assert (reply[0], len(reply[1].get("neighbors", []))) == (status, neighbors)
    metrics = server.http.get("/metrics", headers={"authorization": full}).text
    assert 'likewise_requests_total{route="/predict",status="200"} 6.0' in metrics


CELLS = st.one_of(
    st.sampled_from([None, True, False, "47", " North", "NA", "2020-02-03", "true", 1e101, [], 0, 1]),
    st.integers(-(2**70), 2**70),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=3),
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from([*CASE, "customer_id", "bought", " age", "other"]), CELLS, max_size=2))
def test_any_cell_is_read_as_python_reads_it(server, customers_model, changes):
    case = CASE | changes
    batch = server.http.post("/predict/batch", json={"rows": [case]})
    with connected(server) as (send, receive):
        send(request(case))
        status, single = receive()
    try:
        (expected,) = likewise.load(customers_model).predict([case])
    except likewise.InputError:
        assert status == batch.status_code == 422
    else:
        assert [single] == batch.json()["results"] == [expected]

"""The shortcut must answer as the route does."""

import json
import socket
import sys
from contextlib import contextmanager
from email.utils import parsedate
from http.client import HTTPResponse, parse_headers
from itertools import count
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likewise
from conftest import CASE, start_server
from server.helpers import metric, request, sent

# A server that notes each request that reaches the app, and fails on an age of 77.
WATCHED = """
import sys
from likewise.cli import main
from likewise.server.app import App
from likewise.server.version import Version

notes, call, answer = open(sys.argv.pop(1), "wb", buffering=0), App.__call__, Version.answer

async def noted(self, scope, receive, send):
    notes.write(dict(scope.get("headers", [])).get(b"x-request-id", b"") + b" ")
    await call(self, scope, receive, send)

def failing(self, cases, *rest, **options):
    if cases.values[0, 0] == 77:
        raise MemoryError
    return answer(self, cases, *rest, **options)

App.__call__, Version.answer = noted, failing
main()
"""
KEYS = {"LIKEWISE_API_KEY": "full-key-0123456789", "LIKEWISE_RESTRICTED_KEY": "restricted-0123456789"}


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model)


@pytest.fixture(scope="module")
def watched(customers_model, tmp_path_factory):
    """`watched(case, ...)`: the status, headers and body of a reply, and whether it took the shortcut."""
    folder, ids = tmp_path_factory.mktemp("watched"), map(str, count())
    command = [
        sys.executable,
        "-c",
        WATCHED,
        folder / "notes",
        "serve",
        customers_model,
        "--max-body-bytes=999",
    ]
    server = start_server(command, folder / "log")

    def ask(case, path="/predict", **headers):
        request_id = next(ids)
        with sent(server, predict(case, path, **headers, **{"x-request-id": request_id})) as connection:
            (reply := HTTPResponse(connection)).begin()
            body, own = reply.read(), dict(reply.getheaders())
        assert own.pop("x-request-id") == request_id and parsedate(own.pop("date"))
        return (reply.status, own, body), request_id not in (folder / "notes").read_text().split()

    ask.server = server
    yield ask
    server.stop()


def predict(case, path="/predict", **headers):
    return request(
        path, {"features": case}, headers="".join(f"{name}: {text}\r\n" for name, text in headers.items())
    )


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
                send(predict(case)[:cut])
                server.http.get("/health")  # so that the first part is read on its own
                send(predict(case)[cut:])
                assert receive() == reply
        send(predict(cases[0], connection="Upgrade, HTTP2-Settings", upgrade="h2c"))
        assert receive() == expected[0]
        send(b"".join(map(predict, cases)) + predict(CASE, via="proxy"))
        assert [receive() for _ in cases] == expected
        assert receive()[0] == 403


def test_a_body_that_looks_like_an_earlier_request_is_only_a_body(server):
    with connected(server) as (send, receive):
        send(predict(CASE))
        assert receive()[0] == 200
        send(b"POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % len(predict(CASE)))
        server.http.get("/health")
        send(predict(CASE))
        assert receive()[0] == 422


def test_each_request_on_a_connection_stands_on_its_own_key(serve, customers_model):
    full, restricted = (f"Bearer {key}" for key in KEYS.values())
    turns = [
        (predict(CASE, authorization=full), 200, 5),
        (predict(CASE, authorization=full[:-1] + "x"), 401, 0),
        (predict(CASE, "/predict?neighbors=0", authorization=restricted), 200, 0),
        (predict(CASE, authorization=restricted), 403, 0),
        (predict(CASE), 401, 0),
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
        send(predict(case))
        status, single = receive()
    try:
        (expected,) = likewise.load(customers_model).predict([case])
    except likewise.InputError:
        assert status == batch.status_code == 422
    else:
        assert [single] == batch.json()["results"] == [expected]


@pytest.mark.parametrize(("case", "status"), [(CASE, 200), (CASE | {"age": 77}, 500)])
def test_a_plain_request_takes_the_shortcut_and_is_counted_alike(watched, case, status):
    before = metric(watched.server, "requests_total", route="/predict", status=str(status))
    (short, took_shortcut), (long, other_did) = watched(case), watched(case, origin="null")
    assert took_shortcut and not other_did
    assert short == long and short[0] == status
    assert metric(watched.server, "requests_total", route="/predict", status=str(status)) == before + 2


def test_the_shortcut_keeps_to_the_limit_on_bytes(watched):
    assert watched(CASE | {"region": "x" * 999})[0][0] == 413


def test_both_ways_give_the_same_status_headers_and_body(watched):
    ways = set()

    @settings(max_examples=200)
    @given(
        st.dictionaries(st.sampled_from([*CASE, "customer_id", "other"]), CELLS, max_size=2),
        st.sampled_from(
            ["", "?", "?neighbors=0", "?neighbors=2", "?neighbors=1&neighbors=%33", "?neighbors=-1"]
        ),
    )
    def compare(changes, query):
        reply, took_shortcut = watched(CASE | changes, f"/predict{query}")
        assert (reply, False) == watched(CASE | changes, f"/predict{query}", origin="null")
        ways.add((reply[0], took_shortcut))

    compare()
    assert ways >= {(200, True), (200, False), (422, False)}

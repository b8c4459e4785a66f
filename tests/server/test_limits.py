"""Limits on bytes, rows, time and large requests."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from conftest import CASE, make_customers
from server.helpers import ROWS, ask


@pytest.fixture(scope="module")
def limited(serve_for_module, customers_model):
    limits = ["--max-body-bytes=200000", "--max-rows=50", "--max-large-requests=1", "--body-timeout=2"]
    return serve_for_module(customers_model, *limits)


def open_request(server, headers):
    """A connection on which a batch's headers, and nothing more, have been sent."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30)
    connection.sendall(f"POST /predict/batch HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
    return connection


def test_too_many_rows_or_bytes_are_refused_unread(limited):
    assert limited.http.post("/predict/batch", json={"rows": ROWS[:50]}).status_code == 200
    assert limited.http.post("/predict/batch", json={"rows": ROWS[:51]}).status_code == 413
    text = make_customers(51).to_csv()
    assert (
        limited.http.post("/predict/batch", content=text, headers={"content-type": "text/csv"}).status_code
        == 413
    )
    with open_request(limited, "Content-Length: 200001") as connection:
        assert b" 413 " in connection.recv(100)
    with open_request(limited, "Transfer-Encoding: chunked") as connection:
        connection.sendall(b"40000\r\n" + b" " * 210_000)  # the chunk never ends
        assert b" 413 " in connection.recv(100)


def test_a_slow_large_body_holds_one_slot_until_it_times_out(limited):
    large = json.dumps({"rows": [CASE]}).ljust(100_000)
    with open_request(limited, "Content-Length: 100000\r\nExpect: 100-continue") as slow:
        assert b" 100 " in slow.recv(100)
        refused = limited.http.post("/predict/batch", content=large)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert ask(limited).status_code == limited.http.get("/health").status_code == 200
        assert b" 408 " in slow.recv(1000)
    assert limited.http.post("/predict/batch", content=large).status_code == 200

"""What the server's tests share."""

import json
import socket
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import psycopg
from prometheus_client.parser import text_string_to_metric_families

import likewise
from conftest import CASE, PINNED, make_customers

QUICK = {"LIKEWISE_RELOAD_INTERVAL": "0.02"}
WRITE_KEY, WRITING = {"LIKEWISE_WRITE_KEY": "write"}, {"authorization": "Bearer write"}


ONE, MANY = {"features": CASE}, {"rows": [CASE] * 10_000}


ROWS = json.loads(make_customers(700, seed=4).to_json(orient="records"))


def ask(server, **changes):
    return server.http.post("/predict", json={"features": CASE | changes})


def nearest(server, case):
    return server.http.post("/predict", json={"features": case}).json()["neighbors"][0]


def train_with_ids(root, **options):
    table = make_customers().assign(customer_id=[f"c-{row}" for row in range(1, 241)])
    likewise.train(table, "bought", id="customer_id", out=root, **PINNED | options)
    return root


def record(id, **cells):
    return {"id": str(id), "features": CASE | cells, "label": "yes"}


def metric(server, name, /, **labels):
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    samples = [
        sample for family in families for sample in family.samples if sample.name == f"likewise_{name}"
    ]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def away(postgres_server, url):
    """The database drops its connections, and refuses new ones."""
    name = url.rpartition("/")[2]
    with psycopg.connect(postgres_server, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])
        yield
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def holding(root, text):
    """The files of a folder in which these bytes lie."""
    return [path.name for path in root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def workers_started(server):
    return server.log.read_text().count("Application startup complete")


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

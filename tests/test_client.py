import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pytest

import likewise
from conftest import CASE, make_customers

TABLE = make_customers(130, seed=6)


@pytest.fixture(scope="module")
def url(serve_for_module, customers_model):
    return serve_for_module(customers_model, "--max-rows=40", env={"LIKEWISE_API_KEY": "key"}).url


@pytest.fixture
def client(url):
    with likewise.Client(url, api_key="key", batch_size=60) as opened:
        yield opened


def test_answers_equal_the_models(client, customers_model):
    model = likewise.load(customers_model)
    assert client.predict(CASE | {"age": np.int64(41)}, neighbors=2) == model.predict(CASE, neighbors=2)[0]
    assert client.explain(CASE, fixed=["income"])["reasons"] == model.explain(CASE)["reasons"]
    assert client.model()["version"] == model.version
    dated = TABLE.assign(joined=pd.to_datetime(TABLE["joined"]), income=TABLE["income"].astype("Float64"))
    for rows in (
        TABLE.to_dict("records"),
        dated,
        pl.read_csv(TABLE.to_csv(index=False).encode(), try_parse_dates=True),
    ):
        assert client.predict_batch(rows) == model.predict(TABLE)


def test_errors_carry_the_services_message(client, url):
    with pytest.raises(likewise.ServiceError, match="Row 101: 'age' must be a number") as refused:
        client.predict_batch([CASE] * 100 + [CASE | {"age": "old"}])
    assert (refused.value.status, refused.value.location) == (422, ("body", "rows", 100, "age"))
    with pytest.raises(likewise.InputError, match="'age' must be a finite"):
        client.predict(CASE | {"age": np.inf})
    with (
        likewise.Client(url, api_key="wrong") as stranger,
        pytest.raises(likewise.ServiceError, match="valid key"),
    ):
        stranger.model()


def test_a_busy_service_is_tried_again():
    statuses = [503, 503, 200, 503, 503]

    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(b'{"detail": "busy"}')

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        with likewise.Client(address, retries=2) as patient, likewise.Client(address, retries=1) as hasty:
            assert patient.model()
            with pytest.raises(likewise.ServiceError, match="busy"):
                hasty.model()
        server.shutdown()
    assert not statuses


def test_a_silent_service_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = likewise.Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        with client, pytest.raises(likewise.ServiceError, match="Timeout"):
            client.model()


def test_the_client_imports_nothing_heavy():
    program = (
        "import sys; from likewise import Client; print(*{'numba', 'numpy', 'fastapi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""

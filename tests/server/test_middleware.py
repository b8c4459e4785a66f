"""Request ids, and the service behind a real nginx, under a prefix, and on both kinds of address."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from conftest import CASE
from server.helpers import (
    ONE,
    ask,
    request,
    sent,
    wait_until,
)

KEY = {"LIKEWISE_API_KEY": "full-key"}
NGINX = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server { listen unix:%s; location / { proxy_pass %s; } }
}
"""


@pytest.fixture
def nginx(tmp_path_factory):
    """`nginx(server)` is a client whose requests pass a bare `proxy_pass`."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed.")
    with ExitStack() as stack:

        def start(server):
            home = tmp_path_factory.mktemp("nginx")
            (home / "conf").write_text(NGINX % (home / "socket", server.url))
            process = stack.enter_context(subprocess.Popen([program, "-p", home, "-c", "conf", "-e", "log"]))
            stack.callback(process.terminate)
            wait_until((home / "nginx.pid").exists)
            transport = httpx.HTTPTransport(uds=str(home / "socket"))
            return stack.enter_context(httpx.Client(transport=transport, base_url="http://public.example"))

        yield start


def test_without_a_key_nginx_gets_no_rows(nginx, serve, customers_model):
    http = nginx(serve(customers_model))
    refused = http.post("/predict", json=ONE)
    assert refused.status_code == 403 and "LIKEWISE_API_KEY" in refused.text
    assert (http.get("/plot").status_code, http.get("/health").status_code) == (403, 200)


def test_with_a_key_nginx_gets_whole_batches(nginx, serve, customers_model):
    http = nginx(serve(customers_model, env=KEY))
    headers = {"authorization": "Bearer full-key"}
    assert (
        len(http.post("/predict/batch", json={"rows": [CASE] * 3000}, headers=headers).json()["results"])
        == 3000
    )


@pytest.mark.parametrize("prefix", ["/predict", "/p", "/v2"])
def test_a_prefix_that_resembles_a_route_hides_none(serve, customers_model, prefix):
    server = serve(customers_model, f"--root-path={prefix}")
    for kept in ("", prefix):
        for headers in ("", "origin: null\r\n"):  # by the shortcut, and not
            with sent(server, request(f"{kept}/predict", ONE, headers=headers)) as connection:
                assert connection.recv(100).startswith(b"HTTP/1.1 200")
        assert server.http.post(f"{kept}/predict/batch", json={"rows": [CASE]}).status_code == 200
        for route in ("/", "/plot", "/model", "/v2/health/live", "/static/page.js"):
            assert server.http.get(kept + route).status_code == 200


def test_the_any_address_of_ipv6_takes_ipv4_too(serve, customers_model):
    server = serve(customers_model, "--host=::", env=KEY)
    for host in ("127.0.0.1", "[::1]"):
        assert server.http.get(f"http://{host}:{httpx.URL(server.url).port}/ready").status_code == 200


@pytest.fixture(scope="module")
def server(serve_for_module, customers_model):
    return serve_for_module(customers_model)


def test_a_request_id_is_echoed_or_made(server):
    assert server.http.get("/health", headers={"x-request-id": "abc-1"}).headers["x-request-id"] == "abc-1"
    assert ask(server).headers["x-request-id"] != ask(server).headers["x-request-id"]
    assert "<" not in server.http.get("/health", headers={"x-request-id": "<b>"}).headers["x-request-id"]

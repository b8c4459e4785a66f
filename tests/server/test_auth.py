"""Answers hold training rows, so the defaults must keep strangers out."""

import pytest

from conftest import CASE, run

FULL, RESTRICTED = {"authorization": "Bearer full-key"}, {"authorization": "Bearer small-key"}
BODY = {"features": CASE}


@pytest.fixture(scope="module")
def keyed(serve_for_module, customers_model, tmp_path_factory):
    key_file = tmp_path_factory.mktemp("keys") / "key"
    key_file.write_text("full-key\n")
    env = {"LIKEWISE_API_KEY_FILE": str(key_file), "LIKEWISE_RESTRICTED_KEY": "small-key"}
    return serve_for_module(
        customers_model, "--cors-origin=https://app.example", "--root-path=/knn", env=env
    ).http


@pytest.fixture(scope="module")
def keyless(serve_for_module, customers_model):
    return serve_for_module(customers_model, env={"LIKEWISE_ALLOWED_HOST": "knn.example,other.example"}).http


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--host", "0.0.0.0"], {}, "--no-auth"),
        ([], {"LIKEWISE_HOST": "0.0.0.0"}, "--no-auth"),
        ([], {"LIKEWISE_API_KEY": " "}, "empty"),
        ([], {"LIKEWISE_API_KEY_FILE": "no-such-file"}, "LIKEWISE_API_KEY_FILE"),
        ([], {"LIKEWISE_RESTRICTED_KEY": "only"}, "LIKEWISE_API_KEY"),
        ([], {"LIKEWISE_PORT": "many"}, "LIKEWISE_PORT"),
    ],
)
def test_an_unsafe_start_is_refused(customers_model, arguments, env, message):
    assert message in run("serve", customers_model, *arguments, env=env, ok=False).stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_a_missing_model_stops_the_start(tmp_path, workers):
    assert "no model at" in run("serve", tmp_path / "nothing", "--workers", workers, ok=False).stderr


def test_without_a_key_only_local_and_named_hosts_are_answered(keyless):
    def status(**headers):
        return keyless.post(
            "/predict", json=BODY, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )

    for host in ("localhost:1", "[::1]:8000", "KNN.example:80"):
        assert status(host=host).status_code == 200
    for host in ("evil.example", "localhost.evil.example", "127.0.0.1.evil.example"):
        assert "--allowed-host" in status(host=host).json()["detail"]
    assert "--no-auth" in status(x_forwarded_for="192.0.2.1").json()["detail"]
    assert status(host="knn.example", x_forwarded_for="192.0.2.1").status_code == 200
    assert keyless.get("/health", headers={"host": "evil.example", "via": "proxy"}).status_code == 200
    assert "access-control-allow-origin" not in status(origin="https://evil.example").headers


@pytest.mark.parametrize(
    "header", [{}, {"authorization": "Bearer wrong"}, {"authorization": "Basic full-key"}]
)
def test_every_route_with_data_needs_the_key(keyed, header):
    for path in ("/predict", "/predict/batch", "/explain", "/v2/models/customers/infer", "/knn/predict"):
        assert keyed.post(path, json=BODY, headers=header).status_code == 401
    for path in ("/model", "/metrics", "/report", "/v2", "/v2/models/customers", "/no-such-route"):
        assert keyed.get(path, headers=header).status_code == 401
    for path in ("/", "/health", "/ready", "/docs", "/openapi.json", "/v2/health/live"):
        assert keyed.get(path, headers=header).status_code == 200
    assert keyed.get("/static/%2e%2e/model", headers=header).status_code == 404


def test_the_restricted_key_opens_nothing_that_holds_a_row(keyed):
    def status(path, body=BODY):
        return keyed.post(path, json=body, headers=RESTRICTED).status_code

    assert keyed.post("/predict?neighbors=0", json=BODY, headers=RESTRICTED).json()["neighbors"] == []
    assert status("/explain") == keyed.get("/metrics", headers=RESTRICTED).status_code == 200
    for path in (
        "/predict",
        "/predict?neighbors=0&neighbors=1",
        "/predict/batch",
        "/v2/models/customers/infer",
    ):
        assert status(path) == 403
    assert status("/explain", BODY | {"audience": "analyst"}) == 403
    assert {keyed.get(path, headers=RESTRICTED).status_code for path in ("/model", "/report")} == {403}
    assert keyed.post("/explain", json=BODY | {"audience": "analyst"}, headers=FULL).json()["neighbors"]


def test_cors_and_a_root_path_are_there_when_asked_for(keyed):
    asking = {"origin": "https://app.example", "access-control-request-method": "POST"}
    assert (
        keyed.options("/predict", headers=asking).headers["access-control-allow-origin"] == asking["origin"]
    )
    assert keyed.get("/openapi.json").json()["servers"] == [{"url": "/knn"}]
    for path in ("/predict", "/knn/predict"):  # a proxy may strip the prefix or not
        assert keyed.post(path, json=BODY, headers=FULL | {"host": "proxy.example"}).status_code == 200
    assert keyed.get("/knn/model", headers=FULL).status_code == 200

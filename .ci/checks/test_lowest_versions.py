"""With the lowest versions that pyproject.toml allows, Likewise trains, scores a file and serves."""

import sys

import polars as pl
import pytest
from programs import CASE, ROOT, TOOLS, free_ports, make_table, predict, run, serving


@pytest.fixture(scope="module")
def likewise(large_scratch):
    uv, environment = TOOLS / "uv/bin/uv", large_scratch / "venv"
    run(uv, "venv", "--python", sys.executable, environment)
    options = ["--resolution=lowest-direct", "--only-binary=:all:", "--no-binary=likewise"]
    run(uv, "pip", "install", "--python", environment, *options, ROOT)
    return environment / "bin/likewise"


@pytest.mark.parametrize(("name", "workers"), [("table.csv", 1), ("table.xlsx", 2)])
def test_the_lowest_versions_train_and_serve(likewise, name, workers, tmp_path):
    table, model = make_table(), tmp_path / "model"
    write = table.to_csv if name.endswith(".csv") else table.to_excel
    write(tmp_path / name, index=False)
    run(likewise, "train", tmp_path / name, "--target=label", "--out", model)
    run(likewise, "predict", model, tmp_path / name, "--out", tmp_path / "answers.parquet")
    assert (
        pl.read_parquet(tmp_path / "answers.parquet")["prediction"] == table["label"].tolist()
    ).mean() > 0.9
    (port,) = free_ports(1)
    command = [likewise, "serve", model, f"--port={port}", f"--workers={workers}"]
    with serving(command, port, tmp_path / "log", {"LIKEWISE_CORS_ORIGIN": "http://127.0.0.1"}) as (_, http):
        assert predict(http, CASE)["prediction"] == "keep"
        http.post("/explain", json={"features": CASE}).raise_for_status()
        body = table.to_csv(index=False)
        http.post("/predict/batch", content=body, headers={"Content-Type": "text/csv"}).raise_for_status()
        for page in ("/", "/report", "/docs", "/openapi.json", "/metrics"):
            http.get(page).raise_for_status()

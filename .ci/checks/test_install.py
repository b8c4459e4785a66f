"""Installed outside the checkout, `likewise demo` answers."""

import sys

import pytest
from programs import ROOT, WINE, free_ports, predict, run, serving


@pytest.fixture(scope="module")
def environment(large_scratch):
    """Shared, so that libraries are fetched and kernels compiled once."""
    run(sys.executable, "-m", "venv", large_scratch / "venv")
    return large_scratch / "venv"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_answers(source, environment, tmp_path):
    pip = environment / "bin/pip"
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(pip, "uninstall", "--yes", "likewise")
    # As constraints, the pins add nothing: a library that pyproject.toml forgets is missing here.
    run(pip, "install", "--no-compile", "--constraint", ROOT / "requirements.txt", package)
    (port,) = free_ports(1)
    demo = [environment / "bin/likewise", "demo", f"--port={port}"]
    with serving(demo, port, tmp_path / "log", {"NUMBA_CACHE_DIR": str(environment / "kernels")}) as (
        _,
        http,
    ):
        assert predict(http, WINE)["prediction"] == "class_0"
        http.post("/explain", json={"features": WINE}).raise_for_status()
        for page in ("/", "/report", "/docs"):
            http.get(page).raise_for_status()

"""Commands that are stopped or killed part-way."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from conftest import COMMAND, clean_environment, make_customers
from likewise.tables.atomic_file import whole_file

WRITER = """
import os, sys, pathlib
from likewise.tables.atomic_file import whole_file
del os.O_TMPFILE  # as on macOS
with whole_file(pathlib.Path(sys.argv[1])) as file:
    file.write(b"rows")
    file.flush()
    print(flush=True)
    sys.stdin.read()
"""


def start(*command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, command)), env=clean_environment(), **pipes)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)


def test_training_handles_sigterm_itself_as_process_1_must(tmp_path, customers_file):
    with start(*COMMAND, "train", customers_file, "--target=bought", "--out", tmp_path / "model") as process:
        maps = psutil.Process(process.pid).memory_maps
        wait_until(lambda: any("llvmlite" in each.path for each in maps()), process)
        process.terminate()
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 143 and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "work",
    [
        "print(flush=True); hashlib.pbkdf2_hmac('sha512', b'', b'', 2**31 - 1)",
        "ctypes.CFUNCTYPE(None)(lambda: (print(flush=True), time.sleep(60)))(); print('went on')",
    ],
    ids=["in compiled code", "in a callback"],
)
def test_sigterm_stops_work_that_python_cannot_unwind(work):
    code = "import ctypes, hashlib, time; from likewise.cli.signals import *; stop_on_sigterm(); "
    with start(sys.executable, "-c", code + work) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.terminate()
        assert process.communicate(timeout=60)[0] == b"" and process.returncode == 143


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("name", ["answers.jsonl", "answers.parquet"])
def test_a_stopped_predict_leaves_nothing(tmp_path, customers_model, name, number):
    header, rows = make_customers().to_csv(index=False).split("\n", 1)
    (tmp_path / "many.csv").write_text(f"{header}\n{rows * 2000}")
    out = tmp_path / "out"

    def has_written():
        links = [f"/proc/{process.pid}/fd/{each}" for each in range(64)]
        with suppress(FileNotFoundError):  # a file was closed meanwhile
            written = [link for link in links if os.path.realpath(link).startswith(str(out))]
            return any(map(os.path.getsize, written)) or list(out.glob("*/*.parquet"))
        return False

    with start(*COMMAND, "predict", customers_model, tmp_path / "many.csv", "--out", out / name) as process:
        wait_until(has_written, process)
        process.send_signal(number)
        process.communicate()
    assert process.returncode and not list(out.iterdir())


def test_a_later_run_removes_what_was_left_and_spares_a_run_in_progress(tmp_path):
    with (
        start(sys.executable, "-c", WRITER, tmp_path / "killed") as killed,
        start(sys.executable, "-c", WRITER, tmp_path / "slow") as slow,
    ):
        assert killed.stdout.readline() and slow.stdout.readline()
        killed.kill()
        killed.wait()
        (tmp_path / ".likewise-partial-folder").mkdir()
        assert len(list(tmp_path.iterdir())) == 3
        with whole_file(tmp_path / "later") as file:
            file.write(b"rows")
        slow.communicate()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "slow": b"rows",
        "later": b"rows",
    }

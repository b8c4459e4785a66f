"""Threads and compiled code in a fresh process."""

import os
import subprocess
import sys

import numpy as np

from likewise.search.index import Index


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_threads_work_after_a_fork():
    code = """
import os, threading
from likewise.native.threads import parallel_ranges
meeting = threading.Barrier(2, timeout=30)
parallel_ranges(lambda start, stop: meeting.wait(), 2, 2)
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
parallel_ranges(lambda start, stop: meeting.wait(), 2, 2)
print("met")
"""
    assert run_python(code) == "met"


def test_starts_with_nowhere_to_keep_compiled_code(tmp_path):
    """The only place allowed is beneath a file, where even root cannot write."""
    (tmp_path / "file").touch()
    np.savez(tmp_path / "index", **Index.build(np.eye(3), "euclidean").arrays)
    code = f"""
import numpy as np
from likewise.search import index, traversal
found = index.Index(dict(np.load({str(tmp_path / "index.npz")!r})), "euclidean").query(np.eye(3), 1)[1]
print(found.ravel(), traversal.answer.stats.cache_path)
"""
    places = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"), **places) == "[0 1 2] None"

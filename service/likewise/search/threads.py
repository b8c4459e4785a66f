"""Sharing a range of rows among the cores that this process may use."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

_QUOTA_FILES = [["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]]


@cache
def usable_cores() -> int:
    """The least of the processor affinity, the container's quota and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for names in _QUOTA_FILES:
        paths = [Path("/sys/fs/cgroup", name) for name in names]
        if all(path.exists() for path in paths):
            quota, period = " ".join(path.read_text() for path in paths).split()
            if quota.isdigit():
                limits.append(math.ceil(int(quota) / int(period)))
    if os.environ.get("OMP_NUM_THREADS", "").isdigit():
        limits.append(int(os.environ["OMP_NUM_THREADS"]))
    return max(1, min(limits))


def share_out(work: Callable[[int, int], None], count: int, threads: int) -> None:
    """Call `work(start, stop)` on `threads` parts of range(count) at once."""
    edges = [count * part // threads for part in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, edges, edges[1:]))

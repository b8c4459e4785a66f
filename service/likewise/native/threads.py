"""Sharing a range of rows among the cores that this process may use."""

import math
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

_LARGEST_PART = 2048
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


@cache
def _pool() -> ThreadPoolExecutor:
    """Threads start when first needed, and then wait for more work."""
    return ThreadPoolExecutor(os.cpu_count(), "likewise-search")


if hasattr(os, "register_at_fork"):  # a forked process has none of its parent's threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_ranges(work: Callable[[int, int], None], count: int, threads: int) -> None:
    """Call `work(start, stop)` on parts of range(count), on this thread and up to `threads - 1` others."""
    parts = threads * math.ceil(count / (threads * _LARGEST_PART))
    waiting = iter(range(parts))

    def take_parts() -> None:
        for part in waiting:
            work(count * part // parts, count * (part + 1) // parts)

    workers = [_pool().submit(take_parts) for _ in range(threads - 1)]
    try:
        take_parts()
    finally:
        deque(waiting, maxlen=0)  # after an error or an interrupt, leave the others nothing more
        for worker in workers:
            if not worker.cancel():  # never wait for a pool that is busy with other callers
                worker.result()

"""Pausing the collector while many objects are made that hold no cycles. It would take much of the time."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PAUSING = threading.Lock()


@contextmanager
def collection_paused() -> Iterator[None]:
    """Only one thread pauses it at a time, or another could take that pause for the program's own setting."""
    if not _PAUSING.acquire(blocking=False):
        yield
        return
    collecting = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if collecting:
            gc.enable()
        _PAUSING.release()

"""Arrays that many revisions share, each seeing only the part that it knows of."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

_SPARE_ITEMS = 64  # kernels read text a block at a time, past its end


class GrowingArrays:
    """Appending takes time in proportion to what is appended, and changes nothing that is in use."""

    def __init__(self) -> None:
        self._buffers: dict[str, NDArray[Any]] = {}
        self._latest: Arrays | None = None
        self._lock = threading.Lock()

    def append(self, arrays: Arrays, more: Arrays) -> Arrays:
        with self._lock:
            if arrays is not self._latest:  # the room after them is another revision's
                self._buffers = {}
            self._latest = None
            self._latest = {name: self._append(name, own, more[name]) for name, own in arrays.items()}
            return self._latest

    def _append(self, name: str, array: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
        buffer, size = self._buffers.get(name), len(array) + len(more)
        if buffer is None or len(buffer) < size + _SPARE_ITEMS:
            # Room that is never written takes no memory.
            buffer = self._buffers[name] = np.zeros(
                (size * 3 // 2 + _SPARE_ITEMS, *array.shape[1:]), array.dtype
            )
            buffer[: len(array)] = array
        buffer[len(array) : size] = more
        return buffer[:size]

"""Finding equal rows by their hashes."""

import numpy as np
from numpy.typing import NDArray

from likewise.native.arrays import Floats, Ints


def row_hashes(values: Floats) -> NDArray[np.uint64]:
    """64 bits a row, equal for equal rows; missing equals missing."""
    hashes = np.zeros(len(values), np.uint64)
    for start in range(0, len(values), 8192):  # blocks stay in the processor's cache
        block, mixed = values[start : start + 8192], hashes[start : start + 8192]
        for bits in np.where(np.isnan(block), np.inf, block + 0.0).view(np.uint64).T:
            mixed ^= bits
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
                mixed ^= mixed >> np.uint64(31)
                mixed *= np.uint64(multiplier)
    return hashes


def first_copies(values: Floats) -> Ints:
    """For each row, the position of the first row with the same values."""
    _, firsts, members = np.unique(row_hashes(values), return_index=True, return_inverse=True)
    return firsts[members]


class RowFinder:
    """Finds cases among stored rows."""

    def __init__(self, values: Floats, row_numbers: Ints, positions: Ints) -> None:
        """Among the `positions`, which go by rising row number."""
        self._row_numbers, self._positions = row_numbers[positions], positions
        self._hashes = row_hashes(values)[positions]
        self._order = np.argsort(self._hashes, kind="stable")
        self._sorted = self._hashes[self._order]

    def find(self, values: Floats, row_numbers: Ints) -> Ints:
        """The stored row equal to each case, or -1. Among copies, one of the same number is preferred."""
        last, wanted = len(self._order) - 1, row_hashes(values)
        slots = np.searchsorted(self._sorted, wanted).clip(max=last)
        found = np.where(self._sorted[slots] == wanted, self._order[slots], -1)
        copies = np.flatnonzero(found >= 0)
        numbered = np.searchsorted(self._row_numbers, row_numbers[copies]).clip(max=last)
        itself = self._hashes[numbered] == wanted[copies]
        found[copies[itself]] = numbered[itself]
        return np.where(found >= 0, self._positions[found], -1)

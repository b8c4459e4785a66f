"""Cells that an answer warns of: missing, never seen, or well outside the training range."""

import math

import numpy as np

from likewise.native.arrays import Bytes, Floats
from likewise.native.jit import kernel, reads
from likewise.predict.manifest import Column, Manifest

SOUND, MISSING, UNSEEN, OUT_OF_RANGE = range(4)
WARNINGS = {
    MISSING: "'{}' is missing and was filled in as in training.",
    UNSEEN: "'{}' has a value never seen in training; it counts as none of the known ones.",
    OUT_OF_RANGE: "'{}' is well outside the range of the training rows.",
}


class CellCheck:
    def __init__(self, manifest: Manifest) -> None:
        self._limits = np.array([_limits(column, manifest.rows) for column in manifest.columns], np.float64)

    def flags(self, values: Floats) -> Bytes:
        """For each cell, SOUND or a key of WARNINGS."""
        return _flags(values, self._limits)


def _limits(column: Column, rows: int) -> tuple[float, float, float]:
    """The least and the greatest sound value, and the flag of one beyond them."""
    if column.kind == "category":
        return 0, len(column.categories) - 1, UNSEEN
    if column.low is None or column.high is None:
        return -math.inf, math.inf, OUT_OF_RANGE
    span = column.high - column.low or abs(column.high) or 1.0
    margin = span * max(0.25, 10 / rows)  # a few rows show little of the range
    if column.kind == "date":  # new cases come after the table, but not by many years
        margin = min(max(margin, 366), 5 * 366)
    # Rounded outwards, or the edge of the warning would give away the most extreme row's value.
    step = 10.0 ** math.floor(math.log10(max(margin, 1e-300)))
    low, high = (column.low - margin) // step * step, -((-column.high - margin) // step) * step
    return max(low, 0) if column.low >= 0 and column.kind != "date" else low, high, OUT_OF_RANGE


@kernel(reads("float64", 2), reads("float64", 2))
def _flags(values: Floats, limits: Floats) -> Bytes:
    flags = np.empty(values.shape, np.uint8)
    for case in range(len(values)):
        for column in range(len(limits)):
            value, (low, high, beyond) = values[case, column], limits[column]
            flags[case, column] = SOUND if low <= value <= high else MISSING if np.isnan(value) else beyond
    return flags

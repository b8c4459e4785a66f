"""The values that a number can take by its nature, which no adjusted value or interval may leave."""

import numpy as np

from likewise.native.arrays import Floats
from likewise.predict.settings import UNBOUNDED

_PILED_SHARE, _FEWEST_PILED = 0.005, 5
_MOST_GRADES = 11
_FULL_MARKS = (1.0, 100.0)


def natural_range(targets: Floats, *, trending: bool) -> tuple[float, float]:
    """An end is kept if rows pile up on it, if it ends a scale of grades or shares, or if it is zero.

    A `trending` target may outgrow what only looks like a scale.
    """
    distinct, counts = np.unique(targets, return_counts=True)
    least, most = float(distinct[0]), float(distinct[-1])
    low, high = 0.0 if least >= 0 else UNBOUNDED[0], 0.0 if most <= 0 else UNBOUNDED[1]
    if not trending:
        if len(distinct) <= min(_MOST_GRADES, len(targets) / _FEWEST_PILED):
            return least, most
        high = next((full for full in _FULL_MARKS if least >= 0 and 0.9 * full < most <= full), high)
    piled = counts >= max(_FEWEST_PILED, _PILED_SHARE * len(targets), np.median(counts))
    return least if piled[0] else low, most if piled[-1] else high

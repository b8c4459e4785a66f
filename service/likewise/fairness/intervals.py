"""How sure a group's figure is, and how likely its gap to the others is to be chance.

SciPy is imported on use, so that a service which compares nothing does not wait for it.
"""

import math

import numpy as np

from likewise.native.arrays import Floats

_TAIL = 0.975
_Z = 1.959963984540054


def share_interval(hits: Floats, z: float = _Z) -> tuple[float, float]:
    """Wilson's; by default at 95%."""
    share, pull = float(hits.mean()), z**2 / len(hits)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * half) / (1 + pull) for sign in (-1, 1))
    return min(max(low, 0.0), share), max(min(high, 1.0), share)


def mean_interval(cells: Floats) -> tuple[float, float]:
    """Student's, at 95%."""
    from scipy.special import stdtrit

    half = stdtrit(len(cells) - 1, _TAIL) * cells.std(ddof=1) / math.sqrt(len(cells))
    return float(cells.mean() - half), float(cells.mean() + half)


def share_gap_chance(own: Floats, others: Floats) -> float:
    """The p-value of Fisher's exact test, as twice its smaller tail."""
    from scipy.special import gammaln

    found, hits = int(own.sum()), int(own.sum() + others.sum())
    counts = np.arange(max(0, hits - len(others)), min(hits, len(own)) + 1)
    cells = (counts, len(own) - counts, hits - counts, len(others) - hits + counts)
    logs = -np.sum([gammaln(cell + 1) for cell in cells], axis=0)
    chances = np.exp(logs - logs.max())
    return min(
        1.0, float(2 * min(chances[counts <= found].sum(), chances[counts >= found].sum()) / chances.sum())
    )


def mean_gap_chance(own: Floats, others: Floats) -> float:
    """The larger p-value of Welch's test and Student's, since skewed errors mislead each in its own way."""
    from scipy.special import stdtr

    sizes, variances = np.array([len(own), len(others)]), np.array([own.var(ddof=1), others.var(ddof=1)])
    pooled = (variances @ (sizes - 1)) / (sizes.sum() - 2) * (1 / sizes).sum()
    error, gap = math.sqrt(max(pooled, (variances / sizes).sum())), abs(float(own.mean() - others.mean()))
    return float(2 * stdtr(sizes.min() - 1, -gap / error)) if error else float(not gap)

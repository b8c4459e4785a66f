"""Choosing some of a table's rows. Every sample is the same from run to run."""

import math

import numpy as np

from likewise.native.arrays import Ints


def even_sample(rows: int, most: int) -> Ints:
    """Up to `most` positions, rising, from all over a table and out of step with any pattern in it."""
    if rows <= most:
        return np.arange(rows)
    golden = (math.sqrt(5) - 1) / 2
    return np.unique((np.arange(most) * golden % 1 * rows).astype(np.int64))


def random_sample(rows: int, most: int, seed: int) -> Ints:
    """Up to `most` positions, rising, drawn without replacement."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))

"""The metrics that the search knows, and their plain form in NumPy."""

from typing import Literal

import numpy as np

from likewise.native.arrays import Floats

Metric = Literal["euclidean", "manhattan", "chebyshev", "hamming"]
EUCLIDEAN, MANHATTAN, CHEBYSHEV, HAMMING = range(4)  # the same, as kernels take them


def distance_terms(differences: Floats, metric: Metric) -> Floats:
    """What each coordinate brings to a distance: Chebyshev takes the largest, the others their sum."""
    sizes: Floats = np.abs(differences)
    return sizes * sizes if metric == "euclidean" else np.sign(sizes) if metric == "hamming" else sizes


def norms(differences: Floats, metric: Metric) -> Floats:
    """The distance that each row of `differences` spans."""
    terms = distance_terms(differences, metric)
    total = terms.max(axis=1) if metric == "chebyshev" else terms.sum(axis=1)
    if metric == "hamming":
        return np.asarray(total / terms.shape[1])
    return np.asarray(np.sqrt(total) if metric == "euclidean" else total)

"""Checking the compiled search against NumPy, since a compiler's fault gives no other sign."""

import numpy as np

from likewise.errors import ModelError
from likewise.search.index import Index
from likewise.search.metric import Metric, norms

_QUERIES = 4
_NEIGHBOURS = (10, 200)
_SCANNED_CELLS = 1 << 18  # for each query
_WRONG = (
    "The search finds the wrong neighbours on this machine, so the model will not answer. "
    "It was probably miscompiled for this processor: set NUMBA_CPU_NAME=generic and start again."
)


def check_index(index: Index, metric: Metric) -> None:
    """Raise unless a few stored rows get the neighbours that a float64 scan gives them.

    In a large table the scan covers the rows stored around the query, and all that either search found.
    """
    points = index.arrays["points"]
    rows, reach = len(points), _SCANNED_CELLS // (2 * points.shape[1])
    asked = np.linspace(0, rows - 1, _QUERIES + 2, dtype=np.int64)[1:-1]
    answers = [index.query(points[asked], min(k, rows), threads=1) for k in _NEIGHBOURS]
    for at, row in enumerate(asked):
        found = np.concatenate([positions[at] for _, positions in answers])
        if found.min() < 0 or found.max() >= rows:
            raise ModelError(_WRONG)
        scanned = np.union1d(found, np.arange(max(row - reach, 0), min(row + reach + 1, rows)))
        exact = norms(points[scanned] - points[row], metric)
        for distances, positions in answers:
            k = positions.shape[1]
            expected = [np.sort(exact)[:k], exact[np.searchsorted(scanned, positions[at])]]
            if len(set(positions[at])) < k or not np.allclose(distances[at], expected, rtol=1e-9, atol=0):
                raise ModelError(_WRONG)

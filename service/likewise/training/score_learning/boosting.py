"""Gradient boosting of oblivious trees on a space's coordinates."""

import numpy as np
from numba import float32, float64
from scipy.special import expit, softmax

from likewise.distance.trees import Trees
from likewise.native.arrays import Bytes, Floats, Ints, Singles
from likewise.native.jit import kernel, reads, writes

DEPTH = 6
_BINS, _STRIDE = 256, 16  # a tree tries every 16th cut, from a random start, which is quick and smooths
_ROW_SHARE = 0.6  # of the rows choose a tree's cuts; all of them set its leaves
_FEWEST_TRIED, _MOST_TRIED = 4, 24  # coordinates for one tree; between these, half
_RIDGE, _CLASS_RIDGE = 3.0, 0.5
_RATE = 0.035  # at 500 rows; more rows bear longer steps
_MOST_RATE = 0.2
_BETWEEN = 0.4871  # not half, lest a new value fall on a cut, where the last bit would decide


def expected(scores: Floats, *, classes: bool) -> Floats:
    """Scores on the scale of the outputs."""
    if not classes:
        return scores
    return np.asarray(softmax(scores, axis=1) if scores.shape[1] > 1 else expit(scores))


class Booster:
    """Adds trees to the `start` scores of some rows. `outputs` are as for `Design`."""

    def __init__(self, points: Floats, outputs: Floats, start: Floats, *, classes: bool, seed: int) -> None:
        self._outputs, self._scores, self._classes = outputs, start.copy(), classes
        self._cuts = np.array([_cuts(cells) for cells in points.T])
        self._bins = np.array(list(map(np.searchsorted, self._cuts, points.T)), np.uint8)
        self._rate = min(_RATE * (len(points) / 500) ** 0.4, _MOST_RATE)
        self._ridge = _CLASS_RIDGE if classes else _RIDGE
        self._random = np.random.default_rng(seed)
        self._grown: list[tuple[Ints, Floats, Floats]] = []

    def trees(self, count: int) -> Trees:
        """The first `count` trees, which are grown if need be."""
        while len(self._grown) < count:
            self._grown.append(self._grow())
        return Trees(*map(np.array, zip(*self._grown[:count], strict=True)))

    def _grow(self) -> tuple[Ints, Floats, Floats]:
        random, width = self._random, len(self._bins)
        fitted = expected(self._scores, classes=self._classes)
        gradients = self._outputs - fitted
        hessians = fitted * (1 - fitted) if self._classes else np.ones_like(fitted)
        # The cuts are chosen to tell one random half of the classes from the other.
        half = 1.0 - random.permutation(fitted.shape[1]) % 2
        rows = np.flatnonzero(random.random(len(fitted)) < _ROW_SHARE)
        share = (fitted @ half)[rows]
        curvature = share * (1 - share) if self._classes else np.ones_like(share)
        slopes = np.column_stack([(gradients @ half)[rows], curvature]).astype(np.float32)
        tried = random.permutation(width)[: min(max((width + 1) // 2, _FEWEST_TRIED), _MOST_TRIED)]
        shifts = random.integers(_STRIDE, size=len(tried))
        coordinates, cuts = _choose_cuts(self._bins, rows, tried, shifts, slopes, self._ridge)
        leaves = _step(
            self._bins, coordinates, cuts, gradients, hessians, self._ridge, self._rate, self._scores
        )
        return coordinates, self._cuts[coordinates, cuts], leaves


def _cuts(cells: Floats) -> Floats:
    """Rising cuts between values; the last is above them all."""
    distinct = np.unique(cells)
    # Counting distinct values too keeps one common value from taking all the cuts.
    pool = np.sort(np.concatenate([cells, np.repeat(distinct, len(cells) // len(distinct))]))
    above = pool[np.arange(1, _BINS) * len(pool) // _BINS]
    below = distinct[np.maximum(np.searchsorted(distinct, above) - 1, 0)]
    cuts = np.where(above > below, below + _BETWEEN * (above - below), np.finfo(float).min)
    return np.append(cuts, np.finfo(float).max)


@kernel(
    reads("uint8", 2),
    reads("int64"),
    reads("int64"),
    reads("int64"),
    reads("float32", 2),
    float32,
    fastmath=True,
)
def _choose_cuts(
    bins: Bytes, rows: Ints, tried: Ints, shifts: Ints, slopes: Singles, ridge: float
) -> tuple[Ints, Ints]:
    """For each level, a coordinate and the last bin on its left. `slopes` is (rows, gradient and hessian)."""
    coarse = np.empty((len(tried), len(rows)), np.uint8)
    for at in range(len(tried)):
        for row in range(len(rows)):
            coarse[at, row] = (bins[tried[at], rows[row]] + shifts[at]) // _STRIDE
    coordinates, cuts = np.zeros(DEPTH, np.int64), np.zeros(DEPTH, np.int64)
    leaf, last = np.zeros(len(rows), np.uint8), _BINS // _STRIDE
    for level in range(DEPTH):
        sums = np.empty((last + 1, 2, 1 << level), np.float32)
        best_gain, best, best_cut = -1.0, 0, 0
        for at in range(len(tried)):
            sums[:] = 0
            for row in range(len(rows)):
                sums[coarse[at, row], 0, leaf[row]] += slopes[row, 0]
                sums[coarse[at, row], 1, leaf[row]] += slopes[row, 1]
            for cut in range(last):
                for node in range(1 << level):
                    sums[cut + 1, 0, node] += sums[cut, 0, node]
                    sums[cut + 1, 1, node] += sums[cut, 1, node]
            for cut in range(last):
                gain = np.float32(0)
                for node in range(1 << level):
                    left, weight = sums[cut, 0, node], sums[cut, 1, node]
                    right, rest = sums[last, 0, node] - left, sums[last, 1, node] - weight
                    gain += left * left / (weight + ridge) + right * right / (rest + ridge)
                if gain > best_gain:
                    best_gain, best, best_cut = float(gain), at, cut
        coordinates[level], cuts[level] = tried[best], (best_cut + 1) * _STRIDE - shifts[best] - 1
        for row in range(len(rows)):
            leaf[row] |= (coarse[best, row] > best_cut) << level
    return coordinates, cuts


@kernel(
    *(reads("uint8", 2), reads("int64"), reads("int64"), reads("float64", 2), reads("float64", 2)),
    *(float64, float64, writes("float64", 2)),
)
def _step(
    bins: Bytes,
    coordinates: Ints,
    cuts: Ints,
    gradients: Floats,
    hessians: Floats,
    ridge: float,
    rate: float,
    scores: Floats,
) -> Floats:
    """A damped Newton step for each leaf, which is also added to `scores`."""
    rows, outputs = scores.shape
    leaf = np.zeros(rows, np.uint8)
    for level in range(DEPTH):
        cells, cut = bins[coordinates[level]], cuts[level]
        for row in range(rows):
            leaf[row] |= (cells[row] > cut) << level
    leaves, weights = np.zeros((1 << DEPTH, outputs)), np.full((1 << DEPTH, outputs), ridge)
    for row in range(rows):
        for output in range(outputs):
            leaves[leaf[row], output] += gradients[row, output]
            weights[leaf[row], output] += hessians[row, output]
    leaves *= rate / weights
    for row in range(rows):
        for output in range(outputs):
            scores[row, output] += leaves[leaf[row], output]
    return leaves

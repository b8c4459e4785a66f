"""Each column's effect on the target, allowing for the others: a boosted additive model.

Values with the same effect can then lie together, however far apart they are in the column.
"""

from typing import NamedTuple

import numpy as np
from numba import float64
from scipy.special import expit, softmax

from likewise.native.arrays import Bools, Floats, Ints
from likewise.native.jit import kernel, named, reads, writes
from likewise.training.metric_learning.binning import Bins

_ROUNDS = 12
_RATE = 0.3
_RIDGE = 3.0  # added to the Hessian, to which one row adds at most 1/4 for classes, and 1 for regression
_SURPRISE = 3.5  # standard deviations by which a step must beat chance


class _Boosting(NamedTuple):
    bins: Ints  # (columns, rows)
    edges: Ints  # column c has `effects[edges[c] : edges[c + 1]]`
    ordered: Bools
    sums: Floats  # (rows, outputs): the model's prediction so far, in log odds for classes
    effects: Floats


_MATRIX = writes("float64", 2)
_BOOSTING = named(_Boosting, writes("int64", 2), writes("int64"), writes("boolean"), _MATRIX, _MATRIX)


def fit_additive_model(columns: list[Bins], outputs: Floats, rows: Ints, *, classes: bool) -> list[Floats]:
    """For each column, the effect of each bin on each output, as learnt from `rows`."""
    bins = np.array([column.rows[rows] for column in columns])
    edges = np.cumsum([0, *(len(column.shares) for column in columns)])
    ordered = np.array([column.ordered for column in columns])
    outputs = outputs[rows]
    effects = np.zeros((edges[-1], outputs.shape[1]))
    sums = np.zeros_like(outputs)
    share = (outputs.sum(axis=0) + 0.5) / (len(outputs) + 1)
    if classes:
        sums += np.log(share) if len(share) > 1 else np.log(share / (1 - share))
    for _ in range(_ROUNDS):
        if classes:
            fitted = softmax(sums, axis=1) if len(share) > 1 else expit(sums)
            gradient, hessian = outputs - fitted, fitted * (1 - fitted)
        else:
            variance = np.mean((outputs - sums) ** 2) + 1e-3
            gradient, hessian = (outputs - sums) / variance, np.full_like(sums, 1 / variance)
        _boost(_Boosting(bins, edges, ordered, sums, effects), gradient, hessian)
    return np.split(effects, edges[1:-1])


@kernel(reads("float64", 2), reads("float64", 2), float64, writes("float64", 2))
def _step_ordered(gradients: Floats, hessians: Floats, chance: float, steps: Floats) -> None:
    """Split the bins in two, and each part again, while that gains more than `chance`.

    `gradients` and `hessians` are running totals that start with a row of zeros.
    """
    last = len(steps) - 1
    parts = [(0, last), (last, last + 1)]
    while parts:
        start, stop = parts.pop()
        best, best_gain = 0, chance
        for cut in range(start + 1, stop):
            gain = 0.0
            for at in range(steps.shape[1]):
                left = gradients[cut, at] - gradients[start, at]
                right = gradients[stop, at] - gradients[cut, at]
                below = hessians[cut, at] - hessians[start, at] + _RIDGE
                above = hessians[stop, at] - hessians[cut, at] + _RIDGE
                gain += left**2 / below + right**2 / above - (left + right) ** 2 / (below + above - _RIDGE)
            if gain > best_gain:
                best, best_gain = cut, gain
        if best:
            parts.append((start, best))
            parts.append((best, stop))
            continue
        for at in range(steps.shape[1]):
            gradient = gradients[stop, at] - gradients[start, at]
            hessian = hessians[stop, at] - hessians[start, at]
            for slot in range(start, stop):
                steps[slot, at] = gradient / (hessian + _RIDGE)


@kernel(_BOOSTING, _MATRIX, _MATRIX)
def _boost(model: _Boosting, gradient: Floats, hessian: Floats) -> None:
    """One damped Newton step for each column in turn. The gradient is the log likelihood's."""
    bins, edges, ordered, sums, effects = model
    rows, width = gradient.shape
    freedom = max(1, width - 1)
    for column in range(len(bins)):
        size = edges[column + 1] - edges[column]
        gradients, hessians = np.zeros((size + 1, width)), np.zeros((size + 1, width))
        steps = np.zeros((size, width))
        for row in range(rows):
            for at in range(width):
                gradients[bins[column, row] + 1, at] += gradient[row, at]
                hessians[bins[column, row] + 1, at] += hessian[row, at]
        if ordered[column]:
            for slot in range(size):
                for at in range(width):
                    gradients[slot + 1, at] += gradients[slot, at]
                    hessians[slot + 1, at] += hessians[slot, at]
            _step_ordered(gradients, hessians, freedom + _SURPRISE * np.sqrt(2 * freedom), steps)
        else:
            gain = by_chance = 0.0
            for slot in range(size):
                for at in range(width):
                    steps[slot, at] = gradients[slot + 1, at] / (hessians[slot + 1, at] + _RIDGE)
                    gain += steps[slot, at] * gradients[slot + 1, at]
                    by_chance += hessians[slot + 1, at] / (hessians[slot + 1, at] + _RIDGE)
            if gain <= by_chance:
                continue
        for slot in range(size):
            for at in range(width):
                steps[slot, at] = _RATE * min(max(steps[slot, at], -3.0), 3.0)
                effects[edges[column] + slot, at] += steps[slot, at]
        for row in range(rows):
            for at in range(width):
                step = steps[bins[column, row], at]
                sums[row, at] += step
                gradient[row, at] -= step * hessian[row, at]

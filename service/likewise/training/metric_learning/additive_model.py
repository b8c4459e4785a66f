"""What each column says about the target, allowing for the others: a boosted additive model.

Values with the same effect can then lie together, however far apart they are in the column.
"""

import numpy as np
from numba import float64
from scipy.special import expit, softmax

from likewise.native.arrays import Bools, Floats, Ints
from likewise.native.jit import kernel, reads, writes
from likewise.training.metric_learning.binning import Levels

_ROUNDS = 12
_RATE = 0.3
_RIDGE = 3.0  # in units of information: one row has at most 1/4 for classes, and 1 for regression
_SURPRISE = 3.5  # standard deviations by which a step must beat chance


def fit_shapes(columns: list[Levels], outputs: Floats, rows: Ints, *, classes: bool) -> list[Floats]:
    """For each column, the effect of each level on each output, as learnt from `rows`."""
    levels = np.array([column.rows[rows] for column in columns])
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
            pull, information = outputs - fitted, fitted * (1 - fitted)
        else:
            variance = np.mean((outputs - sums) ** 2) + 1e-3
            pull, information = (outputs - sums) / variance, np.full_like(sums, 1 / variance)
        _boost(levels, edges, ordered, pull, information, sums, effects)
    return np.split(effects, edges[1:-1])


@kernel(reads("float64", 2), reads("float64", 2), float64, writes("float64", 2))
def _step_ordered(pulls: Floats, informations: Floats, chance: float, steps: Floats) -> None:
    """Split the levels in two, and each part again, while that gains more than `chance`.

    `pulls` and `informations` are running totals that start with a row of zeros.
    """
    last = len(steps) - 1
    parts = [(0, last), (last, last + 1)]
    while parts:
        start, stop = parts.pop()
        best, best_gain = 0, chance
        for cut in range(start + 1, stop):
            gain = 0.0
            for at in range(steps.shape[1]):
                left, right = pulls[cut, at] - pulls[start, at], pulls[stop, at] - pulls[cut, at]
                below = informations[cut, at] - informations[start, at] + _RIDGE
                above = informations[stop, at] - informations[cut, at] + _RIDGE
                gain += left**2 / below + right**2 / above - (left + right) ** 2 / (below + above - _RIDGE)
            if gain > best_gain:
                best, best_gain = cut, gain
        if best:
            parts.append((start, best))
            parts.append((best, stop))
            continue
        for at in range(steps.shape[1]):
            pull, information = (
                pulls[stop, at] - pulls[start, at],
                informations[stop, at] - informations[start, at],
            )
            for level in range(start, stop):
                steps[level, at] = pull / (information + _RIDGE)


@kernel(
    *(reads("int64", 2), reads("int64"), reads("boolean"), writes("float64", 2), reads("float64", 2)),
    *(writes("float64", 2), writes("float64", 2)),
)
def _boost(
    levels: Ints,
    edges: Ints,
    ordered: Bools,
    pull: Floats,
    information: Floats,
    sums: Floats,
    effects: Floats,
) -> None:
    """One damped Newton step for each column in turn. Column c has `effects[edges[c] : edges[c + 1]]`."""
    rows, width = pull.shape
    freedom = max(1, width - 1)
    for column in range(len(levels)):
        size = edges[column + 1] - edges[column]
        pulls, informations = np.zeros((size + 1, width)), np.zeros((size + 1, width))
        steps = np.zeros((size, width))
        for row in range(rows):
            for at in range(width):
                pulls[levels[column, row] + 1, at] += pull[row, at]
                informations[levels[column, row] + 1, at] += information[row, at]
        if ordered[column]:
            for level in range(size):
                for at in range(width):
                    pulls[level + 1, at] += pulls[level, at]
                    informations[level + 1, at] += informations[level, at]
            _step_ordered(pulls, informations, freedom + _SURPRISE * np.sqrt(2 * freedom), steps)
        else:
            gain = by_chance = 0.0
            for level in range(size):
                for at in range(width):
                    steps[level, at] = pulls[level + 1, at] / (informations[level + 1, at] + _RIDGE)
                    gain += steps[level, at] * pulls[level + 1, at]
                    by_chance += informations[level + 1, at] / (informations[level + 1, at] + _RIDGE)
            if gain <= by_chance:
                continue
        for level in range(size):
            for at in range(width):
                steps[level, at] = _RATE * min(max(steps[level, at], -3.0), 3.0)
                effects[edges[column] + level, at] += steps[level, at]
        for row in range(rows):
            for at in range(width):
                step = steps[levels[column, row], at]
                sums[row, at] += step
                pull[row, at] -= step * information[row, at]

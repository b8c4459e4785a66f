"""From neighbours to a decision. Uniform and distance weights follow scikit-learn's rules."""

from typing import NamedTuple, get_args

import numpy as np
from numba import boolean, float64, int64

from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import inline, kernel, reads, writes
from likewise.predict.settings import UNBOUNDED, VoteRule, Weights
from likewise.search.segments import SegmentedIndex

_WEIGHTS = {name: code for code, name in enumerate(get_args(Weights))}
_DISTANCE, _SMOOTH = _WEIGHTS["distance"], _WEIGHTS["smooth"]
USUAL_SHARE = 0.99  # of ordinary cases are not called unusual
_TIE_TOLERANCE = 1e-12  # the same weights summed in another order
NO_OFFSETS = np.empty(0)


class References(NamedTuple):
    """The rows that may vote."""

    targets: Floats
    class_weights: Floats  # empty for regression
    offsets: Floats = NO_OFFSETS  # as in adjustments.py; empty if the targets count as they are
    target_range: tuple[float, float] = UNBOUNDED


class Predictions(NamedTuple):
    """Answers for some of the training rows, each given without that row."""

    positions: Ints
    outcomes: Floats  # as in Vote
    shares: Floats
    spreads: Floats | None = None


class Vote(NamedTuple):
    outcomes: Floats  # (cases,): the winning class's position, or the regression value
    shares: Floats  # (cases, classes); no classes for regression
    weights: Floats  # (cases, k), each row summing to 1 unless more exact matches voted
    ties: Bools
    mean_distance: Floats  # (cases,), to the k neighbours
    matches: Ints  # (cases,): the number of exact matches if they exceed k and disagree, else 0
    spreads: Floats | None = None  # regression: how far the neighbours' values lie from the outcome
    adjusted: Floats | None = None  # (cases, k): those values, if they were adjusted
    offsets: Floats = NO_OFFSETS  # (cases,), if they were


def vote(
    distances: Floats, positions: Ints, rule: VoteRule, references: References, offsets: Floats = NO_OFFSETS
) -> Vote:
    """Let the first k neighbours of each case vote. References with `offsets` need the cases' too."""
    cases, (targets, class_weights, row_offsets, (low, high)) = len(distances), references
    outcomes, shares = np.empty(cases), np.zeros((cases, len(class_weights)))
    weights, ties, mean_distance = np.empty((cases, rule.k)), np.zeros(cases, np.bool_), np.empty(cases)
    # The kernels take arrays one by one: numba needs a microsecond to recognise a tuple.
    given = (
        distances,
        positions,
        _WEIGHTS[rule.weights],
        rule.bandwidth,
        targets,
        outcomes,
        weights,
        mean_distance,
    )
    common = outcomes, shares, weights, ties, mean_distance, np.zeros(cases, np.int64)
    if len(class_weights):
        _count(*given, class_weights, shares, ties)
        return Vote(*common)
    if len(row_offsets) and len(offsets) != cases:
        raise ValueError("Adjusted neighbours need each case's offset.")
    spreads, values = np.empty(cases), np.empty((cases, rule.k))
    _average(*given, row_offsets, offsets, low, high, values, spreads)
    return Vote(*common, spreads, values if len(row_offsets) else None, offsets)


def add_matches(
    result: Vote,
    positions: Ints,
    rule: VoteRule,
    references: References,
    index: SegmentedIndex,
    without: Ints | None = None,
) -> None:
    """Count the exact matches beyond k into `result`, and let them vote if the rule says so.

    Otherwise the order of the file would decide among them. `without` is as in `Snapshot.neighbors`.
    """
    if not index.may_have_copies or np.count_nonzero(result.mean_distance) == len(positions):
        return
    cases = np.flatnonzero(result.mean_distance == 0)
    cases = cases[np.argsort(positions[cases, 0])]
    firsts, sets = np.unique(positions[cases, 0], return_inverse=True)
    points, skipped = index.points(firsts), np.full(len(cases), -1)
    members, edges = index.copies(points)
    if without is not None:
        skipped = np.where((index.points(without[cases]) == points[sets]).all(axis=1), without[cases], -1)
    jobs = np.column_stack([cases, edges[sets], edges[sets + 1], skipped])
    targets, class_weights, offsets, target_range = references
    given = jobs, members, rule.all_matches, targets, result.outcomes, result.weights, result.matches
    if result.spreads is None:
        _count_matches(*given, positions, class_weights, result.shares, result.ties)
    else:
        _average_matches(*given, offsets, result.offsets, *target_range, result.spreads)


@kernel(reads("int32"))
def most_copies(next_copy: Words) -> int:
    """The size of an index's largest set of equal rows."""
    sizes, most = np.ones(len(next_copy), np.int32), 1
    for row, copy in enumerate(next_copy):
        if copy >= 0:
            sizes[copy] = sizes[row] + 1
            most = max(most, sizes[copy])
    return most


def unusual_threshold(mean_distances: Floats) -> float:
    """The mean distance to the neighbours that all but one ordinary case in a hundred stay within."""
    return float(np.quantile(mean_distances, USUAL_SHARE, method="higher"))


def class_weights_for(targets: Floats, classes: int, *, balanced: bool) -> Floats:
    """Balanced, they give every class the same total weight."""
    if not balanced:
        return np.ones(classes)
    counts = np.bincount(targets.astype(np.int64), minlength=classes)
    return np.asarray(len(targets) / (classes * np.maximum(counts, 1)), np.float64)


@inline
def _elect(shares: Floats, total: float) -> tuple[int, bool]:
    """Turn each class's weight into its share. Gives the winner, and whether it tied."""
    winner, tie = 0, False
    for label in range(1, len(shares)):
        if shares[label] > shares[winner]:
            winner = label
    level = shares[winner] * (1 - _TIE_TOLERANCE)
    for label in range(len(shares)):
        tie |= label != winner and shares[label] >= level
        shares[label] /= total
    return winner, tie


@inline
def _weigh(distances: Floats, weighting: int, bandwidth: float, weights: Floats) -> float:
    """Fill one case's `weights`, as yet of any total. Gives the mean distance."""
    k, reach = len(weights), 0.0
    exact_match, width = distances[0] < 1e-300, max(distances[k - 1], 1e-300) * bandwidth
    for rank in range(k):
        distance, weight = distances[rank], 1.0
        if weighting == _SMOOTH:  # a Gaussian is level at 0, so a scan finds no spike at a row
            weight = np.exp(-0.5 * (distance / width) ** 2)
        elif weighting == _DISTANCE:  # exact matches, if any, decide alone
            weight = (1.0 if distance < 1e-300 else 0.0) if exact_match else 1.0 / distance
        weights[rank] = weight
        reach += distance
    return reach / k


@inline
def _adjusted(target: float, change: float, low: float, high: float) -> float:
    return min(max(target + change, min(low, target)), max(high, target))


_NEIGHBORS = (reads("float64", 2), reads("int64", 2), int64, float64, reads("float64"))
_RESULTS = (writes("float64"), writes("float64", 2), writes("float64"))
_CLASSES = (reads("float64"), writes("float64", 2), writes("boolean"))
_ADJUSTING = (reads("float64"), reads("float64"), float64, float64)


@kernel(*_NEIGHBORS, *_RESULTS, *_CLASSES, _nrt=False)
def _count(
    distances: Floats,
    positions: Ints,
    weighting: int,
    bandwidth: float,
    targets: Floats,
    outcomes: Floats,
    weights: Floats,
    mean_distance: Floats,
    class_weights: Floats,
    shares: Floats,
    ties: Bools,
) -> None:
    for case in range(len(distances)):
        own, total = weights[case], 0.0
        mean_distance[case] = _weigh(distances[case], weighting, bandwidth, own)
        for rank in range(len(own)):
            label = int(targets[positions[case, rank]])
            own[rank] *= class_weights[label]
            shares[case, label] += own[rank]
            total += own[rank]
        for rank in range(len(own)):
            own[rank] /= total
        outcomes[case], ties[case] = _elect(shares[case], total)


@kernel(*_NEIGHBORS, *_RESULTS, *_ADJUSTING, writes("float64", 2), writes("float64"))
def _average(
    distances: Floats,
    positions: Ints,
    weighting: int,
    bandwidth: float,
    targets: Floats,
    outcomes: Floats,
    weights: Floats,
    mean_distance: Floats,
    row_offsets: Floats,
    offsets: Floats,
    low: float,
    high: float,
    values: Floats,
    spreads: Floats,
) -> None:
    for case in range(len(distances)):
        own, total, weighted = weights[case], 0.0, 0.0
        mean_distance[case] = _weigh(distances[case], weighting, bandwidth, own)
        for rank in range(len(own)):
            row = positions[case, rank]
            value = targets[row]
            if len(row_offsets):
                value = _adjusted(value, offsets[case] - row_offsets[row], low, high)
            values[case, rank] = value
            total += own[rank]
            weighted += own[rank] * value
        outcomes[case] = weighted / total
        if len(row_offsets):  # rounding must not take the mean of values at a limit past it
            outcomes[case] = min(max(outcomes[case], values[case].min()), values[case].max())
        spread = softened = 0.0
        for rank in range(len(own)):
            own[rank] /= total
            # The root, since one very near row that has the whole vote would show no spread.
            spread += np.sqrt(own[rank]) * abs(values[case, rank] - outcomes[case])
            softened += np.sqrt(own[rank])
        spreads[case] = spread / softened


# A job is (case, start and stop among the members, a member to pass over or -1), by rising start.
_MATCHES = (reads("int64", 2), reads("int64"), boolean, reads("float64"), *_RESULTS[:2], writes("int64"))


@kernel(*_MATCHES, reads("int64", 2), *_CLASSES)
def _count_matches(
    jobs: Ints,
    members: Ints,
    voting: bool,
    targets: Floats,
    outcomes: Floats,
    weights: Floats,
    matches: Ints,
    positions: Ints,
    class_weights: Floats,
    shares: Floats,
    ties: Bools,
) -> None:
    k, counts, size = weights.shape[1], np.zeros(len(class_weights), np.int64), 0
    for job in range(len(jobs)):
        case, start, stop, skipped = jobs[job]
        if not job or start != jobs[job - 1, 1]:
            counts[:], size = 0, stop - start
            for row in members[start:stop]:
                counts[int(targets[row])] += 1
        if size - (skipped >= 0) <= k or counts.max() == size:
            continue
        matches[case] = size - (skipped >= 0)
        if voting:
            total, passed_over = 0.0, targets[skipped] if skipped >= 0 else -1
            for label in range(len(counts)):
                shares[case, label] = (counts[label] - (label == passed_over)) * class_weights[label]
                total += shares[case, label]
            for rank in range(k):
                weights[case, rank] = class_weights[int(targets[positions[case, rank]])] / total
            outcomes[case], ties[case] = _elect(shares[case], total)


@kernel(*_MATCHES, *_ADJUSTING, writes("float64"))
def _average_matches(
    jobs: Ints,
    members: Ints,
    voting: bool,
    targets: Floats,
    outcomes: Floats,
    weights: Floats,
    matches: Ints,
    row_offsets: Floats,
    offsets: Floats,
    low: float,
    high: float,
    spreads: Floats,
) -> None:
    """Rows that match in the distance can still differ in a column that is only adjusted for."""
    residuals, whole, least, most, spread = np.empty(0), 0.0, 0.0, 0.0, 0.0
    for job in range(len(jobs)):
        case, start, stop, skipped = jobs[job]
        if not job or start != jobs[job - 1, 1]:
            residuals = targets[members[start:stop]]
            if len(row_offsets):
                residuals -= row_offsets[members[start:stop]]
            whole, least, most = residuals.sum(), residuals.min(), residuals.max()
            spread = np.abs(residuals - whole / len(residuals)).mean()
        count = len(residuals) - (skipped >= 0)
        if count <= weights.shape[1] or least == most:
            continue
        matches[case] = count
        if not voting:
            continue
        offset = offsets[case] if len(row_offsets) else 0.0
        total, slack = whole + offset * len(residuals), 1e-12 * (most - least)
        if len(row_offsets) and (least + offset < low - slack or most + offset > high + slack):
            total = 0.0
            for row in members[start:stop]:
                total += _adjusted(targets[row], offset - row_offsets[row], low, high)
        if skipped >= 0:
            total -= _adjusted(
                targets[skipped], offset - row_offsets[skipped] if len(row_offsets) else 0.0, low, high
            )
        outcomes[case], weights[case], spreads[case] = total / count, 1 / count, spread

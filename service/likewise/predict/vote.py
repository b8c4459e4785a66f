"""From neighbours to a decision. Uniform and distance weights follow scikit-learn's rules."""

from typing import NamedTuple, get_args

import numpy as np
from numba import boolean, float64, int64

from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import inline, kernel, named, reads, writes
from likewise.predict.settings import VoteRule, Weights
from likewise.search.index import Index

_WEIGHTS = {name: code for code, name in enumerate(get_args(Weights))}
_DISTANCE, _SMOOTH = _WEIGHTS["distance"], _WEIGHTS["smooth"]
USUAL_SHARE = 0.99  # of ordinary cases are not called unusual
_TIE_TOLERANCE = 1e-12  # the same weights summed in another order


class References(NamedTuple):
    """The rows that may vote."""

    targets: Floats
    class_weights: Floats  # empty for regression


class Predictions(NamedTuple):
    """Answers for some of the training rows, each given without that row."""

    positions: Ints
    outcomes: Floats  # as in Vote
    shares: Floats


class Vote(NamedTuple):
    outcomes: Floats  # (cases,): the winning class's position, or the regression value
    shares: Floats  # (cases, classes); no classes for regression
    weights: Floats  # (cases, k), each row summing to 1 unless more exact matches voted
    ties: Bools
    mean_distance: Floats  # (cases,), to the k neighbours
    matches: Ints  # (cases,): the number of exact matches if they exceed k and disagree, else 0


_REFERENCES = (reads("float64"), reads("float64"))
# `_count` takes these fields one by one: numba needs a microsecond to recognise a tuple.
_VOTE = (writes("float64"), writes("float64", 2), writes("float64", 2), writes("boolean"), writes("float64"))
_WHOLE_VOTE = named(Vote, *_VOTE, writes("int64"))


def vote(distances: Floats, positions: Ints, rule: VoteRule, references: References) -> Vote:
    """Let the first k neighbours of each case vote."""
    cases = len(distances)
    result = Vote(
        np.empty(cases),
        np.zeros((cases, len(references.class_weights))),
        np.empty((cases, rule.k)),
        np.zeros(cases, np.bool_),
        np.empty(cases),
        np.zeros(cases, np.int64),
    )
    targets, class_weights = references
    _count(distances, positions, _WEIGHTS[rule.weights], rule.bandwidth, targets, class_weights, *result[:5])
    return result


def add_matches(
    result: Vote,
    positions: Ints,
    rule: VoteRule,
    references: References,
    index: Index,
    without: Ints | None = None,
) -> None:
    """Count the exact matches beyond k into `result`, and let them vote if the rule says so.

    Otherwise the order of the file would decide among them. `without` is as in `Snapshot.neighbors`.
    """
    next_copy = index.arrays["next_copy"]
    if not len(next_copy) or np.count_nonzero(result.mean_distance) == len(positions):
        return
    cases = np.flatnonzero(result.mean_distance == 0)
    firsts, skipped = positions[cases, 0], np.full(len(cases), -1)
    if without is not None:
        own, points = without[cases], index.arrays["points"]
        skipped = np.where((own >= 0) & (points[own] == points[firsts]).all(axis=1), own, -1)
        firsts = np.where(skipped >= 0, np.minimum(firsts, skipped), firsts)
    jobs = np.column_stack([cases, firsts, skipped])[np.argsort(firsts)]
    _count_matches(jobs, positions, next_copy, rule.all_matches, *references, result)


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


@kernel(reads("float64", 2), reads("int64", 2), int64, float64, *_REFERENCES, *_VOTE)
def _count(
    distances: Floats,
    positions: Ints,
    weighting: int,
    bandwidth: float,
    targets: Floats,
    class_weights: Floats,
    outcomes: Floats,
    shares: Floats,
    weights: Floats,
    ties: Bools,
    mean_distance: Floats,
) -> None:
    classes, k = len(class_weights), weights.shape[1]
    for case in range(len(distances)):
        exact_match = distances[case, 0] < 1e-300
        width = max(distances[case, k - 1], 1e-300) * bandwidth
        total = weighted = reach = 0.0
        for rank in range(k):
            distance, target = distances[case, rank], targets[positions[case, rank]]
            weight = 1.0
            if weighting == _SMOOTH:  # a Gaussian is level at 0, so a scan finds no spike at a row
                weight = np.exp(-0.5 * (distance / width) ** 2)
            elif weighting == _DISTANCE:  # exact matches, if any, decide alone
                weight = (1.0 if distance < 1e-300 else 0.0) if exact_match else 1.0 / distance
            if classes:
                weight *= class_weights[int(target)]
                shares[case, int(target)] += weight
            weights[case, rank] = weight
            total += weight
            weighted += weight * target
            reach += distance
        mean_distance[case] = reach / k
        for rank in range(k):
            weights[case, rank] /= total
        if classes:
            outcomes[case], ties[case] = _elect(shares[case], total)
        else:
            outcomes[case] = weighted / total


@kernel(reads("int64", 2), reads("int64", 2), reads("int32"), boolean, *_REFERENCES, _WHOLE_VOTE)
def _count_matches(
    jobs: Ints,
    positions: Ints,
    next_copy: Words,
    voting: bool,
    targets: Floats,
    class_weights: Floats,
    result: Vote,
) -> None:
    """A job is (case, its first match, a match to pass over or -1). Jobs of one first match are adjacent."""
    outcomes, shares, weights, ties, _, matches = result
    classes, k = len(class_weights), weights.shape[1]
    counts = np.zeros(classes, np.int64)
    size, target_sum, disagree = 0, 0.0, False
    for job in range(len(jobs)):
        case, first, skipped = jobs[job]
        if not job or first != jobs[job - 1, 1]:
            counts[:], size, target_sum, disagree, row = 0, 0, 0.0, False, first
            while row >= 0:
                if classes:
                    counts[int(targets[row])] += 1
                size, target_sum = size + 1, target_sum + targets[row]
                disagree |= targets[row] != targets[first]
                row = next_copy[row]
        voting_rows = size - (skipped >= 0)
        if voting_rows <= k or not disagree:
            continue
        matches[case] = voting_rows
        if voting and classes:
            total, passed_over = 0.0, targets[skipped] if skipped >= 0 else -1
            for label in range(classes):
                shares[case, label] = (counts[label] - (label == passed_over)) * class_weights[label]
                total += shares[case, label]
            for rank in range(k):
                weights[case, rank] = class_weights[int(targets[positions[case, rank]])] / total
            outcomes[case], ties[case] = _elect(shares[case], total)
        elif voting:
            outcomes[case] = (target_sum - (targets[skipped] if skipped >= 0 else 0)) / voting_rows
            weights[case] = 1 / voting_rows

"""Neighbours to a decision, by scikit-learn's rules."""

from typing import NamedTuple

import numpy as np
from numba import boolean, int64

from likewise.search.arrays import Bools, Floats, Ints
from likewise.search.jit import kernel, reads, writes

_TIE_TOLERANCE = 1e-12  # the same weights summed in another order


class Vote(NamedTuple):
    outcomes: Floats  # (cases,): the winning class's position, or the regression value
    shares: Floats  # (cases, classes); no classes for regression
    weights: Floats  # (cases, k), each row summing to 1
    ties: Bools
    remoteness: Floats  # (cases,): mean distance to the k neighbours


def vote(
    distances: Floats, positions: Ints, k: int, targets: Floats, class_weights: Floats, by_distance: bool
) -> Vote:
    """Let the first `k` neighbours of each case vote. Empty `class_weights` means regression."""
    cases = len(distances)
    result = Vote(
        np.empty(cases),
        np.zeros((cases, len(class_weights))),
        np.empty((cases, k)),
        np.zeros(cases, np.bool_),
        np.empty(cases),
    )
    _count(distances, positions, k, targets, class_weights, by_distance, *result)
    return result


def class_weights_for(targets: Floats, classes: int, *, balanced: bool) -> Floats:
    """Balanced weights give every class the same total say."""
    if not balanced:
        return np.ones(classes)
    counts = np.bincount(targets.astype(np.int64), minlength=classes)
    return np.asarray(len(targets) / (classes * np.maximum(counts, 1)), np.float64)


@kernel(
    *(reads("float64", 2), reads("int64", 2), int64, reads("float64"), reads("float64"), boolean),
    *(writes("float64"), writes("float64", 2), writes("float64", 2), writes("boolean"), writes("float64")),
)
def _count(
    distances: Floats,
    positions: Ints,
    k: int,
    targets: Floats,
    class_weights: Floats,
    by_distance: bool,
    outcomes: Floats,
    shares: Floats,
    weights: Floats,
    ties: Bools,
    remoteness: Floats,
) -> None:
    classes = len(class_weights)
    for case in range(len(distances)):
        exact_match = distances[case, 0] < 1e-300
        total = weighted = reach = 0.0
        for rank in range(k):
            distance, target = distances[case, rank], targets[positions[case, rank]]
            weight = 1.0
            if by_distance:  # exact matches, if any, decide alone
                weight = (1.0 if distance < 1e-300 else 0.0) if exact_match else 1.0 / distance
            if classes:
                weight *= class_weights[int(target)]
                shares[case, int(target)] += weight
            weights[case, rank] = weight
            total += weight
            weighted += weight * target
            reach += distance
        remoteness[case] = reach / k
        for rank in range(k):
            weights[case, rank] /= total
        if not classes:
            outcomes[case] = weighted / total
            continue
        winner = 0
        for label in range(1, classes):
            if shares[case, label] > shares[case, winner]:
                winner = label
        outcomes[case] = winner
        level = shares[case, winner] * (1 - _TIE_TOLERANCE)
        for label in range(classes):
            ties[case] |= label != winner and shares[case, label] >= level
            shares[case, label] /= total

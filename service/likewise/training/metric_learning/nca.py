"""The gradient of neighbourhood component analysis, for a distance that is a sum of terms.

Each query row is answered by a soft vote of the reference rows, in which a row at distance d has
a weight of about exp(-d). The loss is the log loss of that vote, or its squared error.
"""

from typing import NamedTuple

import numpy as np
from numba import boolean, int64

from likewise.native.arrays import Floats, Ints, Singles, Words
from likewise.native.jit import inline, kernel, named, reads, writes

_single = np.float32
_DOUBT = 0.02  # added to the right class's share, so that a mislabelled row has a bounded gradient
_APART = 1e8  # keeps a query's own group out of its vote
ABSOLUTE, SQUARED, MISMATCH = range(3)  # the forms of a term


class Batch(NamedTuple):
    """The rows of one step: first the references, then the queries."""

    rows: Ints
    references: int  # how many
    targets: Singles
    sample_weight: Singles
    groups: Words
    classes: bool


class TermValues(NamedTuple):
    terms: Ints  # a line is (the term's number, its start in `tables`, its form)
    tables: Singles
    weights: Floats


_SINGLES = writes("float32")
_BATCH = named(Batch, writes("int64"), int64, _SINGLES, _SINGLES, writes("int32"), boolean)
_PARAMETERS = named(TermValues, writes("int64", 2), _SINGLES, writes("float64"))


@inline
def _add_term(
    distances: Singles, cells: Singles, lookups: Singles, row: int, weight: float, form: int
) -> None:
    own, lookup, scale = cells[row], lookups[row], _single(weight)
    if form == ABSOLUTE:
        for reference in range(len(distances)):
            distances[reference] += scale * abs(cells[reference] - own)
    elif form == SQUARED:
        for reference in range(len(distances)):
            distances[reference] += scale * (cells[reference] - own) * (cells[reference] - own)
    else:
        for reference in range(len(distances)):
            distances[reference] += scale * (cells[reference] + own) * _single(lookups[reference] != lookup)


@inline
def _backpropagate(
    gradients: Singles, cells: Singles, lookups: Singles, row: int, form: int, slopes: Singles
) -> None:
    own, lookup, total = cells[row], lookups[row], _single(0)
    if form == ABSOLUTE:
        for reference in range(len(gradients)):
            slope = gradients[reference] * (_single(cells[reference] > own) - _single(cells[reference] < own))
            slopes[reference] += slope
            total -= slope
    elif form == SQUARED:
        for reference in range(len(gradients)):
            slope = gradients[reference] * (cells[reference] - own)
            slopes[reference] += slope
            total -= slope
    else:
        for reference in range(len(gradients)):
            slope = gradients[reference] * _single(lookups[reference] != lookup)
            slopes[reference] += slope
            total += slope
    slopes[row] += total


@inline
def _soft_vote(distances: Singles, bits: Words, batch: Batch, row: int, gradients: Singles) -> float:
    """Returns the squared error, and leaves the loss's slope along each distance in `gradients`."""
    targets, sample_weight, classes = batch.targets, batch.sample_weight, batch.classes
    least = bits[0]  # the distances' bits sort as they do, and their minimum vectorises
    for reference in range(len(bits)):
        least = min(least, bits[reference])
    nearest = np.int32(least).view(np.float32)
    own, total, answer = targets[row], _single(0), _single(0)
    for reference in range(len(distances)):
        base = max(_single(1) - (distances[reference] - nearest) * _single(1 / 32), _single(0.3))
        vote = base
        for _ in range(5):  # (1 - d/32) ** 32 is near exp(-d), and vectorises
            vote *= vote
        vote *= sample_weight[reference]
        gradients[reference] = vote / base
        total += vote
        answer += vote * (_single(targets[reference] == own) if classes else targets[reference])
    answer /= total
    slope = _single(sample_weight[row] / total * (1 / (answer + _DOUBT) if classes else 2 * (own - answer)))
    for reference in range(len(distances)):
        given = _single(targets[reference] == own) if classes else targets[reference]
        gradients[reference] *= slope * (given - answer)
    return float((own - answer) ** 2)


@kernel(reads("float32", 2), _BATCH, _PARAMETERS, fastmath=True)
def loss_gradient(all_lookups: Singles, batch: Batch, parameters: TermValues) -> tuple[float, Floats, Floats]:
    """The mean squared error, and the mean loss's gradient by the weights and by the tables.

    `all_lookups` is (all rows, all terms).
    """
    terms, tables, weights = parameters
    rows, references, groups = batch.rows, batch.references, batch.groups
    by_weight, by_table = np.zeros(len(weights)), np.zeros(len(tables))
    count, queries = len(rows), len(rows) - references
    lookups, cells = np.empty((len(terms), count), _single), np.empty((len(terms), count), _single)
    slopes = np.empty((len(terms), count), _single)
    for row in range(count):
        for term in range(len(terms)):
            lookup = all_lookups[rows[row], terms[term, 0]]
            at = terms[term, 1] + int(lookup)
            lookups[term, row], slopes[term, row] = lookup, 0
            cells[term, row] = tables[at] + (lookup - _single(int(lookup))) * (tables[at + 1] - tables[at])
    distances, gradients, error = np.empty(references, _single), np.empty(references, _single), 0.0
    for row in range(references, count):
        for reference in range(references):
            distances[reference] = _single(_APART) * _single(groups[reference] == groups[row])
        for term in range(len(terms)):
            if weights[terms[term, 0]]:
                _add_term(distances, cells[term], lookups[term], row, weights[terms[term, 0]], terms[term, 2])
        error += _soft_vote(distances, distances.view(np.int32), batch, row, gradients)
        for term in range(len(terms)):
            _backpropagate(gradients, cells[term], lookups[term], row, terms[term, 2], slopes[term])
    for term in range(len(terms)):
        number, total = terms[term, 0], 0.0
        scale = weights[number] * (2 if terms[term, 2] == SQUARED else 1) / queries
        for row in range(count):
            whole, slope = int(lookups[term, row]), slopes[term, row]
            along = lookups[term, row] - whole
            total += slope * cells[term, row]
            by_table[terms[term, 1] + whole] += scale * slope * (1 - along)
            by_table[terms[term, 1] + whole + 1] += scale * slope * along
        by_weight[number] += total / queries
    return error / queries, by_weight, by_table

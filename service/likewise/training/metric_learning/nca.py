"""The gradient of neighbourhood component analysis, for a distance that is a sum of terms.

Each asking row is answered by a soft vote of the voting rows, in which a row at distance d has
a say of about exp(-d). The loss is the log loss of that vote, or its squared error.
"""

import numpy as np
from numba import boolean, int64
from numpy.typing import NDArray

from likewise.native.arrays import Floats, Ints
from likewise.native.jit import inline, kernel, reads, writes

Singles = NDArray[np.float32]

_single = np.float32
_DOUBT = 0.02  # added to the right class's share, so that a mislabelled row pulls only so hard
_APART = 1e8


@inline
def _add_term(
    distances: Singles, cells: Singles, places: Singles, row: int, weight: float, form: int
) -> None:
    own, place, scale = cells[row], places[row], _single(weight)
    if form == 0:
        for voter in range(len(distances)):
            distances[voter] += scale * abs(cells[voter] - own)
    elif form == 1:
        for voter in range(len(distances)):
            distances[voter] += scale * (cells[voter] - own) * (cells[voter] - own)
    else:
        for voter in range(len(distances)):
            distances[voter] += scale * (cells[voter] + own) * _single(places[voter] != place)


@inline
def _pass_back(pulls: Singles, cells: Singles, places: Singles, row: int, form: int, slopes: Singles) -> None:
    own, place, total = cells[row], places[row], _single(0)
    if form == 0:
        for voter in range(len(pulls)):
            slope = pulls[voter] * (_single(cells[voter] > own) - _single(cells[voter] < own))
            slopes[voter] += slope
            total -= slope
    elif form == 1:
        for voter in range(len(pulls)):
            slope = pulls[voter] * (cells[voter] - own)
            slopes[voter] += slope
            total -= slope
    else:
        for voter in range(len(pulls)):
            slope = pulls[voter] * _single(places[voter] != place)
            slopes[voter] += slope
            total += slope
    slopes[row] += total


@inline
def _soft_vote(
    distances: Singles, targets: Singles, says: Singles, row: int, classes: bool, pulls: Singles
) -> float:
    """Returns the squared error, and leaves the loss's slope along each distance in `pulls`."""
    bits = distances.view(np.int32)  # these sort as the distances do, and their minimum vectorises
    least = bits[0]
    for voter in range(len(bits)):
        least = min(least, bits[voter])
    nearest = np.int32(least).view(np.float32)
    own, total, answer = targets[row], _single(0), _single(0)
    for voter in range(len(distances)):
        base = max(_single(1) - (distances[voter] - nearest) * _single(1 / 32), _single(0.3))
        say = base
        for _ in range(5):  # (1 - d/32) ** 32 is near exp(-d), and vectorises
            say *= say
        say *= says[voter]
        pulls[voter] = say / base
        total += say
        answer += say * (_single(targets[voter] == own) if classes else targets[voter])
    answer /= total
    slope = _single(says[row] / total * (1 / (answer + _DOUBT) if classes else 2 * (own - answer)))
    for voter in range(len(distances)):
        pulls[voter] *= slope * ((_single(targets[voter] == own) if classes else targets[voter]) - answer)
    return float((own - answer) ** 2)


@kernel(
    *(reads("float32", 2), reads("int64"), int64, reads("int64", 2), reads("float32"), reads("float64")),
    *(reads("float32"), reads("float32"), reads("int32"), boolean, writes("float64"), writes("float64")),
    fastmath=True,
)
def add_gradient(
    all_places: Singles,
    rows: Ints,
    voters: int,
    terms: Ints,
    tables: Singles,
    weights: Floats,
    targets: Singles,
    says: Singles,
    units: NDArray[np.int32],
    classes: bool,
    by_weight: Floats,
    by_table: Floats,
) -> float:
    """Add the mean loss's gradient to `by_weight` and `by_table`. Returns the mean squared error.

    The first `voters` of `rows` vote and the rest ask; `targets`, `says` and `units` follow `rows`.
    A line of `terms` is (number, start in `tables`, form), where the form is 0 for an absolute gap,
    1 for a squared gap and 2 for an identity. `all_places` is (all rows, all terms).
    """
    count, askers = len(rows), len(rows) - voters
    places, cells = np.empty((len(terms), count), _single), np.empty((len(terms), count), _single)
    slopes = np.empty((len(terms), count), _single)
    for row in range(count):
        for term in range(len(terms)):
            place = all_places[rows[row], terms[term, 0]]
            at = terms[term, 1] + int(place)
            places[term, row], slopes[term, row] = place, 0
            cells[term, row] = tables[at] + (place - _single(int(place))) * (tables[at + 1] - tables[at])
    distances, pulls, error = np.empty(voters, _single), np.empty(voters, _single), 0.0
    for row in range(voters, count):
        for voter in range(voters):
            distances[voter] = _single(_APART) * _single(units[voter] == units[row])
        for term in range(len(terms)):
            if weights[terms[term, 0]]:
                _add_term(distances, cells[term], places[term], row, weights[terms[term, 0]], terms[term, 2])
        error += _soft_vote(distances, targets, says, row, classes, pulls)
        for term in range(len(terms)):
            _pass_back(pulls, cells[term], places[term], row, terms[term, 2], slopes[term])
    for term in range(len(terms)):
        number, total = terms[term, 0], 0.0
        scale = weights[number] * (2 if terms[term, 2] == 1 else 1) / askers
        for row in range(count):
            whole, slope = int(places[term, row]), slopes[term, row]
            along = places[term, row] - whole
            total += slope * cells[term, row]
            by_table[terms[term, 1] + whole] += scale * slope * (1 - along)
            by_table[terms[term, 1] + whole + 1] += scale * slope * along
        by_weight[number] += total / askers
    return error / askers

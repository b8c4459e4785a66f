"""Each query's candidates: gathered in float32, pruned by a proven bound, ranked in float64."""

from typing import NamedTuple

import numpy as np

from likewise.native import simd
from likewise.native.arrays import Bools, Bytes, Floats, Ints, Singles, Words
from likewise.native.jit import inline, outline
from likewise.native.simd import Vector
from likewise.search.layout import CENTRE, EDGE, LEAF, SCALE, normalised
from likewise.search.metric import CHEBYSHEV, EUCLIDEAN, HAMMING, MANHATTAN

UNBOUNDED = np.float32(3e38)  # above every score, and below the infinity that marks a finished lane
_FEW = 160
_CACHED = 1 << 15  # coordinates that need no fetching ahead
Code = np.int64  # of a metric; a plain constant would make numba compile each helper four times


class Search(NamedTuple):
    """The index, and a group of queries. A score is a float32 distance (squared, if Euclidean)."""

    metric: int
    k: int
    points: Floats
    next_copy: Words
    frame: Floats
    tree: Words
    mask: Bools  # the rows that may be found; empty for all
    listed: Words  # if there are any, these rows are searched in place of the tree
    queries: Floats
    limits: Floats  # for each query, a distance beyond which rows are of no interest; or empty
    distances: Floats  # (queries, k), to be filled
    positions: Ints
    normalised: Singles  # (group, width)
    states: np.ndarray  # (group,) of STATE
    scores: Singles  # (group, room)
    rows: Words  # (group, room)
    exact: Floats  # (room,)
    heap: Ints  # (room,)
    rounded: Bytes  # (group, padded width): the queries on the sketches' grid
    sketch_scores: Singles  # of one node's rows, for a few queries, and room for their minima
    passed: Words  # the rows that those scores let through
    # The traversal's stack. For each depth of the tree:
    box_scores: Singles  # of the open node's children, for each query
    path: Ints  # where that node's children are listed, which are still to visit, and for how many queries
    members: Words  # the queries that reach the node
    bases: Singles  # their scores on the axes that are constant within it


STATE = np.dtype(
    [
        ("query", np.int64),
        ("size", np.float64),  # the sum of the normalised coordinates' sizes, which bounds their rounding
        ("count", np.int64),
        ("prune_at", np.int64),  # the count at which to prune again
        ("wanted", np.int64),  # the leaves of that node whose sketches are to be scored
        ("passing", np.int64),  # those in which a row is within the limit
        ("leaves", np.int64),  # that it has been through
        ("bound", np.float32),  # no row of the answer scores more
        ("limit", np.float32),  # the same for the sketches of the open node
        ("rounding", np.float64),  # how many steps of the grid rounding moved the query
        ("squares", np.int64),  # what it alone brings to a sketch's Euclidean score
    ],
    align=True,
)


@inline
def fold_lanes(metric: Code, total: Vector, gaps: Vector) -> Vector:
    if metric == EUCLIDEAN:
        return simd.add_square(total, gaps)
    if metric == MANHATTAN:
        return simd.add(total, simd.absolute(gaps))
    if metric == CHEBYSHEV:
        return simd.greater(total, simd.absolute(gaps))
    return simd.choose(simd.equal(gaps, 0.0), total, simd.add(total, 1.0))


@inline
def begin(search: Search, member: int, query: int) -> None:
    size = 0.0
    for axis in range(search.queries.shape[1]):
        value = normalised(search.queries[query, axis], search.frame[CENTRE + axis], search.frame[SCALE])
        search.normalised[member, axis] = value
        size += np.float64(abs(value))
    state = search.states[member]
    state.query, state.size, state.leaves = query, size, 0
    state.count, state.prune_at, state.bound = 0, search.k, UNBOUNDED
    if len(search.limits) and _is_trusted(search, member, search.limits[query] * search.frame[SCALE]):
        _lower_bound(search, member, search.limits[query] * search.frame[SCALE])


@inline
def _is_trusted(search: Search, member: int, reach: float) -> bool:
    """Clamping, and for Hamming any rounding, can make a row score far less than its distance."""
    return search.metric != HAMMING and bool(search.states[member].size + reach < EDGE / 2)


@inline
def _next_copy(search: Search, row: int) -> int:
    return int(simd.int_at(search.next_copy, row)) if len(search.next_copy) else -1


@inline
def _first_unmasked(search: Search, row: int) -> int:
    """The row or a later copy of it; -1 if the mask hides all."""
    while row >= 0 and len(search.mask) and not search.mask[row]:
        row = _next_copy(search, row)
    return row


@inline
def admit(search: Search, member: int, scores: Vector, mask: int, rows_at: int) -> None:
    """Add the lanes in `mask` of a leaf whose row numbers are at `rows_at`."""
    state = search.states[member]
    start = state.count
    end = member * search.scores.shape[1] + start
    simd.store_chosen(search.scores, end, scores, mask)
    simd.store_chosen(search.rows, end, simd.load64(search.tree, rows_at), mask)
    if not len(search.mask):
        state.count += simd.count_lanes(mask)
        return
    for at in range(start, start + simd.count_lanes(mask)):
        row = _first_unmasked(search, simd.int_at(search.rows, member * search.scores.shape[1] + at))
        search.scores[member, state.count], search.rows[member, state.count] = search.scores[member, at], row
        state.count += row >= 0


@inline
def _score(metric: Code, point: Floats, query: Floats, frame: Floats) -> np.float32:
    totals, whole, scale = simd.fill8(0.0), len(point) & -8, frame[SCALE:]
    for axis in range(0, whole, 8):
        totals = fold_lanes(metric, totals, simd.load_gaps(point, query, axis, 8, scale))
    totals = fold_lanes(metric, totals, simd.load_gaps(point, query, whole, len(point) - whole, scale))
    score = simd.greatest(totals) if metric == CHEBYSHEV else simd.total(totals)
    return np.float32(min(score, np.float32(EDGE * EDGE)))


@inline
def admit_rows(metric: Code, search: Search, member: int, rows: Words) -> None:
    """Score rows one by one from their points, add those within the bound, and prune as they come."""
    state, points, width = search.states[member], search.points, search.points.shape[1]
    ahead = width + 7 if points.size > _CACHED else 0
    query, scores, kept = search.queries[state.query], search.scores[member], search.rows[member]
    for start in range(0, len(rows), LEAF):
        count = end = state.count
        for row in rows[start : start + LEAF]:
            kept[end] = first = _first_unmasked(search, row)
            end += first >= 0
            for axis in range(0, ahead if first >= 0 else 0, 8):
                simd.prefetch(points, first * width + axis)
        for row in kept[count:end]:
            score = _score(metric, points[row], query, search.frame)
            scores[count], kept[count] = score, row
            count += score <= state.bound
        state.count = count
        prune(search, member)


@inline
def _widen(distance: float, size: float, width: int) -> float:
    """The most that a normalised distance can be in one precision, given it in the other."""
    return (distance + size * 2.0**-22 + 2.0**-50) * (1 + (width + 8) * 2.0**-23)


@inline
def kth_score(scores: Singles, start: int, count: int, k: int) -> float:
    """A score that k candidates, or slightly more, do not exceed. Bisects, counting in vectors."""
    stop = start + count
    simd.store(scores, stop, simd.fill16(simd.float_at(scores, start)))
    lows = highs = simd.load16(scores, start)
    for at in range(start + 16, stop, 16):
        some = simd.load16(scores, at)
        lows, highs = simd.lesser(lows, some), simd.greater(highs, some)
    low, high = simd.least(lows), simd.greatest(highs)
    simd.store(scores, stop, simd.fill16(np.inf))
    while low < high and count > k + (k >> 3):
        middle = low + (high - low) * np.float32(0.5)
        middle = middle if middle < high else low
        below, above, within = simd.fill16(low), simd.fill16(high), 0
        for at in range(start, stop, 16):
            some = simd.load16(scores, at)
            mask = simd.at_most(some, middle)
            within += simd.count_lanes(mask)
            below = simd.choose(mask, simd.greater(below, some), below)
            above = simd.choose(mask, above, simd.lesser(above, some))
        if within >= k:
            high, count = simd.greatest(below), within
        else:
            low = simd.least(above)
    return float(high)


@inline
def prune(search: Search, member: int) -> None:
    """If enough have come, lower the bound to what the k best candidates allow, and drop those beyond it."""
    state, k, width = search.states[member], search.k, search.points.shape[1]
    if state.count < state.prune_at:
        return
    start = member * search.scores.shape[1]
    score = np.float64(kth_score(search.scores, start, state.count, k))
    reach = _widen(np.sqrt(score) if search.metric == EUCLIDEAN else score, state.size, width)
    trusted = _is_trusted(search, member, reach)
    if trusted:
        _lower_bound(search, member, reach)
        kept = start
        for at in range(start, start + state.count, 16):
            scores, rows = simd.load16(search.scores, at), simd.load16(search.rows, at)
            mask = simd.at_most(scores, state.bound)
            simd.store_chosen(search.scores, kept, scores, mask)
            simd.store_chosen(search.rows, kept, rows, mask)
            kept += simd.count_lanes(mask)
        state.count = kept - start
    if not trusted or state.count > 2 * k + LEAF:
        _keep_best(search, member)
    state.prune_at = state.count + (state.count >> 1) + 1


@inline
def _lower_bound(search: Search, member: int, reach: float) -> None:
    """Rule out rows that are farther than the normalised distance `reach`."""
    state = search.states[member]
    bound = _widen(reach, state.size, search.points.shape[1])
    bound = bound * bound if search.metric == EUCLIDEAN else bound
    if bound < state.bound:
        state.bound = bound


@inline
def _fold(metric: int, total: float, gap: float) -> float:
    if metric == EUCLIDEAN:
        return total + gap * gap
    if metric == MANHATTAN:
        return total + abs(gap)
    return max(total, abs(gap)) if metric == CHEBYSHEV else total + (gap != 0)


@inline
def _before(distance: float, entry: int, other_distance: float, other_entry: int) -> bool:
    return (distance < other_distance) | ((distance <= other_distance) & (entry < other_entry))


@inline
def _sink(exact: Floats, heap: Ints, count: int, at: int, distance: float, entry: int) -> None:
    """Put an entry in the heap at or below `at`. An entry is a row, then its place in the shortlist."""
    while 2 * at + 1 < count:
        child = 2 * at + 1
        other = min(child + 1, count - 1)
        child += _before(exact[other], heap[other], exact[child], heap[child])
        if _before(distance, entry, exact[child], heap[child]):
            break
        exact[at], heap[at] = exact[child], heap[child]
        at = child
    exact[at], heap[at] = distance, entry


@inline
def _measure(search: Search, member: int) -> None:
    """Put each candidate's float64 distance in `exact`, and its entry in `heap`."""
    state, points, metric, exact = search.states[member], search.points, search.metric, search.exact
    count, rows, width = state.count, search.rows[member], points.shape[1]
    query = search.queries[state.query]
    for at in range(0, count, 4):  # four sums at once, since each must wait for its own last term
        a, b = points[rows[at]], points[rows[min(at + 1, count - 1)]]
        c, d = points[rows[min(at + 2, count - 1)]], points[rows[min(at + 3, count - 1)]]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for axis in range(width):
            sum_a = _fold(metric, sum_a, a[axis] - query[axis])
            sum_b = _fold(metric, sum_b, b[axis] - query[axis])
            sum_c = _fold(metric, sum_c, c[axis] - query[axis])
            sum_d = _fold(metric, sum_d, d[axis] - query[axis])
        exact[at], exact[at + 1], exact[at + 2], exact[at + 3] = sum_a, sum_b, sum_c, sum_d
    for at in range(count):
        total = exact[at]
        total = total if total < np.inf else np.inf  # even a NaN must take a place in the order
        exact[at] = np.sqrt(total) if metric == EUCLIDEAN else total / width if metric == HAMMING else total
        search.heap[at] = simd.int_at(rows, at) << 32 | at


@inline
def _make_heap(exact: Floats, heap: Ints, count: int) -> None:
    for at in range(count // 2 - 1, -1, -1):
        _sink(exact, heap, count, at, exact[at], heap[at])


@outline
def _keep_best(search: Search, member: int) -> None:
    """Cut the shortlist to k by exact distance, where scores cannot tell the candidates apart."""
    state, exact, heap = search.states[member], search.exact, search.heap
    _measure(search, member)
    _make_heap(exact, heap, state.count)
    left, distance = state.count, 0.0
    for _ in range(search.k):
        distance, entry = exact[0], heap[0]
        left -= 1
        _sink(exact, heap, left, 0, exact[left], heap[left])
        exact[left], heap[left] = search.scores[member, entry & 0xFFFFFFFF], entry
    for at in range(search.k):
        search.scores[member, at], search.rows[member, at] = exact[left + at], heap[left + at] >> 32
    state.count = search.k
    if search.metric == HAMMING:
        state.bound = distance * search.points.shape[1] + 0.5
    else:
        _lower_bound(search, member, distance * search.frame[SCALE])


@inline
def finish(search: Search, member: int) -> None:
    """Write a query's answer, in which each candidate stands for all of its copies."""
    state, exact, heap = search.states[member], search.exact, search.heap
    distances, positions = search.distances, search.positions
    _measure(search, member)
    left = state.count
    positions[state.query, left:] = -1
    count, few = left, min(left + 16, _FEW)
    for at in range(left if len(search.next_copy) else 0):
        copy = _first_unmasked(search, _next_copy(search, heap[at] >> 32))
        while copy >= 0 and count <= few:
            exact[count], heap[count] = exact[at], copy << 32
            count, copy = count + 1, _first_unmasked(search, _next_copy(search, copy))
    if count <= few:  # counting who is ahead of each is quadratic, but vectorises and never mispredicts
        for at in range(count):
            distance, entry, place = exact[at], heap[at], 0
            for other in range(count):
                place += _before(exact[other], heap[other], distance, entry)
            if place < search.k:
                distances[state.query, place], positions[state.query, place] = distance, entry >> 32
        return
    _make_heap(exact, heap, left)
    for place in range(search.k):
        if not left:
            return
        distance, row = exact[0], heap[0] >> 32
        distances[state.query, place], positions[state.query, place] = distance, row
        copy = _first_unmasked(search, _next_copy(search, row))
        entry = copy << 32
        if copy < 0:
            left -= 1
            distance, entry = exact[left], heap[left]
        _sink(exact, heap, left, 0, distance, entry)

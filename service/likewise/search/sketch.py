"""Sketches: a node's rows rounded to a byte a coordinate, which rule most of them out cheaply."""

import numpy as np

from likewise.native import byte_lanes, simd
from likewise.native.arrays import Bytes, Words
from likewise.native.jit import inline, outline
from likewise.native.simd import Vector
from likewise.search.candidates import UNBOUNDED, Code, Search, admit_rows, kth_score
from likewise.search.layout import (
    FAN,
    LEAF,
    LEAF_LANES,
    LINE,
    ROUNDING,
    SKETCH_HEADER,
    round_to_grid,
    sketch_words,
    sketches_of,
    steps_per_unit,
)
from likewise.search.metric import EUCLIDEAN, MANHATTAN

TILE = 4  # queries that read a sketch while it is in the nearest cache
_MINIMA = TILE * FAN * LEAF  # where they follow the scores
SCORES = _MINIMA + FAN * LEAF + LINE
_WIDEST = 1e30  # above every row's score, and below that of a lane which is spare
_SPARE = np.repeat(
    np.array([0, UNBOUNDED], np.float32), LEAF
)  # AVX2 is slow to choose among 64 lanes by a mask
_PER_MINIMA = 24  # neighbours that 64 lanes' minima find nearly as well as all scores would


@inline
def round_query(metric: Code, search: Search, member: int) -> None:
    state, rounded = search.states[member], search.rounded[member]
    point, coarse = search.queries[state.query], byte_lanes.SPARE_BITS * (metric == EUCLIDEAN)
    for axis in range(len(rounded) - 8, len(rounded)):
        rounded[axis] = 0
    straight, stepwise, squares, total = round_to_grid(point, search.frame, coarse, rounded)
    state.rounding, state.squares = straight if metric == EUCLIDEAN else stepwise, squares + 256 * total
    for axis in range(len(rounded) if metric == EUCLIDEAN else 0):
        rounded[axis] -= 128 >> coarse  # products count from the middle; a row's padding is 0


@inline
def _totals(metric: Code, tree: Words, at: int, query: Bytes) -> Vector:
    """For half a leaf, which is what AVX2's registers hold."""
    totals = simd.fill64(0.0)
    for axis in range(0, len(query), 8):
        rows = simd.load64(tree, at + 8 * axis)
        if metric == EUCLIDEAN:
            totals = byte_lanes.add_products(totals, rows, query, axis)
        else:
            totals = byte_lanes.add_gaps(totals, rows, query, axis)
    return totals


@inline
def _scores(metric: Code, search: Search, sketch: int, member: int) -> Vector:
    """Between a leaf's rounded rows and the rounded query, in steps of the grid."""
    tree, query = search.tree, search.rounded[member]
    first = _totals(metric, tree, sketch + LEAF, query)
    totals = byte_lanes.row_totals(first, _totals(metric, tree, sketch + LEAF + 8 * len(query), query))
    if metric == EUCLIDEAN:
        factor, squares = -2 << byte_lanes.SPARE_BITS, search.states[member].squares
        totals = byte_lanes.add_multiple(simd.load64(tree, sketch), factor, totals, squares)
    return byte_lanes.to_floats(totals)


@inline
def _limit(metric: Code, search: Search, sketches: int, member: int) -> np.float32:
    """No row of the answer has a sketch that scores more."""
    state, steps = search.states[member], steps_per_unit(search.frame, search.points.shape[1])
    reach = (np.sqrt(np.float64(state.bound)) if metric == EUCLIDEAN else np.float64(state.bound)) * steps
    reach += state.rounding + simd.float_at(search.tree, sketches + ROUNDING + metric)
    return np.float32(min((reach * reach if metric == EUCLIDEAN else reach) * (1 + 2.0**-20), _WIDEST))


@inline
def _first_limit(search: Search, own: int, lanes: int, rows: int) -> np.float32:
    """A score that so many rows, or a few more, do not exceed. Each lane's least stands for the rest."""
    scores, at = search.sketch_scores, 0
    count = LEAF * min(1 + rows // _PER_MINIMA, simd.count_lanes(lanes))
    for start in range(0, count, LEAF):
        simd.store(scores, _MINIMA + start, simd.fill64(UNBOUNDED))
    while lanes:
        some = simd.load64(scores, own + LEAF * simd.first_lane(lanes))
        simd.store(scores, _MINIMA + at, simd.lesser(some, simd.load64(scores, _MINIMA + at)))
        lanes, at = lanes & (lanes - 1), at + LEAF if at + LEAF < count else 0
    return np.float32(min(kth_score(scores, _MINIMA, count, rows), _WIDEST))


@inline
def _score_leaves(metric: Code, search: Search, sketches: int, members: Words, lanes: int) -> None:
    tree, words = search.tree, sketch_words(search.points.shape[1])
    while lanes:
        lane, lanes = simd.first_lane(lanes), lanes & (lanes - 1)
        size = simd.int_at(tree, sketches + lane)
        for place in range(len(members)):
            member = simd.int_at(members, place)
            state = search.states[member]
            if state.wanted >> lane & 1:
                scores = _scores(metric, search, sketches + SKETCH_HEADER + lane * words, member)
                if size < LEAF:
                    scores = simd.greater(scores, simd.load64(_SPARE, LEAF - size))
                simd.store(search.sketch_scores, LEAF * (FAN * place + lane), scores)
                state.passing |= (simd.at_most(simd.folded(scores), state.limit) != 0) << lane


@inline
def _admit_passing(metric: Code, search: Search, sketches: int, member: int, own: int) -> int:
    """Admit the rows that pass, by their scores at `own`. Returns the leaves to be scanned whole."""
    state, width = search.states[member], search.points.shape[1]
    crowd = 4 + width // 6  # more rows than this are slower one by one
    taken, begun, crowded = np.float32(-1), 0, 0
    # Without a bound the best k rows go first, to find one. A mask may hide some, and then more follow.
    rows_first, last = search.k, False
    while not last:
        last = state.bound < UNBOUNDED or rows_first > (16 if state.count else 1) * search.k
        lanes, count = state.passing, 0
        limit = (
            _limit(metric, search, sketches, member) if last else _first_limit(search, own, lanes, rows_first)
        )
        while lanes:
            lane, lanes = simd.first_lane(lanes), lanes & (lanes - 1)
            scores = simd.load64(search.sketch_scores, own + LEAF * lane)
            mask = simd.at_most(scores, limit) & ~simd.at_most(scores, taken)
            if last and simd.count_lanes(mask) > crowd and not begun >> lane & 1:
                crowded, mask = crowded | 1 << lane, 0
            begun |= (mask != 0) << lane
            rows = sketches + SKETCH_HEADER + (lane + 1) * sketch_words(width) - LEAF
            while mask:
                search.passed[np.uint64(count)] = simd.int_at(search.tree, rows + simd.first_lane(mask))
                mask, count = mask & (mask - 1), count + 1
        admit_rows(metric, search, member, search.passed[:count])
        taken, rows_first = max(taken, limit), 4 * rows_first
    return crowded


@outline
def sift(search: Search, node: int, members: Words, at: int) -> None:
    """For up to TILE queries, whose box scores are from `at`, settle a node's leaves by their sketches."""
    metric = Code(EUCLIDEAN if search.metric == EUCLIDEAN else MANHATTAN)
    tree, box_scores, sketches, lanes = search.tree, search.box_scores, sketches_of(search.tree, node), 0
    for place, member in enumerate(members):
        state, near = search.states[member], simd.load16(box_scores, at + 2 * FAN * place)
        state.wanted = simd.at_most(near, state.bound) & simd.int_at(tree, sketches + LEAF_LANES)
        state.limit, state.passing = _limit(metric, search, sketches, member), 0
        lanes |= state.wanted
    if metric == EUCLIDEAN:
        _score_leaves(Code(EUCLIDEAN), search, sketches, members, lanes)
    else:
        _score_leaves(Code(MANHATTAN), search, sketches, members, lanes)
    for place in range(len(members)):
        member = simd.int_at(members, place)
        state, boxes = search.states[member], at + 2 * FAN * place
        done = state.wanted
        if state.passing:
            done &= ~_admit_passing(metric, search, sketches, member, FAN * LEAF * place)
        simd.store(box_scores, boxes, simd.choose(done, np.inf, simd.load16(box_scores, boxes)))
        state.leaves += simd.count_lanes(done)

"""Walking the tree: one query nearest box first, or a group of queries leaf by leaf."""

import numpy as np
from numba import int64

from likewise.native import byte_lanes, scratch, simd
from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import inline, kernel, reads, writes
from likewise.native.scratch import take
from likewise.native.simd import Vector
from likewise.search import candidates, layout, sketch
from likewise.search import metric as metrics
from likewise.search.candidates import (
    STATE,
    Code,
    Search,
    admit,
    admit_rows,
    begin,
    finish,
    fold_lanes,
    prune,
)
from likewise.search.layout import (
    AXES,
    AXIS_COUNT,
    CENTRE,
    DEPTH,
    FAN,
    LEAF,
    LINE,
    SIZE,
    SKETCHED,
    body_of,
    padded,
    size_of,
)
from likewise.search.metric import CHEBYSHEV, EUCLIDEAN, HAMMING, MANHATTAN
from likewise.search.sketch import TILE, round_query, sift

_STRIDE = 8  # axes between looks at whether a leaf can be left
_GROUP = 256
# Queries go together once each reads this many leaves times coordinates; sketches make those cheaper.
_BATCH_FROM, _SKETCHED_BATCH_FROM = 2000, 10_000
_CACHED = 1 << 18  # words of a tree that needs no fetching ahead


@inline
def _uses_sketches(metric: Code, search: Search) -> bool:
    return bool(metric <= MANHATTAN and len(search.frame) > CENTRE + search.points.shape[1])


@inline
def _is_sketched(metric: Code, search: Search, node: int) -> bool:
    return bool(metric <= MANHATTAN and simd.int_at(search.tree, node + SIZE) & SKETCHED)


@inline
def _open(metric: Code, search: Search, node: int, member: int, base: np.float32, at: int) -> None:
    """Score a node's boxes, and each child's constant axes, into `box_scores`."""
    tree, box_scores, query = search.tree, search.box_scores, member * search.normalised.shape[1]
    box = body_of(tree, node) + FAN
    near = constant = simd.fill16(base)
    for slot in range(simd.int_at(tree, node + AXIS_COUNT)):
        value = simd.float_at(search.normalised, query + simd.int_at(tree, node + AXES + slot))
        low, high = simd.load16(tree, box), simd.load16(tree, box + FAN)
        gaps = simd.subtract(simd.lesser(high, simd.greater(low, value)), value)
        near = fold_lanes(metric, near, gaps)
        constant = fold_lanes(metric, constant, simd.choose(simd.equal(low, high), gaps, 0.0))
        box += 2 * FAN
    near = simd.choose(simd.first_lanes(size_of(tree, node)), near, np.inf)
    simd.store(box_scores, at, near)
    simd.store(box_scores, at + FAN, constant)


@inline
def _offer(search: Search, leaf: int, member: int, scores: Vector) -> None:
    mask = simd.at_most(scores, search.states[member].bound)
    if mask:
        mask &= simd.first_lanes(size_of(search.tree, leaf))
        admit(search, member, scores, mask, body_of(search.tree, leaf))


@inline
def _scan(metric: Code, search: Search, leaf: int, member: int, base: np.float32, ahead: int) -> None:
    """Scan a leaf for one query. The record likely to be read next is `ahead` words on, or 0."""
    tree, query, bound = search.tree, member * search.normalised.shape[1], search.states[member].bound
    count, columns = simd.int_at(tree, leaf + AXIS_COUNT), body_of(tree, leaf) + LEAF
    scores = simd.fill64(base)
    if ahead:
        for line in range(leaf, columns + LEAF * min(count, _STRIDE), LINE):
            simd.prefetch(tree, line + ahead)
    for slot in range(count):
        value = simd.float_at(search.normalised, query + simd.int_at(tree, leaf + AXES + slot))
        scores = fold_lanes(metric, scores, simd.subtract(simd.load64(tree, columns + LEAF * slot), value))
        if slot % _STRIDE == _STRIDE - 1 and not simd.at_most(scores, bound):
            return
    _offer(search, leaf, member, scores)


@inline
def _scan_four(metric: Code, search: Search, leaf: int, at: int, end: int) -> None:
    """Scan for four queries, which share each load. Past `end`, the last query is repeated."""
    tree, states, normalised, width = search.tree, search.states, search.normalised, search.points.shape[1]
    count, columns = simd.int_at(tree, leaf + AXIS_COUNT), body_of(tree, leaf) + LEAF
    members, bases = search.members, search.bases
    second, third, fourth = min(at + 1, end - 1), min(at + 2, end - 1), min(at + 3, end - 1)
    a, b = simd.int_at(members, at), simd.int_at(members, second)
    c, d = simd.int_at(members, third), simd.int_at(members, fourth)
    sum_a, sum_b = simd.fill64(simd.float_at(bases, at)), simd.fill64(simd.float_at(bases, second))
    sum_c, sum_d = simd.fill64(simd.float_at(bases, third)), simd.fill64(simd.float_at(bases, fourth))
    for slot in range(count):
        axis, column = simd.int_at(tree, leaf + AXES + slot), simd.load64(tree, columns + LEAF * slot)
        sum_a = fold_lanes(metric, sum_a, simd.subtract(column, simd.float_at(normalised, a * width + axis)))
        sum_b = fold_lanes(metric, sum_b, simd.subtract(column, simd.float_at(normalised, b * width + axis)))
        sum_c = fold_lanes(metric, sum_c, simd.subtract(column, simd.float_at(normalised, c * width + axis)))
        sum_d = fold_lanes(metric, sum_d, simd.subtract(column, simd.float_at(normalised, d * width + axis)))
        if slot % (2 * _STRIDE) == 2 * _STRIDE - 1 and not (
            simd.at_most(sum_a, states[a].bound)
            or simd.at_most(sum_b, states[b].bound)
            or simd.at_most(sum_c, states[c].bound)
            or simd.at_most(sum_d, states[d].bound)
        ):
            return
    _offer(search, leaf, a, sum_a)
    if second > at:
        _offer(search, leaf, b, sum_b)
    if third > second:
        _offer(search, leaf, c, sum_c)
    if fourth > third:
        _offer(search, leaf, d, sum_d)


@inline
def _nearest(scores: Vector) -> int:
    return int(simd.first_lane(simd.equal(scores, simd.least(scores))))


@inline
def _traverse_one(metric: Code, search: Search, member: int, budget: int) -> None:
    """Search for one query, until it has been through `budget` leaves."""
    tree, state, box_scores, path = search.tree, search.states[member], search.box_scores, search.path
    depth, child, base = -1, 0, np.float32(0)
    while state.leaves < budget:
        if child >= 0:
            depth += 1
            path[depth, 0] = body_of(tree, child * LINE)
            _open(metric, search, child * LINE, member, base, 2 * FAN * depth)
            if _is_sketched(metric, search, child * LINE):
                search.members[0] = member
                sift(search, child * LINE, search.members[:1], 2 * FAN * depth)
        else:
            ahead = 0
            if len(tree) > _CACHED:
                near = simd.load16(box_scores, 2 * FAN * depth)
                if simd.at_most(near, state.bound):
                    ahead = (child + abs(simd.int_at(tree, path[depth, 0] + _nearest(near)))) * LINE
            _scan(metric, search, -child * LINE, member, base, ahead)
            state.leaves += 1
            prune(search, member)
        while not simd.at_most(simd.load16(box_scores, 2 * FAN * depth), state.bound):
            depth -= 1
            if depth < 0:
                return
        near = simd.load16(box_scores, 2 * FAN * depth)
        lane = _nearest(near)
        simd.store(box_scores, 2 * FAN * depth, simd.choose(~(1 << lane), near, np.inf))
        child = simd.int_at(tree, path[depth, 0] + lane)
        base = simd.float_at(box_scores, 2 * FAN * depth + FAN + lane)


@inline
def _traverse_batch(metric: Code, search: Search, size: int) -> None:
    """Search for `size` queries, reading each leaf once for all that need it."""
    tree, states, box_scores, path = search.tree, search.states, search.box_scores, search.path
    members, bases = search.members, search.bases
    for member in range(size):
        members[member], bases[member] = member, 0
    # Level `depth` lists its members from `depth * size`, and has their boxes' scores in `box_scores`.
    depth, child, count = -1, 0, size
    while True:
        start = (depth + 1) * size
        if child < 0:
            for at in range(start, start + count, 4 if simd.ROOMY else 1):
                if simd.ROOMY:
                    _scan_four(metric, search, -child * LINE, at, start + count)
                else:
                    _scan(metric, search, -child * LINE, simd.int_at(members, at), bases[at], 0)
            for at in range(start, start + count):
                prune(search, simd.int_at(members, at))
        elif count:
            wanted = 0
            for first in range(start, start + count, TILE):
                stop = min(first + TILE, start + count)
                for at in range(first, stop):
                    _open(metric, search, child * LINE, simd.int_at(members, at), bases[at], 2 * FAN * at)
                if _is_sketched(metric, search, child * LINE):
                    sift(search, child * LINE, members[first:stop], 2 * FAN * first)
                for at in range(first, stop):
                    wanted |= simd.at_most(simd.load16(box_scores, 2 * FAN * at), states[members[at]].bound)
            depth += 1
            path[depth, 0], path[depth, 1], path[depth, 2] = body_of(tree, child * LINE), wanted, count
        while not path[depth, 1]:
            depth -= 1
            if depth < 0:
                return
        lane = simd.first_lane(path[depth, 1])
        path[depth, 1] &= ~(1 << lane)
        child = simd.int_at(tree, path[depth, 0] + lane)
        start, count = (depth + 1) * size, 0
        for at in range(depth * size, depth * size + path[depth, 2]):
            member = simd.int_at(members, at)
            members[start + count] = member
            bases[start + count] = simd.float_at(box_scores, (2 * at + 1) * FAN + lane)
            count += simd.float_at(box_scores, 2 * FAN * at + lane) <= states[member].bound


@inline
def _answer(metric: Code, search: Search) -> None:
    count, width = search.queries.shape
    batch_from = _SKETCHED_BATCH_FROM if _uses_sketches(metric, search) else _BATCH_FROM
    query = scanned = alone = 0
    while query < count:
        # Queries go alone while the tree prunes well for them.
        size = min(count - query, len(search.states))
        batched = size >= 8 and alone >= 3 and scanned * width > batch_from * alone
        size = size if batched else 1
        budget = 1 + search.k // 16 + scanned // (32 * alone) if batched else 1 << 62
        for member in range(size):
            begin(search, member, query + member)
            if _uses_sketches(metric, search):
                round_query(metric, search, member)
            _traverse_one(metric, search, member, budget)
            if batched:  # that walk only found a first bound
                search.states[member].count, search.states[member].prune_at = 0, search.k
            else:
                scanned, alone = scanned + search.states[member].leaves, alone + 1
        if batched:
            _traverse_batch(metric, search, size)
        for member in range(size):
            finish(search, member)
        query += size


_INDEX = (
    reads("float64", 2),
    reads("int32"),
    reads("float64"),
    reads("int32"),
    reads("boolean"),
    reads("int32"),
)
_BATCH = (reads("float64", 2), reads("float64"), writes("float64", 2), writes("int64", 2))


@kernel(
    int64, *_INDEX, *_BATCH, uses=[simd, byte_lanes, scratch, layout, metrics, candidates, sketch], _nrt=False
)
def answer(
    metric: int,
    points: Floats,
    next_copy: Words,
    frame: Floats,
    tree: Words,
    mask: Bools,
    listed: Words,
    queries: Floats,
    limits: Floats,
    distances: Floats,
    positions: Ints,
) -> None:
    """The arguments are flat, since a single request comes this way."""
    if not len(queries):
        return
    k, depths = distances.shape[1], int(frame[DEPTH]) + 1
    group = min(len(queries), _GROUP)
    room = 3 * k + 4 * LEAF  # for many ties, their growth until the next pruning, a leaf, a vector's overhang
    width, memory = points.shape[1], 0
    while True:  # once to measure, once to lay out
        normalised, end = take(memory, (group, width), np.float32)
        states, end = take(end, (group,), STATE)
        scores, end = take(end, (group, room), np.float32)
        rows, end = take(end, (group, room), np.int32)
        exact, end = take(end, (room,), np.float64)
        heap, end = take(end, (room,), np.int64)
        rounded, end = take(end, (group, padded(width)), np.uint8)
        box_scores, end = take(end, (depths * group * 2 * FAN,), np.float32)
        path, end = take(end, (depths, 3), np.int64)
        members, end = take(end, (depths * group,), np.int32)
        bases, end = take(end, (depths * group,), np.float32)
        sketch_scores, end = take(end, (sketch.SCORES,), np.float32)
        passed, end = take(end, (FAN * LEAF,), np.int32)
        if memory:
            break
        memory = scratch.allocate(end + scratch.ALIGNMENT)
        if not memory:
            raise MemoryError
    search = Search(
        metric=metric,
        k=k,
        points=points,
        next_copy=next_copy,
        frame=frame,
        tree=tree,
        mask=mask,
        listed=listed,
        queries=queries,
        limits=limits,
        distances=distances,
        positions=positions,
        normalised=normalised,
        states=states,
        scores=scores,
        rows=rows,
        exact=exact,
        heap=heap,
        rounded=rounded,
        sketch_scores=sketch_scores,
        passed=passed,
        box_scores=box_scores,
        path=path,
        members=members,
        bases=bases,
    )
    if len(listed):
        member = group - 1  # any will do
        for query in range(len(queries)):
            begin(search, member, query)
            admit_rows(Code(metric), search, member, listed)
            finish(search, member)
    elif metric == EUCLIDEAN:  # a constant metric gives each its own copy of the loops
        _answer(Code(EUCLIDEAN), search)
    elif metric == MANHATTAN:
        _answer(Code(MANHATTAN), search)
    elif metric == CHEBYSHEV:
        _answer(Code(CHEBYSHEV), search)
    else:
        _answer(Code(HAMMING), search)
    scratch.release(memory)

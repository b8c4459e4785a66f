"""Walking the tree: one query nearest box first, or a group of queries leaf by leaf."""

import numpy as np
from numba import int64

from likewise.native import simd
from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import inline, kernel, reads, writes
from likewise.native.simd import Vector
from likewise.search import candidates, layout
from likewise.search import metric as metrics
from likewise.search.candidates import STATE, Search, admit, begin, finish, prune
from likewise.search.layout import AXES, AXIS_COUNT, DEPTH, FAN, LEAF, LINE, SIZE, SKETCHED, header_words
from likewise.search.metric import CHEBYSHEV, EUCLIDEAN, HAMMING, MANHATTAN

_STRIDE = 8  # axes between looks at whether a leaf can be left
_GROUP = 256
_Code = np.int64  # of a metric; a plain constant would make numba compile each helper four times


@inline
def _fold(metric: _Code, total: Vector, gaps: Vector) -> Vector:
    if metric == EUCLIDEAN:
        return simd.add_square(total, gaps)
    if metric == MANHATTAN:
        return simd.add(total, simd.absolute(gaps))
    if metric == CHEBYSHEV:
        return simd.greater(total, simd.absolute(gaps))
    return simd.choose(simd.equal(gaps, 0.0), total, simd.add(total, 1.0))


@inline
def _body(tree: Words, record: int) -> int:
    return record + header_words(simd.int_at(tree, record + AXIS_COUNT))


@inline
def _open(metric: _Code, search: Search, node: int, member: int, base: np.float32, at: int) -> int:
    """Score a node's boxes, and each child's constant axes, into `box_scores`. Returns those within bound."""
    tree, box_scores, query = search.tree, search.box_scores, member * search.normalised.shape[1]
    box = _body(tree, node) + FAN
    near = constant = simd.fill16(base)
    for slot in range(simd.int_at(tree, node + AXIS_COUNT)):
        value = simd.float_at(search.normalised, query + simd.int_at(tree, node + AXES + slot))
        low, high = simd.load16(tree, box), simd.load16(tree, box + FAN)
        gaps = simd.subtract(simd.lesser(high, simd.greater(low, value)), value)
        near = _fold(metric, near, gaps)
        constant = _fold(metric, constant, simd.choose(simd.equal(low, high), gaps, 0.0))
        box += 2 * FAN
    near = simd.choose(simd.first_lanes(simd.int_at(tree, node + SIZE)), near, np.inf)
    simd.store(box_scores, at, near)
    simd.store(box_scores, at + FAN, constant)
    return simd.at_most(near, search.states[member].bound)  # type: ignore[no-any-return]


@inline
def _offer(search: Search, leaf: int, member: int, scores: Vector) -> None:
    mask = simd.at_most(scores, search.states[member].bound)
    if mask:
        mask &= simd.first_lanes(simd.int_at(search.tree, leaf + SIZE) & ~SKETCHED)
        admit(search, member, scores, mask, _body(search.tree, leaf))


@inline
def _scan(metric: _Code, search: Search, leaf: int, member: int, base: np.float32, ahead: int) -> None:
    """Scan a leaf for one query. The record likely to be read next is `ahead` words on."""
    tree, query, bound = search.tree, member * search.normalised.shape[1], search.states[member].bound
    count, columns = simd.int_at(tree, leaf + AXIS_COUNT), _body(tree, leaf) + LEAF
    if metric != HAMMING and simd.int_at(tree, leaf + SIZE) & SKETCHED:
        # Wide scans wait on memory, and the sketch rules out most leaves for half the bytes.
        sketch, scores = columns + LEAF * count, simd.fill64(base)
        rounding_error = simd.float_at(tree, sketch)
        for line in range(leaf, columns - LEAF, LINE):
            simd.prefetch(tree, line + ahead)
        simd.prefetch(tree, sketch + ahead)
        limit = np.square(np.sqrt(bound) + rounding_error) if metric == EUCLIDEAN else bound + rounding_error
        for slot in range(count):
            value = simd.float_at(search.normalised, query + simd.int_at(tree, leaf + AXES + slot))
            rounded = sketch + LINE + LEAF // 2 * slot
            simd.prefetch(tree, rounded + ahead)
            simd.prefetch(tree, rounded + ahead + LINE)
            scores = _fold(metric, scores, simd.subtract(simd.load_bfloat16(tree, rounded), value))
            if (slot % _STRIDE == _STRIDE - 1 or slot == count - 1) and not simd.at_most(scores, limit):
                return
    scores = simd.fill64(base)
    for slot in range(count):
        value = simd.float_at(search.normalised, query + simd.int_at(tree, leaf + AXES + slot))
        scores = _fold(metric, scores, simd.subtract(simd.load64(tree, columns + LEAF * slot), value))
        if slot % _STRIDE == _STRIDE - 1 and not simd.at_most(scores, bound):
            return
    _offer(search, leaf, member, scores)


@inline
def _scan_four(metric: _Code, search: Search, leaf: int, at: int, end: int) -> None:
    """Scan for four queries, which share each load. Past `end`, the last query is repeated."""
    tree, states, normalised, width = search.tree, search.states, search.normalised, search.points.shape[1]
    count, columns = simd.int_at(tree, leaf + AXIS_COUNT), _body(tree, leaf) + LEAF
    members, bases = search.members, search.bases
    second, third, fourth = min(at + 1, end - 1), min(at + 2, end - 1), min(at + 3, end - 1)
    a, b = simd.int_at(members, at), simd.int_at(members, second)
    c, d = simd.int_at(members, third), simd.int_at(members, fourth)
    sum_a, sum_b = simd.fill64(simd.float_at(bases, at)), simd.fill64(simd.float_at(bases, second))
    sum_c, sum_d = simd.fill64(simd.float_at(bases, third)), simd.fill64(simd.float_at(bases, fourth))
    for slot in range(count):
        axis, column = simd.int_at(tree, leaf + AXES + slot), simd.load64(tree, columns + LEAF * slot)
        sum_a = _fold(metric, sum_a, simd.subtract(column, simd.float_at(normalised, a * width + axis)))
        sum_b = _fold(metric, sum_b, simd.subtract(column, simd.float_at(normalised, b * width + axis)))
        sum_c = _fold(metric, sum_c, simd.subtract(column, simd.float_at(normalised, c * width + axis)))
        sum_d = _fold(metric, sum_d, simd.subtract(column, simd.float_at(normalised, d * width + axis)))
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
def _traverse_one(metric: _Code, search: Search, member: int, budget: int) -> int:
    """Search for one query, through at most `budget` leaves. Returns how many it scanned."""
    tree, state, box_scores, path = search.tree, search.states[member], search.box_scores, search.path
    depth, child, base, scanned = -1, 0, np.float32(0), 0
    while scanned < budget:
        if child >= 0:
            depth += 1
            path[depth, 0] = _body(tree, child * LINE)
            _open(metric, search, child * LINE, member, base, 2 * FAN * depth)
        else:
            ahead = 0
            if simd.int_at(tree, -child * LINE + SIZE) & SKETCHED:
                following = _nearest(simd.load16(box_scores, 2 * FAN * depth))
                ahead = (child + abs(simd.int_at(tree, path[depth, 0] + following))) * LINE
            _scan(metric, search, -child * LINE, member, base, ahead)
            scanned += 1
            if state.count >= state.prune_at:
                prune(search, member)
        while not simd.at_most(simd.load16(box_scores, 2 * FAN * depth), state.bound):
            depth -= 1
            if depth < 0:
                return scanned
        near = simd.load16(box_scores, 2 * FAN * depth)
        lane = _nearest(near)
        simd.store(box_scores, 2 * FAN * depth, simd.choose(~(1 << lane), near, np.inf))
        child = simd.int_at(tree, path[depth, 0] + lane)
        base = simd.float_at(box_scores, 2 * FAN * depth + FAN + lane)
    return scanned


@inline
def _traverse_batch(metric: _Code, search: Search, size: int) -> None:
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
            for at in range(start, start + count, 4):
                _scan_four(metric, search, -child * LINE, at, start + count)
            for at in range(start, start + count):
                member = simd.int_at(members, at)
                if states[member].count >= states[member].prune_at:
                    prune(search, member)
        elif count:
            wanted = 0
            for at in range(start, start + count):
                member = simd.int_at(members, at)
                wanted |= _open(metric, search, child * LINE, member, bases[at], 2 * FAN * at)
            depth += 1
            path[depth, 0], path[depth, 1], path[depth, 2] = _body(tree, child * LINE), wanted, count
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
def _answer(metric: _Code, search: Search) -> None:
    count, width = search.queries.shape
    query = scanned = alone = 0
    while query < count:
        # Queries go alone while the tree prunes well for them.
        size = min(count - query, len(search.states))
        batched = size >= 8 and alone >= 3 and scanned * width > 2000 * alone
        size = size if batched else 1
        budget = 1 + search.k // 16 + scanned // (32 * alone) if batched else 1 << 62
        for member in range(size):
            begin(search, member, query + member)
            leaves = _traverse_one(metric, search, member, budget)
            if batched:  # that walk only found a first bound
                search.states[member].count, search.states[member].prune_at = 0, search.k
            else:
                scanned, alone = scanned + leaves, alone + 1
        if batched:
            _traverse_batch(metric, search, size)
        for member in range(size):
            finish(search, member)
        query += size


_INDEX = (reads("float64", 2), reads("int32"), reads("float64"), reads("int32"), reads("boolean"))
_BATCH = (reads("float64", 2), reads("float64"), writes("float64", 2), writes("int64", 2))


@kernel(int64, *_INDEX, *_BATCH, uses=[simd, layout, metrics, candidates])
def answer(
    metric: int,
    points: Floats,
    next_copy: Words,
    frame: Floats,
    tree: Words,
    mask: Bools,
    queries: Floats,
    limits: Floats,
    distances: Floats,
    positions: Ints,
) -> None:
    """The arguments are flat, since a single request comes this way."""
    k, depths = distances.shape[1], int(frame[DEPTH]) + 1
    group = min(len(queries), _GROUP)
    room = 3 * k + 4 * LEAF  # for many ties, their growth until the next pruning, a leaf, a vector's overhang
    search = Search(
        metric=metric,
        k=k,
        points=points,
        next_copy=next_copy,
        frame=frame,
        tree=tree,
        mask=mask,
        queries=queries,
        limits=limits,
        distances=distances,
        positions=positions,
        normalised=np.empty((group, points.shape[1]), np.float32),
        states=np.empty(group, STATE),
        scores=np.empty((group, room), np.float32),
        rows=np.empty((group, room), np.int32),
        exact=np.empty(room),
        heap=np.empty(room, np.int64),
        box_scores=np.empty(depths * group * 2 * FAN, np.float32),
        path=np.empty((depths, 3), np.int64),
        members=np.empty(depths * group, np.int32),
        bases=np.empty(depths * group, np.float32),
    )
    # A constant metric gives each its own copy of the loops.
    if metric == EUCLIDEAN:
        _answer(_Code(EUCLIDEAN), search)
    elif metric == MANHATTAN:
        _answer(_Code(MANHATTAN), search)
    elif metric == CHEBYSHEV:
        _answer(_Code(CHEBYSHEV), search)
    else:
        _answer(_Code(HAMMING), search)

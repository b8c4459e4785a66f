"""Walking the tree: one query nearest box first, or a group of queries leaf by leaf."""

import numpy as np
from numba import int64

from likewise.native import lanes
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, piece, reads, writes
from likewise.native.lanes import Lanes
from likewise.search import candidates, layout
from likewise.search.candidates import STATE, Search, admit, begin, capacity, finish, thin
from likewise.search.layout import (
    AXES,
    AXIS_COUNT,
    CHEBYSHEV,
    DEPTH,
    EUCLIDEAN,
    FAN,
    HAMMING,
    LEAF,
    LINE,
    MANHATTAN,
    SIZE,
    SKETCHED,
    Singles,
    Words,
    header_words,
)

_STRIDE = 8  # axes between looks at whether a leaf can be left
_GROUP = 256
_Code = np.int64  # of a metric; a plain constant would make numba compile each piece four times


@piece
def _fold(metric: _Code, total: Lanes, gaps: Lanes) -> Lanes:
    if metric == EUCLIDEAN:
        return lanes.add_square(total, gaps)
    if metric == MANHATTAN:
        return lanes.add(total, lanes.absolute(gaps))
    if metric == CHEBYSHEV:
        return lanes.greater(total, lanes.absolute(gaps))
    return lanes.choose(lanes.equal(gaps, 0.0), total, lanes.add(total, 1.0))


@piece
def _body(tree: Words, record: int) -> int:
    return record + header_words(lanes.int_at(tree, record + AXIS_COUNT))


@piece
def _open(
    metric: _Code, search: Search, node: int, member: int, base: np.float32, trail: Singles, at: int
) -> int:
    """Score a node's boxes, and each child's constant axes, into `trail`. Returns those within bound."""
    tree, query = search.tree, member * search.framed.shape[1]
    box = _body(tree, node) + FAN
    near = constant = lanes.fill16(base)
    for slot in range(lanes.int_at(tree, node + AXIS_COUNT)):
        value = lanes.float_at(search.framed, query + lanes.int_at(tree, node + AXES + slot))
        low, high = lanes.load16(tree, box), lanes.load16(tree, box + FAN)
        gaps = lanes.subtract(lanes.lesser(high, lanes.greater(low, value)), value)
        near = _fold(metric, near, gaps)
        constant = _fold(metric, constant, lanes.choose(lanes.equal(low, high), gaps, 0.0))
        box += 2 * FAN
    near = lanes.choose(lanes.first_lanes(lanes.int_at(tree, node + SIZE)), near, np.inf)
    lanes.store(trail, at, near)
    lanes.store(trail, at + FAN, constant)
    return lanes.at_most(near, search.states[member].bound)  # type: ignore[no-any-return]


@piece
def _offer(search: Search, leaf: int, member: int, scores: Lanes) -> None:
    mask = lanes.at_most(scores, search.states[member].bound)
    if mask:
        mask &= lanes.first_lanes(lanes.int_at(search.tree, leaf + SIZE) & ~SKETCHED)
        admit(search, member, scores, mask, _body(search.tree, leaf))


@piece
def _scan(metric: _Code, search: Search, leaf: int, member: int, base: np.float32, ahead: int) -> None:
    """Scan a leaf for one query. The record likely to be read next is `ahead` words on."""
    tree, query, bound = search.tree, member * search.framed.shape[1], search.states[member].bound
    count, columns = lanes.int_at(tree, leaf + AXIS_COUNT), _body(tree, leaf) + LEAF
    if metric != HAMMING and lanes.int_at(tree, leaf + SIZE) & SKETCHED:
        # Wide scans wait on memory, and the sketch rules out most leaves for half the bytes.
        sketch, scores = columns + LEAF * count, lanes.fill64(base)
        blur = lanes.float_at(tree, sketch)
        for line in range(leaf, columns - LEAF, LINE):
            lanes.prefetch(tree, line + ahead)
        lanes.prefetch(tree, sketch + ahead)
        limit = np.square(np.sqrt(bound) + blur) if metric == EUCLIDEAN else bound + blur
        for slot in range(count):
            value = lanes.float_at(search.framed, query + lanes.int_at(tree, leaf + AXES + slot))
            rough = sketch + LINE + LEAF // 2 * slot
            lanes.prefetch(tree, rough + ahead)
            lanes.prefetch(tree, rough + ahead + LINE)
            scores = _fold(metric, scores, lanes.subtract(lanes.load_rough(tree, rough), value))
            if (slot % _STRIDE == _STRIDE - 1 or slot == count - 1) and not lanes.at_most(scores, limit):
                return
    scores = lanes.fill64(base)
    for slot in range(count):
        value = lanes.float_at(search.framed, query + lanes.int_at(tree, leaf + AXES + slot))
        scores = _fold(metric, scores, lanes.subtract(lanes.load64(tree, columns + LEAF * slot), value))
        if slot % _STRIDE == _STRIDE - 1 and not lanes.at_most(scores, bound):
            return
    _offer(search, leaf, member, scores)


@piece
def _scan_four(
    metric: _Code, search: Search, leaf: int, members: Words, bases: Singles, at: int, end: int
) -> None:
    """Scan for four queries, which share each load. Past `end`, the last query is repeated."""
    tree, framed, width, states = search.tree, search.framed, search.framed.shape[1], search.states
    count, columns = lanes.int_at(tree, leaf + AXIS_COUNT), _body(tree, leaf) + LEAF
    second, third, fourth = min(at + 1, end - 1), min(at + 2, end - 1), min(at + 3, end - 1)
    a, b = lanes.int_at(members, at), lanes.int_at(members, second)
    c, d = lanes.int_at(members, third), lanes.int_at(members, fourth)
    sum_a, sum_b = lanes.fill64(lanes.float_at(bases, at)), lanes.fill64(lanes.float_at(bases, second))
    sum_c, sum_d = lanes.fill64(lanes.float_at(bases, third)), lanes.fill64(lanes.float_at(bases, fourth))
    for slot in range(count):
        axis, column = lanes.int_at(tree, leaf + AXES + slot), lanes.load64(tree, columns + LEAF * slot)
        sum_a = _fold(metric, sum_a, lanes.subtract(column, lanes.float_at(framed, a * width + axis)))
        sum_b = _fold(metric, sum_b, lanes.subtract(column, lanes.float_at(framed, b * width + axis)))
        sum_c = _fold(metric, sum_c, lanes.subtract(column, lanes.float_at(framed, c * width + axis)))
        sum_d = _fold(metric, sum_d, lanes.subtract(column, lanes.float_at(framed, d * width + axis)))
        if slot % (2 * _STRIDE) == 2 * _STRIDE - 1 and not (
            lanes.at_most(sum_a, states[a].bound)
            or lanes.at_most(sum_b, states[b].bound)
            or lanes.at_most(sum_c, states[c].bound)
            or lanes.at_most(sum_d, states[d].bound)
        ):
            return
    _offer(search, leaf, a, sum_a)
    if second > at:
        _offer(search, leaf, b, sum_b)
    if third > second:
        _offer(search, leaf, c, sum_c)
    if fourth > third:
        _offer(search, leaf, d, sum_d)


@piece
def _nearest(scores: Lanes) -> int:
    return int(lanes.first_lane(lanes.equal(scores, lanes.least(scores))))


@piece
def _walk_alone(metric: _Code, search: Search, member: int, budget: int, trail: Singles, path: Ints) -> int:
    """Search for one query, through at most `budget` leaves. Returns how many it scanned."""
    tree, state = search.tree, search.states[member]
    depth, child, base, scanned = -1, 0, np.float32(0), 0
    while scanned < budget:
        if child >= 0:
            depth += 1
            path[depth, 0] = _body(tree, child * LINE)
            _open(metric, search, child * LINE, member, base, trail, 2 * FAN * depth)
        else:
            ahead = 0
            if lanes.int_at(tree, -child * LINE + SIZE) & SKETCHED:
                following = _nearest(lanes.load16(trail, 2 * FAN * depth))
                ahead = (child + abs(lanes.int_at(tree, path[depth, 0] + following))) * LINE
            _scan(metric, search, -child * LINE, member, base, ahead)
            scanned += 1
            if state.count >= state.thin_at:
                thin(search, member)
        while not lanes.at_most(lanes.load16(trail, 2 * FAN * depth), state.bound):
            depth -= 1
            if depth < 0:
                return scanned
        near = lanes.load16(trail, 2 * FAN * depth)
        lane = _nearest(near)
        lanes.store(trail, 2 * FAN * depth, lanes.choose(~(1 << lane), near, np.inf))
        child = lanes.int_at(tree, path[depth, 0] + lane)
        base = lanes.float_at(trail, 2 * FAN * depth + FAN + lane)
    return scanned


@piece
def _walk_together(
    metric: _Code, search: Search, size: int, trail: Singles, path: Ints, members: Words, bases: Singles
) -> None:
    """Search for `size` queries, reading each leaf once for all that need it."""
    tree, states = search.tree, search.states
    for member in range(size):
        members[member], bases[member] = member, 0
    # Level `depth` lists its members from `depth * size`, and has their boxes' scores in `trail`.
    depth, child, count = -1, 0, size
    while True:
        start = (depth + 1) * size
        if child < 0:
            for at in range(start, start + count, 4):
                _scan_four(metric, search, -child * LINE, members, bases, at, start + count)
            for at in range(start, start + count):
                member = lanes.int_at(members, at)
                if states[member].count >= states[member].thin_at:
                    thin(search, member)
        elif count:
            wanted = 0
            for at in range(start, start + count):
                member = lanes.int_at(members, at)
                wanted |= _open(metric, search, child * LINE, member, bases[at], trail, 2 * FAN * at)
            depth += 1
            path[depth, 0], path[depth, 1], path[depth, 2] = _body(tree, child * LINE), wanted, count
        while not path[depth, 1]:
            depth -= 1
            if depth < 0:
                return
        lane = lanes.first_lane(path[depth, 1])
        path[depth, 1] &= ~(1 << lane)
        child = lanes.int_at(tree, path[depth, 0] + lane)
        start, count = (depth + 1) * size, 0
        for at in range(depth * size, depth * size + path[depth, 2]):
            member = lanes.int_at(members, at)
            members[start + count], bases[start + count] = (
                member,
                lanes.float_at(trail, (2 * at + 1) * FAN + lane),
            )
            count += lanes.float_at(trail, 2 * FAN * at + lane) <= states[member].bound


@piece
def _answer(
    metric: _Code, search: Search, trail: Singles, path: Ints, members: Words, bases: Singles
) -> None:
    count, width = search.queries.shape
    query = scanned = alone = 0
    while query < count:
        # Queries go alone while the tree prunes well for them.
        size = min(count - query, len(search.states))
        together = size >= 8 and alone >= 3 and scanned * width > 2000 * alone
        size = size if together else 1
        budget = 1 + search.k // 16 + scanned // (32 * alone) if together else 1 << 62
        for member in range(size):
            begin(search, member, query + member)
            leaves = _walk_alone(metric, search, member, budget, trail, path)
            if together:  # that walk only found a first bound
                search.states[member].count, search.states[member].thin_at = 0, search.k
            else:
                scanned, alone = scanned + leaves, alone + 1
        if together:
            _walk_together(metric, search, size, trail, path, members, bases)
        for member in range(size):
            finish(search, member)
        query += size


@piece
def _answer_by_metric(search: Search, trail: Singles, path: Ints, members: Words, bases: Singles) -> None:
    # A constant metric gives each its own copy of the loops.
    if search.metric == EUCLIDEAN:
        _answer(_Code(EUCLIDEAN), search, trail, path, members, bases)
    elif search.metric == MANHATTAN:
        _answer(_Code(MANHATTAN), search, trail, path, members, bases)
    elif search.metric == CHEBYSHEV:
        _answer(_Code(CHEBYSHEV), search, trail, path, members, bases)
    else:
        _answer(_Code(HAMMING), search, trail, path, members, bases)


@kernel(
    int64,
    reads("float64", 2),
    reads("int32"),
    reads("float64"),
    reads("int32"),
    reads("float64", 2),
    writes("float64", 2),
    writes("int64", 2),
    uses=[lanes, layout, candidates],
)
def answer(
    metric: int,
    points: Floats,
    next_copy: Words,
    frame: Floats,
    tree: Words,
    queries: Floats,
    distances: Floats,
    positions: Ints,
) -> None:
    k, levels = distances.shape[1], int(frame[DEPTH]) + 1
    group, room = min(len(queries), _GROUP), capacity(k)
    search = Search(
        metric,
        k,
        points,
        next_copy,
        frame,
        tree,
        queries,
        distances,
        positions,
        np.empty((group, points.shape[1]), np.float32),
        np.empty(group, STATE),
        np.empty((group, room), np.float32),
        np.empty((group, room), np.int32),
        np.empty(room),
        np.empty(room, np.int64),
    )
    trail, path = np.empty(levels * group * 2 * FAN, np.float32), np.empty((levels, 3), np.int64)
    members, bases = np.empty(levels * group, np.int32), np.empty(levels * group, np.float32)
    _answer_by_metric(search, trail, path, members, bases)

"""Building the index: find the distinct rows, halve them down to leaves, and write the records."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.native import simd
from likewise.native.arrays import Bytes, Floats, Ints, Singles, Words, aligned_bytes
from likewise.native.jit import inline, kernel, named, reads, writes
from likewise.search import layout
from likewise.search.layout import (
    AXES,
    AXIS_COUNT,
    CENTRE,
    DEPTH,
    FAN,
    LEAF,
    LEAF_LANES,
    LINE,
    ROUNDING,
    SCALE,
    SIZE,
    SKETCH_HEADER,
    SKETCHED,
    STEPS,
    header_words,
    normalised,
    padded,
    round_to_grid,
    sketch_words,
    sketches_of,
    steps_per_unit,
)

_SAMPLE = 64  # rows that choose the axis of a split
_SMALLEST_LEAF = 12
_GRID_REACH = 4  # from the centre at most, in normalised units
_GRID_SIDE = 6  # standard deviations of the widest axis
# Sketches pay for a node with so many leaves, which span so many steps of the grid along the mean axis,
# and vary along a third of the axes and along so many. Fewer will do where the table outgrows the cache.
_LEAST_LEAVES, _LEAST_STEPS, _LEAST_AXES, _LEAST_AXES_UNCACHED = 6, 20, 10, 7
_CACHED = 1 << 21  # coordinates
_WIDEST_SKETCH = 1 << 14  # keeps its sums within int32
# A part is a run of rows. Its halves are the parts HALVES and HALVES + 1, or it is a leaf.
# WIDTH counts the children that it would bring to a node; DEPTH counts nodes from it downwards.
_START, _STOP, _HALVES, _WIDTH, _DEPTH, _LINE, _SKETCHED = range(7)


class _Build(NamedTuple):
    """What the stages of building share."""

    points: Floats
    frame: Floats
    rows: Words  # the distinct ones, which end up in the order of the leaves
    parts: Ints


_BUILD = named(_Build, reads("float64", 2), writes("float64"), writes("int32"), writes("int64", 2))


def build_arrays(points: Floats) -> dict[str, NDArray[Any]]:
    points = np.ascontiguousarray(points, np.float64)
    count, width = points.shape
    if not 0 < count < 2**31 or not width:
        raise ValueError(f"Cannot index points of shape {points.shape}.")
    rows, next_copy = _distinct(points)
    frame, axes = _frame(points[rows[:: 1 + len(rows) // 256]])

    build = _Build(points.view(), frame, rows, np.zeros((2 * (len(rows) // _SMALLEST_LEAF) + 1, 7), np.int64))
    build.points.flags.writeable = False
    build = build._replace(parts=build.parts[: _halve_all(build)])
    _group(build.parts)
    frame[DEPTH] = max(1, build.parts[0, _DEPTH])
    boxes = np.empty((len(build.parts), 2, width), np.float32)
    tree = aligned_bytes(4 * _measure(build, boxes)).view(np.int32)
    _write(build, boxes, axes, tree)
    frame = frame if build.parts[:, _SKETCHED].any() else frame[: CENTRE + width]
    return {"points": points, "next_copy": next_copy, "frame": frame, "tree": tree}


def _distinct(points: Floats) -> tuple[Words, Words]:
    """The first row of each set of equal rows, and each row's next copy (empty if there is none)."""
    table = np.full(1 << (2 * len(points)).bit_length(), -1, np.int32)
    next_copy = np.empty(len(points), np.int32)
    _link_copies(points.view(np.uint64), table, next_copy)
    first = np.ones(len(points), np.bool_)
    first[next_copy[next_copy >= 0]] = False
    rows = np.flatnonzero(first).astype(np.int32)
    return rows, next_copy if len(rows) < len(points) else np.empty(0, np.int32)


def _frame(sample: Floats) -> tuple[Floats, Ints]:
    """A centre, a scale and a grid that outliers do not move, and the axes from widest to narrowest."""
    middle = len(sample) // 2
    centre = np.sort(sample, axis=0)[middle]
    gaps = np.abs(sample - centre)
    exponent = math.frexp(np.sort(gaps.max(axis=1))[middle])[1]
    scale = math.ldexp(1.0, -max(exponent, -400))
    near = np.clip(sample - centre, -_GRID_REACH / scale, _GRID_REACH / scale) * scale
    side = max(_GRID_SIDE * near.std(axis=0).max(), 1.0)
    frame = np.concatenate([[scale, 0], centre, [STEPS / side], near.mean(axis=0) - side / 2])
    return frame, np.argsort(-gaps.sum(axis=0), kind="stable")


@kernel(reads("uint64", 2), writes("int32"), writes("int32"))
def _link_copies(bits: NDArray[np.uint64], table: Words, next_copy: Words) -> None:
    for row in range(len(bits) - 1, -1, -1):
        mixed = np.uint64(0)
        for axis in range(bits.shape[1]):
            mixed = (mixed ^ bits[row, axis]) * np.uint64(0xBF58476D1CE4E5B9)
            mixed ^= mixed >> np.uint64(29)
        slot = np.int64((mixed * np.uint64(0x94D049BB133111EB)) >> np.uint64(31)) & (len(table) - 1)
        while table[slot] >= 0:
            axis = 0
            while axis < bits.shape[1] and bits[row, axis] == bits[table[slot], axis]:
                axis += 1
            if axis == bits.shape[1]:
                break
            slot = (slot + 1) & (len(table) - 1)
        next_copy[row] = table[slot]
        table[slot] = row


@inline
def _widest_axis(points: Floats, scale: float, rows: Words, start: int, stop: int, sums: Floats) -> int:
    width = points.shape[1]
    for axis in range(width):
        sums[0, axis] = sums[1, axis] = 0.0
    taken = min(stop - start, _SAMPLE)
    for step in range(taken):
        row = rows[start + step * (stop - start) // taken]
        for axis in range(width):
            gap = np.float64(normalised(points[row, axis], points[rows[start], axis], scale))
            sums[0, axis] += gap
            sums[1, axis] += gap * gap
    best, widest = 0, -1.0
    for axis in range(width):
        spread = sums[1, axis] - sums[0, axis] * sums[0, axis] / taken
        if spread > widest:
            best, widest = axis, spread
    return best


@inline
def _move_below(keys: Floats, rows: Words, start: int, stop: int, limit: float) -> int:
    """Move keys under `limit` to the front, without a branch to mispredict. Returns where they end."""
    for at in range(start, stop):
        key, row = keys[at], rows[at]
        keys[at], rows[at] = keys[start], rows[start]
        keys[start], rows[start] = key, row
        start += key < limit
    return start


@inline
def _select(keys: Floats, rows: Words, start: int, stop: int, rank: int) -> tuple[int, int]:
    """Partition about the key that sorts to `rank`. Returns the run of keys equal to it."""
    chance = rank
    while True:
        chance = (chance * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = keys[start + (chance * (stop - start) >> 31)]
        low = _move_below(keys, rows, start, stop, pivot)
        if rank < low:
            stop = low
            continue
        high = max(low + 1, _move_below(keys, rows, low, stop, np.nextafter(pivot, np.inf)))
        if rank < high:
            return low, high
        start = high


@kernel(_BUILD, uses=[layout])
def _halve_all(build: _Build) -> int:
    """Split parts at the median of their widest axis, down to leaves. Returns the number of parts."""
    points, frame, rows, parts = build
    keys, sums = np.empty(len(rows)), np.empty((2, points.shape[1]))
    parts[0, _STOP] = len(rows)
    part, count = 0, 1
    while part < count:
        start, stop = parts[part, _START], parts[part, _STOP]
        size = stop - start
        if size > LEAF:
            axis = _widest_axis(points, frame[SCALE], rows, start, stop, sums)
            for at in range(start, stop):
                keys[at] = points[rows[at], axis]
            # Whole leaves go to the left, so that few lanes are empty.
            cut = start + (size // 2 if size < 2 * LEAF else (size + LEAF) // (2 * LEAF) * LEAF)
            low, high = _select(keys, rows, start, stop, cut)
            # A cut between two values keeps the boxes apart, which is worth uneven halves.
            edge = low if min(low - start, stop - low) >= min(high - start, stop - high) else high
            if low < cut and min(edge - start, stop - edge) >= max(_SMALLEST_LEAF, size // 32):
                cut = edge
            parts[part, _HALVES] = count
            parts[count, _START], parts[count, _STOP] = start, cut
            parts[count + 1, _START], parts[count + 1, _STOP] = cut, stop
            count += 2
        part += 1
    return count


@kernel(writes("int64", 2), uses=[layout])
def _group(parts: Ints) -> None:
    """Choose the parts that become nodes, from the leaves up. A record is left with a width of one."""
    for part in range(len(parts) - 1, -1, -1):
        left = parts[part, _HALVES]
        if left:
            overfull = parts[left, _WIDTH] + parts[left + 1, _WIDTH] > FAN
            for half in range(left, left + 2):
                if overfull and parts[half, _WIDTH] > FAN // 4:
                    parts[half, _WIDTH] = 1
                parts[part, _WIDTH] += parts[half, _WIDTH]
                depth = parts[half, _DEPTH] + (parts[half, _WIDTH] == 1)
                parts[part, _DEPTH] = max(parts[part, _DEPTH], depth)
        else:
            parts[part, _WIDTH] = 1


@inline
def _list_children(parts: Ints, part: int, children: Ints) -> int:
    children[0] = part
    at, count = 0, 1
    while at < count:
        child = children[at]
        if parts[child, _HALVES] and (child == part or parts[child, _WIDTH] > 1):
            children[at], children[count] = parts[child, _HALVES], parts[child, _HALVES] + 1
            count += 1
        else:
            at += 1
    return count


@inline
def _varying(boxes: Singles, part: int) -> int:
    count = 0
    for axis in range(boxes.shape[2]):
        count += boxes[part, 0, axis] < boxes[part, 1, axis]
    return count


@inline
def _deserves_sketches(build: _Build, boxes: Singles, children: Ints) -> bool:
    """Whether a node's leaves are many, vary along much of a wide table, and span many steps of the grid."""
    width = build.points.shape[1]
    leaves, varying, steps = 0, 0, 0.0
    for child in children:
        if not build.parts[child, _HALVES]:
            leaves, varying = leaves + 1, varying + _varying(boxes, child)
            for axis in range(width):
                side = (boxes[child, 1, axis] - boxes[child, 0, axis]) * steps_per_unit(build.frame, width)
                steps += min(side, STEPS)
    axes = max(width / 3, _LEAST_AXES if len(build.rows) * width < _CACHED else _LEAST_AXES_UNCACHED)
    pays = leaves >= _LEAST_LEAVES and steps >= _LEAST_STEPS * width * leaves and varying >= axes * leaves
    return bool(pays and width <= _WIDEST_SKETCH)


@kernel(_BUILD, writes("float32", 3), uses=[layout])
def _measure(build: _Build, boxes: Singles) -> int:
    """Find each part's box and each record's line. Returns the words in the tree."""
    points, frame, rows, parts = build
    width, children, words = points.shape[1], np.empty(FAN, np.int64), 0
    for part in range(len(parts) - 1, -1, -1):
        left = parts[part, _HALVES]
        for axis in range(width):
            boxes[part, 0, axis] = min(boxes[left, 0, axis], boxes[left + 1, 0, axis]) if left else np.inf
            boxes[part, 1, axis] = max(boxes[left, 1, axis], boxes[left + 1, 1, axis]) if left else -np.inf
        for at in range(parts[part, _START], 0 if left else parts[part, _STOP]):
            row = rows[at]
            for axis in range(width):
                value = normalised(points[row, axis], frame[CENTRE + axis], frame[SCALE])
                boxes[part, 0, axis] = min(boxes[part, 0, axis], value)
                boxes[part, 1, axis] = max(boxes[part, 1, axis], value)
    for part in range(len(parts)):  # nodes come first, so that their sketches are read in one stream
        if part == 0 or (parts[part, _HALVES] and parts[part, _WIDTH] == 1):
            listed = _varying(boxes, part) if part else width  # the root lists every axis
            size = _list_children(parts, part, children)
            parts[part, _LINE] = words // LINE
            parts[part, _SKETCHED] = _deserves_sketches(build, boxes, children[:size])
            words += header_words(listed) + FAN + 2 * FAN * listed
            words += parts[part, _SKETCHED] * (SKETCH_HEADER + size * sketch_words(width))
    for part in range(len(parts)):
        if not parts[part, _HALVES]:
            parts[part, _LINE], listed = words // LINE, _varying(boxes, part)
            words += header_words(listed) + LEAF + LEAF * listed
    return int(words)


@inline
def _write_sketches(build: _Build, children: Ints, tree: Words, sketches: int, rounded: Bytes) -> None:
    """A leaf's bytes are each half's rows side by side, eight axes at a time."""
    points, frame, rows, parts = build
    floats, eights, own = tree.view(np.float32), tree.view(np.int64), rounded.view(np.int64)
    euclidean, manhattan, words = 0.0, 0.0, sketch_words(points.shape[1])
    for lane, child in enumerate(children):
        if parts[child, _HALVES]:
            continue
        sketch = sketches + SKETCH_HEADER + lane * words
        tree[sketches + lane] = parts[child, _STOP] - parts[child, _START]
        tree[sketches + LEAF_LANES] |= 1 << lane
        for place, row in enumerate(rows[parts[child, _START] : parts[child, _STOP]]):
            straight, stepwise, tree[sketch + place], _ = round_to_grid(points[row], frame, 0, rounded)
            tree[sketch + words - LEAF + place] = row
            euclidean, manhattan = max(euclidean, straight), max(manhattan, stepwise)
            for eight in range(len(own)):
                eights[(sketch + LEAF) // 2 + 32 * (place // 32 * len(own) + eight) + place % 32] = own[eight]
    floats[sketches + ROUNDING], floats[sketches + ROUNDING + 1] = euclidean, manhattan


@inline
def _write_axes(boxes: Singles, part: int, axes: Ints, tree: Words, record: int) -> int:
    count = 0
    for axis in axes:
        if record == 0 or boxes[part, 0, axis] < boxes[part, 1, axis]:
            tree[record + AXES + count] = axis
            count += 1
    tree[record + AXIS_COUNT] = count
    return count


@kernel(_BUILD, reads("float32", 3), reads("int64"), writes("int32"), uses=[simd, layout])
def _write(build: _Build, boxes: Singles, axes: Ints, tree: Words) -> None:
    points, frame, rows, parts = build
    children, floats = np.empty(FAN, np.int64), tree.view(np.float32)
    rounded = np.zeros(padded(points.shape[1]), np.uint8)
    for part in range(len(parts)):
        record = parts[part, _LINE] * LINE
        if record and not parts[part, _HALVES]:
            count = _write_axes(boxes, part, axes, tree, record)
            body = record + header_words(count)
            tree[record + SIZE] = size = parts[part, _STOP] - parts[part, _START]
            for lane in range(LEAF):  # spare lanes repeat a row, so they never delay leaving the leaf
                tree[body + lane] = row = rows[parts[part, _START] + min(lane, size - 1)]
                for slot in range(count):
                    axis = tree[record + AXES + slot]
                    value = normalised(points[row, axis], frame[CENTRE + axis], frame[SCALE])
                    floats[body + LEAF * (1 + slot) + lane] = value
        if (record and parts[part, _HALVES]) or part == 0:  # a lone leaf needs a root too
            record = record if part else 0
            count = _write_axes(boxes, part, axes, tree, record)
            body = record + header_words(count)
            tree[record + SIZE] = size = _list_children(parts, part, children)
            for lane in range(size):
                child = children[lane]
                tree[body + lane] = parts[child, _LINE] if parts[child, _HALVES] else -parts[child, _LINE]
                for slot in range(count):
                    axis = tree[record + AXES + slot]
                    floats[body + FAN * (1 + 2 * slot) + lane] = boxes[child, 0, axis]
                    floats[body + FAN * (2 + 2 * slot) + lane] = boxes[child, 1, axis]
            if parts[part, _SKETCHED]:
                tree[record + SIZE] += SKETCHED
                _write_sketches(build, children[:size], tree, sketches_of(tree, record), rounded)

"""How the tree lies in its array. docs/search.md has the picture."""

import numpy as np

from likewise.native import simd
from likewise.native.arrays import Bytes, Floats, Words
from likewise.native.jit import inline

LINE = 16  # words in a cache line; records and their parts start on one
FAN = 16  # children of a node
LEAF = 64  # rows of a leaf

# A record starts with its number of children or rows, its number of axes, and those axes.
SIZE, AXIS_COUNT, AXES = range(3)
SKETCHED = 128  # added to the size of a node that ends with sketches; on a leaf it means nothing
# Sketches start with each child's number of rows, how far rounding moved a row at most (by Euclidean,
# then by Manhattan distance), and the mask of the children that are leaves.
ROUNDING, LEAF_LANES, SKETCH_HEADER = FAN, FAN + 2, 2 * LINE
# The frame holds what normalises a point (a scale and a centre), and the depth of the tree.
# If there are sketches, their grid follows: its steps in a normalised unit, and its lowest corner.
SCALE, DEPTH, CENTRE = range(3)

STEPS = 255  # of the grid, along each axis
EDGE = 2.0**50  # normalised coordinates are clamped here, so their squares add up in float32


@inline
def header_words(axis_count: int) -> int:
    return (AXES + axis_count + LINE - 1) & -LINE


@inline
def size_of(tree: Words, record: int) -> int:
    return int(simd.int_at(tree, record + SIZE) & ~SKETCHED)


@inline
def body_of(tree: Words, record: int) -> int:
    return record + header_words(simd.int_at(tree, record + AXIS_COUNT))


@inline
def sketches_of(tree: Words, node: int) -> int:
    return int(body_of(tree, node) + FAN + 2 * FAN * simd.int_at(tree, node + AXIS_COUNT))


@inline
def padded(width: int) -> int:
    """The bytes of a rounded point."""
    return (width + 7) & -8


@inline
def sketch_words(width: int) -> int:
    """Of one leaf: its rows' sums of squares, their bytes, and their positions."""
    return 2 * LEAF + LEAF // 4 * padded(width)


@inline
def steps_per_unit(frame: Floats, width: int) -> float:
    return float(frame[CENTRE + width])


@inline
def normalised(value: float, centre: float, scale: float) -> np.float32:
    """A coordinate as the tree holds it."""
    moved = (value - centre) * scale
    moved = moved if moved < EDGE else EDGE
    return np.float32(moved if moved > -EDGE else -EDGE)


@inline
def round_to_grid(point: Floats, frame: Floats, coarse: int, rounded: Bytes) -> tuple[float, float, int, int]:
    """Clamp a point to the grid and round it to whole steps or, if `coarse` is 1, to pairs of steps.

    Returns no less than the steps that rounding moved it, by Euclidean and by Manhattan distance; then the
    sums of its squared and of its plain steps from the middle.
    """
    width, shift = len(point), 8 + coarse
    centre, corner = frame[CENTRE:], frame[CENTRE + width + 1 :]
    scale, fineness = frame[SCALE], 256 * steps_per_unit(frame, width)
    straight = stepwise = squares = total = np.int32(0)  # sums of integers vectorise
    for axis in range(width):
        place = (normalised(point[axis], centre[axis], scale) - corner[axis]) * fineness
        place = place if place > 0 else 0.0
        fine = np.int32(place if place < 256 * STEPS else 256.0 * STEPS)
        whole = np.int32((fine + (1 << shift - 1)) >> shift)
        rounded[axis] = whole
        moved, steps = np.int32(abs(np.int32(fine - (whole << shift))) + 1), np.int32((whole << coarse) - 128)
        straight, stepwise = np.int32(straight + moved * moved), np.int32(stepwise + moved)
        squares, total = np.int32(squares + steps * steps), np.int32(total + steps)
    return np.sqrt(np.float64(straight)) / 256, int(stepwise) / 256, int(squares), int(total)

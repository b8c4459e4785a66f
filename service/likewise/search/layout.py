"""How the tree lies in its array. docs/search.md has the picture."""

import numpy as np

from likewise.native.jit import inline

LINE = 16  # words in a cache line; records and their parts start on one
FAN = 16  # children of a node
LEAF = 64  # rows of a leaf

# A record starts with its number of children or rows, its number of axes, and those axes.
SIZE, AXIS_COUNT, AXES = range(3)
SKETCHED = 128  # added to the size of a leaf that ends with a rough copy of its columns
# The frame holds what normalises a point (a scale and a centre), and the depth of the tree.
SCALE, DEPTH, CENTRE = range(3)

EDGE = 2.0**50  # normalised coordinates are clamped here, so their squares add up in float32


@inline
def header_words(axis_count: int) -> int:
    return (AXES + axis_count + LINE - 1) & -LINE


@inline
def normalised(value: float, centre: float, scale: float) -> np.float32:
    """A coordinate as the tree holds it."""
    moved = (value - centre) * scale
    moved = moved if moved < EDGE else EDGE
    return np.float32(moved if moved > -EDGE else -EDGE)

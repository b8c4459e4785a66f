"""How the tree lies in its array. docs/search.md has the picture."""

import numpy as np
from numpy.typing import NDArray

from likewise.native.jit import piece

Words = NDArray[np.int32]
Singles = NDArray[np.float32]

EUCLIDEAN, MANHATTAN, CHEBYSHEV, HAMMING = range(4)

LINE = 16  # words in a cache line; records and their parts start on one
FAN = 16  # children of a node
LEAF = 64  # rows of a leaf

# A record starts with its number of children or rows, its number of axes, and those axes.
SIZE, AXIS_COUNT, AXES = range(3)
SKETCHED = 128  # added to the size of a leaf that ends with a rough copy of its columns
# The frame holds the scale, the levels of nodes, and the centre.
SCALE, DEPTH, CENTRE = range(3)

EDGE = 2.0**50  # framed coordinates are clamped here, so their squares add up in float32


@piece
def header_words(axis_count: int) -> int:
    return (AXES + axis_count + LINE - 1) & -LINE


@piece
def framed(value: float, centre: float, scale: float) -> np.float32:
    """A coordinate as the tree holds it."""
    moved = (value - centre) * scale
    moved = moved if moved < EDGE else EDGE
    return np.float32(moved if moved > -EDGE else -EDGE)

"""How each column becomes coordinates."""

from typing import Literal

from likewise.validation import Record


class Affine(Record):
    """(x - subtract) / divide * multiply + add: each scaler's own arithmetic, to the last bit."""

    kind: Literal["affine"] = "affine"
    subtract: float = 0.0
    divide: float = 1.0
    multiply: float = 1.0
    add: float = 0.0


class Curve(Record):
    """Straight lines between rising `knots`, level beyond them.

    `left` and `right` are the values just beside each knot, for a curve that jumps there.
    """

    kind: Literal["curve"] = "curve"
    knots: list[float]
    values: list[float]
    left: list[float] | None = None
    right: list[float] | None = None


class Power(Record):
    """The Yeo-Johnson transform."""

    kind: Literal["power"] = "power"
    exponent: float


class Log(Record):
    """log(1 + x); level from just above -1 down."""

    kind: Literal["log"] = "log"


Step = Affine | Curve | Power | Log


class NumberAxis(Record):
    """One coordinate made from a number or date column."""

    kind: Literal["number"] = "number"
    column: int
    steps: list[Step]
    blank: float  # the coordinate of a missing cell


class CategoryAxes(Record):
    """Coordinates of a category column: a row for each category, then for unseen, then for missing."""

    kind: Literal["category"] = "category"
    column: int
    table: list[list[float]]


class PlaceAxes(Record):
    """A point on the unit sphere times `matrix`. `column` is the latitude."""

    kind: Literal["place"] = "place"
    column: int
    longitude: int
    matrix: list[list[float]]
    blank: list[float]


class BlockAxes(Record):
    """A wide column's block, which begins at `start` in a row of `values`, times `weight`."""

    kind: Literal["block"] = "block"
    column: int
    start: int
    weight: float
    blank: list[float]


Axes = NumberAxis | CategoryAxes | PlaceAxes | BlockAxes

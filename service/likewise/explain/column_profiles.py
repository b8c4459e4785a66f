"""What explanations know of one column: its usual values, and the values a change may propose."""

import math

import numpy as np

from likewise.columns.base import Column
from likewise.native.arrays import Floats, Ints
from likewise.validation import Record

CROWD = 10  # the fewest rows behind anything that a person is told of other cases
COARSE = 40  # the most parts that a spread is cut into when rounding for a person

_MOST_ROWS = 100_000
_FEW_VALUES = 24
_WIDE = 10  # a spread of whole numbers that can spare its last unit
# Slices of a column by rank, each spoken for by its middle value. Thin ends keep rare large values in view.
_SLICES = np.array([0, 0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96, 1])
_STAND_INS = len(_SLICES) - 1


class Scale(Record):
    """Enough of a number column to round its values sensibly."""

    centre: float = 0.0
    spread: float = 1.0
    positive: bool = False
    whole: bool = False

    @classmethod
    def of(cls, known: Floats, *, whole: bool, date: bool = False) -> "Scale":
        if not len(known):
            return cls()
        low, centre, high = np.quantile(known, [0.1, 0.5, 0.9]).tolist()
        spread = high - low or float(known.std()) or abs(centre) or 1.0
        positive = bool(known.min() >= 0) and not date
        return cls(centre=centre, spread=spread, positive=positive, whole=whole or (date and spread > 5))

    @classmethod
    def of_target(cls, targets: Floats) -> "Scale":
        """An average of ratings from 1 to 5 needs its fraction; one of ages does not."""
        scale = cls.of(targets, whole=False)
        return scale.model_copy(update={"whole": scale.spread >= _WIDE and not (targets % 1).any()})

    def step(self, value: float, parts: int) -> float:
        """A round step that cuts the spread into about `parts`; wider far out, finer near zero."""
        size = max(self.spread, abs(value - self.centre)) / parts
        if self.positive and value > 0:
            size = min(size, max(value * 4 / parts, size / 100))
        # A step of 1 would leave a whole number, perhaps one person's own, as it is.
        least_whole = 2.0 if parts <= COARSE and self.spread >= _WIDE else 1.0
        size = max(size, least_whole if self.whole else 1e-300)
        power = 10.0 ** math.floor(math.log10(size))
        return power * (5 if size >= 5 * power else 2 if size >= 2 * power else 1)

    def rounded(self, value: float, parts: int = 20, towards: int = 0) -> float:
        """The nearest round value; or the next below or above, if `towards` is -1 or 1."""
        step = self.step(value, parts)
        steps = round(value / step) if not towards else towards * math.ceil(towards * value / step)
        return float(f"{steps * step:.15g}")


class Profile(Record):
    scale: Scale = Scale()
    counts: list[int] = []  # rows in each category
    stops: list[float] = []  # for changes: round numbers, rising, or categories, commonest first
    stepped: bool = False  # the stops are all the values there are, not marks on a line
    stand_ins: list[float | None] = []  # the column in miniature; None is a missing cell
    weights: list[float] = []  # the share of rows that each stand-in speaks for


def spaced(rows: int, most: int) -> Ints:
    """Up to `most` positions, rising, from all over a table and out of step with any pattern in it."""
    if rows <= most:
        return np.arange(rows)
    golden = (math.sqrt(5) - 1) / 2
    return np.unique((np.arange(most) * golden % 1 * rows).astype(np.int64))


def profile_columns(columns: list[Column], values: Floats) -> list[Profile]:
    most_stops = min(max(4096 // len(columns), 16), 256)
    sample = spaced(len(values), _MOST_ROWS)
    return [
        _categories(column, values[:, at], min(most_stops, 64))
        if not column.ordered
        else _numbers(column, values[sample, at], most_stops)
        for at, column in enumerate(columns)
    ]


def _categories(column: Column, cells: Floats, most_stops: int) -> Profile:
    size = len(column.categories)
    counts = np.bincount(cells[cells < size].astype(np.int64), minlength=size)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    stand_ins, weights = order, counts[order].astype(np.float64)
    if len(order) > _STAND_INS:  # the commonest speak for themselves, and three more for the rest
        own = _STAND_INS - 3
        rest = np.cumsum(weights[own:])
        drawn = order[own:][np.searchsorted(rest, rest[-1] * np.array([1, 3, 5]) / 6)]
        stand_ins, weights = np.append(order[:own], drawn), np.append(weights[:own], [rest[-1] / 3] * 3)
    return Profile(
        counts=counts.tolist(),
        stops=order[:most_stops].tolist(),
        stepped=True,
    ).model_copy(update=_miniature(stand_ins.astype(np.float64), weights, len(cells)))


def _numbers(column: Column, cells: Floats, most_stops: int) -> Profile:
    known = np.sort(cells[~np.isnan(cells)])
    if not len(known):
        return Profile()
    scale = Scale.of(known, whole=column.whole, date=not column.numeric)
    distinct, counts = np.unique(known, return_counts=True)
    stepped = len(distinct) <= min(_FEW_VALUES, len(known) // CROWD)
    shared = set(distinct[counts >= CROWD].tolist())

    def public(value: float) -> float:
        """A value that few rows hold is rounded, so that no stop is one person's own."""
        if value in shared and (stepped or len(distinct) <= 2 * most_stops):
            return value
        near = scale.rounded(value, 100)
        inward = int(near < known[0]) - int(near > known[-1])
        return scale.rounded(value, 100, inward) if inward else near

    def at_ranks(ranks: Floats) -> list[float]:
        return [public(value) for value in known[(ranks * (len(known) - 1)).round().astype(int)].tolist()]

    middles = at_ranks((_SLICES[1:] + _SLICES[:-1]) / 2)
    marks = distinct
    if len(distinct) > most_stops // 2:
        marks = distinct[np.linspace(0, len(distinct) - 1, most_stops // 2).astype(int)]
    stops = {*middles, *map(public, marks.tolist())}
    if not stepped:
        stops.update(at_ranks(np.linspace(0, 1, most_stops // 4)))
        stops.update(map(public, np.linspace(known[0], known[-1], most_stops // 4).tolist()))
    # A stop must come back unchanged when a user sends it.
    parse = column.parser()
    sent = {float(parse(column.show(stop))) for stop in stops if known[0] <= stop <= known[-1]}
    return Profile(scale=scale, stops=sorted(filter(math.isfinite, sent)), stepped=stepped).model_copy(
        update=_miniature(np.array(middles), np.diff(_SLICES) * len(known), len(cells))
    )


def _miniature(stand_ins: Floats, rows_each: Floats, rows: int) -> dict[str, object]:
    distinct, which = np.unique(stand_ins, return_inverse=True)
    weights = (np.bincount(which, rows_each) / rows).tolist()
    missing = [1 - sum(weights)] if sum(weights) < 0.99 else []
    return {
        "stand_ins": [*distinct.tolist(), *[None] * len(missing)],
        "weights": [round(weight, 6) for weight in weights + missing],
    }

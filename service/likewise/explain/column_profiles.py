"""What explanations know of one column: its usual values, and the values a change may propose."""

import math
from collections.abc import Collection
from functools import cached_property

import numpy as np

from likewise.columns.base import Column
from likewise.explain.rounding import Rounding
from likewise.native.arrays import Floats
from likewise.rows.sampling import even_sample
from likewise.rows.table import RowTable
from likewise.validation import Record

FEWEST_ROWS_TOLD = 10  # the fewest rows behind anything that a person is told of other cases

_MOST_ROWS = 100_000
_FEW_VALUES = 24
_TYPICAL_STEPS = 20
# Slices of a column by rank, each spoken for by its middle value. Thin ends keep rare large values in view.
_SLICES = np.array([0, 0.04, 0.15, 0.32, 0.5, 0.68, 0.85, 0.96, 1])
_BACKGROUND_SIZE = len(_SLICES) - 1

# How a category compares with all rows on one class: low and high by the rows, then by the model.
Level = tuple[float, float, float]


class Profile(Record):
    rounding: Rounding = Rounding()
    counts: list[int] = []  # rows in each category
    grid: list[float] = []  # for changes: round numbers, rising, or categories, commonest first
    discrete: bool = False  # the grid holds every value that the column has
    background: list[float | None] = []  # the values that effects are averaged over; None is a missing cell
    weights: list[float] = []  # the share of rows that each background value stands for
    # See trends.py. Each has an entry for each class, or one for regression:
    trend: list[int] = []  # of a number; empty if it has no clear one
    lean: list[int] = []  # the same by the rows alone; empty if it is no different
    class_ranks: list[float] = []  # with a trend and over two classes: each one's mean, standardised
    levels: list[list[Level] | None] = []  # of each category; None for a rare one

    @cached_property
    def typical(self) -> float:
        """The median, rounded so that it is nobody's own value."""
        centre = self.rounding.centre
        return (
            centre if self.discrete and centre in self.grid else self.rounding.rounded(centre, _TYPICAL_STEPS)
        )

    @cached_property
    def landmarks(self) -> list[int]:
        """The places in a number's grid of its background values and, if it is discrete, of its ends."""
        usual = {*self.background, *(self.grid[:1] + self.grid[-1:] if self.discrete else ())}
        return [at for at, value in enumerate(self.grid) if value in usual]


def profile_columns(columns: list[Column], values: Floats, joint: Collection[int]) -> list[Profile]:
    """A column of several floats, one of `joint`, has an empty profile; see `rows_as_background`."""
    size = min(max(4096 // len(columns), 16), 256)
    sample = even_sample(len(values), _MOST_ROWS)
    return [
        Profile()
        if at in joint
        else _numbers(column, values[sample, at], size)
        if column.ordered
        else _categories(column, values[:, at], size)
        for at, column in enumerate(columns)
    ]


def rows_as_background(rows: RowTable) -> Profile:
    """For a column of several floats, the background values are positions of stored rows."""
    sample = rows.sample(_BACKGROUND_SIZE).tolist()
    return Profile(background=sample, weights=[1 / len(sample)] * len(sample))


def _categories(column: Column, cells: Floats, grid_size: int) -> Profile:
    size = len(column.categories)
    counts = np.bincount(cells[cells < size].astype(np.int64), minlength=size)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    background, weights = order, counts[order].astype(np.float64)
    if len(order) > _BACKGROUND_SIZE:  # the commonest speak for themselves, and three more for the rest
        own = _BACKGROUND_SIZE - 3
        rest = np.cumsum(weights[own:])
        drawn = order[own:][np.searchsorted(rest, rest[-1] * np.array([1, 3, 5]) / 6)]
        background, weights = np.append(order[:own], drawn), np.append(weights[:own], [rest[-1] / 3] * 3)
    values, shares = _background(background.astype(np.float64), weights, len(cells))
    grid = order[: min(grid_size, 64)].tolist()
    return Profile(counts=counts.tolist(), grid=grid, discrete=True, background=values, weights=shares)


def _numbers(column: Column, cells: Floats, grid_size: int) -> Profile:
    known = np.sort(cells[~np.isnan(cells)])
    if not len(known):
        return Profile()
    rounding = Rounding.of(known, whole=column.whole, date=not column.numeric)
    distinct, counts = np.unique(known, return_counts=True)
    discrete = len(distinct) <= min(_FEW_VALUES, len(known) // FEWEST_ROWS_TOLD)
    shared = set(distinct[counts >= FEWEST_ROWS_TOLD].tolist())

    def public(value: float) -> float:
        """A value that few rows hold is rounded, so that no grid point is one person's own."""
        if value in shared and (discrete or len(distinct) <= 2 * grid_size):
            return value
        near = rounding.rounded(value, 100)
        inward = int(near < known[0]) - int(near > known[-1])
        return rounding.rounded(value, 100, inward) if inward else near

    def at_ranks(ranks: Floats) -> list[float]:
        return [public(value) for value in known[(ranks * (len(known) - 1)).round().astype(int)].tolist()]

    middles = at_ranks((_SLICES[1:] + _SLICES[:-1]) / 2)
    marks = distinct
    if len(distinct) > grid_size // 2:
        marks = distinct[np.linspace(0, len(distinct) - 1, grid_size // 2).astype(int)]
    grid = {*middles, *map(public, marks.tolist())}
    if not discrete:
        grid.update(at_ranks(np.linspace(0, 1, grid_size // 4)))
        grid.update(map(public, np.linspace(known[0], known[-1], grid_size // 4).tolist()))
    # A grid point must come back unchanged when a user sends it.
    parse = column.parser()
    sent = {float(parse(column.show(point))) for point in grid if known[0] <= point <= known[-1]}
    background, shares = _background(np.array(middles), np.diff(_SLICES) * len(known), len(cells))
    points = sorted(filter(math.isfinite, sent))
    return Profile(rounding=rounding, grid=points, discrete=discrete, background=background, weights=shares)


def _background(background: Floats, rows_each: Floats, rows: int) -> tuple[list[float | None], list[float]]:
    """The distinct values, with None if enough cells are missing, and the share of the rows for each."""
    distinct, which = np.unique(background, return_inverse=True)
    weights = (np.bincount(which, rows_each) / rows).tolist()
    missing = [1 - sum(weights)] if sum(weights) < 0.99 else []
    return [*distinct.tolist(), *[None] * len(missing)], [round(weight, 6) for weight in weights + missing]

"""The terms that a learned distance adds up, and the coordinates that each becomes.

A term places every row in a small table of numbers. Learning sets the term's weight and, for a
warp or an identity, the table too.
"""

from dataclasses import dataclass

import numpy as np

from likewise.columns.base import Column
from likewise.columns.category import MOST_ONE_HOT
from likewise.distance.axes import Axes, CategoryAxes, Curve, NumberAxis
from likewise.native.arrays import Floats, Ints
from likewise.tables.dataset import Dataset
from likewise.training.metric_learning.additive_model import fit_shapes
from likewise.training.metric_learning.binning import Levels, evidence, levels_of, outputs_of, spread_marks

PIECES = 16
PARTS = 3
_MOST_COLUMNS = 400  # of more, those with the least evidence are left out unseen
_MOST_DIRECTIONS = 3
_RAREST = 0.002  # the share of rows that a category needs for a coordinate of its own
_FAR = 1e6  # curves go on for this many times the column's range, so that a wild value stays far


@dataclass
class Warp:
    """A number column in its own order, each of up to PIECES stretches with its own length."""

    column: int
    places: Floats  # for each row: the number of its piece, plus how far along it lies
    knots: Floats
    median: float

    def axis(self, lengths: Floats) -> Axes:
        values = np.append(0.0, np.cumsum(lengths))[: len(self.knots)]
        blank = float(np.interp(self.median, self.knots, values))
        return NumberAxis(
            column=self.column, steps=[_curve(self.knots, values, rise=values[-1])], blank=blank
        )


@dataclass
class Effect:
    """A column's levels, placed by what they say about the target."""

    column: int
    levels: Levels
    tables: Floats  # (PARTS, levels): each was fitted without its part of the rows
    strength: float  # from 0 to 1, among the column's effects

    def axis(self, scale: float, column: Column, *, alone: bool) -> Axes:
        """`alone` says that no warp keeps wild values of this column far away."""
        values = self.tables.mean(axis=0) * scale
        if not self.levels.ordered:
            return _category_axes(self.column, column, self.levels, values[:, None])
        curve = _curve(self.levels.marks, values[:-1], rise=float(np.ptp(values)) * alone)
        usual = np.interp(column.typical, curve.knots, curve.values)
        return NumberAxis(
            column=self.column, steps=[curve], blank=values[-1] if self.levels.shares[-1] else usual
        )


@dataclass
class Identity:
    """A category column: two different categories are as far apart as their two sizes together."""

    column: int
    levels: Levels
    common: Ints  # the levels that have a size; the others lie together at the origin

    @property
    def places(self) -> Ints:
        ranks = np.full(len(self.levels.shares), len(self.common))
        ranks[self.common] = np.arange(len(self.common))
        return ranks[self.levels.rows]

    def axes(self, sizes: Floats, column: Column, *, squared: bool) -> Axes:
        ranks = np.arange(len(self.common))
        sizes = sizes[ranks]
        if not squared:  # two categories share a coordinate, one on each side of the origin
            coordinates, lengths = ranks // 2, sizes * (-1.0) ** ranks
        elif len(ranks) == 2:
            coordinates, lengths = ranks * 0, np.sqrt(sizes.sum()) * np.array([0.5, -0.5])
        else:
            coordinates, lengths = ranks, np.sqrt(sizes)
        table = np.zeros((len(self.levels.shares), coordinates[-1] + 1))
        table[self.common, coordinates] = lengths
        return _category_axes(self.column, column, self.levels, table)


@dataclass
class Terms:
    """All that learning needs from some rows, whatever the metric."""

    columns: list[Column]
    warps: list[Warp]
    effects: list[Effect]
    identities: list[Identity]
    relevance: Floats  # for each column, the chance that it is more than noise
    targets: Floats  # standardised, for regression
    classes: int
    units: Ints
    parts: list[Ints]  # the rows, in PARTS parts that keep units whole


def make_terms(dataset: Dataset, rows: Ints, units: Ints, seed: int) -> Terms:
    """From `rows` of the dataset alone. `units` is for the whole dataset."""
    classes, values = len(dataset.target.classes), dataset.values[rows]
    outputs = outputs_of(dataset.targets[rows], classes)
    levels = [levels_of(column, cells) for column, cells in zip(dataset.columns, values.T, strict=True)]
    scores = np.array([evidence(each, outputs) for each in levels])
    used = sorted(np.argsort(-scores, kind="stable")[:_MOST_COLUMNS].tolist())
    distinct, members = np.unique(units[rows], return_inverse=True)
    part_of = np.random.default_rng(seed).permutation(len(distinct))[members] % PARTS
    terms = Terms(
        columns=dataset.columns,
        warps=[],
        effects=[],
        identities=[],
        relevance=_relevance(scores),
        targets=dataset.targets[rows] if classes else outputs[:, 0],
        classes=classes,
        units=members,
        parts=[np.flatnonzero(part_of == part) for part in range(PARTS)],
    )
    # A row is later judged by effects that never saw it, so an overfitted effect earns no weight.
    others = [np.flatnonzero((part_of != part) | (len(distinct) == 1)) for part in range(PARTS)]
    shapes = [fit_shapes([levels[at] for at in used], outputs, own, classes=bool(classes)) for own in others]
    for at, *tables in zip(used, *shapes, strict=True):
        own = levels[at]
        present = np.count_nonzero(own.shares)
        if present > 2:
            terms.effects += _effects(at, own, np.array(tables))
        if own.ordered and len(own.marks) > 1:
            terms.warps.append(_warp(at, values[:, at]))
        if own.ordered and 0 < own.shares[-1] < 1:
            is_blank = np.arange(len(own.shares)) == len(own.marks)
            terms.effects.append(Effect(at, own, np.tile(is_blank * 1.0, (PARTS, 1)), 0.5))
        if not own.ordered and present > 1:
            common = np.argsort(-own.shares, kind="stable")[:MOST_ONE_HOT]
            common = common[(own.shares[common] >= _RAREST) | (present == 2 and own.shares[common] > 0)]
            terms.identities += [Identity(at, own, common)] if len(common) else []
    return terms


def _relevance(scores: Floats) -> Floats:
    """The more of the columns look like noise, the more evidence each one needs."""
    noise = min(1.0, 2 * float(np.mean(scores < 0.5)))  # half of all noise scores below this
    odds = (1.02 - noise) * np.exp(0.45 * np.clip(scores, 0, 8) ** 2) / 4
    return np.asarray(odds / (odds + noise))


def _warp(column: int, cells: Floats) -> Warp:
    known = cells[~np.isnan(cells)]
    knots, median = spread_marks(known, PIECES + 1), float(np.median(known))
    return Warp(
        column, np.interp(np.nan_to_num(cells, nan=median), knots, np.arange(len(knots))), knots, median
    )


def _effects(column: int, levels: Levels, tables: Floats) -> list[Effect]:
    """The main directions of (PARTS, levels, outputs) `tables`, scaled to a typical gap of 1."""
    tables = tables - np.einsum("plo,l->po", tables, levels.shares)[:, None]
    if tables.shape[2] > 1:  # what all classes share changes no answer
        tables -= tables.mean(axis=2, keepdims=True)
    mean = tables.mean(axis=0)
    variances, directions = np.linalg.eigh(np.einsum("la,l,lb->ab", mean, levels.shares, mean))
    spreads = np.sqrt(np.maximum(variances[::-1], 0))
    whole = float(np.sqrt(np.sum(spreads**2)))
    return [
        Effect(
            column,
            levels,
            np.einsum("plo,o->pl", tables, direction) / (1.13 * spread),
            spread / (whole + 0.1),
        )
        for spread, direction in zip(
            spreads[: 1 if levels.ordered else _MOST_DIRECTIONS], directions.T[::-1], strict=False
        )
        if spread > max(0.02, 0.3 * spreads[0])
    ]


def _curve(knots: Floats, values: Floats, *, rise: float) -> Curve:
    """Beyond the knots it goes on by `rise` for each range of the column."""
    needed = np.ones(len(knots), np.bool_)
    needed[1:-1] = (values[1:-1] != values[:-2]) | (values[1:-1] != values[2:])
    knots, values = knots[needed], values[needed]
    if rise and len(knots) > 1:
        reach = (knots[-1] - knots[0]) * _FAR
        knots = np.concatenate([[knots[0] - reach], knots, [knots[-1] + reach]])
        values = np.concatenate([[values[0] - rise * _FAR], values, [values[-1] + rise * _FAR]])
    return Curve(knots=knots.tolist(), values=values.tolist())


def _category_axes(position: int, column: Column, levels: Levels, table: Floats) -> CategoryAxes:
    """`table` has a row for each level. What no row showed goes to the origin, or to the commonest."""
    table = table * (levels.shares > 0)[:, None]
    blank = table[-1 if levels.shares[-1] else int(column.typical)]
    return CategoryAxes(column=position, table=np.vstack([table[:-1], np.zeros_like(blank), blank]).tolist())

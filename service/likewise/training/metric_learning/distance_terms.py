"""The terms that a learned distance adds up, and the coordinates that each becomes.

A term places every row in a small table of numbers. Learning sets the term's weight and, for a
spline or a one-hot term, the table too.
"""

from dataclasses import dataclass

import numpy as np

from likewise.columns.base import Column
from likewise.columns.category import MOST_ONE_HOT
from likewise.distance.axes import Axes, CategoryAxes, Curve, NumberAxis
from likewise.native.arrays import Floats, Ints
from likewise.tables.dataset import Dataset
from likewise.training.metric_learning.additive_model import fit_additive_model
from likewise.training.metric_learning.binning import Bins, bin_column, encode_target, spread_knots, z_score

SEGMENTS = 16
PARTS = 3
_MOST_COLUMNS = 400  # of more, those with the least evidence are left out unseen
_MOST_DIRECTIONS = 3
_RAREST = 0.002  # the share of rows that a category needs for a coordinate of its own
_FAR = 1e6  # curves go on for this many times the column's range, so that a wild value stays far


@dataclass
class Spline:
    """A number column in its own order, each of up to SEGMENTS stretches with its own length."""

    column: int
    lookups: Floats  # for each row: the number of its segment, plus how far along it lies
    knots: Floats
    median: float

    def axis(self, lengths: Floats) -> Axes:
        values = np.append(0.0, np.cumsum(lengths))[: len(self.knots)]
        blank = float(np.interp(self.median, self.knots, values))
        curve = _curve(self.knots, values, rise=values[-1])
        return NumberAxis(column=self.column, steps=[curve], blank=blank)


@dataclass
class TargetEncoding:
    """A column's bins, placed by their effect on the target."""

    column: int
    bins: Bins
    tables: Floats  # (PARTS, bins): each was fitted without its part of the rows
    strength: float  # from 0 to 1, among the column's effects

    def axis(self, scale: float, column: Column, *, alone: bool) -> Axes:
        """`alone` says that no spline keeps wild values of this column far away."""
        values = self.tables.mean(axis=0) * scale
        if not self.bins.ordered:
            return _category_axes(self.column, column, self.bins, values[:, None])
        curve = _curve(self.bins.centres, values[:-1], rise=float(np.ptp(values)) * alone)
        usual = np.interp(column.typical, curve.knots, curve.values)
        blank = values[-1] if self.bins.shares[-1] else usual
        return NumberAxis(column=self.column, steps=[curve], blank=blank)


@dataclass
class OneHot:
    """A category column: two different categories are as far apart as their two sizes together."""

    column: int
    bins: Bins
    common: Ints  # the bins that have a size; the others lie together at the origin

    @property
    def lookups(self) -> Ints:
        ranks = np.full(len(self.bins.shares), len(self.common))
        ranks[self.common] = np.arange(len(self.common))
        return ranks[self.bins.rows]

    def axes(self, sizes: Floats, column: Column, *, squared: bool) -> Axes:
        ranks = np.arange(len(self.common))
        sizes = sizes[ranks]
        if not squared:  # two categories share a coordinate, one on each side of the origin
            coordinates, lengths = ranks // 2, sizes * (-1.0) ** ranks
        elif len(ranks) == 2:
            coordinates, lengths = ranks * 0, np.sqrt(sizes.sum()) * np.array([0.5, -0.5])
        else:
            coordinates, lengths = ranks, np.sqrt(sizes)
        table = np.zeros((len(self.bins.shares), coordinates[-1] + 1))
        table[self.common, coordinates] = lengths
        return _category_axes(self.column, column, self.bins, table)


@dataclass
class Terms:
    """All that learning needs from some rows, whatever the metric."""

    columns: list[Column]
    splines: list[Spline]
    effects: list[TargetEncoding]
    one_hots: list[OneHot]
    relevance: Floats  # for each column, the chance that it is more than noise
    targets: Floats  # standardised, for regression
    classes: int
    groups: Ints
    parts: list[Ints]  # the rows, in PARTS parts that keep groups whole


def make_terms(dataset: Dataset, rows: Ints, groups: Ints, seed: int) -> Terms:
    """From `rows` of the dataset alone. `groups` is for the whole dataset."""
    classes, values = len(dataset.target.classes), dataset.values[rows]
    outputs = encode_target(dataset.targets[rows], classes)
    bins = list(map(bin_column, dataset.columns, values.T))
    scores = np.array([z_score(each, outputs) for each in bins])
    used = sorted(sorted(dataset.ordinary, key=lambda at: -scores[at])[:_MOST_COLUMNS])
    distinct, members = np.unique(groups[rows], return_inverse=True)
    part_of = np.random.default_rng(seed).permutation(len(distinct))[members] % PARTS
    terms = Terms(
        columns=dataset.columns,
        splines=[],
        effects=[],
        one_hots=[],
        relevance=relevance_of(scores),
        targets=dataset.targets[rows] if classes else outputs[:, 0],
        classes=classes,
        groups=members,
        parts=[np.flatnonzero(part_of == part) for part in range(PARTS)],
    )
    # A row is later judged by effects that never saw it, so an overfitted effect earns no weight.
    others = [np.flatnonzero((part_of != part) | (len(distinct) == 1)) for part in range(PARTS)]
    used_bins = [bins[at] for at in used]
    fitted_effects = [fit_additive_model(used_bins, outputs, own, classes=bool(classes)) for own in others]
    for at, *tables in zip(used, *fitted_effects, strict=True):
        own = bins[at]
        present = np.count_nonzero(own.shares)
        if present > 2:
            terms.effects += _effects(at, own, np.array(tables))
        if own.ordered and len(own.centres) > 1:
            terms.splines.append(_spline(at, values[:, at]))
        if own.ordered and 0 < own.shares[-1] < 1:
            is_blank = np.arange(len(own.shares)) == len(own.centres)
            terms.effects.append(TargetEncoding(at, own, np.tile(is_blank * 1.0, (PARTS, 1)), 0.5))
        if not own.ordered and present > 1:
            common = np.argsort(-own.shares, kind="stable")[:MOST_ONE_HOT]
            common = common[(own.shares[common] >= _RAREST) | (present == 2 and own.shares[common] > 0)]
            terms.one_hots += [OneHot(at, own, common)] if len(common) else []
    return terms


def relevance_of(scores: Floats) -> Floats:
    """The more of the columns look like noise, the more evidence each one needs."""
    noise = min(1.0, 2 * float(np.mean(scores < 0.5)))  # half of all noise scores below this
    odds = (1.02 - noise) * np.exp(0.45 * np.clip(scores, 0, 8) ** 2) / 4
    return np.asarray(odds / (odds + noise))


def _spline(column: int, cells: Floats) -> Spline:
    known = cells[~np.isnan(cells)]
    knots, median = spread_knots(known, SEGMENTS + 1), float(np.median(known))
    lookups = np.interp(np.nan_to_num(cells, nan=median), knots, np.arange(len(knots)))
    return Spline(column, lookups, knots, median)


def _effects(column: int, bins: Bins, tables: Floats) -> list[TargetEncoding]:
    """The main directions of (PARTS, bins, outputs) `tables`, scaled to a typical gap of 1."""
    tables = tables - np.einsum("plo,l->po", tables, bins.shares)[:, None]
    if tables.shape[2] > 1:  # what all classes share changes no answer
        tables -= tables.mean(axis=2, keepdims=True)
    mean = tables.mean(axis=0)
    variances, directions = np.linalg.eigh(np.einsum("la,l,lb->ab", mean, bins.shares, mean))
    spreads = np.sqrt(np.maximum(variances[::-1], 0))
    whole = float(np.sqrt(np.sum(spreads**2)))
    effects = []
    for spread, direction in zip(spreads, directions.T[::-1], strict=True):
        if spread > max(0.02, 0.3 * spreads[0]):
            along = np.einsum("plo,o->pl", tables, direction) / (1.13 * spread)
            effects.append(TargetEncoding(column, bins, along, spread / (whole + 0.1)))
    return effects[: 1 if bins.ordered else _MOST_DIRECTIONS]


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


def _category_axes(position: int, column: Column, bins: Bins, table: Floats) -> CategoryAxes:
    """`table` has a row for each bin. What no row showed goes to the origin, or to the commonest."""
    table = table * (bins.shares > 0)[:, None]
    blank = table[-1 if bins.shares[-1] else int(column.typical)]
    return CategoryAxes(column=position, table=np.vstack([table[:-1], np.zeros_like(blank), blank]).tolist())

"""Each column: how it is spread, its outliers, and how much it counts."""

from typing import NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.explain.attribution import Attribution
from likewise.native.arrays import Floats, Ints
from likewise.report import formatting
from likewise.report.charts import Axis, Histogram, Tick, histogram
from likewise.report.context import FEWEST_DESCRIBED, FEWEST_SHOWN, ReportContext
from likewise.training.metric_learning.binning import explained_variance

_MOST_LISTED = 60
_TOP_CATEGORIES = 3
_MOST_CASES, _COMPARED = 200, 24  # each case is compared with so many rows
_FENCE = 3  # interquartile ranges; Tukey's "far out"


class Importances(NamedTuple):
    shares: Floats  # of the distance; they add up to 1
    associations: Floats  # with the target, from 0 to 1
    order: Ints  # strongest column first


class ColumnSummary(NamedTuple):
    column: Column
    share: float
    association: float
    histogram: Histogram | None = None
    outliers: float = 0.0  # as a share of the rows
    common: tuple[tuple[str, float], ...] = ()


class ColumnSummaries(NamedTuple):
    listed: list[ColumnSummary]
    unlisted: int
    unlisted_share: float
    unused: int  # columns with no part in the distance
    rows: int


def column_importances(context: ReportContext) -> Importances:
    sample = context.sample(20_000, cells=2_000_000)
    values, targets = context.dataset.values[sample], context.dataset.targets[sample]
    bands = map(_bands, context.dataset.columns, values.T)
    associations = np.array([_association(each, targets, context.classes) for each in bands])
    shares = _distance_shares(context)
    # A stock scaler gives columns much the same share, so the association has to tell them apart.
    return Importances(shares, associations, np.argsort(-shares * (associations + 1e-3), kind="stable"))


def summarise_columns(context: ReportContext, importances: Importances) -> ColumnSummaries:
    sample = context.pick(context.rows, 100_000)
    listed = []
    for at in sorted(importances.order[:_MOST_LISTED].tolist(), key=lambda at: -importances.shares[at]):
        column, cells = context.dataset.columns[at], context.dataset.values[sample, at]
        profile = ColumnSummary(column, importances.shares[at], importances.associations[at])
        known = cells[~np.isnan(cells)]
        if context.rows >= FEWEST_DESCRIBED and len(known) >= FEWEST_SHOWN and not column.wide:
            describe = _with_categories if not column.ordered else _with_histogram
            profile = describe(profile, known, len(cells))
        listed.append(profile)
    rest = importances.shares[importances.order[_MOST_LISTED:]]
    unused = int((importances.shares == 0).sum())
    return ColumnSummaries(listed, len(rest), float(rest.sum()), unused, len(sample))


def is_categorical(column: Column) -> bool:
    """Categories are often written as a few small numbers, such as 0 and 1."""
    few = column.numeric and column.whole and (column.high or 0) - (column.low or 0) <= 2
    return not column.ordered or few


def _with_categories(profile: ColumnSummary, known: Floats, rows: int) -> ColumnSummary:
    counts = np.bincount(known.astype(np.int64))
    top = [at for at in np.argsort(-counts, kind="stable")[:_TOP_CATEGORIES] if counts[at] >= FEWEST_SHOWN]
    common = tuple((formatting.cell(at, profile.column), counts[at] / rows) for at in top)
    return profile._replace(common=common)


def _with_histogram(profile: ColumnSummary, known: Floats, rows: int) -> ColumnSummary:
    lower, upper = np.quantile(known, [0.25, 0.75])
    if lower == upper:  # mostly one value, as in a column of amounts that are often zero
        lower, upper = np.quantile(known, [0.01, 0.99])
    reach = _FENCE * (upper - lower) or np.inf
    usual = known[(known >= lower - reach) & (known <= upper + reach)]
    low, high = float(usual.min()), float(usual.max())
    scale, bins = Axis.around(usual, 0), min(24, 4 + int(len(usual) ** 0.5))
    if profile.column.whole and high < 2**50 and low > -(2**50):  # equally many whole numbers in each bar
        size = int(high - low) // 30 + 1
        if size < 10:
            bins = int(high - low) // size + 1
            scale = Axis(low - 0.5, low - 0.5 + bins * size)
    ticks = [Tick(0, formatting.cell(low, profile.column)), Tick(100, formatting.cell(high, profile.column))]
    outliers = (len(known) - len(usual)) / rows
    return profile._replace(histogram=Histogram(histogram(usual, scale, bins), ticks), outliers=outliers)


def _distance_shares(context: ReportContext) -> Floats:
    """Each column's part of the distance between two rows taken at random, averaged over pairs."""
    snapshot, attribution = context.snapshot, Attribution(context.snapshot)
    order = np.random.default_rng(context.seed).permutation(context.sample(4000, cells=1_000_000))
    parts = np.array_split(order, -(-len(order) // _COMPARED))
    cases = order[:_MOST_CASES]
    shares = np.zeros(len(context.dataset.columns))
    for at, case in enumerate(cases):
        shares += attribution.shares(snapshot.values[[case]], parts[at % len(parts)]).sum(axis=0)
    for place in context.dataset.places:
        shares[[place.latitude, place.longitude]] = shares[place.latitude] / 2
    return np.asarray(shares / (shares.sum() or 1.0), np.float64)


def _bands(column: Column, cells: Floats) -> Ints:
    """A small number for each row: its category, or which tenth of the column it is in. 0 is missing."""
    blank = np.isnan(cells)
    if column.ordered and not blank.all():
        known = np.sort(cells[~blank])
        edges = known[np.arange(1, 10) * len(known) // 10]
        # Both sides, so that a much repeated value has a band to itself.
        cells = np.searchsorted(edges, cells, "left") + np.searchsorted(edges, cells, "right") + 0.0
    return np.where(blank, 0, cells + 1).astype(np.int64)


def _association(bands: Ints, targets: Floats, classes: int) -> float:
    """The share of the target's variation that lies between bands, less what chance would give."""
    rows, sizes = len(targets), np.bincount(bands)
    if classes:
        pairs, counts = np.unique(bands * classes + targets.astype(np.int64), return_counts=True)
        total = rows - (np.bincount(targets.astype(np.int64)) ** 2).sum() / rows
        within = rows - (counts**2 / sizes[pairs // classes]).sum()
    else:
        total, within = 1.0, 1 - explained_variance(bands, targets[:, None])[0]
    free = rows - np.count_nonzero(sizes)
    return max(0.0, float(1 - within / total * (rows - 1) / free)) if free and total else 0.0

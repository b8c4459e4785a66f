"""Maps of what a model of two columns alone would answer."""

from functools import partial
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.distance.axes import PlaceAxes
from likewise.distance.space import Space
from likewise.interop.standard_scalers import scaler_space
from likewise.native.arrays import Floats, Ints
from likewise.predict.settings import VoteRule
from likewise.predict.vote import References, class_weights_for, vote
from likewise.report import formatting
from likewise.report.charts import Axis, Tick, area, borders
from likewise.report.column_summaries import Importances, is_categorical
from likewise.report.context import FEWEST_SHOWN, NotShown, ReportContext
from likewise.search.index import Index

_CELLS = 48  # along a number column
_MOST_CATEGORIES = 6
_MOST_FILLS = 6  # the page has as many patterns
_BANDS = 5
_DWARFS = 10  # times the other column's range
_TICK_ROOM, _WIDEST_TICK = 13, 6.5  # ems along a map, and beside one


class MapAxis(NamedTuple):
    column: Column
    cells: Floats  # the value at each step along it
    ticks: list[Tick]
    key: tuple[tuple[str, str], ...] = ()  # what the ticks stand for, where names are too long for them


class Map(NamedTuple):
    k: int
    role: str
    areas: list[str]  # a path for each entry of the legend
    borders: str


class Boundaries(NamedTuple):
    across: MapAxis
    up: MapAxis
    legend: list[str]
    others: bool  # whether some classes have no fill of their own
    maps: dict[str, list[Map]]  # by the name of the scaling
    rows: int
    ranks: list[int]  # of the two columns, by strength
    dominant: Column | None  # the one whose far larger numbers take over when they are not scaled


def draw_boundaries(context: ReportContext, importances: Importances) -> Boundaries:
    context.need_rows()
    dataset, settings = context.dataset, context.settings
    train = context.sample(5000)
    (first, across), (second, up) = _two_sides(context, importances, train)
    values = np.ascontiguousarray(dataset.values[train[:, None], [first, second]])
    grid = np.column_stack([each.ravel() for each in np.meshgrid(across.cells, up.cells)])
    k = min(settings.k, len(train))
    roles = {1: "small", min(max(51, 4 * k), 301, len(train) // 2): "large"}
    roles = dict(sorted((roles | ({7: "middling"} if k == 1 else {}) | {k: "chosen"}).items()))

    targets = dataset.targets[train]
    weights = class_weights_for(targets, context.classes, balanced=settings.balanced)
    answers = {}
    for name, space in _spaces(context, [first, second], values).items():
        found = Index.build(space.transform(values), settings.metric).query(space.transform(grid), max(roles))
        votes = (vote(*found, VoteRule(k), References(targets, weights)) for k in roles)
        answers[name] = [context.under_policy(each)[0] for each in votes]
    legend, fills = _fills(context, train, np.array(list(answers.values())))
    fills = fills.reshape(len(answers), len(roles), len(up.cells), len(across.cells))
    maps = {
        name: [
            Map(k, role, [area(cells == fill) for fill in range(len(legend))], borders(cells))
            for (k, role), cells in zip(roles.items(), own, strict=True)
        ]
        for name, own in zip(answers, fills, strict=True)
    }
    return Boundaries(
        across=across,
        up=up,
        legend=legend,
        others=bool(fills.max() >= len(legend)),
        maps=maps,
        rows=len(train),
        ranks=[importances.order.tolist().index(at) + 1 for at in (first, second)],
        dominant=_dominant(across, up) if formatting.SCALERS["none"] in maps else None,
    )


def _dominant(*sides: MapAxis) -> Column | None:
    spans = [np.ptp(side.cells) if side.column.ordered else 1.0 for side in sides]
    return sides[int(np.argmax(spans))].column if max(spans) > _DWARFS * min(spans) else None


def _two_sides(context: ReportContext, importances: Importances, train: Ints) -> list[tuple[int, MapAxis]]:
    """Numbers make a better map than categories, so they go first unless they are much weaker."""
    columns, strength = context.dataset.columns, importances.shares * importances.associations
    enough = strength[importances.order[:2]].min() / 10

    def rank(at: int) -> bool:
        return is_categorical(columns[at]) or strength[at] < enough

    sides = []
    for at in sorted(importances.order.tolist(), key=rank):
        cells = context.dataset.values[train, at]
        known = cells[~np.isnan(cells)]
        if len(known) >= FEWEST_SHOWN and not columns[at].wide and (side := _side(columns[at], known)):
            sides.append((at, side))
        if len(sides) == 2:
            return sides
    raise NotShown("a map takes two columns of varying numbers or categories, and this table has fewer")


def _side(column: Column, known: Floats) -> MapAxis | None:
    if is_categorical(column):
        codes, counts = np.unique(known, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        codes = codes[np.sort(common[counts[common] >= FEWEST_SHOWN])]
        return _category_side(column, codes) if len(codes) > 1 else None
    ends = np.quantile(known, [0.01, 0.99])
    if ends[0] == ends[1]:
        return None
    scale = Axis.around(ends, 0.03)
    cells = scale.low + (np.arange(_CELLS) + 0.5) / _CELLS * (scale.high - scale.low)
    if not column.numeric:
        days = np.linspace(ends[0], ends[1], 5)[[1, 3]]
        return MapAxis(column, cells, scale.ticks_at(days, partial(formatting.cell, column=column)))
    return MapAxis(column, cells, scale.ticks())


def _category_side(column: Column, codes: Floats) -> MapAxis:
    names, key = [formatting.cell(code, column) for code in codes], {}
    if max(map(formatting.width, names)) > min(_TICK_ROOM / len(names), _WIDEST_TICK):
        key = dict(zip(ascii_uppercase, names, strict=False))
    ticks = [Tick((at + 0.5) * 100 / len(codes), name) for at, name in enumerate(key or names)]
    return MapAxis(column, codes, ticks, tuple(key.items()))


def _spaces(context: ReportContext, pair: list[int], values: Floats) -> dict[str, Space]:
    """The model's own scaling of the two columns, and none."""
    columns, scaler = [context.dataset.columns[at] for at in pair], context.settings.scaler
    own = [
        axes.model_copy(update={"column": pair.index(axes.column)})
        for axes in context.snapshot.space.axes
        if axes.column in pair and not isinstance(axes, PlaceAxes)
    ]
    spaces = {}
    numbers = any(column.ordered for column in columns)
    if scaler != "none" and {axes.column for axes in own} == {0, 1}:
        spaces["Scaled as in the model"] = Space(own)
    elif numbers:
        spaces[formatting.SCALERS["standard"]] = scaler_space(columns, values, "standard")
    if numbers or not spaces:
        spaces[formatting.SCALERS["none"]] = scaler_space(columns, values, "none")
    return spaces


def _fills(context: ReportContext, train: Ints, outcomes: Floats) -> tuple[list[str], Ints]:
    """A legend, and each outcome's place in it. Past its end are classes that share the blank fill."""
    if context.classes:
        codes = outcomes.astype(np.int64)
        sizes = np.bincount(codes.ravel(), minlength=context.classes)
        largest = np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_FILLS, np.count_nonzero(sizes))])
        positions = np.arange(context.classes) + _MOST_FILLS
        positions[largest] = np.arange(len(largest))
        return [formatting.label(context.dataset.target.classes[at]) for at in largest], positions[codes]
    targets = context.dataset.targets[train]
    edges = np.unique(np.quantile(targets, np.arange(1, _BANDS) / _BANDS))
    digits = 3 + int(np.log10(max(1.0, np.abs(edges).max() / (np.ptp(targets) or np.inf))))
    names = [formatting.number(edge, digits) for edge in edges]
    middle = [f"{names[at]} to {names[at + 1]}" for at in range(len(names) - 1)]
    return [f"up to {names[0]}", *middle, f"over {names[-1]}"], np.searchsorted(edges, outcomes)

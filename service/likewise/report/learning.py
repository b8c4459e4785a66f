"""How the model's answer moves with each column (partial dependence), and which columns act together."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.explain.joint_columns import explained_names, joint_slots
from likewise.native.arrays import Floats, Ints
from likewise.report import formatting
from likewise.report.column_summaries import Importances, is_categorical
from likewise.report.context import FEWEST_SHOWN, ReportContext

_MOST_TRIED, _MOST_EFFECTS, _MOST_PAIRS = 10, 8, 5
_SLIGHT = 0.05  # of the strongest effect
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_CATEGORIES = 6
_STEADY = 0.7  # of a curve's movement goes one way
_MOST_CASES, _FEWEST_CASES = 60, 12
_WORK = 30_000_000  # cases times rows times coordinates, for each value tried
_SWAPS = 300
_PAIRED_COLUMNS = 8
_NOTABLE_PAIR = 0.1  # of the spread of the score


class Point(NamedTuple):
    value: str  # of the column
    answer: float  # the mean probability, or the mean prediction


class Effect(NamedTuple):
    """A curve that rises or falls is told by its ends; any other by its lowest and highest points."""

    column: Column
    shape: Literal["rises", "falls", "varies"]
    first: Point
    last: Point
    label: int  # the class whose probability is told
    size: float


class Learning(NamedTuple):
    effects: list[Effect]
    cases: int
    pairs: list[tuple[str, str]]
    trees: int


def describe_learning(context: ReportContext, importances: Importances) -> Learning:
    context.need_rows()
    snapshot, dataset = context.snapshot, context.dataset
    sample, score = context.sample(4000), snapshot.space.score
    cases = context.pick(context.rows, min(_MOST_CASES, max(_FEWEST_CASES, _WORK // dataset.values.size)))
    # A latitude moved by itself would put cases where there is nothing.
    placed = {at for place in dataset.places for at in (place.latitude, place.longitude)}
    tried = [at for at in importances.order.tolist() if at not in placed and not dataset.columns[at].wide]
    found = (_effect(context, cases, at, dataset.values[sample, at]) for at in tried[:_MOST_TRIED])
    effects = sorted(filter(None, found), key=lambda each: -each.size)[:_MOST_EFFECTS]
    effects = [each for each in effects if each.size > _SLIGHT * effects[0].size]
    if score and score.trees:
        return Learning(
            effects, len(cases), _pairs(context, snapshot.values[sample]), len(score.trees.leaves)
        )
    return Learning(effects, len(cases), [], 0)


def _usual(column: Column, cells: Floats) -> Floats:
    """Common values, or quantiles, so that no row's own extreme is quoted."""
    known = cells[~np.isnan(cells)]
    if len(known) >= FEWEST_SHOWN and not is_categorical(column):
        quantiles = np.unique(np.quantile(known, _QUANTILES, method="nearest"))
        if len(quantiles) > 1:
            return np.asarray(quantiles, np.float64)
    distinct, counts = np.unique(known, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    return np.sort(distinct[common[counts[common] >= FEWEST_SHOWN]])


def _effect(context: ReportContext, cases: Ints, at: int, cells: Floats) -> Effect | None:
    snapshot, column = context.snapshot, context.dataset.columns[at]
    if len(grid := _usual(column, cells)) < 2:
        return None
    rows = np.tile(cases, len(grid))
    changed = snapshot.values[rows]
    changed[:, at] = np.repeat(grid, len(cases))
    decided = snapshot.decide(changed, without=rows if snapshot.k < context.rows else None, threads=1)
    answers = decided.vote.outcomes if decided.probabilities is None else decided.probabilities
    curves = answers.reshape(len(grid), len(cases), -1).mean(axis=1)
    label = context.watched if context.classes == 2 else int(np.ptp(curves, axis=0).argmax())
    curve = curves[:, label]
    if np.ptp(curve) <= (0.01 if context.classes else 1e-9 * np.abs(curve).max()):
        return None
    points = [Point(formatting.cell(value, column), y) for value, y in zip(grid, curve.tolist(), strict=True)]
    rise, size = (curve[-1] - curve[0]) / np.abs(np.diff(curve)).sum(), float(np.ptp(curve))
    if column.ordered and abs(rise) > _STEADY:
        return Effect(column, "rises" if rise > 0 else "falls", points[0], points[-1], label, size)
    return Effect(column, "varies", points[curve.argmin()], points[curve.argmax()], label, size)


def _pairs(context: ReportContext, values: Floats) -> list[tuple[str, str]]:
    """Those for which changing both columns does most that changing each alone does not."""
    space, random = context.snapshot.space, np.random.default_rng(context.seed)
    cases, others = (values[random.integers(len(values), size=_SWAPS)] for _ in range(2))
    joint = joint_slots(context.snapshot.manifest)

    def score_with(*columns: int) -> Floats:
        changed, slots = cases.copy(), [slot for at in columns for slot in joint.get(at, [at])]
        changed[:, slots] = others[:, slots]
        return space.transform(changed)[:, len(space.source_columns) :]

    assert space.score and space.score.trees
    used = np.bincount(space.source_columns[space.score.trees.coordinates.ravel()])
    columns = np.argsort(-used, kind="stable")[: min(_PAIRED_COLUMNS, np.count_nonzero(used))].tolist()
    before, alone = score_with(), {at: score_with(at) for at in columns}
    sizes = {
        (one, other): np.linalg.norm(score_with(one, other) - alone[one] - alone[other] + before) / 2
        for one, other in combinations(sorted(columns), 2)
    }
    least = max(
        _NOTABLE_PAIR * np.linalg.norm(before - before.mean(axis=0)), max(sizes.values(), default=0) / 3
    )
    strongest = sorted((pair for pair in sizes if sizes[pair] > least), key=lambda pair: -sizes[pair])
    named = explained_names(context.snapshot.manifest)
    return [(named[one], named[other]) for one, other in strongest[:_MOST_PAIRS]]

"""What the score and the adjustments say about each column, and which columns act together."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.columns.spelling import Label
from likewise.distance.additive_model import AdditiveModel
from likewise.explain.joint_columns import explained_names, joint_slots
from likewise.native.arrays import Floats
from likewise.report import formatting
from likewise.report.context import FEWEST_SHOWN, ReportContext

_MOST_EFFECTS, _MOST_PAIRS = 8, 5
_SLIGHT = 0.05  # of the strongest effect
_SLICES = 10
_STEADY = 0.7  # of a curve's movement goes one way
_SWAPS = 600
_PAIRED_COLUMNS = 8
_NOTABLE_PAIR = 0.1  # of the spread of the score


class Effect(NamedTuple):
    """`low` and `high` are the values of the column with the least and the greatest effect."""

    column: Column
    shape: Literal["rises", "falls", "varies"]
    low: str
    high: str
    size: float  # from the one to the other
    outcome: Label | None  # the class whose rows gather at `high`


class Learning(NamedTuple):
    effects: list[Effect]
    pairs: list[tuple[str, str]]
    trees: int


def describe_learning(context: ReportContext) -> Learning:
    context.need_rows()
    snapshot, rows = context.snapshot, context.sample(4000)
    score, values = snapshot.space.score, snapshot.values[rows]
    model = snapshot.adjustments.model if snapshot.adjustments else score and score.additive
    effects = _effects(context, model, values, snapshot.targets[rows]) if model else []
    if score and score.trees:
        return Learning(effects, _pairs(context, values), len(score.trees.leaves))
    return Learning(effects, [], 0)


def _effects(context: ReportContext, model: AdditiveModel, values: Floats, targets: Floats) -> list[Effect]:
    terms = model.terms(values)
    terms -= terms.mean(axis=0)
    spreads = np.sqrt(terms.var(axis=0).sum(axis=1))
    effects = []
    for curve in np.argsort(-spreads, kind="stable")[:_MOST_EFFECTS]:
        if spreads[curve] <= _SLIGHT * spreads.max():
            break
        outcome, along = None, terms[:, curve, 0]
        if (
            context.classes
        ):  # a score's coordinates have no names, so take the class that this column marks out
            members = 1.0 * (targets[:, None] == np.arange(context.classes))
            towards = members.T @ terms[:, curve] / np.sqrt(np.maximum(members.sum(axis=0), 1))[:, None]
            label = int(np.linalg.norm(towards, axis=1).argmax())
            outcome, along = context.dataset.target.classes[label], terms[:, curve] @ towards[label]
        at = model.columns[curve]
        if effect := _effect(context.dataset.columns[at], values[:, at], along, outcome):
            effects.append(effect)
    return effects


def _effect(column: Column, cells: Floats, along: Floats, outcome: Label | None) -> Effect | None:
    """Told by common values and by the middles of slices, so that no one row is quoted."""
    known = ~np.isnan(cells)
    distinct, firsts, counts = np.unique(cells[known], return_index=True, return_counts=True)
    if column.ordered and len(distinct) > _SLICES:
        middles = np.searchsorted(np.cumsum(counts), (np.arange(_SLICES) + 0.5) / _SLICES * counts.sum())
        told = np.unique(middles)
    else:
        told = np.flatnonzero(counts >= FEWEST_SHOWN)
    heights = along[known][firsts[told]]
    if len(told) < 2 or not np.ptp(heights):
        return None
    rise = (heights[-1] - heights[0]) / np.abs(np.diff(heights)).sum() * column.ordered
    low, high = (formatting.cell(distinct[told[at]], column) for at in (heights.argmin(), heights.argmax()))
    shape: Literal["rises", "falls", "varies"] = (
        "rises" if rise > _STEADY else "falls" if rise < -_STEADY else "varies"
    )
    return Effect(column, shape, low, high, float(np.ptp(heights)), outcome)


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

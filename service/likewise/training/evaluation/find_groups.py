"""Finding identifiers that repeat, whose rows must share a fold."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from likewise.columns.base import Column
from likewise.native.arrays import Floats, Ints
from likewise.tables.dataset import Dataset
from likewise.tables.identifiers import group_evidence
from likewise.training.evaluation.compare_splits import markedly_harder, probe_rows
from likewise.training.evaluation.folds import fold_groups, joined, make_folds
from likewise.training.metric_learning.binning import adjusted_r2, encode_target

_FEWEST_REPEATS = 0.02  # of the rows
_LARGEST_GROUP = 0.25  # of the rows, when two identifiers are joined
_MOST_SCREENED, _MOST_PROBED = 50, 3
_PAIRS = 500
_STEADY = 0.5  # a column's gap within groups, over its gap between any two rows
_FIXED = 0.9  # of the target's variance


class _Candidate(NamedTuple):
    column: Column
    groups: Ints
    at: int | None  # among the input columns


def find_groups(dataset: Dataset, *, declared: Collection[str], times: Collection[str]) -> Dataset:
    """The dataset with the groups of its repeating identifiers, if it has any.

    A column that is plainly an identifier always counts. One that might as well be a category or a
    measurement counts if the model could know its rows again, and the user has not `declared` its kind.
    """
    certain: list[_Candidate] = []
    possible: list[_Candidate] = []
    for at, (column, values) in enumerate(dataset.all_columns()):
        is_input = at < len(dataset.columns)
        evidence = None if column.name in times else group_evidence(column, values, is_input=is_input)
        if evidence == "possible" and (column.name in declared or len(possible) >= _MOST_SCREENED):
            continue
        if evidence and (groups := _repeating(values)) is not None:
            candidates = certain if evidence == "certain" else possible
            candidates.append(_Candidate(column, groups, at if is_input else None))
    # Of customers and their products, the columns that describe a row mostly describe one.
    stability = {each.column.name: _stable_columns(dataset, each) for each in certain + possible}
    for candidate in sorted(certain, key=lambda each: -stability[each.column.name]):
        dataset = _with_groups(dataset, candidate)
    possible.sort(key=lambda each: (each.column.ordered, -stability[each.column.name]))
    probed = [each.column.name for each in possible if stability[each.column.name]][:_MOST_PROBED]
    for candidate in possible:
        if (dataset.groups is None and _fixes_target(dataset, candidate)) or (
            candidate.column.name in probed and _leaks_across_folds(dataset, candidate)
        ):
            dataset = _with_groups(dataset, candidate)
    return dataset


def _repeating(values: Floats) -> Ints | None:
    """A number for each row's group; None if hardly any value repeats."""
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    # One value that dwarfs the others, such as 0 or "guest", stands for nobody in particular.
    nobody = np.isnan(values) | (sizes > max(len(values) / 10, 20 * np.median(sizes)))[groups]
    groups = np.unique(np.where(nobody, -1 - np.arange(len(values)), groups), return_inverse=True)[1]
    return groups if groups.max() + 1 <= (1 - _FEWEST_REPEATS) * len(values) else None


def _with_groups(dataset: Dataset, candidate: _Candidate) -> Dataset:
    groups = candidate.groups
    if dataset.groups is not None:
        groups = joined(dataset.groups, groups)
        adds_nothing = len(np.unique(groups)) == len(np.unique(dataset.groups))
        if adds_nothing or np.bincount(groups).max() > _LARGEST_GROUP * len(groups):
            return dataset
    return replace(dataset, groups=groups, group_columns=[*dataset.group_columns, candidate.column.name])


def _stable_columns(dataset: Dataset, candidate: _Candidate) -> int:
    """How many other columns change little within a group."""
    groups, random = candidate.groups, np.random.default_rng(0)
    order = np.lexsort((random.random(len(groups)), groups))
    pairs = random.permutation(np.flatnonzero(np.diff(groups[order]) == 0))[:_PAIRS]
    values = dataset.values[np.concatenate([order[pairs], order[pairs + 1]])]
    first, second = np.split(rankdata(np.nan_to_num(values, nan=-np.inf), axis=0), 2)
    within, between = np.abs(first - second).sum(axis=0), np.abs(first - np.roll(second, 1, 0)).sum(axis=0)
    return sum(at != candidate.at for at in np.flatnonzero(within < _STEADY * between).tolist())


def _fixes_target(dataset: Dataset, candidate: _Candidate) -> bool:
    """Whether an input's many values each have their own target, in no order that could be learnt."""
    rows, count = len(candidate.groups), candidate.groups.max() + 1
    if candidate.at is None or not np.sqrt(rows) <= count <= rows / 1.5:
        return False
    outputs = encode_target(dataset.targets, len(dataset.target.classes))
    if adjusted_r2(candidate.groups, outputs) < _FIXED:
        return False
    return not candidate.column.ordered or adjusted_r2(candidate.groups // 4, outputs) < 0.5


def _leaks_across_folds(dataset: Dataset, candidate: _Candidate) -> bool:
    """Whether new values fare markedly worse than known ones, even with the column itself hidden.

    Hiding it is what tells an identifier from a category, which helps by being in the distance.
    """
    grouped = _with_groups(dataset, candidate)
    if grouped is dataset:
        return False
    groups = fold_groups(grouped)
    rows = probe_rows(dataset, groups)
    folds = make_folds(replace(grouped, targets=dataset.targets[rows]), groups[rows], 3, 0)
    folds = [(rows[train], rows[test]) for train, test in folds]
    return markedly_harder(dataset, folds, fold_groups(dataset), without=candidate.at)

"""Splitting rows into folds, so that no row is answered by its own copy, its own group or a later row."""

import warnings

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata
from sklearn.model_selection import KFold, StratifiedKFold

from likewise.native.arrays import Floats, Ints
from likewise.rows.hashing import first_copies
from likewise.tables.dataset import Dataset

Fold = tuple[Ints, Ints]  # (train rows, test rows), as rising positions in the dataset

_STRETCHES = 8  # of a period
_FEWEST_DISTINCT = 10  # with fewer different rows than this, repeats are all that a table has


def fold_groups(dataset: Dataset, *, copies: bool = True) -> Ints:
    """Each row's group, which must stay in one fold: its copies, and the rows that share its identifier."""
    rows = len(dataset.values)
    groups = np.arange(rows)
    if copies and not _repeats_naturally(dataset.values, firsts := first_copies(dataset.values)):
        groups = firsts
    if dataset.groups is None:
        return groups
    named = np.unique(dataset.groups, return_inverse=True)[1]
    both = joined(groups, named)
    # Copies can chain most groups into one, which would leave nothing to split.
    return both if np.bincount(both).max() <= rows / 2 else named


def joined(first: Ints, second: Ints) -> Ints:
    """A number for each row, shared by rows that either numbering links. Both count from 0."""
    rows = len(first)
    links = coo_array((np.ones(rows, np.bool_), (first, rows + second)), shape=(2 * rows, 2 * rows))
    return np.asarray(connected_components(links, directed=False)[1][first], np.int64)


def time_folds(times: Floats, groups: Ints, rows: Ints, *, periods: int, count: int) -> list[Fold]:
    """`rows` cut into `periods`, of which up to `count` are each answered from earlier ones; latest first.

    Rows of one time share a period, and rows without a time are in none.
    """
    folds = []
    rows = rows[~np.isnan(times[rows])]
    for left in range(periods, periods - count, -1):
        moments, sizes = np.unique(times[rows], return_counts=True)
        if len(moments) < 2:
            break
        last = moments[np.abs(np.cumsum(sizes[:-1]) - len(rows) * (1 - 1 / left)).argmin()]
        rows, period = rows[times[rows] <= last], rows[times[rows] > last]
        if fold := _apart(rows, period, groups):
            folds.append(fold)
    return folds


def stretches(times: Floats, folds: list[Fold]) -> Ints:
    """A number for each test row, fold after fold, which it shares with the rows of about its time."""
    ranks = [rankdata(times[test], "ordinal") - 1 for _, test in folds]
    return np.concatenate(
        [_STRETCHES * at + _STRETCHES * own // len(own) for at, own in enumerate(ranks)]
    ).astype(np.int64)


def _apart(earlier: Ints, period: Ints, groups: Ints) -> Fold | None:
    """No group on both sides. Where most groups run through both, only some of them are answered."""
    present = np.random.default_rng(0).permutation(np.unique(groups[period]))
    for step in (1, 2, 3, 5):
        train = earlier[~np.isin(groups[earlier], present[::step])]
        if len(train) >= 0.6 * len(earlier):
            break
    return (train, period[np.isin(groups[period], present[::step])]) if len(train) else None


def make_folds(dataset: Dataset, groups: Ints, count: int, seed: int | None) -> list[Fold]:
    """Up to `count` folds, stratified for classes, and in file order if `seed` is None.

    Where every row is its own group they are scikit-learn's. Fewer than two groups give none.
    """
    rows = len(groups)
    _, firsts, members, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    count = min(count, len(firsts))
    if count < 2:
        return []
    labels = dataset.targets.astype(np.int64) if dataset.target.classes else np.zeros(rows, np.int64)
    if len(firsts) == rows and np.bincount(labels).max() >= count:
        kind = StratifiedKFold if dataset.target.classes else KFold
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a class smaller than `count`
            return list(kind(count, shuffle=seed is not None, random_state=seed).split(labels, labels))
    # Deal the groups out like cards: class by class, the largest first.
    order = firsts if seed is None else np.random.default_rng(seed).permutation(len(firsts))
    # Without a stretch, groups of unlike sizes would fall the same way under every seed.
    stretch = 1 + order / len(order) * (seed is not None and dataset.groups is not None)
    fold_of_group = np.empty(len(firsts), np.int64)
    fold_of_group[np.lexsort((order, -sizes * stretch, labels[firsts]))] = np.arange(len(firsts)) % count
    tested = fold_of_group[members] == np.c_[:count]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tested]


def _repeats_naturally(values: Floats, firsts: Ints) -> bool:
    """Whether shuffling each column by itself leaves at least half as many repeated rows."""
    rows = len(values)
    repeats = np.count_nonzero(firsts != np.arange(rows))
    if not repeats or rows - repeats < _FEWEST_DISTINCT:
        return True
    shuffled = np.random.default_rng(0).permuted(values, axis=0)
    return bool(2 * np.count_nonzero(first_copies(shuffled) != np.arange(rows)) >= repeats)

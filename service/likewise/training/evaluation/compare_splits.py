"""A quick test of whether one way of holding rows out is markedly harder than another.

It uses a small forest, which finds what a tuned distance would find in a fraction of the time, and
makes the verdict the same whichever settings are pinned.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from likewise.native.arrays import Floats, Ints
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.folds import Fold
from likewise.training.metric_learning.binning import encode_target

_TREES = 16
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 8000, 1000, 200_000
_MOST_TRIED = 30  # columns at each node
_FEWEST_ANSWERED = 15
_STANDARD_ERRORS = 3
_WORSE_BY = 0.15  # of the easier loss
_NEGLIGIBLE = 0.01  # of the loss without a model


def probe_rows(dataset: Dataset, groups: Ints) -> Ints:
    """As many rows as a probe can afford, in whole groups unless those are large."""
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS // len(dataset.columns)))
    random = np.random.default_rng(0)
    draws = random.random(len(groups))
    if len(np.unique(groups)) >= 50 * len(groups) / most:
        draws = draws[np.unique(groups, return_inverse=True)[1]]
    return np.flatnonzero(draws < most / len(groups))


def markedly_harder(
    dataset: Dataset, folds: Sequence[Fold], groups: Ints, *, without: int | None = None
) -> bool:
    """Whether the rows that `folds` answer fare markedly worse than `groups` held out at random.

    Column `without` takes no part.
    """
    random = np.random.default_rng(0)
    outputs = encode_target(dataset.targets, len(dataset.target.classes))
    columns = [at for at in range(len(dataset.columns)) if at != without]
    easy, hard = [], []
    for train, test in folds if columns else ():
        aside = (random.random(groups.max() + 1) < 0.25)[groups[train]]
        if aside.all() or not aside.any():
            return False
        rows = np.concatenate([train[~aside], train[aside], test])
        values, learnt = _standardised(dataset.values[rows][:, columns]), np.count_nonzero(~aside)
        forest = ExtraTreesRegressor(
            _TREES, min_samples_leaf=2, max_features=min(len(columns), _MOST_TRIED), random_state=0
        )
        forest.fit(values[:learnt], outputs[rows[:learnt]].squeeze(axis=1 if outputs.shape[1] == 1 else ()))
        answers = forest.predict(values[learnt:]).reshape(len(rows) - learnt, -1)
        scored = np.c_[_losses(dataset, answers - outputs[rows[learnt:]]), groups[rows[learnt:]]]
        easy.append(scored[: -len(test)])
        hard.append(scored[-len(test) :])
    if min(sum(map(len, easy)), sum(map(len, hard))) < _FEWEST_ANSWERED:
        return False
    (low, low_error), (high, high_error) = _mean_and_error(easy), _mean_and_error(hard)
    noise = _STANDARD_ERRORS * np.hypot(low_error, high_error)
    negligible = _NEGLIGIBLE * _losses(dataset, outputs - outputs.mean(axis=0)).mean()
    return bool(high - low > max(noise, _WORSE_BY * low, negligible))


def _standardised(values: Floats) -> Floats:
    """From 0 to 1, as the trees work in float32; a missing cell lies below."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    scaled: Floats = (values - low) / np.where(high > low, high - low, 1)
    return np.nan_to_num(scaled, nan=-0.25)


def _losses(dataset: Dataset, gaps: Floats) -> Floats:
    """Each row's Brier score, or absolute error, which a few wild rows cannot swamp."""
    return np.asarray((gaps**2 if dataset.target.classes else np.abs(gaps)).sum(axis=1))


def _mean_and_error(scored: list[Floats]) -> tuple[float, float]:
    """From rows of (loss, group). The rows of one group rise and fall together."""
    losses, groups = np.concatenate(scored).T
    sums = np.bincount(groups.astype(np.int64), losses - losses.mean())
    return float(losses.mean()), float(np.linalg.norm(sums) / len(losses))

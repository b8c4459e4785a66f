"""The space for a scaler and a metric, fitted on some of a dataset's rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise.core.manifest import Scaler
from likewise.core.options import ScoringOptions
from likewise.core.space import Space
from likewise.search.arrays import Ints, Metric
from likewise.table.dataset import Dataset
from likewise.training.learn import learn_space
from likewise.training.plain import plain_space
from likewise.training.terms import make_terms

_MOST_ROWS = 50_000
_MOST_CELLS = 5_000_000


class Distance(NamedTuple):
    scaler: Scaler
    metric: Metric


def fit_spaces(
    dataset: Dataset, rows: Ints, units: Ints, distances: Sequence[Distance], options: ScoringOptions
) -> list[Space]:
    """A space for each distance, from `rows` alone. What does not depend on the metric is done once."""
    scalers = {scaler for scaler, _ in distances}
    values = (
        dataset.values[rows] if len(rows) < len(dataset.values) and scalers != {"learned"} else dataset.values
    )
    plain = {scaler: plain_space(dataset.columns, values, scaler) for scaler in scalers - {"learned"}}
    if "learned" in scalers:
        terms = make_terms(
            dataset, sample(dataset, rows, enough_rows(dataset), options.seed), units, options.seed
        )
    return [
        plain.get(scaler) or learn_space(terms, metric, options.seed, balanced=bool(options.class_weight))
        for scaler, metric in distances
    ]


def enough_rows(dataset: Dataset) -> int:
    """More rows than this change neither the learned distance nor the choice of settings by much."""
    return min(_MOST_ROWS, max(2000, _MOST_CELLS // len(dataset.columns)))


def sample(dataset: Dataset, rows: Ints, most: int, seed: int) -> Ints:
    """About `most` of `rows`, in their order, with each class's share kept and no class lost."""
    if len(rows) <= most:
        return rows
    shuffled = np.random.default_rng(seed).permutation(rows)
    if not dataset.target.classes:
        return np.sort(shuffled[:most])
    by_class = shuffled[np.argsort(dataset.targets[shuffled], kind="stable")]
    firsts = np.flatnonzero(np.diff(dataset.targets[by_class], prepend=-1))
    return np.unique(by_class[np.concatenate([firsts, np.arange(most) * len(rows) // most])])

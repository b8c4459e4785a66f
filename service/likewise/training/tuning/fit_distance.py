"""The space for a scaler and a metric, fitted on some of a dataset's rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise.distance.space import Space
from likewise.interop.standard_scalers import scaler_space
from likewise.native.arrays import Ints
from likewise.predict.settings import Scaler
from likewise.rows.sampling import even_sample
from likewise.search.metric import Metric
from likewise.tables.dataset import Dataset
from likewise.training.metric_learning.distance_terms import make_terms
from likewise.training.metric_learning.optimizer import learn_space
from likewise.training.options import ScoringOptions
from likewise.training.tuning.fit_blocks import with_blocks
from likewise.training.tuning.fit_places import with_places

_MOST_ROWS = 50_000
_MOST_CELLS = 5_000_000


class Distance(NamedTuple):
    scaler: Scaler
    metric: Metric


def fit_spaces(
    dataset: Dataset, rows: Ints, groups: Ints, distances: Sequence[Distance], options: ScoringOptions
) -> list[Space]:
    """A space for each distance, from `rows` alone. What does not depend on the metric is done once."""
    spaces = ordinary_spaces(dataset, rows, groups, distances, options)
    if not dataset.wide:
        return spaces
    metrics = [metric for _, metric in distances]
    return with_blocks(
        list(zip(spaces, metrics, strict=True)), dataset, rows, groups, balanced=bool(options.class_weight)
    )


def ordinary_spaces(
    dataset: Dataset, rows: Ints, groups: Ints, distances: Sequence[Distance], options: ScoringOptions
) -> list[Space]:
    """The same without the wide columns."""
    if not dataset.ordinary:
        return [Space([])] * len(distances)
    scalers = {scaler for scaler, _ in distances}
    whole = len(rows) == len(dataset.values) or scalers == {"learned"}
    values = dataset.values if whole else dataset.values[rows]
    stock = {scaler: scaler_space(dataset.columns, values, scaler) for scaler in scalers - {"learned"}}
    if "learned" in scalers:
        some = stratified_sample(dataset, rows, enough_rows(dataset), options.seed)
        terms = make_terms(dataset, some, groups, options.seed)
    spaces = [
        stock.get(scaler) or learn_space(terms, metric, options.seed, balanced=bool(options.class_weight))
        for scaler, metric in distances
    ]
    sample = dataset.values[rows[even_sample(len(rows), 5000)]]
    return [
        with_places(space, dataset.places, sample, metric)
        for space, (_, metric) in zip(spaces, distances, strict=True)
    ]


def enough_rows(dataset: Dataset) -> int:
    """More rows than this change neither the learned distance nor the choice of settings by much."""
    return min(_MOST_ROWS, max(2000, _MOST_CELLS // len(dataset.columns)))


def stratified_sample(dataset: Dataset, rows: Ints, most: int, seed: int) -> Ints:
    """About `most` of `rows`, in their order, with each class's share kept and no class lost."""
    if len(rows) <= most:
        return rows
    shuffled = np.random.default_rng(seed).permutation(rows)
    if not dataset.target.classes:
        return np.sort(shuffled[:most])
    by_class = shuffled[np.argsort(dataset.targets[shuffled], kind="stable")]
    firsts = np.flatnonzero(np.diff(dataset.targets[by_class], prepend=-1))
    return np.unique(by_class[np.concatenate([firsts, np.arange(most) * len(rows) // most])])

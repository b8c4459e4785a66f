"""The groups and times that held rows out, kept for retraining, since their columns may not be stored."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise.native.arrays import Floats
from likewise.predict.manifest import Split
from likewise.tables.dataset import Dataset
from likewise.tables.time_columns import Time, named_time
from likewise.training.tuning.tuning_result import TuningResult

SPLIT = "split"  # (rows, 3): the row's number, its group, and the rank of its time


def split_arrays(dataset: Dataset, tuning: TuningResult) -> dict[str, NDArray[Any]]:
    split = tuning.scores and tuning.scores.split
    if not split or not tuning.held_out or {*split.groups, *split.time} <= {c.name for c in dataset.columns}:
        return {}
    ranks = np.full(len(dataset.values), np.nan)
    if split.time:
        days = (dataset.time or named_time(split.time[0], dataset.all_columns())).days
        ranks = np.where(np.isnan(days), np.nan, np.unique(days, return_inverse=True)[1])
    return {SPLIT: np.column_stack([dataset.row_numbers, tuning.held_out.groups, ranks])}


def with_saved_groups(dataset: Dataset, split: Split, saved: Floats) -> Dataset:
    """An added row is a group of its own."""
    groups = _by_row(dataset, saved, 1, added=-1.0 - np.arange(len(dataset.values), dtype=np.float64))
    return replace(dataset, groups=groups.astype(np.int64), group_columns=split.groups)


def with_saved_time(dataset: Dataset, split: Split, saved: Floats) -> Dataset:
    """Added rows are the latest, in the order of their numbers."""
    added = np.nanmax(saved[:, 2], initial=0) + 1 + np.arange(len(dataset.values))
    return replace(dataset, time=Time(split.time, _by_row(dataset, saved, 2, added=added)))


def _by_row(dataset: Dataset, saved: Floats, column: int, *, added: Floats) -> Floats:
    _, here, there = np.intersect1d(dataset.row_numbers, saved[:, 0], return_indices=True)
    added[here] = saved[there, column]
    return added

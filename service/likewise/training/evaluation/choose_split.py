"""Choosing how rows are held out, so that the score is the one that new cases will get."""

from dataclasses import replace

from likewise.predict.describe import quoted
from likewise.predict.manifest import Split
from likewise.tables.dataset import Dataset
from likewise.tables.header import column_named
from likewise.tables.options import DataOptions
from likewise.tables.time_columns import Time, find_times
from likewise.training.evaluation.compare_splits import markedly_harder, probe_rows
from likewise.training.evaluation.find_groups import find_groups
from likewise.training.evaluation.folds import fold_groups, time_folds

PERIODS = 5
_MOST_TIMES = 3


def choose_split(dataset: Dataset, options: DataOptions, *, find: bool) -> tuple[Dataset, Split]:
    """The dataset with its `groups` and `time`. Those that the options do not name are sought if `find`."""
    times = find_times(dataset.all_columns())[:_MOST_TIMES] if find and not dataset.time else []
    reasons = []
    if dataset.groups is not None:
        reasons.append("--group names the groups.")
    elif find:
        names = [*(column.name for column in dataset.columns), *dataset.left_out, dataset.target.name]
        declared = [column_named(name, names, "--keep") for name in [*options.categorical, *options.numeric]]
        timed = [name for time in [*times, dataset.time] if time for name in time.columns]
        dataset = find_groups(dataset, declared=declared, times=timed)
        if dataset.groups is not None:
            reasons.append(
                f"Values of {quoted(dataset.group_columns)} repeat and look like identifiers, so shuffled "
                "folds would let a row be answered by its own group."
            )
    if dataset.time:
        reasons.append("--time names the time.")
    elif time := next((time for time in times if _drifts(dataset, time)), None):
        dataset = replace(dataset, time=time)
        reasons.append("The latest rows fare markedly worse than rows held out at random.")
    elif times:
        reasons.append(
            f"The latest rows by {quoted(times[0].columns)} were not found to fare markedly worse."
        )
    elif not reasons:
        reasons.append("No repeating identifier or time was found." if find else "The options ask for them.")
    split = Split(
        method="time" if dataset.time else "shuffled" if dataset.groups is None else "groups",
        time=dataset.time.columns if dataset.time else [],
        groups=dataset.group_columns,
        reason=" ".join(reasons),
    )
    return dataset, split


def _drifts(dataset: Dataset, time: Time) -> bool:
    groups = fold_groups(dataset)
    folds = time_folds(time.days, groups, probe_rows(dataset, groups), periods=PERIODS, count=1)
    return markedly_harder(dataset, folds, groups)

"""Decisions as the columns that a scored file or frame gains."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from likewise.columns.grouping import stored_groupings
from likewise.columns.spelling import find_name, text_of
from likewise.native.arrays import Ints
from likewise.predict.manifest import Manifest
from likewise.predict.outputs import output_arrays
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.tables.output import joined_by_spaces


def answer_columns(
    snapshot: Snapshot,
    decisions: Decisions,
    neighbors: int | None,
    taken: Sequence[Any],
    *,
    lists_as_text: bool = False,
) -> pl.DataFrame:
    """Under names that are not `taken` by the input's own columns."""
    groups: list[dict[str, pl.Series]] = [{}]
    decisions = decisions._replace(positions=decisions.positions[:, :neighbors])
    for declared, array in output_arrays(snapshot, decisions):
        groups += [{}] * declared.appended
        if "{}" in (name := declared.column):
            labels = map(text_of, snapshot.manifest.target.classes or ["low", "high"])
            groups[-1] |= {
                name.format(label): pl.Series(own) for label, own in zip(labels, array.T, strict=True)
            }
        elif name and array.ndim == 1:
            groups[-1][name] = pl.Series(array)
        elif name and array.shape[1]:
            groups[-1][name] = joined_by_spaces(array) if lists_as_text else _as_lists(array)
    # An input that has a column such as `review` does not rename `prediction`, which programs look for.
    shared = _prefix("", groups[0], taken)
    prefixes = [_prefix(shared, group, taken) for group in groups]
    return pl.DataFrame(
        [
            each.alias(prefix + name)
            for prefix, group in zip(prefixes, groups, strict=True)
            for name, each in group.items()
        ]
    )


def with_answers(frame: Any, answers: pl.DataFrame, manifest: Manifest) -> Any:
    """A new pandas or polars frame: its own columns, less any that are only audited, then the answers."""
    names = {str(name): name for name in frame.columns}
    audited = (find_name(each.name, list(names)) for each in stored_groupings(manifest.audit))
    hidden = [names[name] for name in audited if name]
    if isinstance(frame, pl.DataFrame):
        return frame.drop(hidden).hstack(answers)
    pandas = sys.modules["pandas"]
    # polars' own conversion needs pyarrow. Text is named as such, or an empty column would be of objects.
    columns = {
        series.name: pandas.Series(series.to_numpy(), dtype="str" if series.dtype == pl.String else None)
        for series in answers
    }
    added = pandas.DataFrame(columns).set_axis(frame.index)
    return pandas.concat([frame.drop(columns=hidden), added], axis=1)


def _prefix(prefix: str, names: Iterable[str], taken: Sequence[Any]) -> str:
    while not {prefix + name for name in names}.isdisjoint(taken):
        prefix += "likewise_"
    return prefix


def _as_lists(array: Ints) -> pl.Series:
    return pl.Series(array, dtype=pl.Array(pl.Int64, array.shape[1])).arr.to_list()

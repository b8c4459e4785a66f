"""The rows of a file, a frame or a CSV body, as the records that add them to a model."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.grouping import stored_groupings
from likewise.columns.spelling import find_name
from likewise.columns.target import Target
from likewise.errors import InputError, TableError
from likewise.native.arrays import Ints
from likewise.predict.snapshot import Snapshot
from likewise.tables.group_reader import GroupReader
from likewise.tables.header import column_named
from likewise.tables.sources.base import Source
from likewise.tables.target import known_targets
from likewise.tables.values import ValueReader, as_text


def records_from_table(
    snapshot: Snapshot, source: Source, check_rows: Callable[[int], object] = int
) -> list[dict[str, Any]]:
    """`check_rows` is told the count as it grows."""
    manifest, records = snapshot.manifest, list[dict[str, Any]]()
    # Only these depend on how the file spells things. The rest go as text, so that a new category survives.
    spelt = [column for column in manifest.columns if column.ordered and not column.wide]
    others = [column.name for column in manifest.columns if column not in spelt]
    audit = GroupReader(stored := stored_groupings(manifest.audit), source)
    reader = ValueReader(spelt, source, [] if manifest.target.classes else [manifest.target.name])
    source.model_columns = manifest.columns
    for frame in source.frames():
        check_rows(len(records) + frame.height)
        values, numbers = reader.read(frame)
        features = {name: _cells(_named(frame, name, "the model needs it")) for name in others}
        for column, own in zip(spelt, values.T, strict=True):
            features[column.name] = list(map(column.show, own.tolist()))
        labels = _named(frame, manifest.target.name, "the labels")
        fields = {
            "features": _by_row(features),
            "label": _labels(labels, manifest.target, numbers, source.decimal),
        }
        shown = {name: find_name(name, frame.columns) for name in manifest.shown}
        if info := {name: _cells(frame[found]) for name, found in shown.items() if found}:
            fields["info"] = _by_row(info)
        if codes := audit.read(frame):
            groups = {
                each.name: np.take(each.groups, codes[each.name]).tolist()
                for each in stored
                if each.name in codes
            }
            fields["audit"] = _by_row(groups)
        if manifest.id_column:
            fields["id"] = as_text(_named(frame, manifest.id_column, "the ids")).to_list()
        records += _by_row(fields)
    return records


def _named(frame: pl.DataFrame, name: str, purpose: str) -> pl.Series:
    return frame[column_named(name, frame.columns, purpose)]


def _cells(series: pl.Series) -> list[Any]:
    return (series if series.dtype.is_nested() else as_text(series)).to_list()


def _by_row(columns: dict[str, list[Any]]) -> list[Any]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _labels(series: pl.Series, target: Target, row_numbers: Ints, decimal: str) -> list[Any]:
    """A class that the model lacks stays as it was written, to be refused by name."""
    try:
        targets = known_targets(series, target, row_numbers, decimal).tolist()
    except TableError as error:
        raise InputError(str(error), "label") from None
    if not target.classes:
        return [None if math.isnan(value) else value for value in targets]
    return [
        target.classes[int(at)] if at < len(target.classes) else text
        for at, text in zip(targets, _cells(series), strict=True)
    ]

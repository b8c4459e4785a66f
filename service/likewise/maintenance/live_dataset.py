"""A model's rows as a table to train on. Each column keeps its type and its way of reading cells."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.base import Column
from likewise.columns.category import Category
from likewise.columns.place import Place
from likewise.columns.spelling import Label, fold, text_of
from likewise.columns.target import Target
from likewise.columns.text import Text
from likewise.columns.wide import WideColumn
from likewise.errors import TableError, quote
from likewise.maintenance.live_audit import audit_names, live_audit
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.forget_categories import held_categories
from likewise.tables.audit_columns import AUDIT_ONLY
from likewise.tables.context import Context
from likewise.tables.dataset import Dataset, read_traits
from likewise.tables.sources.frame import from_cells
from likewise.tables.time_columns import Cells
from likewise.tables.wide_columns import read_wide


def live_dataset(snapshot: Snapshot, *, drop: Collection[str] = (), audit: Collection[str] = ()) -> Dataset:
    """`audit` may name an input or a shown column too, which is then neither."""
    manifest, rows = snapshot.manifest, snapshot.rows
    audit = audit_names(manifest, audit)
    positions = rows.positions()
    target, targets = _present_classes(manifest.target, snapshot.targets[positions])
    dataset = Dataset([], np.empty(0), target, targets, snapshot.row_numbers[positions])
    dataset.left_out, moved = dict(manifest.left_out), {}
    values: list[Floats] = []
    comparable: list[Cells] = []

    def cells(name: str, some: Any = slice(None)) -> list[Any]:
        return rows.cells(positions[some], rows.layout.line(name))

    for at, stored in enumerate(manifest.columns):
        column: Column = stored
        own = snapshot.values[positions, at]
        if isinstance(column, Category) and not np.isnan(own).all():
            column, own = _present_categories(column, own, cells(column.name, own == len(column.categories)))
        if column.name in drop or column.name in audit or np.isnan(own).all():
            dataset.left_out[column.name] = "named by --drop" if column.name in drop else "empty in every row"
            comparable += [] if np.isnan(own).all() else [(column, own)]
            continue
        moved[at] = len(values)
        if isinstance(column, WideColumn):
            column = Text(**column.model_dump()) if isinstance(column, Text) else column  # no encoder yet
            own, dataset.wide[moved[at]] = read_wide(
                column, from_cells(cells(column.name)), dataset.row_numbers
            )
        dataset.columns.append(column.fitted(own))
        values.append(own)
    if not values:
        raise TableError("No column is left to learn from.")
    dataset.values = np.column_stack(values)
    dataset.places = [
        Place(name=place.name, latitude=moved[place.latitude], longitude=moved[place.longitude])
        for place in manifest.places
        if place.latitude in moved and place.longitude in moved
    ]
    for name in manifest.shown:
        texts = [cell if cell is None else text_of(cell) for cell in cells(name)]
        dataset.shown[name] = pl.Series(name, texts, pl.String)
    if manifest.id_column:
        dataset.ids = pl.Series(manifest.id_column, map(text_of, rows.cells(positions, 1)), pl.String)
    comparable += zip(dataset.columns, values, strict=True)
    shown = [series for name, series in dataset.shown.items() if name not in rows.layout.features]
    context = Context(row_numbers=dataset.row_numbers, decimal=".", date_order=None, notices=[])
    comparable += read_traits(shown, context, {}, also=audit)
    dataset.audit = live_audit(snapshot, comparable, audit)
    dataset.shown = {name: series for name, series in dataset.shown.items() if name not in audit}
    dataset.left_out |= dict.fromkeys(audit, AUDIT_ONLY)
    return dataset


def _present_categories(column: Category, codes: Floats, new: list[Label]) -> tuple[Category, Floats]:
    """The column with just the categories that rows hold. `new` are the cells that it does not know."""
    spellings: dict[str, Label] = {}
    spelt = [
        spellings.setdefault(text_of(cell) if column.exact else fold(text_of(cell)), cell) for cell in new
    ]
    held = [
        label for label, used in zip(column.categories, held_categories(column, codes), strict=True) if used
    ]
    labels = [*held, *spellings.values()]
    if len({type(label) for label in labels}) > 1:  # scikit-learn's encoder takes one type
        labels = list(map(text_of, labels))
    labels.sort()
    by_text = {text_of(label): float(code) for code, label in enumerate(labels)}
    lookup = np.array([*(by_text.get(text_of(label), np.nan) for label in column.categories), np.nan])
    recoded = lookup[np.nan_to_num(codes, nan=-1).astype(np.int64)]
    recoded[codes == len(column.categories)] = [by_text[text_of(label)] for label in spelt]
    return column.model_copy(update={"categories": labels}), recoded


def _present_classes(target: Target, targets: Floats) -> tuple[Target, Floats]:
    if targets.min() == targets.max():
        raise TableError(f"{quote(target.name)} is the same in every row, so there is nothing to learn.")
    if not target.classes:
        return target, targets
    present, codes = np.unique(targets.astype(np.int64), return_inverse=True)
    return target.model_copy(update={"classes": [target.classes[at] for at in present]}), codes.astype(
        np.float64
    )

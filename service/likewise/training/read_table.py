"""Reading a training table without the rows that were erased from the model, so that none is learnt from."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from likewise.columns.spelling import fold
from likewise.rows.json_records import write_records
from likewise.rows.records import WHOLE, RecordLayout, Row, read_cells
from likewise.storage.changes import VersionRecord
from likewise.storage.stale_tables import Erasures
from likewise.tables.dataset import Dataset, read_dataset
from likewise.tables.options import DataOptions
from likewise.tables.sources import open_source

_ROWS_AT_ONCE = 10_000


def read_without_erased(data: Any, options: DataOptions, erasures: Erasures) -> Dataset:
    source = open_source(data, options)
    dataset = probe = read_dataset(source, options)
    if not erasures:
        return dataset
    id_column = None if dataset.ids is None else dataset.ids.name
    # A row is recognised by the columns that it had, also by those that this training leaves out.
    if unused := erasures.needed_columns(id_column) & dataset.left_out.keys() - dataset.shown.keys():
        dropped = {name for name in unused if fold(name) in map(fold, [*options.drop, *options.audit])}
        wider = {
            "drop": [name for name in options.drop if fold(name) not in map(fold, dropped)],
            "show": [*options.show, *unused - dropped],
            "audit": [],
        }
        probe = read_dataset(source, options.model_copy(update=wider))
    names = {*(column.name for column in probe.columns), *probe.shown, probe.target.name}
    table = VersionRecord(id_column, sorted(names), [], 0)
    if not (erased := erasures.among(_rows(probe), table, probe.target.name)):
        return dataset
    del dataset, probe
    dataset = read_dataset(source, options, skip=erased)
    count = "1 row was" if len(erased) == 1 else f"{len(erased):,} rows were"
    dataset.notices.append(f"{count} erased from this model, and took no part in training. Update the table.")
    return dataset


def _rows(dataset: Dataset) -> Iterator[Row]:
    records, edges = write_records(dataset)
    layout = RecordLayout(dataset.ids is not None, [each.name for each in dataset.columns], [*dataset.shown])
    for positions in np.array_split(np.arange(len(edges) - 1), 1 + len(edges) // _ROWS_AT_ONCE):
        yield from layout.read(read_cells(records, edges, positions, WHOLE))

"""A whole training table as records (see records.py), a column at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import polars as pl

from likewise.columns.base import Column
from likewise.columns.spelling import PLAIN_ID
from likewise.native.arrays import Bytes, Floats, Ints
from likewise.native.simd import SPARE
from likewise.rows.row_reader import PLAIN_CELL
from likewise.tables.dataset import Dataset
from likewise.tables.values import as_text
from likewise.tables.wide_columns import WideCells

_CELLS_A_BLOCK = 500_000


def write_records(dataset: Dataset) -> tuple[Bytes, Ints]:
    """All rows' text, and where each row starts and the last one ends."""
    classes = _json_texts(dataset.target.classes)
    shown = [_as_written(series, PLAIN_CELL) for series in dataset.shown.values()]
    ids = [] if dataset.ids is None else [_as_written(dataset.ids, PLAIN_ID)]
    text = bytearray()
    sizes = [np.zeros(1, np.int64)]
    step = max(1, _CELLS_A_BLOCK // len(dataset.columns))
    for start in range(0, len(dataset.values), step):
        block = slice(start, start + step)
        targets = dataset.targets[block]
        cells = [
            pl.Series(dataset.row_numbers[block]).cast(pl.String),
            *(series[block] for series in ids),
            _chosen(classes, targets) if len(classes) else _numbers(targets, whole=False),
            *(
                _cells(column, dataset.values[block, at], dataset.wide.get(at))
                for at, column in enumerate(dataset.columns)
            ),
            *(series[block] for series in shown),
        ]
        frame = pl.DataFrame({str(position): series for position, series in enumerate(cells)})
        rows = frame.select(pl.concat_str(pl.all().fill_null("null"), separator="\n") + "\n").to_series()
        text += rows.str.join("").cast(pl.Binary).item()
        sizes.append(rows.str.len_bytes().to_numpy().astype(np.int64))
    text += SPARE
    return np.frombuffer(text, np.uint8), np.cumsum(np.concatenate(sizes))


def _json_texts(labels: Sequence[Any]) -> pl.Series:
    return pl.Series(
        [orjson.dumps(label, option=orjson.OPT_SERIALIZE_NUMPY).decode() for label in labels], dtype=pl.String
    )


def _chosen(texts: pl.Series, codes: Floats) -> pl.Series:
    return texts.gather(pl.Series(codes).fill_nan(None).cast(pl.UInt32))


def _numbers(values: Floats, *, whole: bool) -> pl.Series:
    texts = pl.Series(values).fill_nan(None).cast(pl.String)
    return texts.str.strip_suffix(".0") if whole else texts


def _cells(column: Column, values: Floats, wide: WideCells | None) -> pl.Series:
    if wide:
        return _json_texts(wide.at(values))
    if column.numeric:
        return _numbers(values, whole=column.whole)
    series = pl.Series(values)
    distinct = series.unique()
    return series.replace_strict(distinct, _json_texts(list(map(column.show, distinct))))


def _as_written(series: pl.Series, plain: str) -> pl.Series:
    """Numbers if JSON can hold every cell exactly as written, else text."""
    texts = as_text(series).str.strip_chars().replace("", None)
    written_as_text = not texts.str.contains(plain).all()
    return _json_texts(texts.to_list()) if written_as_text else texts

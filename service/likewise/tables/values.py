"""Frames to `values` arrays, for columns whose types are already settled."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.base import Column, Conventions
from likewise.columns.date import Date
from likewise.columns.number import LARGEST, Number
from likewise.columns.spelling import PLAIN_ID, find_name
from likewise.columns.wide import WideColumn, append_blocks, hash_of
from likewise.errors import InputError, quote
from likewise.native.arrays import Floats, Ints
from likewise.tables.header import column_named
from likewise.tables.sources.base import Source


def as_text(series: pl.Series) -> pl.Series:
    """Any column as text, with whole numbers written without `.0`."""
    if series.dtype == pl.String:
        return series
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(series.name, [c if c is None else str(c) for c in series.to_list()], pl.String)
    return series.cast(pl.String)


def common_type(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    """One type for pieces of a column: their own, floats for numbers, or else text."""
    known = [dtype for dtype in dict.fromkeys(dtypes) if dtype != pl.Null] or [pl.Null()]
    if len(known) == 1:
        return known[0]
    if all(dtype.is_nested() for dtype in known):
        return pl.concat([pl.DataFrame(schema={"": each}) for each in known], how="vertical_relaxed").dtypes[
            0
        ]
    return pl.Float64() if all(dtype.is_numeric() for dtype in known) else pl.String()


def as_type(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    return as_text(series) if dtype == pl.String else series.cast(dtype)


def plain_numbers(series: pl.Series, decimal: str) -> pl.Series:
    """The cells that need no interpreting, as Float64; null for all others."""
    numbers = _cast(series, decimal)
    return numbers.fill_nan(None) if numbers.is_nan().any() else numbers


def _cast(series: pl.Series, decimal: str | None) -> pl.Series:
    if series.dtype == pl.Duration:  # for a model that was trained on seconds
        return series.dt.total_microseconds() / 1e6
    if not series.dtype.is_numeric():
        series = as_text(series)
        if decimal == ",":  # a point would mark thousands, so spoil such cells for the cast
            series = series.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return series.cast(pl.Float64, strict=False)


def column_values(column: Column, series: pl.Series, row_numbers: Ints, conventions: Conventions) -> Floats:
    """One column of `values`. Each distinct cell that is not a plain number is read as a request's is."""
    if isinstance(column, Number):
        values = _cast(series, conventions.decimal or column.decimal).to_numpy(writable=True)
        if not conventions.decimal and column.decimal == "," and series.dtype == pl.String:
            values[:] = math.nan  # either mark may be meant
        pending = np.flatnonzero(~(np.abs(values) <= LARGEST))
        if column.markers:
            values[np.isin(values, column.blank_numbers)] = math.nan
        if not len(pending):
            return values
        series = series.gather(pending)
    else:
        values, pending = np.empty(len(series)), np.arange(len(series))
    texts = as_text(series).to_list()
    parse = column.parser(conventions)
    parsed = dict.fromkeys(texts, math.nan)
    for text in parsed:
        try:
            # "NaN" is how programs write a blank into a file, though a request may not send it.
            parsed[text] = parse(None if text == "NaN" and column.numeric else text)
        except InputError as error:
            hint = f"{error} Correct the cell, or train with --na {quote(f'{column.name}={text}')}."
            hint += " --date-order sets the order of day and month." * isinstance(column, Date)
            row = int(row_numbers[pending[texts.index(text)]])
            raise InputError(hint, *error.location).in_row(row - 1) from None
    values[pending] = np.fromiter(map(parsed.__getitem__, texts), np.float64, len(texts))
    return values


def clean_cells(column: WideColumn, series: pl.Series, row_numbers: Ints) -> list[Any]:
    cleaned: list[Any] = []
    try:
        cleaned.extend(map(column.clean, series if series.dtype.is_nested() else as_text(series).to_list()))
    except InputError as error:
        raise error.in_row(int(row_numbers[len(cleaned)]) - 1) from None
    return cleaned


class ValueReader:
    """Reads the frames of one source with a model's column types."""

    def __init__(self, columns: Sequence[Column], source: Source, other_numbers: Sequence[str] = ()) -> None:
        self._columns, self._source = columns, source
        self._conventions = [Conventions(date_order=source.options.date_order)] * len(columns)
        self.rows_read = 0
        self.figures: set[str] = set()  # the last frame's columns that held only plain numbers and blanks
        numbers = {column.name.casefold() for column in columns if column.numeric}
        source.may_hold_numbers = {*numbers, *map(str.casefold, other_numbers)}.__contains__
        source.model_columns = columns

    def read(self, frame: pl.DataFrame) -> tuple[Floats, Ints]:
        """The next frame's values and row numbers."""
        row_numbers = np.arange(frame.height) + self.rows_read + 1
        self.rows_read += frame.height
        values = np.empty((frame.height, len(self._columns)))
        names, self.figures, cleaned = frame.columns, set(), {}
        # Text in a typed table has no file's decimal mark behind it, and is read as a request's is.
        decimal = self._source.options.decimal if self._source.typed else self._source.decimal
        for position, column in enumerate(self._columns):
            series = frame.get_column(column_named(column.name, names, "the model needs it"))
            if isinstance(column, WideColumn):
                cleaned[position] = clean_cells(column, series, row_numbers)
                values[:, position] = list(map(hash_of, cleaned[position]))
                continue
            if column.numeric and not column.markers and series.dtype == pl.String and decimal:
                values[:, position] = numbers = _cast(series, decimal).to_numpy()
                if np.count_nonzero(np.abs(numbers) <= LARGEST) == series.count():
                    self.figures.add(series.name)
                    continue
            conventions = self._conventions[position]._replace(decimal=decimal)
            conventions = self._conventions[position] = column.conventions(conventions, _lazy_texts(series))
            values[:, position] = column_values(column, series, row_numbers, conventions)
        return append_blocks(values, self._columns, cleaned), row_numbers

    def read_all(
        self, keep: Sequence[str] = (), id: str | None = None
    ) -> tuple[Floats, Ints, list[dict[str, Any]]]:
        """All values, input rows, and the cells of `cells_of`."""
        parts, kept = [], []
        for frame in self._source.frames():
            parts.append((self.read(frame)[0], self._source.input_rows))
            kept += cells_of(frame, keep, id)
        values, input_rows = map(np.concatenate, zip(*parts, strict=True))
        return values, input_rows, kept


def cells_of(frame: pl.DataFrame, names: Sequence[str], id: str | None = None) -> list[dict[str, Any]]:
    """Each row's cells in these columns, and in `id` if the frame has it; no rows for no columns."""
    columns = {name: frame[column_named(name, frame.columns, "the filter needs it")] for name in names}
    if not (id and (found := find_name(id, frame.columns))):
        return pl.DataFrame(columns).to_dicts()
    rows = pl.DataFrame(columns | {id: as_text(frame[found])}).to_dicts()
    for row in rows:
        if row[id] and re.match(PLAIN_ID, row[id]):
            row[id] = int(row[id])
    return rows


def _lazy_texts(series: pl.Series) -> Callable[[], list[str]]:
    return lambda: as_text(series).drop_nulls().unique().to_list()

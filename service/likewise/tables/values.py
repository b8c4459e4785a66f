"""Frames to `values` arrays, for columns whose types are already settled."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from likewise.columns.base import Column, Conventions
from likewise.columns.date import Date
from likewise.columns.number import LARGEST, Number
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


def plain_numbers(series: pl.Series, decimal: str) -> pl.Series:
    """The cells that need no interpreting, as Float64; null for all others."""
    return _cast(series, decimal).fill_nan(None)


def _cast(series: pl.Series, decimal: str) -> pl.Series:
    if not series.dtype.is_numeric():
        series = as_text(series)
        if decimal == ",":  # a point would mark thousands, so spoil such cells for the cast
            series = series.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    return series.cast(pl.Float64, strict=False)


def column_values(column: Column, series: pl.Series, row_numbers: Ints, conventions: Conventions) -> Floats:
    """One column of `values`. Each distinct cell that is not a plain number is read as a request's is."""
    if isinstance(column, Number):
        values = _cast(series, conventions.decimal).to_numpy(writable=True)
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


class ValueReader:
    """Reads the frames of one source with a model's column types."""

    def __init__(self, columns: Sequence[Column], source: Source, other_numbers: Sequence[str] = ()) -> None:
        self._columns, self._source = columns, source
        self._conventions = [Conventions(date_order=source.options.date_order)] * len(columns)
        self.rows_read = 0
        self.figures: set[str] = set()  # the last frame's columns that held only plain numbers and blanks
        numbers = {column.name.casefold() for column in columns if column.numeric}
        source.may_hold_numbers = {*numbers, *map(str.casefold, other_numbers)}.__contains__

    def read(self, frame: pl.DataFrame) -> tuple[Floats, Ints]:
        """The next frame's values and row numbers."""
        row_numbers = np.arange(frame.height) + self.rows_read + 1
        self.rows_read += frame.height
        values = np.empty((frame.height, len(self._columns)))
        names, self.figures = frame.columns, set()
        for position, column in enumerate(self._columns):
            series = frame.get_column(column_named(column.name, names, "the model needs it"))
            if column.numeric and not column.markers and series.dtype == pl.String:
                values[:, position] = numbers = _cast(series, self._source.decimal).to_numpy()
                if np.count_nonzero(np.abs(numbers) <= LARGEST) == series.count():
                    self.figures.add(series.name)
                    continue
            conventions = self._conventions[position]._replace(decimal=self._source.decimal)
            conventions = self._conventions[position] = column.conventions(conventions, _lazy_texts(series))
            values[:, position] = column_values(column, series, row_numbers, conventions)
        return values, row_numbers

    def read_all(self, check_rows: Callable[[int], object] = int) -> tuple[Floats, Ints]:
        """The whole source's values and input rows. `check_rows` is told the count as it grows."""
        parts = []
        for frame in self._source.frames():
            check_rows(self.rows_read + frame.height)
            parts.append((self.read(frame)[0], self._source.input_rows))
        values, input_rows = map(np.concatenate, zip(*parts, strict=True))
        return values, input_rows


def _lazy_texts(series: pl.Series) -> Callable[[], list[str]]:
    return lambda: as_text(series).drop_nulls().unique().to_list()

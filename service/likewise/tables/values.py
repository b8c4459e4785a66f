"""Frames to `values` arrays, for columns whose types are already settled."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from likewise.columns import cells
from likewise.columns.cases import marker_numbers, parser_for
from likewise.errors import InputError, quote
from likewise.native.arrays import Floats, Ints
from likewise.predict.manifest import Column, DateOrder
from likewise.tables.header import match_name
from likewise.tables.source import Source


def as_text(series: pl.Series) -> pl.Series:
    """Any column as text, with whole numbers written without `.0`."""
    if series.dtype == pl.String:
        return series
    if series.dtype.is_float():
        return series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(
            series.name, [cell if cell is None else str(cell) for cell in series.to_list()], pl.String
        )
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


def date_order_shown(texts: Sequence[str]) -> DateOrder | None:
    """The order of day and month under which more of these cells are dates, if they differ."""
    day_first, month_first = (
        sum(cells.read_date(text, order) is not None for text in texts) for order in ("dmy", "mdy")
    )
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"


def column_values(
    column: Column, series: pl.Series, row_numbers: Ints, decimal: str, date_order: DateOrder | None
) -> Floats:
    """One column of `values`. Each distinct cell that is not a plain number is read as a request's is."""
    if column.kind == "number":
        values = _cast(series, decimal).to_numpy(writable=True)
        pending = np.flatnonzero(~(np.abs(values) <= cells.LARGEST))
        if column.markers:
            values[np.isin(values, marker_numbers(column))] = math.nan
        if not len(pending):
            return values
        series = series.gather(pending)
    else:
        values, pending = np.empty(len(series)), np.arange(len(series))
    texts = as_text(series).to_list()
    parse = parser_for(column, decimal=decimal, date_order=date_order)
    parsed = dict.fromkeys(texts, math.nan)
    for text in parsed:
        try:
            # "NaN" is how programs write a blank into a file, though a request may not send it.
            parsed[text] = parse(None if text == "NaN" and column.kind == "number" else text)
        except InputError as error:
            hint = f"{error} Correct the cell, or train with --na {quote(f'{column.name}={text}')}."
            hint += " --date-order sets the order of day and month." * (column.kind == "date")
            row = int(row_numbers[pending[texts.index(text)]])
            raise InputError(hint, *error.location).in_row(row - 1) from None
    values[pending] = np.fromiter(map(parsed.__getitem__, texts), np.float64, len(texts))
    return values


class ValueReader:
    """Reads the frames of one source with a model's column types."""

    def __init__(self, columns: Sequence[Column], source: Source, other_numbers: Sequence[str] = ()) -> None:
        self._columns = columns
        self._source = source
        self._date_orders: dict[str, DateOrder | None] = {}
        self.rows_read = 0
        self.figures: set[str] = set()  # the last frame's columns that held only plain numbers and blanks
        numbers = {column.name.casefold() for column in columns if column.kind == "number"}
        source.may_hold_numbers = {*numbers, *map(str.casefold, other_numbers)}.__contains__

    def read(self, frame: pl.DataFrame) -> tuple[Floats, Ints]:
        """The next frame's values and row numbers."""
        row_numbers = np.arange(frame.height) + self.rows_read + 1
        self.rows_read += frame.height
        values = np.empty((frame.height, len(self._columns)))
        names, self.figures = frame.columns, set()
        for position, column in enumerate(self._columns):
            series = frame.get_column(match_name(column.name, names, "the model needs it"))
            if column.kind == "number" and not column.markers and series.dtype == pl.String:
                values[:, position] = numbers = _cast(series, self._source.decimal).to_numpy()
                if np.count_nonzero(np.abs(numbers) <= cells.LARGEST) == series.count():
                    self.figures.add(series.name)
                    continue
            order = self._date_order(column, series) if column.kind == "date" else None
            values[:, position] = column_values(column, series, row_numbers, self._source.decimal, order)
        return values, row_numbers

    def read_all(self, check_rows: Callable[[int], object] = int) -> tuple[Floats, Ints]:
        """The whole source's values and input rows. `check_rows` is told the count as it grows."""
        parts = []
        for frame in self._source.frames():
            check_rows(self.rows_read + frame.height)
            parts.append((self.read(frame)[0], self._source.input_rows))
        values, input_rows = map(np.concatenate, zip(*parts, strict=True))
        return values, input_rows

    def _date_order(self, column: Column, series: pl.Series) -> DateOrder | None:
        """The option, else the training file's order; only failing both, what this file shows."""
        order = self._source.options.date_order or column.date_order or self._date_orders.get(column.name)
        self._date_orders[column.name] = order or date_order_shown(
            as_text(series).drop_nulls().unique().to_list()
        )
        return self._date_orders[column.name]

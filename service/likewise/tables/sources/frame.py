"""pandas and polars data frames."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.spelling import text_of
from likewise.errors import TableError
from likewise.tables.header import column_names
from likewise.tables.sources.base import Source


class FrameSource(Source):
    def read(self) -> Iterator[pl.DataFrame]:
        data = eager_frame(self.data, "a path, a URL or a pandas or polars frame")
        if not isinstance(data, pl.DataFrame):
            columns = dict(zip(column_names(data.columns), (each for _, each in data.items()), strict=True))
            self.declared_categories = {name for name, each in columns.items() if each.dtype == "category"}
            data = pl.DataFrame({name: from_pandas(each) for name, each in columns.items()})
        yield data

    def is_totals(self, name: str, cell: str) -> bool:
        """A program that passes a frame counts on one answer for each row."""
        return not self.model_columns


def eager_frame(data: Any, expected: str) -> Any:
    if not isinstance(data, pl.LazyFrame | pl.DataFrame | sys.modules.get("pandas", pl).DataFrame):
        raise TableError(f"Expected {expected}, not {type(data).__name__}.")
    return data.collect() if isinstance(data, pl.LazyFrame) else data


def from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and fails on columns of mixed types."""
    if str(column.dtype).startswith("period"):
        column = column.dt.start_time
    array = column.to_numpy()
    if array.dtype.kind == "m":
        return pl.Series(array.astype("timedelta64[us]"))
    if array.dtype.kind in "iufb":
        return pl.Series(array)
    # Not `copy=True` and then assigning: pandas copies nothing for a column that has been through a pickle.
    return from_cells(np.where(column.isna().to_numpy(), np.array(None), column.to_numpy(object)).tolist())


def from_cells(cells: Sequence[Any]) -> pl.Series:
    """Python objects as a column of their own type if they share one, and otherwise of text."""
    types = set(map(type, cells)) - {type(None)}
    if Decimal in types and types <= {Decimal, int, float}:
        return from_cells([_number(cell) if type(cell) is Decimal else cell for cell in cells])
    if types in (set(), {str}, {bool}, {int}, {float}, {int, float}, {timedelta}):
        return pl.Series(cells, dtype=pl.Float64 if float in types else None, strict=False)
    if types <= {list, tuple, np.ndarray}:
        with suppress(TypeError, ValueError):
            numbers = [cell if cell is None else np.asarray(cell, np.float64).tolist() for cell in cells]
            return pl.Series(numbers, dtype=pl.List(pl.Float64))
    return pl.Series([cell if cell is None else text_of(cell) for cell in cells], dtype=pl.String)


def _number(cell: Decimal) -> float:
    return int(cell) if cell.is_finite() and cell == cell.to_integral() and abs(cell) < 2**63 else float(cell)

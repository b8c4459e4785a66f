"""pandas and polars data frames."""

import sys
from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.spelling import text_of
from likewise.errors import TableError
from likewise.tables.header import column_names
from likewise.tables.sources.base import Source


class FrameSource(Source):
    def read(self) -> Iterator[pl.DataFrame]:
        data = self.data.collect() if isinstance(self.data, pl.LazyFrame) else self.data
        if not isinstance(data, pl.DataFrame | sys.modules.get("pandas", pl).DataFrame):
            raise TableError(f"Expected a path or a pandas or polars frame, not {type(data).__name__}.")
        names = column_names(data.columns)
        declared = (str(kind).startswith(("category", "Categorical", "Enum")) for kind in data.dtypes)
        self.declared_categories = set(compress(names, declared))
        if not isinstance(data, pl.DataFrame):
            data = pl.DataFrame({name: _from_pandas(data.iloc[:, at]) for at, name in enumerate(names)})
        yield data


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow, and fails on columns of mixed types."""
    array = column.to_numpy()
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    if array.dtype.kind in "iufb":
        return pl.Series(array)
    cells = column.to_numpy(dtype=object, copy=True)
    cells[column.isna().to_numpy()] = None
    cells = cells.tolist()
    if set(map(type, cells)) - {type(None)} in ({str}, {bool}, {int}, {float}, {int, float}):
        return pl.Series(cells, strict=False)
    return pl.Series([cell if cell is None else text_of(cell) for cell in cells], dtype=pl.String)

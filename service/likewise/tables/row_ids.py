"""The column that --id names."""

import polars as pl

from likewise.columns.spelling import LONGEST_ID
from likewise.errors import TableError, quote
from likewise.native.arrays import Ints
from likewise.tables.values import as_text


def read_ids(series: pl.Series, row_numbers: Ints) -> pl.Series:
    ids = as_text(series).str.strip_chars().fill_null("")
    for faulty, fault in (
        (ids == "", "has none"),
        (ids.str.len_chars() > LONGEST_ID, f"has one of over {LONGEST_ID} characters"),
        (~ids.is_first_distinct(), "repeats {}"),
    ):
        if faulty.any():
            at = faulty.arg_true()[0]
            raise TableError(
                f"--id needs a different value of {quote(series.name)} in every row, "
                f"but row {row_numbers[at]} {fault.format(quote(ids[at]))}."
            )
    return ids

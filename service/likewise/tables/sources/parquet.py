"""Parquet files, and the types that pandas keeps in them."""

import os
from collections.abc import Iterator

import orjson
import polars as pl

from likewise.columns.spelling import tidy
from likewise.tables.sources.base import Source
from likewise.tables.sources.frame import from_pandas


class ParquetSource(Source):
    magic, suffixes = (b"PAR1",), (".parquet",)

    def read(self) -> Iterator[pl.DataFrame]:
        # Without this, polars panics at a zone that is an offset, such as +05:30.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        with self.open() as file:
            described = orjson.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("columns", [])
            self.declared_categories = {
                tidy(str(each.get("name"))) for each in described if each.get("pandas_type") == "categorical"
            }
            file.seek(0)
            table = pl.scan_parquet(file)
            total, done = table.select(pl.len()).collect().item(), 0
            for frame in table.collect_batches(chunk_size=32_768) if total else [table.collect()]:
                done += frame.height
                self.progress = done / max(total, 1)
                yield pl.DataFrame(list(map(_ordinary, frame.get_columns())))


def _ordinary(series: pl.Series) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or " ")[0] in "+-":
        return series.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    if not isinstance(dtype, pl.BaseExtension):
        return series
    stored = series.ext.storage()
    if dtype.ext_name() != "pandas.period":
        return stored
    import pandas as pd

    frequency = orjson.loads(dtype.ext_metadata() or "{}")["freq"]
    periods = pd.PeriodIndex.from_ordinals(
        stored.fill_null(-(2**63)).to_numpy(), freq=frequency
    )  # NaT's ordinal
    return from_pandas(periods.to_series()).alias(series.name)

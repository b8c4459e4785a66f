"""Parquet files."""

from collections.abc import Iterator

import polars as pl

from likewise.tables.sources.base import Source


class ParquetSource(Source):
    magic, suffixes = (b"PAR1",), (".parquet",)

    def read(self) -> Iterator[pl.DataFrame]:
        with self.open() as file:
            table = pl.scan_parquet(file)
            total, done = table.select(pl.len()).collect().item(), 0
            for frame in table.collect_batches(chunk_size=32_768) if total else [table.collect()]:
                done += frame.height
                self.progress = done / max(total, 1)
                yield frame

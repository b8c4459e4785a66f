"""Writing scored frames."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from likewise.native.arrays import Ints
from likewise.tables.values import as_text, as_type, common_type

# A spreadsheet runs a cell that starts with = or @, or with a sign and is not just a number.
_FORMULA = r"(?s)^\s*(?:[=@]|[+-].*(?:[^\d.,' eE$€£¥%+-]|[^eE-][+-]))"


def write_csv(frames: Iterator[tuple[pl.DataFrame, set[str]]], file: BinaryIO) -> None:
    """Each frame comes with the names of the columns that are known to hold only figures."""
    for position, (frame, figures) in enumerate(frames):
        if not position:
            _inert(pl.Series(frame.columns)).to_frame().transpose().write_csv(file, include_header=False)
        columns = [series if series.name in figures else _flat(series) for series in frame.get_columns()]
        pl.DataFrame(columns).write_csv(file, include_header=False)


def write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """polars cannot append to Parquet, so the frames wait in a nameless file and are then streamed."""
    with tempfile.TemporaryFile(dir=Path(file.name).parent) as waiting:
        sizes, types = [], []
        for frame in frames:
            types.append(frame.dtypes)
            frame.write_parquet(part := io.BytesIO(), compression="lz4")
            sizes.append(waiting.write(part.getbuffer()))
        waiting.seek(0)
        schema = dict(zip(frame.columns, map(common_type, zip(*types, strict=True)), strict=True))
        stored = (pl.read_parquet(waiting.read(size)) for size in sizes)
        parts = (pl.DataFrame([as_type(series, schema[series.name]) for series in each]) for each in stored)
        try:
            register_io_source(lambda *_: parts, schema=schema).sink_parquet(file)
        except pl.exceptions.PolarsError as error:  # which is how polars reports a full disk
            raise OSError(str(error).splitlines()[0].rpartition("Error: ")[2]) from None


def _flat(series: pl.Series) -> pl.Series:
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series
    texts = as_text(series)
    # polars would write an empty text as "", and the input had nothing there.
    return _inert(texts.replace("", None) if texts.str.len_bytes().min() == 0 else texts)


def _inert(texts: pl.Series) -> pl.Series:
    """An apostrophe before would-be formulas keeps them text in a spreadsheet."""
    risky = texts.str.contains(_FORMULA).fill_null(False)
    return ("'" + texts).zip_with(risky, texts).alias(texts.name) if risky.any() else texts


def joined_by_spaces(numbers: Ints) -> pl.Series:
    """Each row of a 2-D array as text, such as `3 17 4`."""
    if not len(numbers):
        return pl.Series([], dtype=pl.String)
    lines = pl.DataFrame(numbers, orient="row").write_csv(separator=" ", include_header=False)
    return pl.read_csv(lines.encode(), has_header=False, infer_schema=False).to_series()

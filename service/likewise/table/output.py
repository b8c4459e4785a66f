"""Writing scored frames."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from likewise.errors import TableError
from likewise.search.arrays import Ints
from likewise.table.values import as_text

# A spreadsheet runs a cell that starts with = or @, or with a sign and is not just a number.
_FORMULA = r"(?s)^\s*(?:[=@]|[+-].*(?:[^\d.,' eE$€£¥%+-]|[^eE-][+-]))"


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete. Others cannot read it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".likewise-partial-", dir=path.parent) as scratch:
            partial = Path(scratch, "output")
            with partial.open("wb") as file:
                yield file
            partial.chmod(0o640)
            partial.replace(path)
    except OSError as error:
        raise TableError(f"Cannot write {path}: {error.strerror or error}.") from None


def write_csv(frames: Iterator[tuple[pl.DataFrame, set[str]]], file: BinaryIO) -> None:
    """Each frame comes with the names of the columns that are known to hold only figures."""
    for position, (frame, figures) in enumerate(frames):
        if not position:
            _inert(pl.Series(frame.columns)).to_frame().transpose().write_csv(file, include_header=False)
        columns = [series if series.name in figures else _flat(series) for series in frame.get_columns()]
        pl.DataFrame(columns).write_csv(file, include_header=False)


def write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """polars cannot append to Parquet, so the frames wait in files and are then streamed into one."""
    parts: list[Path] = []
    for frame in frames:
        parts.append(Path(file.name).with_name(f"{len(parts)}.parquet"))
        frame.write_parquet(parts[-1], compression="lz4")
    pl.scan_parquet(parts, glob=False).sink_parquet(file)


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


def spaced(numbers: Ints) -> pl.Series:
    """Each row of a 2-D array as text, such as `3 17 4`."""
    if not len(numbers):
        return pl.Series([], dtype=pl.String)
    lines = pl.DataFrame(numbers, orient="row").write_csv(separator=" ", include_header=False)
    return pl.read_csv(lines.encode(), has_header=False, infer_schema=False).to_series()

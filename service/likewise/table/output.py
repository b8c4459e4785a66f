"""Writing scored frames."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl

from likewise.errors import TableError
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


def write_csv(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    for position, frame in enumerate(frames):
        if not position:
            _inert(pl.Series(frame.columns)).to_frame().transpose().write_csv(file, include_header=False)
        pl.DataFrame([_flat(series) for series in frame.get_columns()]).write_csv(file, include_header=False)


def write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """polars cannot append to Parquet, so the frames wait in files and are then streamed into one."""
    parts: list[Path] = []
    for frame in frames:
        parts.append(Path(file.name).with_name(f"{len(parts)}.parquet"))
        frame.write_parquet(parts[-1], compression="lz4")
    pl.scan_parquet(parts, glob=False).sink_parquet(file)


def _flat(series: pl.Series) -> pl.Series:
    if series.dtype == pl.List(pl.Int64):
        return series.cast(pl.List(pl.String)).list.join(" ")
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return series
    return _inert(as_text(series).replace("", None))


def _inert(texts: pl.Series) -> pl.Series:
    """An apostrophe before would-be formulas keeps them text in a spreadsheet."""
    risky = texts.str.contains(_FORMULA).fill_null(False)
    return ("'" + texts).zip_with(risky, texts).alias(texts.name) if risky.any() else texts

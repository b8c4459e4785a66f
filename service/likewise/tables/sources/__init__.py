"""One reader for each format. Each gives its table as a stream of frames."""

from os import PathLike
from pathlib import Path
from typing import Any

from likewise.errors import TableError
from likewise.tables.options import ReadOptions
from likewise.tables.sources.base import BLOCK, Source, read_errors
from likewise.tables.sources.csv import CsvSource
from likewise.tables.sources.excel import ExcelSource
from likewise.tables.sources.frame import FrameSource
from likewise.tables.sources.json_lines import JsonLinesSource
from likewise.tables.sources.parquet import ParquetSource


def open_source(data: Any, options: ReadOptions, *, block: int = BLOCK) -> Source:
    """The reader for a path, a CSV body or a data frame."""
    if not isinstance(data, str | PathLike):
        return (CsvSource if isinstance(data, bytes) else FrameSource)(data, options, block)
    with read_errors(path := Path(data)), path.open("rb") as file:
        start, suffix = file.read(4), path.suffix.lower()
    if start.startswith(b"\x1f\x8b"):
        raise TableError(f"{path} is compressed. Unpack it first.")
    formats = (ParquetSource, ExcelSource, JsonLinesSource)
    reader = next((each for each in formats if start in each.magic or suffix in each.suffixes), CsvSource)
    return reader(path, options, block)

"""One reader for each format. Each gives its table as a stream of frames."""

from os import PathLike
from typing import Any

from likewise.errors import OptionError
from likewise.tables.options import ReadOptions, is_url
from likewise.tables.sources.base import BLOCK, Source, read_errors
from likewise.tables.sources.csv import CsvSource
from likewise.tables.sources.data_file import DataFile
from likewise.tables.sources.excel import ExcelSource
from likewise.tables.sources.frame import FrameSource
from likewise.tables.sources.json_lines import JsonLinesSource
from likewise.tables.sources.parquet import ParquetSource


def open_source(data: Any, options: ReadOptions, *, block: int = BLOCK) -> Source:
    """The reader for a path, a database URL, a CSV body or a data frame."""
    reader: type[Source] = CsvSource if isinstance(data, bytes) else FrameSource
    if isinstance(data, str | PathLike) and not is_url(data):
        with read_errors(data):
            data = DataFile(data)
            start = data.start()
        formats = (ParquetSource, ExcelSource, JsonLinesSource)
        named = (each for each in formats if data.suffix in each.suffixes)
        reader = next((each for each in formats if start.startswith(each.magic)), next(named, CsvSource))
        if start.startswith(b"SQLite format 3"):
            data = f"sqlite:///{data.path}"
    if is_url(data):
        from likewise.tables.sources.sql import SqlSource  # SQLAlchemy is slow to import

        return SqlSource(data, options, block)
    if (options.table or options.query) and not isinstance(data, bytes):
        raise OptionError("--table and --query need a database URL, such as sqlite:///shop.db.")
    return reader(data, options, block)

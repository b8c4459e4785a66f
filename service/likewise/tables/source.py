"""The one reader: any file, request body or data frame, as a stream of frames."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import charset_normalizer
import numpy as np
import polars as pl

from likewise.columns.base import Conventions
from likewise.columns.spelling import text_of
from likewise.errors import TableError
from likewise.native.arrays import Bools, Ints
from likewise.tables.decimal_mark import decimal_mark
from likewise.tables.delimited import delimited_frames
from likewise.tables.header import column_names, find_header, rows_to_frame
from likewise.tables.options import ReadOptions
from likewise.tables.workbook import cell_text, sheet_cells

_BLOCK = 1 << 22
_ROWS_A_FRAME = 32_768
_BARE_NAN = re.compile(r'("(?:[^"\\]|\\.)*+")|NaN')


class Source:
    """A table that can be read more than once.

    Frames hold text for formats without types, and the file's own types otherwise.
    """

    def __init__(self, data: Any, options: ReadOptions, *, block: int = _BLOCK) -> None:
        self.options = options
        self.typed = True
        self.decimal: str = options.decimal or "."
        self.progress = 0.0  # the share read so far
        self.blank_rows = 0  # rows of separators alone, passed over
        self.input_rows: Ints = np.empty(0, np.int64)  # the last frame's, counting rows that were passed over
        self.declared_categories: set[str] = set()  # by the data's own column types
        # Asked of case-folded names: only these columns have a say in the decimal mark.
        self.may_hold_numbers: Callable[[str], bool] = lambda name: True
        self._block = block
        self._data = Path(data) if isinstance(data, str | PathLike) else data

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.decimal, self.options.date_order)

    def frames(self) -> Iterator[pl.DataFrame]:
        """At least one frame, all with the same columns, and no blank rows."""
        where = self._data if isinstance(self._data, Path) else "the table"
        try:
            read = 0
            for frame in self._read():
                self.input_rows = np.arange(read, read + frame.height) + 1
                read += frame.height
                if not self.typed and (passed_over := self._not_data(frame)) is not None:
                    frame, self.input_rows = frame.filter(~passed_over), self.input_rows[~passed_over]
                yield frame
        except OSError as error:
            raise TableError(
                f"Cannot read {where}: {error.strerror or 'it must be a file, not a pipe'}."
            ) from None
        except UnicodeError as error:
            reason = getattr(error, "reason", error)
            raise TableError(f"Cannot read {where} as text ({reason}). Name its --encoding.") from None
        except pl.exceptions.PolarsError as error:
            raise TableError(f"Cannot read {where}: {str(error).splitlines()[0][:200]}") from None

    def _read(self) -> Iterator[pl.DataFrame]:
        if isinstance(self._data, bytes):
            yield from self._delimited(io.BytesIO(self._data))
        elif isinstance(self._data, Path):
            with self._data.open("rb") as file:
                magic, suffix = file.read(4), self._data.suffix.lower()
                file.seek(0)
                if magic.startswith(b"\x1f\x8b"):
                    raise TableError(f"{self._data} is compressed. Unpack it first.")
                if magic == b"PAR1" or suffix == ".parquet":
                    yield from self._parquet(file)
                elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") or suffix == ".xlsx":
                    yield from self._workbook(file)
                elif suffix in (".jsonl", ".ndjson", ".json"):
                    yield from self._json_lines(file)
                else:
                    yield from self._delimited(file)
        else:
            frame = _renamed(_to_polars(self._data))
            kinds = frame.dtypes if isinstance(self._data, pl.LazyFrame) else self._data.dtypes
            declared = (str(kind).startswith(("category", "Categorical", "Enum")) for kind in kinds)
            self.declared_categories = set(compress(frame.columns, declared))
            yield frame

    @contextmanager
    def _text(self, file: BinaryIO) -> Iterator[TextIO]:
        try:
            stream = io.TextIOWrapper(file, self.options.encoding or _encoding(file), newline="")
        except LookupError:
            raise UnicodeError("there is no such encoding") from None
        try:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
        finally:
            stream.detach().seek(0)

    def _delimited(self, file: BinaryIO) -> Iterator[pl.DataFrame]:
        self.typed = False
        options, size = self.options, file.seek(0, io.SEEK_END)
        file.seek(0)
        with self._text(file) as stream:
            separator, frames = delimited_frames(stream, options.separator, options.skip_rows, self._block)
            settled = options.decimal is not None
            for frame, quoted in frames:
                settled |= separator == "," and not quoted  # no cell can have a decimal comma
                if not settled and (mark := decimal_mark(self._maybe_numbers(frame), separator)):
                    self.decimal, settled = mark, True
                self.progress = file.tell() / size
                yield frame

    def _maybe_numbers(self, frame: pl.DataFrame) -> list[pl.Series]:
        return [series for series in frame.get_columns() if self.may_hold_numbers(series.name.casefold())]

    def _not_data(self, frame: pl.DataFrame) -> Bools | None:
        """Blank rows, and the header where joined files repeat it; None if there are none."""
        first = frame.to_series()
        # A lone empty cell is a missing value. Numbers under a name are the quickest to rule out.
        if frame.width == 1 or (_all_numbers(first) and not _all_numbers(pl.Series([first.name]))):
            return None
        blank, heading = np.ones((2, frame.height), bool)
        for column in frame.get_columns():
            cells = column.str.strip_chars().str.strip_prefix("\ufeff")
            blank &= ~(cells.str.len_bytes().to_numpy() > 0)
            heading &= cells.eq_missing(column.name).to_numpy()
            if not (blank.any() or heading.any()):
                return None
        self.blank_rows += int(blank.sum())
        return np.asarray(blank | heading)

    def _parquet(self, file: BinaryIO) -> Iterator[pl.DataFrame]:
        table = pl.scan_parquet(file)
        total = table.select(pl.len()).collect().item()
        done = 0
        for frame in table.collect_batches(chunk_size=_ROWS_A_FRAME) if total else [table.collect()]:
            done += frame.height
            self.progress = done / max(total, 1)
            yield _renamed(frame)

    def _json_lines(self, file: BinaryIO) -> Iterator[pl.DataFrame]:
        # The first pass finds every key, and a type that suits all of its values.
        shapes = [
            pl.read_ndjson(block, infer_schema_length=None).clear() for block in self._line_blocks(file)
        ]
        if not shapes:
            raise TableError("The table is empty: it has no rows.")
        schema = pl.concat(shapes, how="diagonal_relaxed").schema
        for done, block in enumerate(self._line_blocks(file), 1):
            self.progress = done / len(shapes)
            yield _renamed(pl.read_ndjson(block, schema=schema))

    def _line_blocks(self, file: BinaryIO) -> Iterator[bytes]:
        with self._text(file) as stream:
            while text := stream.read(self._block) + stream.readline():
                if text.lstrip()[:1] not in ("{", ""):
                    raise TableError("JSON Lines must have one {...} object on each line, and nothing else.")
                if "NaN" in text:  # Python's json writes a missing number so
                    text = _BARE_NAN.sub(lambda match: match[1] or "null", text)
                if text.strip():
                    yield text.replace("\r", "\n").encode()

    def _workbook(self, file: BinaryIO) -> Iterator[pl.DataFrame]:
        self.typed, self.progress = False, 1.0
        cells = sheet_cells(file, self.options.sheet)[self.options.skip_rows :]
        position = find_header([[cell_text(cell, ".") for cell in row] for row in cells[:60]])
        names, cells = column_names([cell_text(cell, ".") for cell in cells[position]]), cells[position + 1 :]
        typed_in = rows_to_frame(
            [[cell if isinstance(cell, str) else "" for cell in row] for row in cells], names
        )
        self.decimal = self.options.decimal or decimal_mark(self._maybe_numbers(typed_in), "\t") or "."
        yield rows_to_frame([[cell_text(cell, self.decimal) for cell in row] for row in cells], names)


def _all_numbers(texts: pl.Series) -> bool:
    return not texts.cast(pl.Float64, strict=False).null_count()


def _encoding(file: BinaryIO) -> str:
    """Judged on the first stretch that is not plain ASCII."""
    while (sample := file.read(1 << 16)) and sample.isascii() and b"\0" not in sample:
        pass
    if file.read(1):  # end on a whole character
        sample = sample[: (sample.rfind(b"\n") + 1) & ~1] or sample
    file.seek(0)
    candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    # Bytes do not form UTF-8's longer characters by chance, however odd the text that they spell.
    for match in sorted(matches, key=lambda each: not (each.encoding == "utf_8" and each.multi_byte_usage)):
        return match.encoding
    raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252")


def _renamed(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.rename(dict(zip(frame.columns, column_names(frame.columns), strict=True)))


def _to_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(data, pandas.DataFrame):
        raise TableError(f"Expected a path or a pandas or polars frame, not {type(data).__name__}.")
    columns = (_from_pandas(column) for _, column in data.items())
    return pl.DataFrame(dict(zip(column_names(data.columns), columns, strict=True)))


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

"""The one reader: any file, request body or data frame, as a stream of frames."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import charset_normalizer
import polars as pl

from likewise.core.cells import read_number, text_of
from likewise.core.options import ReadOptions
from likewise.errors import TableError, quote, suggest
from likewise.table.delimited import delimited_frames
from likewise.table.header import column_names, find_header, rows_to_frame

_BLOCK = 1 << 22
_ROWS_A_FRAME = 32_768
_EITHER_MARK = r"^\D{0,2}[1-9]\d{0,2}[.,]\d{3}\D{0,2}$"
_MARKED_NUMBER = r"^[^\d.,]{0,2}[\d' ]*[.,][\d.,]+([eE][+-]?\d+)?[^\d.,]{0,2}$"


class Source:
    """A table that can be read more than once.

    Frames hold text for formats without types, and the file's own types otherwise.
    """

    def __init__(self, data: Any, options: ReadOptions, *, block: int = _BLOCK) -> None:
        self.options = options
        self.typed = True
        self.decimal: str = options.decimal or "."
        self.progress = 0.0  # the share read so far
        self._block = block
        self._data = Path(data) if isinstance(data, str | PathLike) else data

    def frames(self) -> Iterator[pl.DataFrame]:
        """At least one frame, all with the same columns, and no blank rows."""
        where = self._data if isinstance(self._data, Path) else "the table"
        try:
            yield from self._read()
        except OSError as error:
            raise TableError(f"Cannot read {where}: {error.strerror or error}.") from None
        except (UnicodeError, LookupError) as error:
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
                if magic == b"PAR1" or suffix == ".parquet":
                    yield from self._parquet(file)
                elif magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0") or suffix == ".xlsx":
                    yield from self._workbook(file)
                elif suffix in (".jsonl", ".ndjson", ".json"):
                    yield from self._json_lines(file)
                else:
                    yield from self._delimited(file)
        else:
            yield _renamed(_to_polars(self._data))

    @contextmanager
    def _text(self, file: BinaryIO) -> Iterator[TextIO]:
        stream = io.TextIOWrapper(file, self.options.encoding or _encoding(file), newline="")
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        yield stream
        stream.detach().seek(0)

    def _delimited(self, file: BinaryIO) -> Iterator[pl.DataFrame]:
        self.typed = False
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        with self._text(file) as stream:
            separator, frames = delimited_frames(stream, self.options.separator, self._block)
            settled = self.options.decimal is not None
            for frame in frames:
                if not settled and (mark := _decimal_mark(frame, separator)):
                    self.decimal, settled = mark, True
                self.progress = file.tell() / size
                yield _without_blank_rows(frame)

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
                if text.strip():
                    yield text.encode()

    def _workbook(self, file: BinaryIO) -> Iterator[pl.DataFrame]:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        self.typed = False
        try:
            book = CalamineWorkbook.from_filelike(file, load_merged_cells=False)  # type: ignore[call-arg]
            visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            sheet = self.options.sheet
            if sheet and sheet not in book.sheet_names:
                raise TableError(
                    f"The workbook has no sheet {quote(sheet)}.{suggest(sheet, book.sheet_names)}"
                )
            sheets = {name: book.get_sheet_by_name(name) for name in ([sheet] if sheet else visible)}
            tables = [name for name, each in sheets.items() if each.height > 1 and each.width > 1]
            if len(tables) > 1:
                raise TableError(
                    f"The workbook has the sheets {', '.join(map(quote, tables))}. Choose a --sheet."
                )
            cells = sheets[(tables or list(sheets))[0]].to_python() if sheets else []
        except CalamineError as error:
            raise TableError(f"Cannot read this file as an Excel workbook: {error}.") from None
        rows = [
            [cell.isoformat() if isinstance(cell, date) else text_of(cell) for cell in row] for row in cells
        ]
        position = find_header(rows[:200])
        self.progress = 1.0
        frame = rows_to_frame(rows[position + 1 :], column_names(rows[position]))
        yield _without_blank_rows(frame)


def _encoding(file: BinaryIO) -> str:
    """Judged on the first stretch that is not plain ASCII."""
    while (sample := file.read(1 << 16)) and sample.isascii() and b"\0" not in sample:
        pass
    if file.read(1):  # end on a whole character
        sample = sample[: (sample.rfind(b"\n") + 1) & ~1] or sample
    file.seek(0)
    candidates = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
    best = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100).best()
    if best is None:
        raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252")
    return best.encoding


def _decimal_mark(frame: pl.DataFrame, separator: str) -> str | None:
    """The mark that the frame's numbers show to be the decimal one; None if they have no marks."""
    cells = pl.concat(frame.head(2000).get_columns()).str.strip_chars()
    if not cells.str.contains(_MARKED_NUMBER).any():
        cells = pl.concat(frame.get_columns()).str.strip_chars()
    marked = cells.filter(cells.str.contains(_MARKED_NUMBER))
    either = marked.str.contains(_EITHER_MARK)
    clear = marked.filter(~either).gather_every(max(1, len(marked) // 200))
    readable = {mark: sum(read_number(cell, mark) is not None for cell in clear) for mark in ".,"}
    if readable["."] != readable[","]:
        return max(readable, key=readable.__getitem__)
    unclear = marked.filter(either)
    if separator == ";" or (separator != "," and unclear.str.contains(",").any()):
        for cell in unclear.head(1):
            mark = re.sub(r"[^.,]", "", cell)
            raise TableError(
                f"In {quote(cell)}, {quote(mark)} could mark decimals or thousands. "
                "Say which mark is decimal with --decimal . or --decimal ,"
            )
    return "." if len(unclear) else None


def _without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    blank = pl.Series([True]).new_from_index(0, frame.height)
    for column in frame.get_columns():
        blank &= column.str.strip_chars().fill_null("") == ""
        if not blank.any():
            return frame
    return frame.filter(~blank)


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
    if array.dtype.kind in "iufb":
        return pl.Series(array)
    cells = column.astype(object).where(column.notna(), None).tolist()
    if {type(cell) for cell in cells} - {type(None)} in ({bool}, {int}, {float}, {int, float}):
        return pl.Series(cells, strict=False)
    return pl.Series([cell if cell is None else text_of(cell) for cell in cells], dtype=pl.String)

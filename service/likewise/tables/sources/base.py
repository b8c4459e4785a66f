"""What every reader has."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO

import charset_normalizer
import numpy as np
import polars as pl

from likewise.columns.base import Column
from likewise.columns.number import Number
from likewise.columns.spelling import fold
from likewise.errors import TableError, quote
from likewise.native.arrays import Ints
from likewise.tables.decimal_mark import decimal_mark
from likewise.tables.header import column_names
from likewise.tables.not_data import blanks_and_headings, subheaders, totals_label
from likewise.tables.options import ReadOptions
from likewise.tables.sources.data_file import DataFile

BLOCK = 1 << 22  # characters a frame


class Source(ABC):
    """A table that can be read more than once. A format implements `read`."""

    typed = True  # otherwise every cell is text
    magic: tuple[bytes, ...] = ()  # how a file starts
    suffixes: tuple[str, ...] = ()

    def __init__(self, data: Any, options: ReadOptions, block: int) -> None:
        self.data, self.options, self.block = data, options, block
        self.decimal: str = options.decimal or "."
        self.progress = 0.0  # the share read so far
        self.blank_rows = 0  # rows of separators or dashes alone, passed over
        self.notices: list[str] = []  # of other rows that were passed over
        self.input_rows: Ints = np.empty(0, np.int64)  # the last frame's, counting rows that were passed over
        self.declared_categories: set[str] = set()  # by the data's own column types
        self.percentages: set[str] = set()  # columns that store 0.12, and are given as they display: 12%
        # Asked of case-folded names: only these columns have a say in the decimal mark.
        self.may_hold_numbers: Callable[[str], bool] = lambda name: True
        self.model_columns: Sequence[Column] = ()  # if the table is being scored

    @abstractmethod
    def read(self) -> Iterator[pl.DataFrame]:
        """At least one frame, all with the same columns."""

    def frames(self) -> Iterator[pl.DataFrame]:
        """The frames, without rows that are not data."""
        self.notices, self.blank_rows = [], 0
        with read_errors(self.data if isinstance(self.data, DataFile) else "the table"):
            parts, labels = self._numbered(), set()
            coming = next(parts, None)
            while coming:
                (frame, self.input_rows), coming = coming, None
                # Only a frame that may end in totals has to know whether it is the last.
                if label := totals_label(frame):
                    coming = next((part for part in parts if part[0].height), None)
                    if not coming and label not in labels and self.is_totals(*label):
                        frame, self.input_rows = frame[:-1], self.input_rows[:-1]
                        self.notices.append("The last row holds totals, and was passed over.")
                    labels.add(label)
                yield frame
                coming = coming or next(parts, None)

    def is_totals(self, name: str, cell: str) -> bool:
        """Not if the model knows `Total` as a category."""
        own = (column for column in self.model_columns if fold(column.name) == fold(name))
        return not any(fold(cell) in map(fold, column.categories) for column in own)

    def _numbered(self) -> Iterator[tuple[pl.DataFrame, Ints]]:
        read = 0
        for frame in self.read():
            rows = np.arange(read, read + frame.height) + 1
            at_start, read = not read, read + frame.height
            if self.typed:
                frame = frame.rename(dict(zip(frame.columns, column_names(frame.columns), strict=True)))
                declared = (name for name, kind in frame.schema.items() if kind in (pl.Categorical, pl.Enum))
                self.declared_categories.update(declared)
            else:
                if found := blanks_and_headings(frame):
                    kept = ~(found[0] | found[1])
                    frame, rows = frame.filter(kept), rows[kept]
                    self.blank_rows += int(found[0].sum())
                if at_start and (count := subheaders(frame)):
                    self.notices += map(_subheader_notice, frame.head(count).rows())
                    frame, rows = frame[count:], rows[count:]
            yield frame, rows

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.data.open()

    def text(self, file: BinaryIO) -> TextIO:
        try:
            stream = io.TextIOWrapper(file, self.options.encoding or _encoding(file), newline="")
        except LookupError:
            raise UnicodeError("there is no such encoding") from None
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    def decimal_mark(self, frame: pl.DataFrame, separator: str) -> str | None:
        columns = [series for series in frame.get_columns() if self.may_hold_numbers(series.name.casefold())]
        commas = any(isinstance(column, Number) and column.decimal == "," for column in self.model_columns)
        return decimal_mark(columns, separator, commas_expected=commas)


def _subheader_notice(row: tuple[str | None, ...]) -> str:
    cells = ", ".join([quote(cell, 30) for cell in row if cell][:3])
    return f"The row that starts with {cells} is part of the header, and was passed over."


@contextmanager
def read_errors(where: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TableError(f"Cannot read {where}: {error.strerror or error}.") from None
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise TableError(f"Cannot read {where} as text ({reason}). Name its --encoding.") from None
    except pl.exceptions.PolarsError as error:
        raise TableError(f"Cannot read {where}: {str(error).splitlines()[0][:200]}") from None


def _encoding(file: BinaryIO) -> str:
    """Judged on the first stretch that is not plain ASCII."""
    while (sample := file.read(1 << 16)) and sample.isascii() and b"\0" not in sample:
        pass
    if file.read(1):  # end on a whole character
        sample = sample[: (sample.rfind(b"\n") + 1) & ~1] or sample
    file.seek(0)
    candidates = ["utf_8", "cp1252"] + ["utf_16", "utf_16_le", "utf_16_be", "utf_32"] * (b"\0" in sample)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    # Bytes do not form UTF-8's longer characters by chance, however odd the text that they spell.
    for match in sorted(matches, key=lambda each: not (each.encoding == "utf_8" and each.multi_byte_usage)):
        return match.encoding
    raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252")

"""What every reader has."""

import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import charset_normalizer
import numpy as np
import polars as pl

from likewise.errors import TableError
from likewise.native.arrays import Bools, Ints
from likewise.tables.header import column_names
from likewise.tables.options import ReadOptions

BLOCK = 1 << 22  # characters a frame


class Source(ABC):
    """A table that can be read more than once. A format implements `read`."""

    typed = True  # otherwise every cell is text
    magic: tuple[bytes, ...] = ()  # a file's first four bytes
    suffixes: tuple[str, ...] = ()

    def __init__(self, data: Any, options: ReadOptions, block: int) -> None:
        self.data, self.options, self.block = data, options, block
        self.decimal: str = options.decimal or "."
        self.progress = 0.0  # the share read so far
        self.blank_rows = 0  # rows of separators alone, passed over
        self.input_rows: Ints = np.empty(0, np.int64)  # the last frame's, counting rows that were passed over
        self.declared_categories: set[str] = set()  # by the data's own column types
        # Asked of case-folded names: only these columns have a say in the decimal mark.
        self.may_hold_numbers: Callable[[str], bool] = lambda name: True

    @abstractmethod
    def read(self) -> Iterator[pl.DataFrame]:
        """At least one frame, all with the same columns."""

    def frames(self) -> Iterator[pl.DataFrame]:
        """The frames, without rows that are not data."""
        with read_errors(self.data if isinstance(self.data, Path) else "the table"):
            read = 0
            for frame in self.read():
                self.input_rows = np.arange(read, read + frame.height) + 1
                read += frame.height
                if self.typed:
                    frame = frame.rename(dict(zip(frame.columns, column_names(frame.columns), strict=True)))
                elif (passed_over := self._not_data(frame)) is not None:
                    frame, self.input_rows = frame.filter(~passed_over), self.input_rows[~passed_over]
                yield frame

    def open(self) -> BinaryIO:
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else Path(self.data).open("rb")

    def text(self, file: BinaryIO) -> TextIO:
        try:
            stream = io.TextIOWrapper(file, self.options.encoding or _encoding(file), newline="")
        except LookupError:
            raise UnicodeError("there is no such encoding") from None
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream

    def maybe_numbers(self, frame: pl.DataFrame) -> list[pl.Series]:
        return [series for series in frame.get_columns() if self.may_hold_numbers(series.name.casefold())]

    def _not_data(self, frame: pl.DataFrame) -> Bools | None:
        """Blank rows, and the header where joined files repeat it; None if there are none."""
        name, cells = (s.cast(pl.Float64, strict=False) for s in (pl.Series(frame.columns[:1]), frame[:, 0]))
        # A lone empty cell is a missing value. Numbers under a name are the quickest to rule out.
        if frame.width == 1 or (name.has_nulls() and not cells.has_nulls()):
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


@contextmanager
def read_errors(where: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TableError(f"Cannot read {where}: {error.strerror or 'it is a pipe, not a file'}.") from None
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
    candidates = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
    matches = charset_normalizer.from_bytes(sample, cp_isolation=candidates, threshold=100)
    # Bytes do not form UTF-8's longer characters by chance, however odd the text that they spell.
    for match in sorted(matches, key=lambda each: not (each.encoding == "utf_8" and each.multi_byte_usage)):
        return match.encoding
    raise UnicodeError("it is not UTF-8, UTF-16 or Windows-1252")

"""Delimited text, a block at a time, with every cell kept as text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Any, NamedTuple, TextIO

import polars as pl

from likewise.columns.number import read_number
from likewise.errors import TableError, quote
from likewise.tables.header import column_names, filled, find_header, rows_to_frame
from likewise.tables.sources.base import Source

_SEPARATORS = ",;\t|"
_HEAD_LINES = 60

csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))


class CsvSource(Source):
    typed = False

    def read(self) -> Iterator[pl.DataFrame]:
        with self.open() as file, self.text(file) as stream:
            size = len(self.data) if isinstance(self.data, bytes) else self.data.size
            head = _read_head(stream, self.options.separator, self.options.skip_rows)
            text = head.rest + stream.read(self.block) + stream.readline()
            settled, rows_before = self.options.decimal is not None, 0
            while True:
                if (frame := _plain_block(text, head.names, head.separator)) is None:
                    frame, lines = _quoted_block(text, stream, head, rows_before)
                else:
                    lines = frame.height
                settled |= head.separator == "," and '"' not in text  # no cell can have a decimal comma
                if not settled and (mark := self.decimal_mark(frame, head.separator)):
                    self.decimal, settled = mark, True
                self.progress = file.tell() / size
                yield frame
                head, rows_before = head._replace(lines=head.lines + lines), rows_before + frame.height
                if not (text := stream.read(self.block) + stream.readline()):
                    return


class _Head(NamedTuple):
    names: list[str]
    separator: str
    lines: int  # before the rows that are still to read
    rest: str  # what was read beyond them


def _read_head(stream: TextIO, separator: str | None, skipped: int) -> _Head:
    head = list(islice(stream, skipped, skipped + _HEAD_LINES))
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == 5:  # Excel's hint
        hint = head.pop(0)[4]
        separator, skipped = separator or hint, skipped + 1
    try:
        separator = "\t" if separator in ("tab", "\\t") else separator or _guess_separator(head)
        rows = list(_reader(head, separator))
    except csv.Error as error:
        raise TableError(f"This does not look like a table: {error}.") from None
    position = find_header(rows)
    lines = iter(head)
    reader = _reader(lines, separator)
    names = column_names(next(islice(reader, position, None)))
    # Numbers that name columns, such as years or wavelengths, are whole or in order.
    numbers = [number for number in map(read_number, names) if number is not None]
    ordered = sorted(numbers) in (numbers, numbers[::-1])
    if len(numbers) == len(names) and any(number % 1 for number in numbers) and not ordered:
        raise TableError("The first row holds only numbers. Add a header row that names the columns.")
    return _Head(names, separator, skipped + reader.line_num, "".join(lines))


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _guess_separator(head: list[str]) -> str:
    """The candidate that cuts the most lines to the width of a header."""
    candidates = list(filter("".join(head).__contains__, _SEPARATORS))
    if candidates == [","]:
        return ","
    fits = {}
    for candidate in candidates:
        rows = list(_reader(head, candidate))
        body = [row for row in rows[find_header(rows) :] if filled(row)]
        width = len(body[0])
        if width > 1 and 2 * len(body) >= sum(filled(row) > 0 for row in rows[:20]) - 8:
            fits[candidate] = sum(len(row) == width for row in body)
    best = [candidate for candidate, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        choices = " and ".join(map(quote, best))
        raise TableError(f"Both {choices} could be the separator. Name one with --separator.")
    return best[0] if best else ","


def _plain_block(text: str, names: list[str], separator: str) -> pl.DataFrame | None:
    """polars is several times faster than `csv`, and agrees with it on full rows without quotes."""
    if '"' in text or len(text) < 20_000 or len(names) < 2 or not separator.isascii():
        return None
    try:
        schema = dict.fromkeys(names, pl.String)
        frame = pl.read_csv(text.encode(), has_header=False, schema=schema, separator=separator)
    except pl.exceptions.PolarsError:
        return None  # the other reader names the faulty row
    return frame if text.count(separator) == frame.height * (len(names) - 1) else None


def _quoted_block(text: str, stream: TextIO, head: _Head, rows_before: int) -> tuple[pl.DataFrame, int]:
    names, separator, lines_before, _ = head
    lines = io.StringIO(text, newline="").readlines()
    # A quoted cell may run on past the block, so the reader can draw on the stream.
    further, overflow = tee(stream)
    reader = _reader(chain(lines, further), separator)
    rows: list[list[str]] = []
    width = len(names)
    named = max((at for at, name in enumerate(names, 1) if not name.startswith("Unnamed: ")), default=width)
    while (line := reader.line_num) < len(lines):
        try:
            row = next(reader)
            # An open quote swallows the lines after it, so only a well-formed row may span several.
            if reader.line_num > line + 1 or (row[-1:] and row[-1].endswith("\n")):
                spanned = islice(chain(lines[line : reader.line_num], overflow), reader.line_num - line)
                list(_reader(spanned, separator, strict=True))
        except csv.Error as error:
            raise TableError(
                f"Line {lines_before + line + 1} has a quote that is not closed "
                f"at the end of its cell ({error})."
            ) from None
        if len(row) != width:
            if len(row) < 2 and not filled(row):  # an empty line, which is not a row
                continue
            if (len(row) < named and filled(row)) or filled(row[width:]):
                raise TableError(
                    f"Row {rows_before + len(rows) + 1} (line {lines_before + line + 1}) has {len(row)} "
                    f"cells, but the header has {width}. Quote any cell that holds {quote(separator)}, "
                    "or name another separator with --separator."
                )
            row = (row + [""] * width)[:width]
        rows.append(row)
    return rows_to_frame(rows, names), reader.line_num

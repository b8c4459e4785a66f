"""Delimited text, a block at a time, with every cell kept as text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import polars as pl

from likewise.columns.number import read_number
from likewise.errors import TableError, quote
from likewise.tables.header import column_names, filled, find_header, rows_to_frame

_SEPARATORS = ",;\t|"
_HEAD_LINES = 60

csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))


class Block(NamedTuple):
    frame: pl.DataFrame
    quoted: bool  # if not, no cell holds the separator


def delimited_frames(
    stream: TextIO, separator: str | None, skipped: int, block: int
) -> tuple[str, Iterator[Block]]:
    """The separator in use, and frames of about `block` characters each."""
    head = list(islice(stream, skipped, skipped + _HEAD_LINES))
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == 5:  # Excel's hint
        hint = head.pop(0)[4]
        separator, skipped = separator or hint, skipped + 1
    if separator in ("tab", "\\t"):
        separator = "\t"
    try:
        separator = separator or _guess_separator(head)
        rows = _split(head, separator)
    except csv.Error as error:
        raise TableError(f"This does not look like a table: {error}.") from None
    position = find_header(rows)
    lines = iter(head)
    reader = _reader(lines, separator)
    names = column_names(next(islice(reader, position, None)))
    _check_not_data(names)
    return separator, _frames(list(lines), stream, names, separator, block, skipped + reader.line_num)


def _check_not_data(names: list[str]) -> None:
    """Numbers that name columns, such as years or wavelengths, are whole or in order."""
    numbers = []
    for number in map(read_number, names):
        if number is None:
            return
        numbers.append(number)
    if any(number % 1 for number in numbers) and sorted(numbers) not in (numbers, numbers[::-1]):
        raise TableError("The first row holds only numbers. Add a header row that names the columns.")


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _noting(stream: TextIO, taken: list[str]) -> Iterator[str]:
    for line in stream:
        taken.append(line)
        yield line


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(_reader(lines, separator))


def _guess_separator(head: list[str]) -> str:
    """The candidate that cuts the most lines to the width of a header."""
    candidates = list(filter("".join(head).__contains__, _SEPARATORS))
    if candidates == [","]:
        return ","
    fits = {}
    for candidate in candidates:
        rows = _split(head, candidate)
        body = [row for row in rows[find_header(rows) :] if filled(row)]
        width = len(body[0])
        if width > 1 and 2 * len(body) >= sum(filled(row) > 0 for row in rows[:20]) - 8:
            fits[candidate] = sum(len(row) == width for row in body)
    best = [candidate for candidate, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        choices = " and ".join(map(quote, best))
        raise TableError(f"Both {choices} could be the separator. Name one with --separator.")
    return best[0] if best else ","


def _frames(
    first: list[str], stream: TextIO, names: list[str], separator: str, block: int, lines_before: int
) -> Iterator[Block]:
    text = "".join(first) + stream.read(block) + stream.readline()
    rows_before = 0
    while True:
        frame = _plain_block(text, names, separator)
        if frame is None:
            frame, lines = _quoted_block(text, stream, names, separator, lines_before, rows_before)
        else:
            lines = frame.height
        yield Block(frame, '"' in text)
        lines_before += lines
        rows_before += frame.height
        if not (text := stream.read(block) + stream.readline()):
            return


def _plain_block(text: str, names: list[str], separator: str) -> pl.DataFrame | None:
    """polars is several times faster than `csv`, and agrees with it on full rows without quotes."""
    if '"' in text or len(text) < 20_000 or len(names) < 2 or not separator.isascii():
        return None
    try:
        schema = dict.fromkeys(names, pl.String)
        frame = pl.read_csv(
            text.encode(), has_header=False, schema=schema, separator=separator, quote_char=None
        )
    except pl.exceptions.PolarsError:
        return None  # the other reader names the faulty row
    return frame if text.count(separator) == frame.height * (len(names) - 1) else None


def _quoted_block(
    text: str, stream: TextIO, names: list[str], separator: str, lines_before: int, rows_before: int
) -> tuple[pl.DataFrame, int]:
    lines = io.StringIO(text, newline="").readlines()
    # A quoted cell may run on past the block, so the reader can draw on the stream.
    overflow: list[str] = []
    reader = _reader(chain(lines, _noting(stream, overflow)), separator)
    rows: list[list[str]] = []
    width = len(names)
    while (line := reader.line_num) < len(lines):
        try:
            row = next(reader)
            # An open quote swallows the lines after it, so only a well-formed row may span several.
            if reader.line_num > line + 1 or (row[-1:] and row[-1].endswith("\n")):
                spanned = lines[line : reader.line_num] + overflow
                list(_reader(spanned, separator, strict=True))
        except csv.Error as error:
            raise TableError(
                f"Line {lines_before + line + 1} has a quote that is not closed "
                f"at the end of its cell ({error})."
            ) from None
        if len(row) != width:
            if len(row) < 2 and not filled(row):  # an empty line, which is not a row
                continue
            short = len(row) < width - names[::-1].index(_last_named(names))
            if (short and filled(row)) or filled(row[width:]):
                raise TableError(
                    f"Row {rows_before + len(rows) + 1} (line {lines_before + line + 1}) has {len(row)} "
                    f"cells, but the header has {width}. Quote any cell that holds {quote(separator)}, "
                    "or name another separator with --separator."
                )
            row = (row + [""] * width)[:width]
        rows.append(row)
    return rows_to_frame(rows, names), reader.line_num


def _last_named(names: list[str]) -> str:
    return next((name for name in reversed(names) if not name.startswith("Unnamed: ")), names[-1])

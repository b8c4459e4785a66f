"""Which of point and comma a table uses for decimals."""

import re

import polars as pl

from likewise.columns.number import read_quantity
from likewise.errors import TableError, quote

_EITHER_MARK = r"^\D{0,2}[1-9]\d{0,2}[.,]\d{3}\s?[^\d.,\s]{0,6}$"
_MARKED_NUMBER = r"^[^\d.,]{0,2}[\d'\u2019\s]*[.,][\d.,]+([eE][+-]?\d+)?\s?[^\d.,\s]{0,6}$"


def decimal_mark(columns: list[pl.Series], separator: str, *, commas_expected: bool) -> str | None:
    """The mark that these columns' numbers show to be the decimal one; None if they have no marks."""
    cells = pl.concat([pl.Series([], dtype=pl.String), *columns])
    if separator != ";" and not cells.str.contains(",", literal=True).any():
        return "." if separator == "," or cells.str.contains(".", literal=True).any() else None
    cells = cells.filter(cells.str.contains("[.,]"))
    cells = cells.gather_every(len(cells) // 20_000 + 1).str.strip_chars()
    marked = cells.filter(cells.str.contains(_MARKED_NUMBER))
    either = marked.str.contains(_EITHER_MARK)
    clear = marked.filter(~either).gather_every(max(1, len(marked) // 200))
    readable = {mark: sum(read_quantity(cell, mark) is not None for cell in clear) for mark in ".,"}
    unclear = marked.filter(either)
    if readable[","] > readable["."] and separator != ";":
        # Lists such as "1,3" look like decimal commas, and must not turn 2.107 elsewhere into 2107.
        pointed = [column for column in columns if not column.str.contains(",", literal=True).any()]
        unclear = pl.concat([unclear.clear(), *(s.filter(s.str.contains(_EITHER_MARK)) for s in pointed)])
        if not len(unclear):
            return ","
    elif readable["."] != readable[","]:
        return max(readable, key=readable.__getitem__)
    if commas_expected and unclear.str.contains(",").any():
        return ","
    bare_comma = separator != "," and unclear.str.contains(",").any()
    if readable[","] > readable["."] or separator == ";" or bare_comma:
        for cell in unclear.head(1):
            mark = re.sub(r"[^.,]", "", cell)
            raise TableError(
                f"In {quote(cell)}, {quote(mark)} could mark decimals or thousands. "
                "Say which mark is decimal with --decimal . or --decimal ,"
            )
    return "." if len(unclear) else None

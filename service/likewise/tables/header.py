"""Finding the header among a file's first rows, and naming its columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from likewise.columns.number import read_number
from likewise.columns.spelling import find_name, tidy
from likewise.errors import TableError, quote, suggest

_MOST_TITLE_ROWS = 20


def filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The position of the first row that is not a title, a comment or blank."""
    counts = list(map(filled, rows))
    used = [(position, row) for position, row in enumerate(rows) if counts[position]]
    if not used:
        raise TableError("The table is empty: it has no header and no rows.")
    width = Counter(len(row) for _, row in reversed(used)).most_common(1)[0][0]
    fullest = max(counts[position] for position, row in used if len(row) == width)
    for (position, row), (_, following) in pairwise(used[: _MOST_TITLE_ROWS + 1]):
        index_header = len(row) == 2 and not row[0].strip() and not _is_heading(following)
        sparse = filled(row) < fullest and 2 * filled(row) <= fullest and not index_header
        # A survey's questions each span several columns, and the row below repeats itself.
        sparse &= filled(row) < 3 or len(set(following)) >= len(following) - 1 or not _is_heading(following)
        # A narrow row of names above rows of data is a header whose rows have too many cells.
        narrow = len(row) < width and any(_is_heading(later) for _, later in used if len(later) == width)
        comment = row[0].startswith("# ") and _is_heading(following) and len(following) == width
        if not comment and not (sparse and (filled(row) == 1 or len(row) == width)) and not narrow:
            return position
    return used[0][0] if len(used) > _MOST_TITLE_ROWS else used[-1][0]


def _is_heading(row: Sequence[str]) -> bool:
    return filled(row) >= len(row) - 1 and all(read_number(cell) is None for cell in row)


def column_names(cells: Sequence[object]) -> list[str]:
    """Tidy names; one that is empty gets the name that pandas would give it."""
    names = [tidy(str(cell)) or f"Unnamed: {position}" for position, cell in enumerate(cells)]
    for name, count in Counter(names).items():
        if name == "*" or (name[0], name[-1]) == ("^", "$"):  # polars takes these for patterns
            raise TableError(f"A column cannot be named {quote(name)}, nor * or ^...$ at all. Rename it.")
        if count > 1:
            first = names.index(name)
            raise TableError(
                f"Columns {first + 1} and {names.index(name, first + 1) + 1} are both named {quote(name)}. "
                "Give each column a name of its own, in a header row."
            )
    return names


def column_named(wanted: str, names: Sequence[str], purpose: str) -> str:
    """The column that a user means, forgiving case and spacing."""
    if name := find_name(wanted, names):
        return name
    listed = ", ".join(map(quote, names[:30])) + (", ..." if len(names) > 30 else "")
    hint = (
        suggest(wanted, names)
        or f" The columns are {listed}. If those are a title, use --skip-rows; if data, add a header row."
    )
    raise TableError(f"The table has no column {quote(wanted)} ({purpose}).{hint}")


def rows_to_frame(rows: Sequence[Sequence[str]], names: list[str]) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pl.DataFrame(
        {name: pl.Series(cells, dtype=pl.String) for name, cells in zip(names, columns, strict=True)}
    )

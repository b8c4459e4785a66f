"""Rows that stand in a table but are not cases: blanks, rules, more headings, and totals."""

import re

import numpy as np
import polars as pl

from likewise.columns.base import NUMBER_MARKERS
from likewise.columns.spelling import fold
from likewise.columns.units import is_common_unit
from likewise.native.arrays import Bools

_BLANK = r"^[\s\-=_\u2013\u2014]*$"
_TOTALS = re.compile(r"(grand |overall )?totals?|sum|summe|gesamt(summe)?|totale?|totaal")
_MOST_SUBHEADERS = 3
_NUMBER = re.compile(r"-?[\d.,]+")
_FIGURE = re.compile(r"\W{0,3}\d")  # the start of a number, an amount or a date


def blanks_and_headings(frame: pl.DataFrame) -> tuple[Bools, Bools] | None:
    """Rows of nothing but dashes, if that, and the header where joined files repeat it; None if neither."""
    # A lone empty cell is a missing value. Numbers under a name are the quickest to rule out.
    name, cells = (s.cast(pl.Float64, strict=False) for s in (pl.Series(frame.columns[:1]), frame[:, 0]))
    if frame.width == 1 or (name.has_nulls() and not cells.has_nulls()):
        return None
    blank, heading = np.ones((2, frame.height), bool)
    for column in frame.get_columns():
        blank &= column.str.contains(_BLANK).fill_null(True).to_numpy()
        heading &= column.str.strip_chars().str.strip_prefix("\ufeff").eq_missing(column.name).to_numpy()
        if not (blank.any() or heading.any()):
            return None
    return blank, heading


def subheaders(frame: pl.DataFrame) -> int:
    """How many of the first rows go on with the header, as a row of units or a survey's questions do."""
    if frame.width < 2 or frame.height < 4:
        return 0
    if sum(bool(cell and _NUMBER.fullmatch(cell)) for cell in frame.row(0)) > frame.width / 4:  # most tables
        return 0
    for at, cell in enumerate(frame.to_series().head(_MOST_SUBHEADERS), 1):
        if (cell or "").startswith('{"ImportId"'):  # Qualtrics
            return at
    rows = frame.head(max(10, min(200, 20_000 // frame.width))).rows()
    for count in range(min(_MOST_SUBHEADERS, len(rows) - 3), 0, -1):
        if all(_is_subheader(row, rows[count:]) for row in rows[:count]):
            return count
    return 0


def _is_subheader(row: tuple[str | None, ...], below: list[tuple[str | None, ...]]) -> bool:
    over_figures, over_words = [], []
    for at, cell in enumerate(row):
        if (text := fold(cell or "")) in NUMBER_MARKERS:
            continue
        own = [each for other in below if (each := fold(other[at] or "")) not in NUMBER_MARKERS]
        if len(own) >= 2 and sum(bool(_FIGURE.match(each)) for each in own) >= 0.9 * len(own):
            if text in own or re.match(r"[^\w(\[]{0,2}\d(?!/[a-z])|[+-]?inf", text):  # 1/min is a unit
                return False
            over_figures.append(text)
        else:
            over_words.append((text, text in own, 4 * len(set(own)) <= len(own)))
    if sum(text.endswith("response") and not again for text, again, _ in over_words) >= 2:  # SurveyMonkey
        return True
    if any(again for _, again, _ in over_words):
        return False
    # One word among figures may be a slip in a real row, which has to be refused by name.
    strange = any(repetitive for _, _, repetitive in over_words)
    units = not over_words and all(is_common_unit(text.strip("()[]")) for text in over_figures)
    return len(over_figures) >= 2 or (len(over_figures) == 1 and (strange or units))


def totals_label(frame: pl.DataFrame) -> tuple[str, str] | None:
    """The column and cell that name the last row as totals, if its first filled cell does."""
    for series in frame.get_columns() if frame.height else ():
        if (cell := series[-1]) is not None and not (isinstance(cell, str) and not cell):
            named = isinstance(cell, str) and _TOTALS.fullmatch(cell.strip(" :").casefold())
            return (series.name, cell) if named and (series == cell).sum() == 1 else None
    return None

"""Telling text and vectors from other columns, and reading their cells."""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from likewise.columns.text import Text
from likewise.columns.vector import LONGEST_VECTOR, Vector, read_vector
from likewise.columns.wide import WideColumn, hash_of
from likewise.errors import InputError, OptionError, TableError, quote
from likewise.native.arrays import Floats, Ints
from likewise.tables.identifiers import words_of
from likewise.tables.values import clean_cells

_SAMPLE = 500
_FEWEST_TEXTS, _ROWS_A_CATEGORY = 20, 4  # fewer different texts, or ones that repeat so often, are categories
_PERSONAL = re.compile(
    r".*name|addr(ess)?|.*adresse|anschrift|street|direcci[oó]n|e?mail|url|link|id|.*phone"
)
_STREET = (
    r"(?i)^\d+\w?,? \p{L}|\b(street|st|road|rd|avenue|ave|lane|drive|blvd|apt|suite|rue|calle|via)\b[.,]"
    r"|(straße|strasse|str\.|weg|platz) \d"
)
_SPACED = r"\p{L}[\p{L}\p{M}]*(?:[\s.,!?]|$)"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


class WideCells(NamedTuple):
    """A wide column's different cells, by rising hash."""

    hashes: Floats
    cells: list[Any]

    def positions(self, hashes: Floats) -> Ints:
        """A missing cell lies one past the end."""
        return np.searchsorted(self.hashes, hashes)

    def at(self, hashes: Floats) -> list[Any]:
        cells = [*self.cells, None]
        return [cells[position] for position in self.positions(hashes).tolist()]


def read_wide(column: WideColumn, series: pl.Series, row_numbers: Ints) -> tuple[Floats, WideCells]:
    """A training column's own floats, and the cells that they stand for."""
    try:
        cleaned = clean_cells(column, series, row_numbers)
    except InputError as error:
        raise TableError(f"{error} Correct the cell, or leave the column out with --drop.") from None
    values = np.array(list(map(hash_of, cleaned)), np.float64)
    hashes, firsts = np.unique(values, return_index=True)
    known = ~np.isnan(hashes)
    return values, WideCells(hashes[known], [cleaned[row] for row in firsts[known]])


def wide_type(series: pl.Series, markers: list[str], *, text: bool, vector: bool) -> WideColumn | None:
    """The column's type if it is text or vectors. `text` and `vector` say that an option names it so."""
    if not text and (found := _as_vector(series, named=vector)):
        return found
    return Text(name=series.name, markers=markers) if text or _holds_sentences(series) else None


def _as_vector(series: pl.Series, *, named: bool) -> Vector | None:
    """The column's type if it holds lists of numbers, nearly all of one length, or if --vector `named` it."""
    if series.dtype.is_nested() or series.dtype == pl.String:
        sample = series.drop_nulls()[:_SAMPLE]
        lengths = [len(numbers) for numbers in map(read_vector, sample) if numbers is not None]
        length = int(np.bincount(lengths).argmax()) if lengths else 0
        filled = len(sample) if series.dtype.is_nested() else int((sample.str.len_bytes() > 8).sum())
        if 0 < length <= LONGEST_VECTOR and (named or (length > 1 and lengths.count(length) >= 0.8 * filled)):
            return Vector(name=series.name, length=length)
    if named:
        raise OptionError(
            f"--vector needs lists of up to {LONGEST_VECTOR:,} numbers, which {quote(series.name)} lacks."
        )
    return None


def _holds_sentences(series: pl.Series) -> bool:
    """Whether a column is free text, rather than names, addresses or codes."""
    if series.dtype != pl.String or _PERSONAL.fullmatch(words_of(series.name)[-1]):
        return False
    filled = series.drop_nulls()[:100_000]
    texts = filled.unique(maintain_order=True)
    if len(texts) < max(_FEWEST_TEXTS, len(filled) // _ROWS_A_CATEGORY):
        return False
    texts = texts.gather_every(1 + len(texts) // _SAMPLE)
    spaced, unspaced, capitals = (
        int(texts.str.count_matches(pattern).sum()) for pattern in (_SPACED, _UNSPACED, r"\b\p{Lu}")
    )
    words, capitalised = (spaced + unspaced / 2) / len(texts), capitals / max(spaced, 1)
    addresses = int((texts.str.contains(_STREET) & texts.str.contains(r"\d")).sum()) / len(texts)
    return bool(words >= (7 if capitalised > 0.6 else 3) and (addresses < 0.5 or words > 15))

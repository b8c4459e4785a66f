"""Columns whose cells do not fit in one float: text and vectors.

Such a column's own float is a hash of the cell, so that equal rows stay equal. The numbers that the
distance reads are a block of further floats, after those of all the columns.
"""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import xxhash

from likewise.columns.base import Column, Conventions, Parser
from likewise.columns.spelling import Label
from likewise.native.arrays import Floats


class WideColumn(Column):
    ordered = True
    wide = True

    @property
    @abstractmethod
    def width(self) -> int:
        """The floats in its block."""

    @abstractmethod
    def clean(self, cell: Any) -> Any:
        """The cell in its one spelling, or None if it is missing. It raises InputError."""

    @abstractmethod
    def encode(self, cleaned: Sequence[Any]) -> Floats:
        """The block, (cells, width), for cells that are clean."""

    def parser(self, conventions: Conventions | None = None) -> Parser:
        return lambda cell: hash_of(self.clean(cell))

    def show(self, value: float) -> Label | None:
        return None if math.isnan(value) else f"({self.kind})"

    def limits(self, rows: int) -> tuple[float, float]:
        return 0, 1

    def summary(self, known: Floats) -> dict[str, Any]:
        return {}

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "type": self.kind, "typical": None, "missing": self.missing}


def hash_of(cleaned: Any) -> float:
    """From 0 to 1."""
    if cleaned is None:
        return math.nan
    return (xxhash.xxh3_64_intdigest(cleaned.encode() if isinstance(cleaned, str) else cleaned) >> 11) / 2**53


def append_blocks(values: Floats, columns: Sequence[Column], cleaned: Mapping[int, Sequence[Any]]) -> Floats:
    """The columns' own floats, followed by the blocks of the wide ones, whose cells are `cleaned`."""
    blocks = [cast(WideColumn, columns[at]).encode(cells) for at, cells in cleaned.items()]
    return np.hstack([values, *blocks]) if blocks else values


def block_slots(columns: Sequence[Column]) -> dict[int, slice]:
    """Where in a row of `values` each wide column's block lies."""
    slots, start = {}, len(columns)
    for at, column in enumerate(columns):
        if isinstance(column, WideColumn):
            slots[at] = slice(start, start := start + column.width)
    return slots

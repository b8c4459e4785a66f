"""Lists of numbers of one length, such as embeddings."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from likewise.columns.base import NUMBER_MARKERS, is_blank
from likewise.columns.number import LARGEST
from likewise.columns.spelling import fold
from likewise.columns.wide import WideColumn
from likewise.errors import InputError, quote
from likewise.native.arrays import Floats

LONGEST_VECTOR = 4096


class Vector(WideColumn):
    kind: Literal["vector"] = "vector"
    length: int

    @property
    def width(self) -> int:
        return self.length

    def clean(self, cell: Any) -> Floats | None:
        if is_blank(cell) or (
            isinstance(cell, str | float) and len(str(cell)) < 9 and fold(cell) in NUMBER_MARKERS
        ):
            return None
        numbers = read_vector(cell)
        if numbers is None or not (np.abs(numbers) <= LARGEST).all():
            raise self.refusal(f"a list of {self.length} finite numbers", cell)
        if len(numbers) != self.length:
            message = f"{quote(self.name)} must be a list of {self.length} numbers, not of {len(numbers)}."
            raise InputError(message, self.name)
        return numbers

    def encode(self, cleaned: Sequence[Floats | None]) -> Floats:
        blank = np.full(self.length, np.nan)
        return np.array([blank if cell is None else cell for cell in cleaned]).reshape(-1, self.length)

    def example(self) -> list[float]:
        return [0.0] * self.length

    def json_schema(self) -> dict[str, Any]:
        size = {"minItems": self.length, "maxItems": self.length}
        return {"type": ["array", "null"], "items": {"type": "number"}, **size}

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"length": self.length}


def read_vector(cell: Any) -> Floats | None:
    """A list, an array, or one as text: JSON, or with spaces as NumPy prints it. None if it is not one."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(cell, str):
            text = cell.strip()
            if text[:1] + text[-1:] not in ("[]", "{}", "()"):  # PostgreSQL uses braces
                return None
            return np.array(text[1:-1].replace(",", " ").split(), np.float64) + 0.0
        if isinstance(cell, list | tuple) and not set(map(type, cell)).isdisjoint((bool, str)):
            return None
        numbers = np.asarray(cell, np.float64) + 0.0  # adding 0 gives -0.0 the hash of 0.0
        return numbers if numbers.ndim == 1 else None
    return None

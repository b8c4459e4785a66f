"""Categories, held as positions in the list of known ones; one past its end was never seen."""

import math
from collections import Counter
from functools import cache
from typing import Any, Literal

import numpy as np

from likewise.columns.base import CATEGORY_MARKERS, Column, Conventions, Parser, is_blank
from likewise.columns.spelling import SURROGATE, Label, as_json_would, fold, text_of, tidy
from likewise.native.arrays import Floats

MOST_ONE_HOT = 64
_CODE_BASE = 16
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


class Category(Column):
    ordered = False

    kind: Literal["category"] = "category"
    exact: bool = False  # from --exact: case counts, and NA is a category like any other

    def means_missing(self, text: str) -> bool:
        """Whether --na names this text."""
        return as_json_would(fold(text)) in {as_json_would(fold(marker)) for marker in self.markers}

    def parser(self, conventions: Conventions | None = None) -> Parser:
        exact = {text_of(label): float(code) for code, label in enumerate(self.categories)}
        unseen = float(len(self.categories))

        @cache  # most cells are spelt exactly, and never need this
        def folded() -> dict[str, float]:
            spellings = Counter(map(fold, exact))
            flags = [label for label in self.categories if type(label) is bool]
            return (
                dict.fromkeys([""] if self.exact else CATEGORY_MARKERS, math.nan)
                | {str(int(flag)): exact[text_of(flag)] for flag in flags}
                | {
                    as_json_would(label): code
                    for label, code in exact.items()
                    if as_json_would(label) != label
                }
                # Where AAA and Aaa are two categories, aaa is neither.
                | {
                    fold(label): code
                    for label, code in exact.items()
                    if spellings[fold(label)] == 1 and not self.exact
                }
                | {as_json_would(fold(marker)): math.nan for marker in self.markers}
            )

        def parse(cell: Any) -> float:
            if type(cell) is str and cell in exact:
                return exact[cell]
            if is_blank(cell):
                return math.nan
            if isinstance(cell, np.generic):
                cell = cell.item()
            if not isinstance(cell, str | int | float) or cell in (math.inf, -math.inf):
                raise self.refusal("text, a finite number or true/false", cell)
            text = tidy(text_of(cell))
            if text in exact:
                return exact[text]
            if SURROGATE.search(key := text.casefold()):
                raise self.refusal("text without half characters", cell)
            return folded().get(key if key in folded() else as_json_would(key), unseen)

        return parse

    def show(self, value: float) -> Label | None:
        return self.categories[int(value)] if value < len(self.categories) else None

    def json_schema(self) -> dict[str, Any]:
        types = sorted({JSON_TYPES[type(label)] for label in self.categories})
        return {"type": [*types, "null"], "description": "A category."}

    def limits(self, rows: int) -> tuple[float, float]:
        return 0, len(self.categories) - 1

    def summary(self, known: Floats) -> dict[str, Any]:
        return {"typical": float(np.bincount(known.astype(np.int64)).argmax())}

    def default_coordinates(self, codes: Floats) -> Floats:
        """Coordinates of length 1 that tell categories apart, laid out as in CategoryAxes.

        Missing is a category of its own if `codes` has any, else the commonest one. Past MOST_ONE_HOT
        categories, each digit of a category's number in base 16 is one-hot, so that width stays small.
        """
        size = len(self.categories)
        blanks = np.isnan(codes)
        counts = np.bincount(codes[~blanks].astype(np.int64), minlength=size)
        present = np.append(np.flatnonzero(counts), [size + 1] * int(blanks.any())).astype(np.int64)
        ranks = np.arange(len(present))
        if size <= MOST_ONE_HOT:
            table = np.zeros((size + 2, len(present)))
            table[present, ranks] = 1.0
        else:
            digits = len(np.base_repr(len(present) - 1, _CODE_BASE))
            table = np.zeros((size + 2, digits * _CODE_BASE))
            for digit in range(digits):
                table[present, digit * _CODE_BASE + ranks // _CODE_BASE**digit % _CODE_BASE] = 1 / math.sqrt(
                    digits
                )
        if not blanks.any():
            table[-1] = table[counts.argmax()]
        return table

"""Numbers, as programs and people write them."""

import math
import re
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

from likewise.columns.base import Conventions, OrderedColumn, Parser, is_blank
from likewise.columns.spelling import Label, fold

LARGEST = 1e100

_FLAGS = {"false": 0.0, "true": 1.0}
_DECORATION = re.compile(r"^([+-]?)[$€£¥₹] ?| ?[$€£¥₹%]$")
_GAPS = " '\u2019\u00a0\u202f"
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{group}{_GAPS}]\d{{3}})+|(?:{group}\d\d)+{group}\d{{3}}))"
        rf"(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, group in [(".", ","), (",", r"\.")]
}
_TO_PLAIN = {".": str.maketrans("", "", "," + _GAPS), ",": str.maketrans(",", ".", "." + _GAPS)}
_TO_ASCII = {0x2212: "-"} | {0xFF00 + at: chr(0x20 + at) for at in range(1, 0x1A)}  # minus; full-width forms


class Number(OrderedColumn):
    numeric = True

    kind: Literal["number"] = "number"
    unit: str = ""  # what stands beside each number in the training file, such as "kg"
    true_false: bool = False  # an imported 0/1 column, whose cells may be false and true

    @property
    def blank_numbers(self) -> list[float]:
        """The markers that are numbers."""
        numbers = (read_number(each, "," if read_number(each) is None else ".") for each in self.markers)
        return [number for number in numbers if number is not None]

    def parser(self, conventions: Conventions | None = None) -> Parser:
        decimal = (conventions or Conventions()).decimal
        markers = self.blank_texts
        blanks = frozenset(self.blank_numbers)

        def parse(cell: Any) -> float:
            if (
                type(cell) is float and -1e100 < cell < 1e100 and not blanks
            ):  # most cells, in the fewest steps
                return cell
            number = cell
            if type(cell) is not float and type(cell) is not int:
                if is_blank(cell) or (isinstance(cell, str) and cell != "NaN" and fold(cell) in markers):
                    return math.nan
                if self.true_false and isinstance(cell, str | bool | np.bool_) and fold(cell) in _FLAGS:
                    number = _FLAGS[fold(cell)]
                elif isinstance(cell, str):
                    number = read_number(cell.replace(self.unit, ""), decimal)
                elif isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
                    number = float(cell)
                else:
                    number = None
                if number is None:
                    raise self.refusal("a number", cell)
            if abs(number) > LARGEST:  # NaN, which is how Python code says missing, passes
                raise self.refusal("a finite number no larger than 1e100", cell)
            return math.nan if blanks and number in blanks else number

        return parse

    def show(self, value: float) -> Label | None:
        if math.isnan(value):
            return None
        return int(value) if self.whole and value % 1 == 0 and abs(value) < 2**53 else float(value)

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number", "null"]}

    def limits(self, rows: int) -> tuple[float, float]:
        low, high = super().limits(rows)
        return max(low, 0) if self.low is not None and self.low >= 0 else low, high


def read_number(text: str, decimal: str = ".") -> float | None:
    """A number as people write it, such as `-$1,234.50` or `12%`; None if it is not one."""
    text = text.strip().translate(_TO_ASCII)
    if len(text) > 400:
        return None
    text = _DECORATION.sub(r"\1", text)
    if text[:1] == "(" and text[-1:] == ")":  # an accountant's negative
        text = "-" + _DECORATION.sub("", text[1:-1])
    elif text[-1:] == "-":
        text = "-" + text[:-1]
    return float(text.translate(_TO_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(text) else None

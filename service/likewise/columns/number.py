"""Numbers, as programs and people write them."""

import math
import re
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from likewise.columns.base import NUMBER_MARKERS, Conventions, OrderedColumn, Parser, is_blank
from likewise.columns.spelling import Label, fold
from likewise.columns.units import MAGNITUDES, QUANTITY, is_currency, unit_key
from likewise.errors import quote

LARGEST = 1e100

_FLAGS = {"false": 0.0, "true": 1.0}
_GAPS = " '\u2019"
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


class Quantity(NamedTuple):
    number: Decimal
    unit: str  # as written; "" for a bare number
    spaced: bool  # a space sets the unit off


class Number(OrderedColumn):
    numeric = True

    kind: Literal["number"] = "number"
    # How the training file wrote its numbers:
    unit: str = ""  # such as "kg", "$" or "%"
    factors: dict[str, float] = {}  # from --unit: what one of each other unit is in `unit`
    decimal: str = "."
    abbreviated: bool = False  # 5K is 5000
    fraction: bool = False  # 12% is 0.12
    unit_unknown: bool = False  # any currency or percent sign that it had was not recorded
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
            if type(cell) is float and -1e100 < cell < 1e100 and not blanks:  # most cells, in few steps
                return cell
            number = cell
            if type(cell) is not float and type(cell) is not int:
                if is_blank(cell) or (isinstance(cell, str) and cell != "NaN" and fold(cell) in markers):
                    return math.nan
                if self.true_false and isinstance(cell, str | bool | np.bool_) and fold(cell) in _FLAGS:
                    number = _FLAGS[fold(cell)]
                elif isinstance(cell, str):
                    number = self._read(cell, decimal or self._decimal_of(cell))
                elif isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
                    number = float(cell)
                else:
                    raise self.refusal("a number", cell)
            if abs(number) > LARGEST:  # NaN, which is how Python code says missing, passes
                raise self.refusal("a finite number no larger than 1e100", cell)
            return math.nan if blanks and number in blanks else number

        return parse

    def _decimal_of(self, text: str) -> str:
        """Programs write a decimal point, whatever the training file did."""
        if self.decimal == "." or read_quantity(text, ",") is None:
            return "."
        if "." not in text or read_quantity(text, ".") is None or (self.low or 0) >= 1000:
            return ","
        if max(self.high or 0, -(self.low or 0)) >= 1000:
            raise self.refusal("a number whose point cannot be taken for a mark of thousands", text)
        return "."

    def _read(self, text: str, decimal: str) -> float:
        quantity = read_quantity(text, decimal, abbreviated=self.abbreviated)
        if quantity is None:
            if self.unit and lacks_number(text, self.unit):
                return math.nan
            raise self.refusal(self._expected, text)
        number, unit, _ = quantity
        if not unit:
            return float(number)
        key = unit_key(unit)
        if key == "%" and (self.fraction or not self.unit):
            return float(number.scaleb(-2) if self._takes_fraction(number, text) else number)
        if key in self.factors:
            return float(number * Decimal(repr(self.factors[key])))
        if key == unit_key(self.unit) or (is_currency(unit) and not self.unit):
            return float(number)
        raise self.refusal(self._expected, text)

    def _takes_fraction(self, percent: Decimal, text: str) -> bool:
        """Whether 12% is 0.12 here, or 12, where the training file had no percent signs."""
        small = self.low is not None and max(-self.low, self.high or 0) <= 1
        if self.unit_unknown:
            return small and abs(percent) > 2
        if self.fraction or small:
            return True
        if self.low is not None and abs(self.typical) <= 1 and max(-self.low, self.high or 0) < 10:
            raise self.refusal("a plain number, since it could hold fractions or percentages", text)
        return False

    @property
    def _expected(self) -> str:
        return f"a number in {quote(self.unit)}" if self.unit else "a number"

    def show(self, value: float) -> Label | None:
        if math.isnan(value):
            return None
        return int(value) if self.whole and value % 1 == 0 and abs(value) < 2**53 else float(value)

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["number", "null"]} | ({"description": f"In {self.unit}."} if self.unit else {})

    def describe(self) -> dict[str, Any]:
        return super().describe() | ({"unit": self.unit} if self.unit else {})

    def limits(self, rows: int) -> tuple[float, float]:
        low, high = super().limits(rows)
        return max(low, 0) if self.low is not None and self.low >= 0 else low, high


def read_number(text: str, decimal: str = ".") -> float | None:
    """A number as people write it, such as `-$1,234.50` or `12%`; None if it is not one."""
    quantity = read_quantity(text, decimal)
    plain = quantity and (quantity.unit in ("", "%") or is_currency(quantity.unit))
    return float(quantity.number) if quantity and plain else None


def read_quantity(text: str, decimal: str = ".", *, abbreviated: bool = False) -> Quantity | None:
    """A number with its unit, such as `72 kg`. K, M and B multiply money, or anything if `abbreviated`."""
    if len(text) > 400 or not (match := QUANTITY.fullmatch(" ".join(text.translate(_TO_ASCII).split()))):
        return None
    before, after, last = match.group("before", "after", "last")
    if match["gap"] and match["number"][-1] in ".," and after.isalpha():  # 1939, May; 2. Floor
        return None
    money = any(is_currency(unit) for unit in (before, last) if unit)
    power = MAGNITUDES.get(unit_key(after), 0) if after and (money or abbreviated) else 0
    units = [unit for unit in (before, None if power else after, last) if unit]
    digits = match["open"] + match["number"] + match["close"]
    if digits[0] == "(" and digits[-1] == ")":  # an accountant's negative
        digits = "-" + digits[1:-1]
    elif digits[-1] == "-":
        digits = "-" + digits[:-1]
    if len(units) > 1 or not _NUMBER[decimal].fullmatch(digits):
        return None
    digits = digits.translate(_TO_PLAIN[decimal])
    number = Decimal(repr(float(digits))).scaleb(power)  # in tens, so that 1.1K is exactly 1100
    return Quantity(number, units[0] if units else "", bool(match["gap"]))


def lacks_number(text: str, unit: str) -> bool:
    """Whether this is a unit with nothing to go with it, as in `null bhp` or `$ -`."""
    text, unit = fold(text), fold(unit)
    return text.removesuffix(unit).removeprefix(unit).strip() in NUMBER_MARKERS

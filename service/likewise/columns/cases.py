"""Cases as users send them, checked and turned into a `values` array."""

import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from functools import cache
from numbers import Real
from operator import call, itemgetter
from typing import Any

import numpy as np
from numba import float64
from numpy.typing import NDArray

from likewise.columns import cells
from likewise.errors import InputError, quote, suggest
from likewise.native.arrays import Floats
from likewise.native.jit import kernel, reads
from likewise.predict.manifest import Column, DateOrder, Manifest

Parser = Callable[[Any], float]
Cells = Sequence[Any] | NDArray[Any]

_FLAGS = {"false": 0.0, "true": 1.0}
_SURROGATE = re.compile("[\ud800-\udfff]")
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")


def parser_for(column: Column, *, decimal: str = ".", date_order: DateOrder | None = None) -> Parser:
    """A function from one cell to its entry in `values`. It raises InputError."""
    if column.kind == "category":
        return _category_parser(column)
    if column.kind == "date":
        return _date_parser(column, date_order or column.date_order)
    return _number_parser(column, decimal)


def marker_numbers(column: Column) -> list[float]:
    numbers = (
        cells.read_number(marker, "." if cells.read_number(marker) is not None else ",")
        for marker in column.markers
    )
    return [number for number in numbers if number is not None]


def _is_blank(cell: Any) -> bool:
    """None, or one of pandas' blanks, known by name so that pandas is not needed."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def _refusal(column: Column, expected: str, cell: object) -> InputError:
    shown = quote(cell) if isinstance(cell, str | bool | float) else f"this {type(cell).__name__}"
    return InputError(f"{quote(column.name)} must be {expected}, not {shown}.", column.name)


def _number_parser(column: Column, decimal: str) -> Parser:
    markers = cells.NUMBER_MARKERS | set(map(cells.fold, column.markers))
    blanks = frozenset(marker_numbers(column))

    def parse(cell: Any) -> float:
        if type(cell) is float and -1e100 < cell < 1e100 and not blanks:  # most cells, in the fewest steps
            return cell
        number = cell
        if type(cell) is not float and type(cell) is not int:
            if _is_blank(cell) or (isinstance(cell, str) and cell != "NaN" and cells.fold(cell) in markers):
                return math.nan
            if column.true_false and isinstance(cell, str | bool | np.bool_) and cells.fold(cell) in _FLAGS:
                number = _FLAGS[cells.fold(cell)]
            elif isinstance(cell, str):
                number = cells.read_number(cell.replace(column.unit, ""), decimal)
            elif isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
                number = float(cell)
            else:
                number = None
            if number is None:
                raise _refusal(column, "a number", cell)
        if abs(number) > cells.LARGEST:  # NaN, which is how Python code says missing, passes
            raise _refusal(column, "a finite number no larger than 1e100", cell)
        return math.nan if blanks and number in blanks else number

    return parse


def _date_parser(column: Column, order: DateOrder | None) -> Parser:
    markers = cells.NUMBER_MARKERS | set(map(cells.fold, column.markers))

    def parse(cell: Any) -> float:
        if isinstance(cell, date | np.datetime64):
            cell = str(cell)
        if _is_blank(cell) or (isinstance(cell, str | float) and cells.fold(cell) in markers):
            return math.nan
        if isinstance(cell, str) and cells.UNCLEAR_CENTURY.match(cell.strip()):
            raise _refusal(column, "a date with a four-digit year, since the century is unclear", cell)
        orders: list[DateOrder] = [order] if order else ["dmy", "mdy"]
        readings = {cells.read_date(cell, each) for each in orders} if isinstance(cell, str) else set()
        days = [reading for reading in readings if reading is not None]
        if len(days) != 1 or not -719_000 < days[0] < 2_932_896.9:  # the years that can be shown
            clear = "a date whose day and month cannot be confused" if len(days) > 1 else "a date"
            spelling = {"dmy": " or 31/01/2024", "mdy": " or 01/31/2024", None: ""}[order]
            raise _refusal(column, f"{clear}, such as 2024-01-31{spelling}", cell)
        return days[0]

    return parse


def _category_parser(column: Column) -> Parser:
    exact = {cells.text_of(label): float(code) for code, label in enumerate(column.categories)}
    unseen = float(len(column.categories))

    @cache  # most cells are spelt exactly, and never need this
    def folded() -> dict[str, float]:
        return (
            dict.fromkeys(cells.CATEGORY_MARKERS, math.nan)
            | {
                str(int(label)): float(at)
                for at, label in enumerate(column.categories)
                if type(label) is bool
            }
            # JSON does not tell 2.50 from 2.5, or 3.0 from 3.
            | {
                cells.text_of(float(label)): code
                for label, code in exact.items()
                if _FRACTION.fullmatch(label)
            }
            | {cells.fold(label): code for label, code in exact.items()}
            | dict.fromkeys(map(cells.fold, column.markers), math.nan)
        )

    def parse(cell: Any) -> float:
        if type(cell) is str and cell in exact:
            return exact[cell]
        if _is_blank(cell):
            return math.nan
        if isinstance(cell, np.generic):
            cell = cell.item()
        if not isinstance(cell, str | int | float) or cell in (math.inf, -math.inf):
            raise _refusal(column, "text, a finite number or true/false", cell)
        key = cells.fold(cell)
        if _SURROGATE.search(key):
            raise _refusal(column, "text without half characters", cell)
        if key not in folded() and _FRACTION.fullmatch(key):
            key = cells.text_of(float(key))
        return folded().get(key, unseen)

    return parse


class CaseReader:
    """Reads mappings of column name to cell for one model."""

    def __init__(self, manifest: Manifest) -> None:
        self.names = [column.name for column in manifest.columns]
        self.allowed = {*self.names, *manifest.left_out, *manifest.shown, manifest.target.name}
        self.parsers = [parser_for(column) for column in manifest.columns]
        self._pick = itemgetter(*self.names, self.names[0])  # the repeat keeps one column a tuple
        # Numbers in these columns stand for themselves, so they can be copied in bulk.
        self.plain = [column.kind == "number" and not column.markers for column in manifest.columns]
        # The shape of one case, if an array of numbers needs no reading at all.
        self.plain_shape = (1, len(self.names)) if all(self.plain) else None

    def one(self, case: Any) -> Floats:
        """Shape (1, columns)."""
        return np.array([list(map(call, self.parsers, self._cells(case)))], np.float64)

    def many(self, cases: Sequence[Any], first: int = 0) -> Floats:
        """Shape (cases, columns). Errors number the cases from `first`."""
        rows = _each(self._cells, cases, first)
        return self.from_columns(list(zip(*rows, strict=True)) or [()] * len(self.names), first)

    def from_array(self, rows: Any) -> Floats:
        """Rows of cells in the order of the columns."""
        if not isinstance(rows, np.ndarray):
            rows = np.array(rows, dtype=object)
        if rows.ndim != 2 or rows.shape[1] != len(self.names):
            raise InputError(f"Expected an array of shape (rows, {len(self.names)}), got {rows.shape}.")
        if self.plain_shape and len(rows) and (values := _as_numbers(rows)) is not None:
            return values
        return self.from_columns(list(rows.T))

    def from_columns(self, columns: Sequence[Cells], first: int = 0) -> Floats:
        """The cells of each column, all equally many."""
        values = np.empty((len(self.names), len(columns[0])))
        for out, column, parse, plain in zip(values, columns, self.parsers, self.plain, strict=False):
            if plain and (numbers := _as_numbers(column)) is not None:
                out[:] = numbers
            else:
                out[:] = _each(parse, column.tolist() if isinstance(column, np.ndarray) else column, first)
        return np.ascontiguousarray(values.T)

    def _cells(self, case: Any) -> Any:
        if type(case) is not dict and not hasattr(case, "items"):
            raise InputError("A case must be an object of column names and values.", kind="dict_type")
        if type(case) is dict and (len(case) == len(self.names) or case.keys() <= self.allowed):
            try:
                return self._pick(case)
            except KeyError:
                pass
        return self._pick(self.checked(case))

    def checked(self, case: Any) -> dict[str, Any]:
        """The case under the model's own column names, which lack the stray spaces of the training file's."""
        named = {key if key in self.allowed else cells.tidy(str(key)): cell for key, cell in case.items()}
        if len(named) < len(case):
            raise InputError("Two keys name the same column.")
        self._check_names(named)
        return named

    def _check_names(self, case: Mapping[Any, Any]) -> None:
        if not case.keys() <= self.allowed:
            unknown = next(str(key) for key in case if key not in self.allowed)
            hint = suggest(unknown, [name for name in self.names if name not in case] or self.names)
            message = f"{quote(unknown)} is not a column of this model.{hint}"
            raise InputError(message, unknown[:200], kind="extra_forbidden")
        absent = [name for name in self.names if name not in case]
        if absent:
            names = ", ".join(map(quote, absent[:20]))
            message = f"Missing: {names}. Send null for a value that is not known."
            raise InputError(message, absent[0], kind="missing")


def packed(numbers: Cells) -> Floats:
    """Python numbers as a read-only array, several times as quickly as np.array makes one."""
    return np.frombuffer(struct.pack(f"{len(numbers)}d", *numbers))


def _as_numbers(given: Cells) -> Floats | None:
    """The cells as an array, if all are numbers that need no reading."""
    if isinstance(given, np.ndarray) and given.dtype.kind in "fiu":
        numbers = np.ascontiguousarray(given, np.float64)
    elif set(map(type, given)) <= {int, float}:
        try:
            numbers = packed(given)
        except struct.error:  # a whole number beyond float64
            return None
    else:
        return None
    return numbers if _within(numbers.ravel(), cells.LARGEST) else None


def _each(read: Callable[[Any], Any], items: Sequence[Any], first: int) -> list[Any]:
    done: list[Any] = []
    try:
        done.extend(map(read, items))
    except InputError as error:
        raise error.in_row(first + len(done)) from None
    return done


@kernel(reads("float64"), float64)
def _within(values: Floats, limit: float) -> bool:
    beyond = False
    for value in values:
        beyond |= bool(abs(value) > limit)
    return not beyond

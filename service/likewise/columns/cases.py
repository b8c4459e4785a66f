"""Cases as users send them, checked and turned into a `values` array."""

import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import call, itemgetter
from typing import Any, cast

import numpy as np
from numba import float64
from numpy.typing import NDArray

from likewise.columns.base import Column
from likewise.columns.number import LARGEST
from likewise.columns.spelling import tidy
from likewise.columns.wide import WideColumn, append_blocks
from likewise.errors import InputError, quote, suggest
from likewise.native.arrays import Floats
from likewise.native.jit import kernel, reads

Cells = Sequence[Any] | NDArray[Any]


class CaseReader:
    """Reads mappings of column name to cell for one model."""

    def __init__(self, columns: Sequence[Column], ignored: Iterable[str]) -> None:
        self.names = [column.name for column in columns]
        self.allowed = {*self.names, *ignored}
        self.columns = columns
        self.wide = {at: column for at, column in enumerate(columns) if isinstance(column, WideColumn)}
        self.parsers = [column.parser() for column in columns]
        self._pick = itemgetter(*self.names, self.names[0])  # the repeat keeps one column a tuple
        # Numbers in these columns stand for themselves, so they can be copied in bulk.
        self.plain = [column.numeric and not column.markers for column in columns]
        # The shape of one case, if an array of numbers needs no reading at all.
        self.plain_shape = (1, len(self.names)) if all(self.plain) else None

    def one(self, case: Any) -> Floats:
        """Shape (1, columns)."""
        cells = self._cells(case)
        values = np.array([list(map(call, self.parsers, cells))], np.float64)
        return self._with_blocks(values, [[cell] for cell in cells]) if self.wide else values

    def many(self, cases: Sequence[Any], first: int = 0) -> Floats:
        """Shape (cases, columns). Errors number the cases from `first`."""
        if len(cases) == 1:  # several times as quick as by column
            return cast(Floats, read_each(self.one, cases, first)[0])
        rows = read_each(self._cells, cases, first)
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
                out[:] = read_each(
                    parse, column.tolist() if isinstance(column, np.ndarray) else column, first
                )
        return self._with_blocks(np.ascontiguousarray(values.T), columns)

    def _with_blocks(self, values: Floats, cells: Sequence[Cells]) -> Floats:
        cleaned = {at: list(map(column.clean, cells[at])) for at, column in self.wide.items()}
        return append_blocks(values, self.columns, cleaned)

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
        named = {key if key in self.allowed else tidy(str(key)): cell for key, cell in case.items()}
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
    return numbers if _within(numbers.ravel(), LARGEST) else None


def read_each(read: Callable[[Any], Any], items: Sequence[Any], first: int) -> list[Any]:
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

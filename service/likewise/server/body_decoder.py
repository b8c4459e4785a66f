"""Sound JSON bodies decoded by a schema made from the model's columns, with no dict in between.

A body that does not fit gives None. The general reader then accepts it or names its fault.
"""

import re
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import filterfalse, starmap
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from likewise.answering import Cases
from likewise.columns.cases import CaseReader
from likewise.columns.number import LARGEST
from likewise.errors import InputError
from likewise.native.arrays import Floats
from likewise.server.loop_budget import LoopBudget

Row = Sequence[float | None]
_Decode = Callable[[bytes], Any]

_CELL = str | bool | Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)] | float | None
_MISFITS = (msgspec.MsgspecError, InputError, RecursionError, UnicodeError)
_NO_FIELD_NAME = re.compile(r'["\\\x00-\x1f]')  # msgspec's rule

_struct = partial(msgspec.defstruct, forbid_unknown_fields=True, gc=False)


class BodyDecoder:
    def __init__(self, cases: CaseReader, budget: LoopBudget, kept: Sequence[str]) -> None:
        """The `kept` columns are also given as they were sent."""
        self._kept = [(name, at) for at, name in enumerate(_fields(cases)) if name in kept]
        self._width = len(budget.low)
        self._pack = struct.Struct(f"{self._width}d").pack
        self._parsers = [(at, parse) for at, parse in enumerate(cases.parsers) if not cases.plain[at]]
        self._quick = budget.cases > 0
        bounds = list(zip(budget.low.tolist(), budget.high.tolist(), strict=True))
        self._parsed_bounds = [(at, *bounds[at]) for at, _ in self._parsers]
        near, case = _case_type(cases, bounds), _case_type(cases, [(-LARGEST, LARGEST)] * self._width)
        self._single: _Decode = msgspec.json.Decoder(
            _struct("Single", [("features", near), ("id", _CELL, None)])
        ).decode
        self._batch: _Decode = msgspec.json.Decoder(_struct("Batch", [("rows", list[case])])).decode  # type: ignore[valid-type]

    def single(self, body: bytes) -> tuple[Row, Any, Mapping[str, Any]] | None:
        """The row, the `id` and the kept cells. A case fits only within the bounds of the loop's budget."""
        try:
            single = self._single(body)
            row: Any = self._row(single.features)
        except _MISFITS:
            return None
        for at, low, high in self._parsed_bounds:
            if row[at] < low or row[at] > high:
                return None
        return (row, single.id, self._given(single.features) if self._kept else {}) if self._quick else None

    def batch(self, body: bytes) -> Cases | None:
        try:
            rows = self._batch(body).rows
            given = list(map(self._given, rows)) if self._kept else ()
            return Cases(self.stack(list(map(self._row, rows))), given=given)
        except _MISFITS:
            return None

    def stack(self, rows: Sequence[Row]) -> Floats:
        try:
            return np.frombuffer(b"".join(starmap(self._pack, rows))).reshape(-1, self._width)
        except struct.error:  # a None, which NumPy reads as NaN, more slowly
            return np.array(rows, np.float64)

    def _given(self, case: Any) -> dict[str, Any]:
        cells = astuple(case)
        return {name: cells[at] for name, at in self._kept}

    def _row(self, case: Any) -> Row:
        cells = astuple(case)[: self._width]
        if not self._parsers:
            return cells
        row = list(cells)
        for at, parse in self._parsers:
            row[at] = parse(row[at])
        return row


def _fields(cases: CaseReader) -> list[str]:
    """The model's columns in order, then those that it ignores."""
    return [*cases.names, *filterfalse(_NO_FIELD_NAME.search, sorted(cases.allowed.difference(cases.names)))]


def _case_type(cases: CaseReader, bounds: Sequence[tuple[float, float]]) -> Any:
    if cases.wide or any(map(_NO_FIELD_NAME.search, cases.names)):
        return Annotated[str, msgspec.Meta(pattern="(?!)")]  # which nothing fits
    names = {f"cell_{at}": name for at, name in enumerate(_fields(cases))}
    numbers = [Annotated[float, msgspec.Meta(ge=low, le=high)] | None for low, high in bounds]
    kinds: list[Any] = [
        (number if plain else _CELL,) for number, plain in zip(numbers, cases.plain, strict=False)
    ]
    kinds += [(_CELL, None)] * (len(names) - len(kinds))
    fields: list[Any] = [(field, *kind) for field, kind in zip(names, kinds, strict=True)]
    return _struct("Case", fields, rename=names)

"""Sound JSON bodies decoded by a schema made from the model's columns, with no dict in between.

A body that does not fit gives None. The general reader then accepts it or names its fault.
"""

import re
import struct
from collections.abc import Callable, Sequence
from functools import partial
from itertools import starmap
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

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
    def __init__(self, cases: CaseReader, budget: LoopBudget) -> None:
        self._width = len(budget.low)
        self._pack = struct.Struct(f"{self._width}d").pack
        self._parsers = [(at, parse) for at, parse in enumerate(cases.parsers) if not cases.plain[at]]
        self._quick = budget.cases > 0
        bounds = list(zip(budget.low.tolist(), budget.high.tolist(), strict=True))
        self._parsed_bounds = [(at, *bounds[at]) for at, _ in self._parsers]
        near, case = _case_type(cases, bounds), _case_type(cases, [(-LARGEST, LARGEST)] * self._width)
        self._single: _Decode = msgspec.json.Decoder(_struct("Single", [("features", near)])).decode
        self._batch: _Decode = msgspec.json.Decoder(_struct("Batch", [("rows", list[case])])).decode  # type: ignore[valid-type]

    def single(self, body: bytes) -> Row | None:
        """A case fits only within the bounds of the event loop's budget."""
        try:
            row: Any = self._row(self._single(body).features)
        except _MISFITS:
            return None
        for at, low, high in self._parsed_bounds:
            if row[at] < low or row[at] > high:
                return None
        return row if self._quick else None

    def batch(self, body: bytes) -> Floats | None:
        try:
            return self.stack(list(map(self._row, self._batch(body).rows)))
        except _MISFITS:
            return None

    def stack(self, rows: Sequence[Row]) -> Floats:
        try:
            return np.frombuffer(b"".join(starmap(self._pack, rows))).reshape(-1, self._width)
        except struct.error:  # a None, which NumPy reads as NaN, more slowly
            return np.array(rows, np.float64)

    def _row(self, case: Any) -> Row:
        cells = astuple(case)[: self._width]
        if not self._parsers:
            return cells
        row = list(cells)
        for at, parse in self._parsers:
            row[at] = parse(row[at])
        return row


def _case_type(cases: CaseReader, bounds: Sequence[tuple[float, float]]) -> Any:
    """The model's columns in order, then those that it ignores."""
    if cases.wide or any(map(_NO_FIELD_NAME.search, cases.names)):
        return Annotated[str, msgspec.Meta(pattern="(?!)")]  # which nothing fits
    ignored = [name for name in cases.allowed.difference(cases.names) if not _NO_FIELD_NAME.search(name)]
    names = {f"cell_{at}": name for at, name in enumerate([*cases.names, *ignored])}
    numbers = [Annotated[float, msgspec.Meta(ge=low, le=high)] | None for low, high in bounds]
    kinds: list[Any] = [
        (number if plain else _CELL,) for number, plain in zip(numbers, cases.plain, strict=False)
    ]
    kinds += [(_CELL, None)] * len(ignored)
    fields: list[Any] = [(field, *kind) for field, kind in zip(names, kinds, strict=True)]
    return _struct("Case", fields, rename=names)

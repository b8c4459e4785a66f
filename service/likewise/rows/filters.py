"""A request's `where`: which rows may be neighbours."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from likewise.columns.base import Column, Parser, is_blank
from likewise.columns.date import Date
from likewise.columns.number import Number
from likewise.columns.place import EARTH_RADIUS_KM, Place
from likewise.columns.spelling import as_json_would, fold, text_of, tidy
from likewise.errors import InputError, quote, suggest
from likewise.native.arrays import Floats, Ints
from likewise.rows.ranges import Ranges
from likewise.rows.table import RowTable

MOST_VALUES = 1000  # in one column's list

_FORMS = 'a value, a list of values, {"min": ..., "max": ...} or {"same": true}'


class OneOf(NamedTuple):
    """An input column has one of these floats, where None is missing, or one of these new categories."""

    column: int
    values: frozenset[float | None]
    texts: frozenset[str]

    def ranges(self, table: RowTable, columns: Sequence[Column]) -> Ranges:
        new = [len(columns[self.column].categories)] if self.texts else []
        values = np.sort([*new, *(math.nan if each is None else each for each in self.values)]).tolist()
        return _input_ranges(table, self.column, values, values)

    def refined(self, table: RowTable, columns: Sequence[Column], positions: Ints) -> Ints:
        """New categories share one value, so their spelling decides."""
        if not self.texts:
            return positions
        column = columns[self.column]
        new = table.arrays["values"][positions, self.column] == len(column.categories)
        spelt = table.cells(positions[new], table.layout.line(column.name))
        new[new] = [_category_key(column, cell) not in self.texts for cell in spelt]
        return positions.compress(~new)


class Between(NamedTuple):
    column: int
    low: float
    high: float

    def ranges(self, table: RowTable, columns: Sequence[Column]) -> Ranges:
        return _input_ranges(table, self.column, [self.low], [self.high])


class ShownOneOf(NamedTuple):
    name: str
    hashes: frozenset[int]

    def ranges(self, table: RowTable, columns: Sequence[Column]) -> Ranges:
        key, wanted = (self.name, "hash"), sorted(self.hashes)
        hashes = table.derived(key, table.layout.line(self.name), _hash_of, np.int64)
        return Ranges(table, key, hashes, wanted, wanted)


class ShownBetween(NamedTuple):
    name: str
    kind: type[Number] | type[Date]
    low: float
    high: float

    def ranges(self, table: RowTable, columns: Sequence[Column]) -> Ranges:
        key, parse = (self.name, self.kind), self.kind(name=self.name).parser()

        def read(cell: Any) -> float:
            try:
                return parse(cell)
            except InputError:
                return math.inf

        cells = table.derived(key, table.layout.line(self.name), read, np.float64)
        unread = Ranges(table, key, cells, [math.inf], [math.inf]).positions()
        if len(unread) and table.restricted(unread).count:
            wanted = "numbers" if self.kind is Number else "dates whose day and month cannot be confused"
            raise InputError(f"This min or max needs {wanted} in {quote(self.name)}.", "where", self.name)
        return Ranges(table, key, cells, [self.low], [self.high])


class Within(NamedTuple):
    fields: tuple[int, int]
    centre: tuple[float, float]
    km: float

    def ranges(self, table: RowTable, columns: Sequence[Column]) -> Ranges:
        band = math.degrees(self.km / EARTH_RADIUS_KM) + 1e-9  # of latitude; it spares most rows the sines
        return _input_ranges(table, self.fields[0], [self.centre[0] - band], [self.centre[0] + band])

    def refined(self, table: RowTable, columns: Sequence[Column], positions: Ints) -> Ints:
        near, place = (
            table.arrays["values"][positions[:, None], self.fields],
            Place(name="", latitude=0, longitude=1),
        )
        return positions.compress(place.kilometres(np.array([self.centre]), near) <= self.km)


Condition = OneOf | Between | ShownOneOf | ShownBetween | Within
_Relative = Callable[[Floats, Mapping[str, Any]], Condition]


def restricted(table: RowTable, conditions: Sequence[Condition], columns: Sequence[Column]) -> RowTable:
    """With only the rows that meet all of the `conditions`."""
    if not conditions:
        return table
    narrowest, *others = sorted(
        (each.ranges(table, columns) for each in conditions), key=lambda each: each.estimate
    )
    positions = narrowest.positions()
    for ranges in others:
        positions = ranges.among(positions)
    for condition in conditions:
        if isinstance(condition, OneOf | Within):
            positions = condition.refined(table, columns, positions)
    return table.restricted(positions)


def _input_ranges(table: RowTable, column: int, lows: list[float], highs: list[float]) -> Ranges:
    return Ranges(table, column, table.arrays["values"][:, column], lows, highs)


class Filter:
    """A checked `where`. Some of its conditions depend on the case."""

    def __init__(
        self, where: Any, columns: Sequence[Column], places: Sequence[Place], shown: Sequence[str]
    ) -> None:
        if not isinstance(where, Mapping):
            raise InputError("where must be an object of column names and conditions.", "where")
        self._columns, self._shown = columns, shown
        self._inputs = {column.name: at for at, column in enumerate(columns)}
        self._places = {place.name: place for place in places}
        self._fixed: list[Condition] = []
        self._relative: list[_Relative] = []
        self.follows: list[str] = []  # the columns whose value in the case decides which rows are kept
        for name, condition in where.items():
            try:
                self._add(name, condition)
            except InputError as error:
                raise InputError(str(error), "where", str(name)[:200]) from None

    def for_case(self, values: Floats, cells: Mapping[str, Any]) -> tuple[Condition, ...]:
        """`values` is the case's row of floats, and `cells` is the case as it was sent."""
        return (*self._fixed, *(condition(values, cells) for condition in self._relative))

    def _add(self, name: str, condition: Any) -> None:
        known = [*self._inputs, *self._places, *self._shown]
        if name not in known:
            raise InputError(f"{quote(name)} is not an input or --show column.{suggest(str(name), known)}")
        if name in self._places:
            return self._add_place(self._places[name], condition)
        if name in self._inputs and self._columns[self._inputs[name]].wide:
            raise InputError(f"{quote(name)} is a text or a vector, which no filter takes.")
        if not isinstance(condition, Mapping):
            cells = list(condition) if isinstance(condition, list | tuple | set | np.ndarray) else [condition]
            if len(cells) > MOST_VALUES:
                raise InputError(f"A condition lists at most {MOST_VALUES:,} values.")
            self._fixed.append(self._one_of(name, cells))
        elif condition.keys() == {"same"} and condition["same"] is True:
            self.follows.append(name)
            self._relative.append(lambda values, cells: self._same(name, values, cells))
        elif condition and condition.keys() <= {"min", "max"}:
            self._fixed.append(self._between(name, condition))
        else:
            raise InputError(f"The condition on {quote(name)} must be {_FORMS}.")
        return None

    def _add_place(self, place: Place, condition: Any) -> None:
        km = condition.get("within_km") if isinstance(condition, Mapping) and len(condition) == 1 else None
        if not isinstance(km, int | float) or isinstance(km, bool) or not 0 <= km < 1e9:
            raise InputError(f'The condition on {quote(place.name)} must be {{"within_km": a distance}}.')
        fields = place.latitude, place.longitude

        def within(values: Floats, cells: Mapping[str, Any]) -> Condition:
            latitude, longitude = values[list(fields)].tolist()
            if math.isnan(latitude + longitude):
                raise InputError("within_km needs the case's latitude and longitude.", "where", place.name)
            return Within(fields, (latitude, longitude), km)

        self.follows += [self._columns[at].name for at in fields]
        self._relative.append(within)

    def _one_of(self, name: str, cells: Sequence[Any]) -> Condition:
        if name not in self._inputs:
            if any(isinstance(cell, Mapping | list) for cell in cells):
                raise InputError(f"The condition on {quote(name)} must be {_FORMS}.", "where", name)
            return ShownOneOf(name, frozenset(map(_hash_of, cells)))
        at = self._inputs[name]
        return self._input_one_of(at, list(map(self._columns[at].parser(), cells)), cells)

    def _input_one_of(self, at: int, values: list[float], cells: Sequence[Any]) -> Condition:
        column = self._columns[at]
        unseen = math.inf if column.ordered else len(column.categories)
        known = frozenset(None if math.isnan(value) else value for value in values if value != unseen)
        texts = (
            _category_key(column, cell) for value, cell in zip(values, cells, strict=True) if value == unseen
        )
        return OneOf(at, known, frozenset(texts))

    def _same(self, name: str, values: Floats, cells: Mapping[str, Any]) -> Condition:
        if name in self._inputs:
            return self._input_one_of(
                self._inputs[name], [float(values[self._inputs[name]])], [cells.get(name)]
            )
        if name not in cells:
            raise InputError(f"To find the same {quote(name)}, send it among the features.", "where", name)
        return self._one_of(name, [cells[name]])

    def _between(self, name: str, bounds: Mapping[str, Any]) -> Condition:
        if name in self._inputs:
            column = self._columns[self._inputs[name]]
            if not column.ordered:
                raise InputError(f"{quote(name)} has categories, so list those that you want.")
            # A bound of -1 is a number, even where --na makes such a cell missing.
            return Between(
                self._inputs[name], *_limits(column.model_copy(update={"markers": []}).parser(), bounds)
            )
        with suppress(InputError):
            return ShownBetween(name, Number, *_limits(Number(name=name).parser(), bounds))
        return ShownBetween(name, Date, *_limits(Date(name=name).parser(), bounds))


def _limits(parse: Parser, bounds: Mapping[str, Any]) -> tuple[float, float]:
    low, high = (
        parse(bounds[end]) if end in bounds else far for end, far in (("min", -1e300), ("max", 1e300))
    )
    if math.isnan(low + high):
        raise InputError("min and max need a value. Leave one out to set no limit.")
    return low, high


def _category_key(column: Column, cell: Any) -> str:
    return tidy(text_of(cell)) if getattr(column, "exact", False) else as_json_would(fold(cell))


def _hash_of(cell: Any) -> int:
    blank = is_blank(cell) or (isinstance(cell, float) and math.isnan(cell))
    return hash("" if blank else as_json_would(fold(cell)))

"""How an audit column sorts rows into groups. Training fixes that, so that later comparisons line up."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from likewise.columns import AnyColumn
from likewise.columns.base import Parser
from likewise.columns.spelling import text_of
from likewise.errors import InputError
from likewise.native.arrays import Bytes, Floats
from likewise.validation import Record

AUDIT = "audit"  # a version's array, (rows, stored groupings), of codes
OTHER, MISSING = "(other)", "(missing)"
FEWEST_IN_GROUP = 10  # a name or a figure for fewer rows would come close to quoting them


class Grouping(Record):
    """A group's code is its position in `groups`."""

    column: AnyColumn  # reads the cells; it knows only the categories that are groups
    edges: list[float] = []  # of an ordered column: where each band but the first begins
    bands: list[str] = []
    stored: bool = False  # named by --audit, so that each row's group is kept

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def groups(self) -> list[str]:
        return [*(self.bands or [*map(text_of, self.column.categories), OTHER]), MISSING]

    def codes(self, values: Floats) -> Bytes:
        """From the floats that `column` reads."""
        found = np.searchsorted(self.edges, values, "right") if self.bands else values
        return np.where(np.isnan(values), len(self.groups) - 1, found).astype(np.uint8)

    def codes_of(self, groups: Iterable[str | None]) -> Bytes:
        """From groups' names. Those of another version, which this one lacks, are pooled or missing."""
        names = self.groups
        known = {name: code for code, name in enumerate(names)} | {None: len(names) - 1}
        unknown = len(names) - (1 if self.bands else 2)
        return np.array([known.get(name, unknown) for name in groups], np.uint8)

    def held_by(self, codes: Bytes) -> tuple["Grouping", Bytes]:
        """Without the categories that none of these rows is in, and the rows' codes among the rest."""
        if self.bands:
            return self, codes
        held = set(np.unique(codes).tolist())
        labels = [label for code, label in enumerate(self.column.categories) if code in held]
        rest = Grouping(column=self.column.model_copy(update={"categories": labels}), stored=self.stored)
        return rest, rest.codes_of(self.groups)[codes]

    def group_of(self, cell: Any) -> str:
        """Raises InputError."""
        parse, groups = self._reader
        if math.isnan(value := parse(cell)):
            return MISSING
        return groups[bisect_right(self.edges, value) if self.bands else int(value)]

    @cached_property
    def _reader(self) -> tuple[Parser, list[str]]:
        return self.column.parser(), self.groups

    def __getstate__(self) -> dict[Any, Any]:
        """Without the parser, which cannot be pickled."""
        return super().__getstate__() | {
            "__dict__": {name: getattr(self, name) for name in type(self).model_fields}
        }


def stored_groupings(audit: Iterable[Grouping]) -> list[Grouping]:
    """In the order of the AUDIT array's columns."""
    return [grouping for grouping in audit if grouping.stored]


def large_groups(codes: Bytes) -> int:
    """How many groups have enough rows to be compared."""
    return int((np.bincount(codes) >= FEWEST_IN_GROUP).sum())


def groups_of_case(groupings: Iterable[Grouping], case: Mapping[str, Any]) -> dict[str, str]:
    """The case's group in each column that it holds. A cell that cannot be read is passed over."""
    groups = {}
    for grouping in groupings:
        with suppress(KeyError, InputError):
            groups[grouping.name] = grouping.group_of(case[grouping.name])
    return groups

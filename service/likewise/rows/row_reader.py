"""Rows as users send them to be stored, checked and given one spelling."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from likewise.columns.base import Column, is_blank
from likewise.columns.cases import CaseReader, read_each
from likewise.columns.category import Category
from likewise.columns.grouping import Grouping, stored_groupings
from likewise.columns.number import Number
from likewise.columns.spelling import LONGEST_ID, PLAIN_ID, SURROGATE, Label, text_of, tidy
from likewise.columns.target import Target
from likewise.columns.text import LONGEST_TEXT
from likewise.columns.wide import WideColumn
from likewise.errors import InputError, quote, suggest
from likewise.rows.groups import read_groups
from likewise.rows.records import Row
from likewise.rows.table import RowTable

# Texts that JSON holds exactly as written.
PLAIN_CELL = r"^(-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?|true|false)$"

_FIELDS = {"id", "features", "label", "info", "audit"}
_MAPPING = (dict, Mapping)  # the first is tested several times as quickly
_WHOLE = re.compile(PLAIN_ID)


class RowReader:
    def __init__(
        self, cases: CaseReader, target: Target, table: RowTable, audit: Sequence[Grouping] = ()
    ) -> None:
        self._stored = stored_groupings(audit)
        self._cases, self._target, self._table = cases, target, table
        labels: Column = Category(name=target.name, categories=target.classes, markers=target.markers)
        labels = labels if target.classes else target.numbers or Number(name=target.name)
        self._parse_label = labels.parser()
        self._classes = {(type(label), label): float(at) for at, label in enumerate(target.classes)}

    def read(self, records: Sequence[Any]) -> list[Row]:
        """Their row numbers are 0, and so far their ids may be None."""
        if not records:
            return []
        ids, given, labels, infos, groups = zip(*read_each(self._fields, records, 0), strict=True)
        try:
            values = self._cases.many(given)
        except InputError as error:
            position, *rest = error.location
            raise InputError(str(error), position, "features", *rest, kind=error.kind) from None
        seen = set()
        for at, id in enumerate(ids):
            if id in seen:
                raise InputError(f"The id {quote(id)} is given twice.", "id").in_row(at)
            if id is not None:
                seen.add(id)
        columns = [
            self._spelt(column, own, given)
            for column, own in zip(self._cases.columns, values.T, strict=False)
        ]
        features = map(dict, map(zip, repeat(self._cases.names), zip(*columns, strict=True)))
        return list(map(Row, repeat(0), ids, features, labels, infos, groups))

    def target_of(self, label: Any) -> float:
        """A label as in a `targets` array."""
        if type(label) in (str, int, bool) and (type(label), label) in self._classes:
            return self._classes[type(label), label]
        plain = not self._target.classes and type(label) in (int, float)
        try:
            target = (_NUMBER if plain else self._parse_label)(label)
        except InputError as error:
            raise InputError(str(error), "label") from None
        if math.isnan(target):
            raise InputError("A row needs a label.", "label", kind="missing")
        if self._target.classes and target == len(self._target.classes):
            raise InputError(f"{quote(label)} is not a class of this model. Train again to add one.", "label")
        return target

    def _fields(self, record: Any) -> tuple[Any, Any, Label, dict[str, Any], dict[str, str] | None]:
        """The id, the features as given, the label, the info and the groups."""
        if not isinstance(record, _MAPPING) or not isinstance(record.get("features"), _MAPPING):
            raise InputError('A row must be {"id": ..., "features": {...}, "label": ...}.', "features")
        for key in record.keys() - _FIELDS:
            message = f"{quote(key)} is not a field of a row.{suggest(str(key), _FIELDS)}"
            raise InputError(message, str(key)[:200], kind="extra_forbidden")
        features, target = record["features"], self.target_of(record.get("label"))
        label = self._target.classes[int(target)] if self._target.classes else float(target)
        if not features.keys() <= self._cases.allowed:
            features = {tidy(str(name)): cell for name, cell in features.items()}
        groups = read_groups(self._stored, features, record.get("audit") or {}) if self._stored else None
        return self._id(record.get("id")), features, label, self._info(record.get("info"), features), groups

    def _id(self, given: Any) -> int | str | None:
        text = _as_text(given, "id")
        if text is None:
            if self._table.layout.has_id:
                raise InputError("A row needs an id, since the model has --id.", "id", kind="missing")
            return None
        if len(text) > LONGEST_ID:
            raise InputError(f"An id has at most {LONGEST_ID} characters.", "id")
        whole = _WHOLE.match(text)
        if not self._table.layout.has_id and (not whole or text == "0"):
            raise InputError(f"Without --id, an id is a row's number, which {quote(given)} is not.", "id")
        return int(text) if whole and 1 not in self._text_lines else text

    def _info(self, given: Any, features: Mapping[str, Any]) -> dict[str, Any]:
        layout = self._table.layout
        info: dict[str, Any] = {}
        if given is None and not layout.shown:
            return info
        if not isinstance(given := {} if given is None else given, _MAPPING):
            raise InputError("info must be an object of --show columns and values.", "info")
        for name in given.keys() - layout.shown:
            message = f"{quote(name)} is not a --show column of this model.{suggest(str(name), layout.shown)}"
            raise InputError(message, "info", str(name)[:200], kind="extra_forbidden")
        for line, name in enumerate(layout.shown, 2 + layout.has_id + len(layout.features)):
            text = _as_text(given.get(name, features.get(name)), "info", name)
            plain = text and line not in self._text_lines and re.match(PLAIN_CELL, text)
            info[name] = orjson.loads(text) if text and plain else text
        return info

    @cached_property
    def _text_lines(self) -> set[int]:
        """The lines, of the id and the --show columns, in which the version holds even numbers as text."""
        table, layout = self._table, self._table.layout
        first = 2 + layout.has_id + len(layout.features)
        lines = [1] * layout.has_id + list(range(first, first + len(layout.shown)))
        return {line for line in lines if str in map(type, table.cells(table.sample(1000), line))}

    def _spelt(self, column: Column, values: Any, features: Sequence[Any]) -> list[Any]:
        given = (each[column.name] for each in features)
        if isinstance(column, WideColumn):
            return [
                each.tolist() if isinstance(each, np.ndarray) else each for each in map(column.clean, given)
            ]
        if column.numeric and not column.whole and not np.isnan(values).any():  # each shows as itself
            return list(values.tolist())
        cells: list[Label | None] = list(map(column.show, values.tolist()))
        if column.ordered:
            return cells
        new = values == len(column.categories)
        return [
            tidy(_as_text(own, "features", column.name) or "") if is_new else cell
            for cell, own, is_new in zip(cells, given, new.tolist(), strict=True)
        ]


_NUMBER = Number(name="label").parser()


def _as_text(cell: Any, *location: str) -> str | None:
    if type(cell) is int and abs(cell) < 2**64:
        return str(cell)
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    if is_blank(cell) or (isinstance(cell, float) and math.isnan(cell)):
        return None
    if isinstance(cell, Mapping | list | tuple) or SURROGATE.search(text := text_of(cell)):
        raise InputError(f"{quote(location[-1])} must be text or a number.", *location)
    if len(text) > LONGEST_TEXT:
        raise InputError(f"{quote(location[-1])} has over {LONGEST_TEXT:,} characters.", *location)
    return text.strip() or None

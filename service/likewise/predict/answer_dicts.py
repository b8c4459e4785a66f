"""Many answers as plain dicts, equal to their parsed JSON, but made a field at a time.

Copying a dict is several times as quick as parsing one, so a row that many answers list is parsed once.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from operator import attrgetter, setitem
from typing import Any, NamedTuple

import numpy as np

from likewise.native.arrays import Ints
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.warnings import WARNINGS, matches_warning
from likewise.results import Answer, Neighbor, Value, fields_of
from likewise.rows.records import WHOLE

Dicts = list[dict[str, Any]]
_SHARED_KEYS = 30  # the most that CPython shares


class Listed(NamedTuple):
    """The rows that some answers list."""

    rows: Ints  # their positions, once each
    members: Ints  # which of them each neighbour is, answer after answer

    @classmethod
    def of(cls, positions: Ints) -> "Listed":
        return cls(*np.unique(positions.ravel(), return_inverse=True))


def answer_dicts(snapshot: Snapshot, decisions: Decisions, listed: Listed, first: dict[str, Any]) -> Dicts:
    """`first` is the first case's parsed answer, which shows the fields and how many rows are listed.

    No two answers share a dict or a list. A stored cell must not be one.
    """
    count, classes = len(decisions.positions), snapshot.manifest.target.classes
    fields: dict[str, Iterable[Any]] = {
        "neighbors": _neighbors(snapshot, decisions, listed, first["neighbors"]),
        "warnings": _warnings(snapshot, decisions),
        "model": _copies(first["model"], count),
    }
    for name, kind, field in fields_of(Answer, snapshot.manifest.target.task):
        if field.source and name in first:
            array = attrgetter(field.source)(decisions)
            if kind is Value and classes:
                fields[name] = map(classes.__getitem__, array.astype(np.int64).tolist())
            elif kind == dict[str, float]:
                columns = zip(first[name], array.T.tolist(), strict=True)
                fields[name] = _filled(_copies(first[name], count), columns)
            else:
                fields[name] = array.tolist()
    return _filled(_copies(first, count), fields.items())


def _neighbors(snapshot: Snapshot, decisions: Decisions, listed: Listed, first: Dicts) -> Iterable[Dicts]:
    if not (k := len(first)):
        return [[] for _ in range(len(decisions.positions))]
    positions, members = listed
    own, nested = _stored(snapshot, positions, first[0])
    fields: dict[str, Iterable[Any]] = {
        name: map(dict.copy, _picked(dicts, members)) for name, dicts in nested.items()
    }
    for name, kind, field in fields_of(Neighbor, snapshot.manifest.target.task):
        if kind is float and name in first[0]:
            fields[name] = attrgetter(field.source)(decisions)[:, :k].ravel().tolist()
    neighbors = _filled(list(map(dict.copy, _picked(own, members))), fields.items())
    return [neighbors[start : start + k] for start in range(0, len(neighbors), k)]


def _stored(snapshot: Snapshot, positions: Ints, first: dict[str, Any]) -> tuple[Dicts, dict[str, Dicts]]:
    """These rows as neighbours, with their own cells; and the dicts that go inside them, by field."""
    cells, count = snapshot.rows.cells(positions, WHOLE), len(positions)
    width = len(cells) // count
    lines = (cells[line::width] for line in range(width))
    own, nested = _copies(first, count), {}
    for name, kind, _ in fields_of(Neighbor, snapshot.manifest.target.task):
        if isinstance(inner := first.get(name), dict):
            nested[name] = _filled(_copies(inner, count), zip(inner, lines, strict=False))
        elif name in first and kind is not float:
            _filled(own, [(name, next(lines))])
    return own, nested


def _warnings(snapshot: Snapshot, decisions: Decisions) -> list[list[str]]:
    warnings = list(map(list, repeat(snapshot.notes, len(decisions.flags))))
    most, text = matches_warning(snapshot.manifest.settings, snapshot.k)
    for case in np.flatnonzero(decisions.vote.matches > most).tolist():
        warnings[case].append(text)
    cases, columns = flagged = decisions.flags.nonzero()
    for case, column, flag in zip(
        cases.tolist(), columns.tolist(), decisions.flags[flagged].tolist(), strict=True
    ):
        warnings[case].append(WARNINGS[flag].format(snapshot.cases.names[column]))
    return warnings


def _copies(template: dict[str, Any], count: int) -> Dicts:
    compact = _with_shared_keys(tuple(template)).copy()
    compact.update(template.items())
    return list(map(dict.copy, repeat(compact, count)))


@lru_cache(256)
def _with_shared_keys(keys: tuple[str, ...]) -> dict[str, Any]:
    """An object's own dict, which is an ordinary one whose copies share their keys (PEP 412).

    They take under half the memory, which saves time too. CPython trims them as objects are made.
    """
    shape = type("Shape", (), {})
    for _ in range(_SHARED_KEYS):
        own: dict[str, Any] = vars(shape())
        own.update(zip(keys, repeat(None)))
    return own


def _picked(dicts: Dicts, members: Ints) -> Sequence[dict[str, Any]]:
    picked: Dicts = np.array(dicts, object)[members].tolist()
    return picked


def _filled(dicts: Dicts, columns: Iterable[tuple[str, Iterable[Any]]]) -> Dicts:
    """In one pass, and with the loop in C."""
    setting = [map(setitem, dicts, repeat(key), column) for key, column in columns]
    deque(zip(*setting, strict=True), maxlen=0)
    return dicts

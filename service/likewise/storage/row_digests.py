"""Salted hashes, by which a row is recognised without being kept."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from typing import Any

import orjson

from likewise.columns.spelling import text_of
from likewise.predict.snapshot import Snapshot
from likewise.rows.records import Row

_SIZE = 12
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")
_ROWS_AT_ONCE = 10_000

Cells = dict[str, Any]


@lru_cache(16)
def _hasher(salt: bytes, person: bytes) -> blake2b:
    return blake2b(digest_size=_SIZE, key=salt, person=person)


def _hash(text: bytes, salt: bytes, person: bytes = b"") -> bytes:
    hasher = _hasher(salt, person).copy()  # quicker than setting one up
    hasher.update(text)
    return hasher.digest()


def id_key(salt: bytes, row_id: object) -> bytes:
    return _hash(text_of(row_id).encode(), salt, b"id")


def cells_of(row: Row, target: str) -> Cells:
    return {**row.info, **row.features, target: row.label}


def digest(salt: bytes, cells: Cells, names: Sequence[str]) -> bytes:
    """Equal for equal cells in these columns, also if two trainings spell them as 3.0 and "3"."""
    given: Iterable[Any] = map(cells.get, names)
    spelt = [cell + 0.0 if type(cell) is float or type(cell) is int else _spelt(cell) for cell in given]
    return _hash(orjson.dumps(spelt), salt)


def _spelt(cell: Any) -> Any:
    if cell is None or type(cell) is list:
        return cell
    text = text_of(cell).casefold()
    return float(text) + 0.0 if _NUMBER.fullmatch(text) else text


def split_digests(joined: bytes | None) -> list[bytes]:
    return [joined[at : at + _SIZE] for at in range(0, len(joined), _SIZE)] if joined else []


def shared_names(names: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({*names} & {*others}))


def all_rows(snapshot: Snapshot) -> Iterator[Row]:
    """The live rows, by rising number."""
    positions = snapshot.rows.positions()
    for start in range(0, len(positions), _ROWS_AT_ONCE):
        yield from snapshot.rows.get(positions[start : start + _ROWS_AT_ONCE])


def row_at(snapshot: Snapshot, number: int) -> Row | None:
    position = snapshot.rows.at_row(number)
    return None if position is None else snapshot.rows.get([position])[0]


def rows_named(snapshot: Snapshot, ids: Sequence[Any]) -> list[Row | None]:
    """The row with each id. None names no row."""
    given = [at for at, each in enumerate(ids) if each is not None]
    if not given:
        return [None] * len(ids)
    positions = snapshot.rows.find_all([ids[at] for at in given])
    found = dict(
        zip(compress(given, positions >= 0), snapshot.rows.get(positions[positions >= 0]), strict=True)
    )
    return list(map(found.get, range(len(ids))))


def row_named(snapshot: Snapshot, row_id: Any) -> Row | None:
    return rows_named(snapshot, [row_id])[0]

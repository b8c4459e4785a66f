"""The decisions of one model folder, and every statement on them."""

import secrets
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import chain, product
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from likewise.errors import DatabaseUnavailable, DecisionNotFound, ModelError, quote
from likewise.storage.database import Database
from likewise.storage.decision_tables import DecisionTables
from likewise.storage.decisions import (
    DECISIONS,
    NAME,
    TOKEN_LENGTH,
    Decision,
    Entry,
    Layout,
    decode,
    encode,
    id_hash,
    name_of,
    number_at,
    time_of,
)
from likewise.storage.row_log import URL_VARIABLE, RowLog

_AT_ONCE = 500  # rows in one statement
_CLEARANCE = 2000  # more empty rows than fit the pages that SQLite rearranges for one deletion
_WRITE, _OUTCOME, _EXPLANATION = "write", "outcome", "explanation"
_NO_END = 2**62


class DecisionLog:
    """SQLite in the model folder, or PostgreSQL with the `key` of the model. Threads may share it."""

    def __init__(self, place: Path | str, key: str = "") -> None:
        tables = DecisionTables(key)
        self._decisions, self._attachments = tables.decisions, tables.attachments
        self._layout_table = tables.layouts
        self._database, self._file = (
            Database(place, tables.schema),
            place if isinstance(place, Path) else None,
        )
        self._inode: int | None = None
        self._layouts: dict[str, Layout] = {}  # known to be stored
        self.close = self._database.close

    @classmethod
    def beside(cls, rows: RowLog) -> "DecisionLog":
        """Where the row changes of the same folder are."""
        rows.check_place()
        if rows.url and (rows.root / DECISIONS).exists():
            raise ModelError(
                f"{URL_VARIABLE} is set, but the decisions of {rows.root} are in its {DECISIONS}. "
                f"Unset it, or move them with `likewise rows move {rows.root}`."
            )
        return cls(rows.url, rows.key()) if rows.url else cls(rows.root / DECISIONS)

    def exists(self) -> bool:
        if self._file and not self._file.exists():
            return False
        with self._database.reading() as connection:
            return connection is not None

    def append(self, entries: Sequence[Entry]) -> list[str]:
        """Store all or none, and give their names. The first call makes the tables."""
        new = {
            entry.layout.version: entry.layout
            for entry in entries
            if entry.layout.version not in self._layouts
        }
        random = secrets.token_hex(TOKEN_LENGTH // 2 * len(entries))
        tokens = [random[at : at + TOKEN_LENGTH] for at in range(0, len(random), TOKEN_LENGTH)]
        rows = [
            (token, entry.layout.version, 0, *entry[1:]) for token, entry in zip(tokens, entries, strict=True)
        ]
        with self._database.writing(_WRITE) as connection:
            for version in new.keys() - self._read_layouts(connection) if new else ():
                connection.execute(self._layout_table.insert().values(version=version, layout=new[version]))
            numbers = _append(connection, self._decisions, rows)
        self._check_file()
        self._layouts |= new
        return list(map(name_of, numbers, tokens))

    def get(self, name: str) -> Decision:
        if not (found := self.named([name])):
            raise _not_found(name)
        return found[name]

    def named(self, names: Sequence[str]) -> dict[str, Decision]:
        """Those of these decisions that are in the log."""
        numbers = {name: int(parts[1], 16) for name in names if (parts := NAME.fullmatch(name))}
        stored = {each.number: each for each in self._read(list(numbers.values()))}
        return {
            name: stored[number]
            for name, number in numbers.items()
            if number in stored and secrets.compare_digest(stored[number].name, name)
        }

    def newest_of(self, ids: Sequence[str]) -> dict[str, Decision]:
        """The last decision on each of these ids that has one."""
        table, hashes = self._decisions, {id_hash(id): id for id in ids}
        newest = (
            sa.select(sa.func.max(table.c.number))
            .where(table.c.id_hash.in_(hashes))
            .group_by(table.c.id_hash)
        )
        with self._database.reading() as connection:
            numbers = list(connection.scalars(newest)) if connection else []
        return {hashes[id_hash(each.id)]: each for each in self._read(numbers)}

    def page(
        self,
        limit: int,
        *,
        before: int | None = None,
        id: object = None,
        review: bool | None = None,
        has_outcome: bool | None = None,
    ) -> list[Decision]:
        """Newest first. Each query reads one stretch of an index."""
        table = self._decisions
        newest = sa.select(table.c.number).where(table.c.number < (_NO_END if before is None else before))
        newest = newest.order_by(table.c.number.desc()).limit(limit)
        states = [[0, 1] if each is None else [int(each)] for each in (has_outcome, review)]
        if id is None:
            queries = [
                newest.where(table.c.has_outcome == a, table.c.review == b) for a, b in product(*states)
            ]
        else:  # adding 0 keeps the planner to the index of ids
            state = (table.c.has_outcome + 0).in_(states[0]), (table.c.review + 0).in_(states[1])
            queries = [newest.where(table.c.id_hash == id_hash(id), *state)]
        with self._database.reading() as connection:
            numbers = list(chain.from_iterable(map(connection.scalars, queries))) if connection else []
        return self._read(sorted(numbers, reverse=True)[:limit])

    def all(self, before: int | None = None, **filters: Any) -> Iterator[Decision]:
        """As `page`, to the end. No read is long, since one keeps SQLite's log from being emptied."""
        while page := self.page(_AT_ONCE, before=before, **filters):
            yield from page
            before = page[-1].number

    def counts(self) -> dict[tuple[str, str], int]:
        """Decisions by version and month, from the index alone."""
        table, counts = self._decisions, {}
        with self._database.reading() as connection:
            versions = list(self._read_layouts(connection)) if connection else []
        for version in versions:
            own, start = table.c.version == version, 0
            while first := self._scalar(
                sa.select(sa.func.min(table.c.number)).where(own, table.c.number >= start)
            ):
                month = time_of(first).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
                start = number_at((month + timedelta(days=32)).replace(day=1))
                within = sa.select(sa.func.count()).where(own, table.c.number.between(first, start - 1))
                counts[version, f"{month:%Y-%m}"] = self._scalar(within)
        return counts

    def changing_outcomes(self) -> AbstractContextManager[None]:
        """Held from reading an outcome until it, and any row learnt from it, is written or erased."""
        return self._database.locked("outcomes")

    def set_outcomes(self, outcomes: Mapping[int, dict[str, Any]]) -> None:
        """By the decision's number. Each replaces any earlier one."""
        table, attachments = self._decisions, self._attachments
        with self._database.writing(_WRITE) as connection:
            live = table.update().where(table.c.number.in_(outcomes), table.c.token.is_not(None))
            numbers = list(connection.scalars(live.values(has_outcome=1).returning(table.c.number)))
            _empty(
                connection, attachments, attachments.c.decision.in_(numbers), attachments.c.kind == _OUTCOME
            )
            _append(connection, attachments, [(each, _OUTCOME, encode(outcomes[each])) for each in numbers])

    def explanation(self, name: str) -> dict[str, Any] | None:
        content = self._scalar(self._explanation_of(name))
        return decode(zlib.decompress(content)) if content else None

    def keep_explanation(self, name: str, explanation: dict[str, Any]) -> dict[str, Any]:
        """A decision has one for good, so this gives back whichever was kept first."""
        table, content = self._decisions, zlib.compress(encode(explanation))
        with self._database.writing(_WRITE) as connection:
            if earlier := connection.scalar(self._explanation_of(name)):
                return dict(decode(zlib.decompress(earlier)))
            if not connection.scalar(sa.select(table.c.token).where(table.c.number == _number_in(name))):
                raise _not_found(name)
            _append(connection, self._attachments, [(_number_in(name), _EXPLANATION, content)])
        return explanation

    def erase(self, numbers: Sequence[int]) -> None:
        """With their outcomes and notices. On SQLite, no byte of them is left in the folder."""
        for start in range(0, len(numbers), _AT_ONCE):
            part = numbers[start : start + _AT_ONCE]
            with self._database.writing(_WRITE) as connection:
                _empty(connection, self._decisions, self._decisions.c.number.in_(part))
                _empty(connection, self._attachments, self._attachments.c.decision.in_(part))
        self._database.checkpoint(_WRITE)  # even for none: an earlier call may have failed here

    def expire(self, days: float) -> bool:
        """Erase some of the decisions that are older than this. True if more may be left."""
        table, end = self._decisions, number_at(datetime.now(UTC)) - int(days * 86_400e6)
        old = sa.select(table.c.number).where(table.c.number < end, table.c.token.is_not(None))
        with self._database.reading() as connection:
            numbers = (
                list(connection.scalars(old.order_by(table.c.number).limit(10 * _AT_ONCE)))
                if connection
                else []
            )
        if numbers:
            self.erase(numbers)
            with self._database.writing(_WRITE) as connection:
                for each in (table, self._attachments):  # no attachment is older than its decision
                    before = sa.select(each.c.number).where(each.c.number <= numbers[-1])
                    edge = before.order_by(each.c.number.desc()).offset(_CLEARANCE).limit(1).scalar_subquery()
                    connection.execute(each.delete().where(each.c.number < edge))
        return len(numbers) == 10 * _AT_ONCE

    def copy_from(self, other: "DecisionLog") -> int:
        """All or none; what is here already is passed over. Gives the count of the other's decisions."""
        from sqlalchemy.dialects.postgresql import insert

        pairs = zip(
            *((log._layout_table, log._decisions, log._attachments) for log in (other, self)), strict=True
        )
        with other._database.writing(_WRITE) as source, self._database.writing(_WRITE) as target:
            for old, new in pairs:
                for rows in (
                    source.execute(old.select().where(old.c[1].is_not(None))).mappings().partitions(_AT_ONCE)
                ):
                    target.execute(insert(new).on_conflict_do_nothing(), list(map(dict, rows)))
            return int(source.scalar(sa.select(sa.func.count(other._decisions.c.token))) or 0)

    def _read(self, numbers: Sequence[int]) -> list[Decision]:
        """Newest first."""
        table, attachments = self._decisions, self._attachments
        its_outcome = (attachments.c.decision == table.c.number) & (attachments.c.kind == _OUTCOME)
        names = ("number", "token", "version", "request", "answer", "neighbors")
        query = sa.select(*(table.c[name] for name in names), attachments.c.content)
        query = query.outerjoin_from(table, attachments, its_outcome).order_by(table.c.number.desc())
        with self._database.reading() as connection:
            if not connection:
                return []
            found = connection.execute(query.where(table.c.number.in_(numbers)))
            rows: list[Any] = [row for row in found if row.token]
            if not {row.version for row in rows} <= self._layouts.keys():
                self._layouts |= self._read_layouts(connection)
        return [
            Decision._make(
                (
                    *(number, name_of(number, token), self._layouts[version], *decode(request)),
                    *(decode(answer), neighbors, outcome and decode(outcome)),
                )
            )
            for number, token, version, request, answer, neighbors, outcome in rows
        ]

    def _read_layouts(self, connection: sa.Connection) -> dict[str, Layout]:
        rows = connection.execute(self._layout_table.select())
        return {row.version: Layout._make(row.layout) for row in rows}

    def _explanation_of(self, name: str) -> sa.Select[Any]:
        table = self._attachments
        return sa.select(table.c.content).where(
            table.c.decision == _number_in(name), table.c.kind == _EXPLANATION
        )

    def _scalar(self, query: sa.Select[Any]) -> Any:
        with self._database.reading() as connection:
            return connection.scalar(query) if connection else None

    def _check_file(self) -> None:
        """SQLite would go on writing to a file that was deleted."""
        if self._file:
            try:
                inode = self._file.stat().st_ino
            except OSError:
                inode = -1
            self._inode = self._inode or inode
            if inode != self._inode:
                raise DatabaseUnavailable(f"{DECISIONS} was moved or deleted. Put it back, or restart.")


def move_decisions(rows: RowLog) -> int | None:
    """From the folder's SQLite file to PostgreSQL. Gives their count, or None if there is no such file."""
    if not rows.url or not (rows.root / DECISIONS).exists():
        return None
    with (
        closing(DecisionLog(rows.root / DECISIONS)) as old,
        closing(DecisionLog(rows.url, rows.key())) as new,
    ):
        count = new.copy_from(old)
    rows.leave_key()
    for path in rows.root.glob(DECISIONS + "*"):
        path.unlink()
    return count


def _append(connection: sa.Connection, table: sa.Table, rows: Sequence[tuple[Any, ...]]) -> range:
    """Straight to the driver, many rows a statement: each call into SQLite hands the GIL over."""
    cursor = connection.connection.cursor()
    cursor.execute(f"SELECT coalesce(max(number), 0) FROM {table.name}")
    first = max(cursor.fetchall()[0][0] + 1, time.time_ns() // 1000)
    for start in range(0, len(rows), _AT_ONCE):
        part = rows[start : start + _AT_ONCE]
        cells = [cell for number, row in enumerate(part, first + start) for cell in (number, *row)]
        cursor.execute(_insert(table, connection.dialect.name, len(part)), cells)
    return range(first, first + len(rows))


@lru_cache(256)
def _insert(table: sa.Table, dialect: str, rows: int) -> str:
    marks = ",".join(["?" if dialect == "sqlite" else "%s"] * len(table.c))
    return f"INSERT INTO {table.name} VALUES " + ",".join([f"({marks})"] * rows)


def _empty(connection: sa.Connection, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> None:
    connection.execute(table.update().where(*conditions).values(dict.fromkeys(table.c.keys()[1:])))


def _number_in(name: str) -> int:
    return int(name[:-TOKEN_LENGTH], 16)


def _not_found(name: str) -> DecisionNotFound:
    return DecisionNotFound(f"There is no decision {quote(name)}. It was erased or expired, or never made.")

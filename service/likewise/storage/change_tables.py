"""The tables of row changes, and every statement on them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from secrets import token_bytes
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from likewise.storage.changes import Change, Head, VersionRecord
from likewise.storage.database import Database, metadata

_IN_AT_ONCE = 5000

models = sa.Table(
    "likewise_models",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("last_row", sa.BigInteger, nullable=False),
    sa.Column("salt", sa.LargeBinary, nullable=False),
)
versions = sa.Table(
    "likewise_versions",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("id_column", sa.Text),
    sa.Column("names", sa.JSON, nullable=False),
    sa.Column("erased", sa.JSON, nullable=False),
    sa.Column("erased_until", sa.BigInteger, nullable=False),
)
changes = sa.Table(  # after `model`, the fields of a Change, in order
    "likewise_changes",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("version", sa.Text, nullable=False),
    sa.Column("key", sa.LargeBinary, nullable=False),
    sa.Column("row", sa.BigInteger, nullable=False),
    sa.Column("spare_row", sa.BigInteger, nullable=False),
    sa.Column("replaced", sa.LargeBinary),
    sa.Column("content", sa.LargeBinary),
    sa.Column("digest", sa.LargeBinary),
    sa.Column("latest", sa.Boolean, nullable=False),
    *(sa.Index(f"likewise_changes_{name}", name, "model") for name in ("key", "row", "digest")),
)
# PostgreSQL's statistics would keep samples of the rows, erased or not.
sa.event.listen(
    changes,
    "after_create",
    sa.DDL("ALTER TABLE %(table)s ALTER content SET STATISTICS 0").execute_if(dialect="postgresql"),  # type: ignore[no-untyped-call]
)


def _select(table: sa.Table, names: Sequence[str]) -> sa.Select[Any]:
    return sa.select(*(table.c[name] for name in names)).where(table.c.model == sa.bindparam("own"))


def _update(table: sa.Table) -> sa.Update:
    return table.update().where(table.c.model == sa.bindparam("own"))


# Those of every write are built once, which halves its time.
_HEAD = _select(models, Head._fields)
_LOCK_HEAD = _HEAD.with_for_update()
_SET_HEAD = _update(models)
_VERSIONS = _select(versions, ("version", *VersionRecord._fields))
_CHANGES = _select(changes, Change._fields)
_SINCE = _CHANGES.where(changes.c.revision > sa.bindparam("since")).order_by("revision", "position")
_AMONG: sa.BindParameter[Any] = sa.bindparam("among", expanding=True)
_FIND = {name: _CHANGES.where(changes.c[name].in_(_AMONG)) for name in ("key", "row", "digest")}
# These go straight to the driver, since converting each parameter would double the time of a batch.
_MARKS = {"sqlite": "?", "postgresql": "%s"}
_APPEND = "INSERT INTO {table} VALUES ({marks})"
_SUPERSEDE = (
    "UPDATE {table} SET latest = FALSE, digest = NULL{more} WHERE key IN ({marks}) AND model = {mark}"
)


class Transaction:
    """One model's part of the tables."""

    def __init__(self, connection: sa.Connection, model: str) -> None:
        self._connection, self._model = connection, model

    def head(self) -> Head | None:
        found = self._run(_HEAD).first()
        return Head._make(found) if found else None

    def lock_head(self) -> Head:
        """Writers queue here until the commit, so revisions have no gaps and appear in order."""
        while not (found := self._run(_LOCK_HEAD).first()):
            self._insert_if_new(models, revision=0, last_row=0, salt=token_bytes(16))
        return Head._make(found)

    def set_head(self, head: Head) -> None:
        self._run(_SET_HEAD, **head._asdict())

    def versions(self) -> dict[str, VersionRecord]:
        return {row[0]: VersionRecord._make(row[1:]) for row in self._run(_VERSIONS)}

    def set_version(self, version: str, record: VersionRecord) -> None:
        self._insert_if_new(versions, version=version, **record._asdict())
        self._run(_update(versions).where(versions.c.version == version), **record._asdict())

    def since(self, revision: int) -> list[Change]:
        return list(map(Change._make, self._run(_SINCE, since=revision)))

    def latest(self, *, erased: bool) -> list[Change]:
        """The last change of each row that is erased, or of each that is not."""
        kind = changes.c.content.is_(None) if erased else changes.c.content.is_not(None)
        return list(map(Change._make, self._run(_SINCE.where(changes.c.latest, kind), since=0)))

    def find(self, column: str, among: Sequence[Any]) -> list[Change]:
        return [Change._make(row) for part in _parts(among) for row in self._run(_FIND[column], among=part)]

    def supersede(self, keys: Sequence[bytes], *, erase: bool) -> None:
        """Mark the changes so far of these rows as past ones, and perhaps empty them."""
        more = ", content = NULL" if erase else ""
        for part in _parts(keys):
            statement = self._for_driver(_SUPERSEDE, len(part), more=more)
            self._connection.exec_driver_sql(statement, (*part, self._model))

    def append(self, new: Sequence[Change]) -> None:
        if new:
            statement = self._for_driver(_APPEND, len(changes.c))
            self._connection.exec_driver_sql(statement, [(self._model, *change) for change in new])

    def set_spare_row(self, change: Change, number: int) -> None:
        itself = (changes.c.revision == change.revision) & (changes.c.position == change.position)
        self._run(_update(changes).where(itself), spare_row=number)

    def _for_driver(self, statement: str, marks: int, **parts: str) -> str:
        mark = _MARKS[self._connection.dialect.name]
        return statement.format(table=changes.name, mark=mark, marks=", ".join([mark] * marks), **parts)

    def _run(self, statement: sa.Executable, **parameters: Any) -> sa.CursorResult[*tuple[Any, ...]]:
        return self._connection.execute(statement, {"own": self._model, **parameters})

    def _insert_if_new(self, table: sa.Table, **values: Any) -> None:
        dialect: Any = sqlite if self._connection.dialect.name == "sqlite" else postgresql
        self._connection.execute(
            dialect.insert(table).values(model=self._model, **values).on_conflict_do_nothing()
        )


class ChangeTables:
    def __init__(self, place: Path | str, model: str) -> None:
        self._database, self._model = Database(place), model
        self.close = self._database.close

    @contextmanager
    def reading(self) -> Iterator[Transaction | None]:
        with self._database.reading() as connection:
            yield Transaction(connection, self._model) if connection else None

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._database.writing() as connection:
            yield Transaction(connection, self._model)

    def vacuum(self) -> None:
        self._database.vacuum(changes)


def _parts(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _IN_AT_ONCE] for start in range(0, len(items), _IN_AT_ONCE))

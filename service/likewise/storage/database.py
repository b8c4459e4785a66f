"""The database beside a model's versions: connections, transactions and the format number."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from likewise.errors import DatabaseUnavailable, ModelError, OptionError
from likewise.tables.database_url import make_engine, parse_url, reason_for

FORMAT = 1

metadata = sa.MetaData()
_format = sa.Table("likewise_format", metadata, sa.Column("format", sa.Integer, primary_key=True))

_LOCK_SECONDS = 30
_CREATION_LOCK = int.from_bytes(b"likewise")
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "5000", "keepalives_idle": "5"}
_SQLITE_PRAGMAS = (
    # Unlike a write-ahead log, a rollback journal lets a read-only mount read, and keeps no erased row.
    "journal_mode = TRUNCATE",
    "synchronous = FULL",
    "secure_delete = ON",
    "cache_size = -32768",  # KiB; a batch touches the indexes of hashes all over
    "cache_spill = OFF",  # or a large batch would lock readers out from its first page on
)


class Database:
    """SQLite in a file, or PostgreSQL at a URL."""

    def __init__(self, place: Path | str) -> None:
        self._file = place if isinstance(place, Path) else None
        self._has_tables, self._process = False, os.getpid()
        if isinstance(place, Path):
            self._engine = sa.create_engine(
                "sqlite://", creator=lambda: _open_sqlite(place), poolclass=sa.QueuePool
            )
            return
        url = parse_url(place)
        if url.get_backend_name() != "postgresql":
            raise OptionError(
                "LIKEWISE_DATABASE_URL must be a postgresql:// URL. Unset it to use SQLite in the folder."
            )
        url = url.set(query=_POSTGRES_DEFAULTS | dict(url.query))
        self._engine = make_engine(url, pool_pre_ping=True)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection | None]:
        """One unchanging view, or None if nothing was ever written."""
        with self._connect("read") as connection:
            if self._file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection if self._check_tables(connection) else None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends."""
        if not self._has_tables:
            self._create()
        with self._connect("write to") as connection:
            self._begin(connection)
            yield connection
            connection.commit()

    def vacuum(self, table: sa.Table) -> None:
        """Write a table anew, since its free space may hold what was deleted."""
        with self._connect("write to") as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM" if self._file else f"VACUUM FULL {table.name}")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _connect(self, verb: str) -> Iterator[sa.Connection]:
        if self._process != os.getpid():  # connections do not survive a fork
            self._engine.dispose(close=False)
            self._process = os.getpid()
        try:
            with self._engine.connect() as connection:
                yield connection
        except (sa.exc.SQLAlchemyError, OSError) as error:
            reason = reason_for(error, self._engine.url)
            raise DatabaseUnavailable(f"Cannot {verb} the database of row changes: {reason}") from None

    def _begin(self, connection: sa.Connection) -> None:
        # A writer that hangs must not hold the others for ever.
        connection.exec_driver_sql(
            "BEGIN IMMEDIATE"
            if self._file
            else f"SELECT set_config('lock_timeout', '{_LOCK_SECONDS}s', true), "
            f"set_config('idle_in_transaction_session_timeout', '{10 * _LOCK_SECONDS}s', true)"
        )

    def _check_tables(self, connection: sa.Connection) -> bool:
        if not self._has_tables and sa.inspect(connection).has_table(_format.name):
            found = connection.scalar(sa.select(_format.c.format))
            if found is not None and found > FORMAT:
                raise ModelError(
                    f"The database of row changes has format {found}, from a newer Likewise; "
                    f"this one reads up to format {FORMAT}. Upgrade Likewise."
                )
            self._has_tables = found is not None
        return self._has_tables

    def _create(self) -> None:
        if self._file:
            # SQLite would let everyone read it. If this fails, connecting says why.
            with suppress(OSError):
                self._file.touch(0o660, exist_ok=False)
                self._file.chmod(0o660)  # a service may write as another user of the group
        with self._connect("write to") as connection:
            self._begin(connection)
            if not self._file:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_CREATION_LOCK)))
            if not self._check_tables(connection):
                metadata.create_all(connection)
                connection.execute(_format.insert().values(format=FORMAT))
            connection.commit()
        self._has_tables = True


def _open_sqlite(path: Path) -> sqlite3.Connection:
    """A file that may not be written is opened for reading; one that is absent is not made."""
    uri = f"{path.resolve().as_uri()}?mode=rw"
    connection = sqlite3.connect(uri, _LOCK_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    try:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection

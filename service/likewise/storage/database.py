"""The database beside a model's versions: connections, transactions, locks and the format number."""

import os
import sqlite3
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from filelock import FileLock

from likewise.errors import DatabaseUnavailable, ModelError, OptionError
from likewise.tables.database_url import make_engine, parse_url, reason_for

FORMAT = 1

metadata = sa.MetaData()  # of the row changes
_format = sa.Table("likewise_format", sa.MetaData(), sa.Column("format", sa.Integer, primary_key=True))

_LOCK_SECONDS = 30
_CREATION_LOCK = int.from_bytes(b"likewise")
_POSTGRES_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "5000", "keepalives_idle": "5"}
_SQLITE_PRAGMAS = ("synchronous = FULL", "secure_delete = ON")
# Unlike a write-ahead log, a rollback journal lets a read-only mount read, and keeps no erased row.
_ROLLBACK_JOURNAL = (
    "journal_mode = TRUNCATE",
    "cache_size = -32768",  # KiB; a batch touches the indexes of hashes all over
    "cache_spill = OFF",  # or a large batch would lock readers out from its first page on
)
# For constant writing: a commit costs one sync, and readers and the writer never wait for each other.
WRITE_AHEAD_LOG = ("busy_timeout = 5000", "journal_mode = WAL", "journal_size_limit = 16777216")


class Schema(NamedTuple):
    """Tables that are made together, when first written to."""

    subject: str  # as messages name them
    tables: sa.MetaData
    sqlite_pragmas: tuple[str, ...]


_ROW_CHANGES = Schema("row changes", metadata, _ROLLBACK_JOURNAL)


class Database:
    """SQLite in a file, or PostgreSQL at a URL."""

    def __init__(self, place: Path | str, schema: Schema = _ROW_CHANGES) -> None:
        self._file, self._schema = place if isinstance(place, Path) else None, schema
        self._has_tables, self._process = False, os.getpid()
        if isinstance(place, Path):
            self._engine = sa.create_engine(
                "sqlite://", creator=lambda: _open_sqlite(place, schema), poolclass=sa.QueuePool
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
    def writing(self, lock: str | None = None) -> Iterator[sa.Connection]:
        """A transaction that is on disk when the block ends. Those that name one `lock` take turns."""
        self._make_file()
        with self._failing_to("write to"), self._turn(lock), self._connect("write to") as connection:
            if not self._has_tables:
                self._create(connection)
            self._begin(connection, lock)
            yield connection
            connection.commit()

    @contextmanager
    def locked(self, lock: str) -> Iterator[None]:
        """One holder at a time among all who share the database, for work that spans transactions."""
        if self._file:
            with self._failing_to("lock"), self._turn(lock):
                yield
        else:
            with self.writing(lock):
                yield

    def checkpoint(self, lock: str) -> None:
        """Empty SQLite's write-ahead log, which holds pages as they were before an erasure."""
        if self._file and self._has_tables:
            with self._connect("write to") as connection, self._turn(lock):
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise OSError("a long read, such as a backup, keeps erased bytes on disk. Try again.")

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
        with self._failing_to(verb), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def _failing_to(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error, OSError) as error:
            subject, reason = self._schema.subject, reason_for(error, self._engine.url)
            raise DatabaseUnavailable(f"Cannot {verb} the database of {subject}: {reason}") from None

    @contextmanager
    def _turn(self, lock: str | None) -> Iterator[None]:
        """SQLite's own lock is polled at ever longer intervals, so a busy writer would starve the others."""
        if not (lock and self._file):
            yield
        elif sys.platform == "win32":
            with FileLock(f"{self._file}-{lock}", timeout=_LOCK_SECONDS).acquire(poll_interval=0.001):
                yield
        else:
            import fcntl

            file = os.open(f"{self._file}-{lock}", os.O_RDONLY | os.O_CREAT, 0o666)
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield
            finally:
                os.close(file)

    def _begin(self, connection: sa.Connection, lock: str | int | None) -> None:
        if self._file:
            connection.begin()
            connection.connection.cursor().execute("BEGIN IMMEDIATE")
            return
        # A writer that hangs must not hold the others for ever.
        calls = [
            f"set_config('lock_timeout', '{_LOCK_SECONDS}s', true)",
            f"set_config('idle_in_transaction_session_timeout', '{10 * _LOCK_SECONDS}s', true)",
        ]
        if isinstance(lock, str):
            lock = zlib.crc32(f"{min(self._schema.tables.tables)} {lock}".encode())
        connection.exec_driver_sql(
            f"SELECT {', '.join(calls)}" + f", pg_advisory_xact_lock({lock})" * bool(lock)
        )

    def _check_tables(self, connection: sa.Connection) -> bool:
        if not self._has_tables and sa.inspect(connection).has_table(_format.name):
            found = connection.scalar(sa.select(_format.c.format))
            if found is not None and found > FORMAT:
                raise ModelError(
                    f"The database of {self._schema.subject} has format {found}, from a newer Likewise; "
                    f"this one reads up to format {FORMAT}. Upgrade Likewise."
                )
            self._has_tables = sa.inspect(connection).has_table(min(self._schema.tables.tables))
        return self._has_tables

    def _make_file(self) -> None:
        if self._file and not self._has_tables:
            # SQLite would let everyone read it. If this fails, connecting says why.
            with suppress(OSError):
                self._file.touch(0o660, exist_ok=False)
                self._file.chmod(0o660)  # a service may write as another user of the group

    def _create(self, connection: sa.Connection) -> None:
        self._begin(connection, _CREATION_LOCK)
        if not self._check_tables(connection):
            _format.create(connection, checkfirst=True)
            self._schema.tables.create_all(connection)
            if connection.scalar(sa.select(_format.c.format)) is None:
                connection.execute(_format.insert().values(format=FORMAT))
        connection.commit()
        self._has_tables = True


def _open_sqlite(path: Path, schema: Schema) -> sqlite3.Connection:
    """A file that may not be written is opened for reading; one that is absent is not made."""
    uri = f"{path.resolve().as_uri()}?mode=rw"
    connection = sqlite3.connect(uri, _LOCK_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    try:
        for pragma in (*schema.sqlite_pragmas, *_SQLITE_PRAGMAS):
            connection.execute(f"PRAGMA {pragma}")
    except sqlite3.Error:
        connection.close()
        raise
    return connection

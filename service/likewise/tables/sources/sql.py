"""A database's table or query, a batch at a time. No message holds the URL, which may hold a password."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from likewise.columns.spelling import find_name
from likewise.errors import OptionError, TableError, quote, suggest
from likewise.tables.database_url import make_engine, parse_url, reason_for
from likewise.tables.header import column_names
from likewise.tables.sources.base import Source
from likewise.tables.sources.frame import from_cells

_CELLS_A_FRAME = 250_000


class SqlSource(Source):
    def read(self) -> Iterator[pl.DataFrame]:
        if self.options.table and self.options.query:
            raise OptionError("Give --table or --query, not both.")
        url = parse_url(self.data)
        try:
            with _engine(url).connect() as connection:
                connection.execution_options(postgresql_readonly=True)
                yield from self._batches(connection)
        except sa.exc.SQLAlchemyError as error:
            raise TableError(f"Cannot read the database: {reason_for(error, url)}") from None

    def _batches(self, connection: sa.Connection) -> Iterator[pl.DataFrame]:
        streamed = {"stream_results": True, "max_row_buffer": 10_000}
        if self.options.query:  # as it is written: a colon or a percent sign is no placeholder
            result = connection.exec_driver_sql(self.options.query, None, streamed | {"no_parameters": True})
        else:
            result = connection.execute(_select(connection, self.options.table), execution_options=streamed)
        with result:
            names = column_names(list(result.keys()))
            size = max(1, _CELLS_A_FRAME // max(len(names), 1))
            rows = result.fetchmany(size)
            while True:
                columns = zip(*rows, strict=True) if rows else [()] * len(names)
                yield pl.DataFrame(dict(zip(names, map(from_cells, columns), strict=True)))
                if not (rows := result.fetchmany(size)):
                    return


def _engine(url: sa.URL) -> sa.Engine:
    backend, options = url.get_backend_name(), {}
    if backend == "sqlite":
        if not (path := Path(url.database or "")).is_file():
            raise TableError(f"There is no SQLite file {path}. An absolute path follows four slashes.")
        read_only = f"{path.resolve().as_uri()}?mode=ro"
        url = sa.make_url("sqlite://")
        options["creator"] = lambda: sqlite3.connect(read_only, uri=True, check_same_thread=False)
    return make_engine(url, poolclass=sa.NullPool, **options)


def _select(connection: sa.Connection, wanted: str | None) -> sa.Select[Any]:
    """The whole table, in the order of its primary key so that its rows keep their numbers."""
    inspector = sa.inspect(connection)
    schema, dot, name = (wanted or "").partition(".")
    within = schema if dot and schema in inspector.get_schema_names() else None
    known = sorted([*inspector.get_table_names(within), *inspector.get_view_names(within)])
    name = name if within else wanted or ""
    if not (table := find_name(name, known) or (name and inspector.has_table(name, within) and name)):
        problem = f"The database has no table {quote(wanted)}." if wanted else "Give --table or --query."
        listed = ", ".join(map(quote, known[:30])) or "none"
        raise TableError(problem + (suggest(name, known) or f" Its tables are: {listed}."))
    # Cells are taken as the driver gives them, except that SQLite stores true and false as 1 and 0.
    columns: dict[str, sa.ColumnClause[Any]] = {
        each["name"]: sa.column(each["name"], sa.Boolean() if isinstance(each["type"], sa.Boolean) else None)
        for each in inspector.get_columns(table, within)
    }
    key = inspector.get_pk_constraint(table, within)["constrained_columns"]
    return sa.select(sa.table(table, *columns.values(), schema=within)).order_by(
        *map(columns.__getitem__, key)
    )

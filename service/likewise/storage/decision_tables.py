"""The tables of one model's decisions.

When SQLite moves a row between pages it can leave a copy behind, which only writing the whole file anew
would remove. So rows that hold a person's data are never made to move: they are added at the end, never
grow, are erased by emptying them where they lie, and are deleted only far from any row that is not empty.
"""

import re
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from likewise.storage.database import WRITE_AHEAD_LOG, Schema

_CONTENTS = ("request", "answer", "neighbors", "content")


class DecisionTables:
    """In a shared database each model has its own, named after its `key`."""

    def __init__(self, key: str) -> None:
        readable = re.sub(r"[^a-z0-9]+", "_", key.lower())[:20]
        self._suffix = f"_{readable}_{sha256(key.encode()).hexdigest()[:8]}" if key else ""
        self.schema = Schema("decisions", sa.MetaData(), WRITE_AHEAD_LOG)
        self.layouts = self._table(
            "layouts",
            sa.Column("version", sa.Text, primary_key=True),
            sa.Column("layout", sa.JSON, nullable=False),
        )
        self.decisions = decisions = self._table(
            "decisions",
            _number(),
            sa.Column("token", sa.Text),
            sa.Column("version", sa.Text),
            sa.Column("has_outcome", sa.SmallInteger),
            sa.Column("review", sa.SmallInteger),
            sa.Column("id_hash", sa.LargeBinary),
            *(sa.Column(name, sa.LargeBinary) for name in ("request", "answer", "neighbors")),
        )
        self.attachments = self._table(  # what comes after a decision: its outcome, its explanation
            "attachments",
            _number(),
            sa.Column("decision", sa.BigInteger),
            sa.Column("kind", sa.Text),
            sa.Column("content", sa.LargeBinary),
        )
        named = decisions.c.id_hash.is_not(None)
        self._index(decisions, "id_hash", "number", sqlite_where=named, postgresql_where=named)
        self._index(decisions, "has_outcome", "review", "number")
        self._index(decisions, "version", "number")
        self._index(self.attachments, "decision", "kind")

    def _table(self, name: str, *columns: sa.Column[Any]) -> sa.Table:
        table = sa.Table(f"likewise_{name}{self._suffix}", self.schema.tables, *columns)
        for column in set(_CONTENTS).intersection(table.c.keys()):  # PostgreSQL's statistics keep samples
            statement = sa.DDL(f"ALTER TABLE %(table)s ALTER {column} SET STATISTICS 0")  # type: ignore[no-untyped-call]
            sa.event.listen(table, "after_create", statement.execute_if(dialect="postgresql"))
        return table

    def _index(self, table: sa.Table, *names: str, **options: Any) -> None:
        sa.Index(f"{table.name}_{names[0]}", *(table.c[name] for name in names), **options)


def _number() -> sa.Column[int]:
    """The time of writing in microseconds, raised where needed so that each is greater than the last."""
    kind = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # which there is the row's own key
    return sa.Column("number", kind, primary_key=True, autoincrement=False)

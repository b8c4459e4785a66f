"""What the database records of a model's rows."""

from typing import NamedTuple

import orjson

from likewise.predict.manifest import Manifest
from likewise.rows.records import Row


class Head(NamedTuple):
    revision: int
    last_row: int  # the greatest row number ever given out
    salt: bytes  # of every hash


class VersionRecord(NamedTuple):
    """What is needed to read the changes made under a version, which may itself be gone."""

    id_column: str | None
    names: list[str]  # of the inputs, the shown columns and the target
    erased: list[int]  # its row numbers that are known to be erased
    erased_until: int  # the revision up to which that list is whole

    @classmethod
    def of(cls, manifest: Manifest) -> "VersionRecord":
        names = {*(column.name for column in manifest.columns), *manifest.shown, manifest.target.name}
        return cls(manifest.id_column, sorted(names - {manifest.id_column}), [], 0)


class Change(NamedTuple):
    """One row added, corrected or erased."""

    revision: int
    position: int  # in its batch
    time: str
    version: str  # under which it was made
    key: bytes  # the same for all changes of one row: the hash of its id, if the model has --id
    row: int
    spare_row: int  # its number in a version that lacks the row, and may use `row` for another
    replaced: bytes | None  # digests of what the row held before; None if it is new
    content: bytes | None  # JSON. An erasure has none, and takes it from the row's earlier changes too
    digest: bytes | None  # of the content, while that is the latest
    latest: bool = True

    def as_row(self) -> Row:
        return Row(self.row, *orjson.loads(self.content or b""))

"""Holding a table from outside against the database: erased rows that it still has, changes that it lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from likewise.errors import ModelError
from likewise.predict.snapshot import Snapshot
from likewise.rows.records import Row
from likewise.storage import folder
from likewise.storage.apply_changes import Matcher
from likewise.storage.build_snapshot import with_version
from likewise.storage.changes import Change, VersionRecord
from likewise.storage.row_digests import (
    all_rows,
    cells_of,
    digest,
    id_key,
    row_at,
    row_named,
    shared_names,
    split_digests,
)
from likewise.storage.row_log import RowLog

Mark = tuple[tuple[str, ...], bytes]  # column names, and the digest of a row's cells in them


class Erasures:
    """Those in force at one revision, which is the database's latest."""

    def __init__(self, log: RowLog) -> None:
        self._log, self._salt, self.revision = log, b"", 0
        self._changes: list[Change] = []
        self._versions: dict[str, VersionRecord] = {}
        with log.reading() as found:
            if found:
                transaction, head = found
                self._salt, self.revision = head.salt, head.revision
                self._changes, self._versions = transaction.latest(erased=True), transaction.versions()

    def __len__(self) -> int:
        return len(self._changes)

    def needed_columns(self, id_column: str | None) -> set[str]:
        """Those by which rows are recognised in a table with this --id."""
        records = (self._versions[change.version] for change in self._changes)
        return {name for each in records if not _same_ids(each, id_column) for name in each.names}

    def among(self, rows: Iterable[Row], table: VersionRecord, target: str) -> list[int]:
        """The numbers of the erased rows in a table."""
        keys, wanted = set(), defaultdict[Mark, list[Change]](list)
        for change in self._changes:
            if _same_ids(record := self._versions[change.version], table.id_column):
                keys.add(change.key)
                continue
            for each in split_digests(change.replaced):
                wanted[shared_names(record.names, table.names), each].append(change)
        layouts, erased, copies = {names for names, _ in wanted}, set(), defaultdict[Mark, list[int]](list)
        for row in rows if self._changes else ():
            if keys and id_key(self._salt, row.id) in keys:
                erased.add(row.row)
            for names in layouts:
                if (mark := (names, digest(self._salt, cells_of(row, target), names))) in wanted:
                    copies[mark].append(row.row)
        # Equal rows that are still in service stay, so a table that is up to date loses nothing.
        live = _count(self._in_service(), self._salt, copies) if copies else Counter[Mark]()
        used: set[bytes] = set()
        for mark, numbers in copies.items():
            left = [number for number in numbers if number not in erased]
            for change in wanted[mark]:
                if change.key not in used and len(left) > live[mark]:
                    number = change.row if change.row in left else left[0]
                    left.remove(number)
                    erased.add(number)
                    used.add(change.key)
        return sorted(erased)

    def _in_service(self) -> Snapshot | None:
        version = folder.current_version(self._log.root)
        return with_changes(self._log, self._log.root / version) if version else None


def joined(version: Snapshot, log: RowLog) -> Snapshot:
    """A version that was made without the database, set at its revision and with its erased rows marked."""
    erasures, manifest = Erasures(log), version.manifest
    if not erasures.revision:
        return version
    version = with_version(version, revision=erasures.revision)
    if erased := erasures.among(all_rows(version), VersionRecord.of(manifest), manifest.target.name):
        log.mark_erased(version.manifest, erased, erasures.revision)
    return version


def lacking_changes(log: RowLog, new: Snapshot, old: Snapshot) -> int:
    """How many added or corrected rows, as the version in service has them, a new version would undo."""
    with log.reading() as found:
        if not found:
            return 0
        transaction, head = found
        changes = [each for each in transaction.latest(erased=False) if each.revision <= new.revision]
        versions = transaction.versions()
    before, after = VersionRecord.of(old.manifest), VersionRecord.of(new.manifest)
    names, by_id = shared_names(before.names, after.names), _same_ids(before, after.id_column)

    def mark(row: Row | None, snapshot: Snapshot) -> Mark | None:
        return row and (names, digest(head.salt, cells_of(row, snapshot.manifest.target.name), names))

    missing = []
    for change, row in zip(changes, Matcher(old, head.salt, versions).rows_of(changes), strict=True):
        if row and (own := mark(row, old)):
            if by_id:
                if mark(row_named(new, row.id), new) != own == mark(row_named(old, row.id), old):
                    missing.append(own)
            elif mark(row_at(new, change.row), new) != own:
                missing.append(own)
    if by_id or not missing:
        return len(missing)
    # Without ids the row may have moved, and an added copy counts only if there is one more.
    shortfall = _count(old, head.salt, missing) - _count(new, head.salt, missing)
    return (shortfall & Counter(missing)).total()


def _same_ids(record: VersionRecord, id_column: str | None) -> bool:
    return bool(id_column) and record.id_column == id_column


def with_changes(log: RowLog, version: Path) -> Snapshot | None:
    """A version at the latest revision, or None if it is damaged."""
    try:
        snapshot = Snapshot(*folder.open_version(version))
    except ModelError:  # training anew is how a damaged version is mended
        return None
    return log.catch_up(snapshot)


def _count(snapshot: Snapshot | None, salt: bytes, marks: Iterable[Mark]) -> Counter[Mark]:
    if not snapshot:
        return Counter()
    sought, target = set(marks), snapshot.manifest.target.name
    layouts: Sequence[tuple[str, ...]] = list({names for names, _ in sought})
    found = (
        (names, digest(salt, cells_of(row, target), names)) for row in all_rows(snapshot) for names in layouts
    )
    return Counter(mark for mark in found if mark in sought)

"""The changes to a model's rows, which outlive restarts, swaps and rollbacks.

SQLAlchemy is imported only once there is a database, so that a model without one does not pay for it.
"""

import os
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise.errors import ModelError
from likewise.native.garbage_collection import collection_paused
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from likewise.rows.records import Row
from likewise.storage import folder
from likewise.storage.apply_changes import Matcher, last_row_of
from likewise.storage.change_marker import ChangeMarker
from likewise.storage.changes import Head, VersionRecord
from likewise.storage.record_changes import Batch, not_found, receipts, record_versions
from likewise.storage.row_digests import row_named, rows_named

if TYPE_CHECKING:
    from likewise.storage.change_tables import ChangeTables, Transaction

DATABASE = "likewise.db"
DATABASE_KEY = "database-key"  # says that the changes are in PostgreSQL, and under which name
URL_VARIABLE = "LIKEWISE_DATABASE_URL"

Receipts = list[dict[str, Any]]


class RowLog:
    """The database of one model folder. Threads may share it."""

    def __init__(self, root: Path, url: str | None = None) -> None:
        self.root, self.url = root.absolute(), url or os.environ.get(URL_VARIABLE) or None
        self._manifests: dict[str, Manifest] = {}
        self._opened: ChangeTables | None = None
        self._opening = threading.Lock()
        self._owns_name = not self.url  # in a shared database, that has to be shown first

    @classmethod
    def of(cls, path: Path, url: str | None = None) -> "RowLog | None":
        """That of a model folder or of one version's folder; None for a file."""
        if not path.is_dir():
            return None
        is_version = (path / folder.MANIFEST).exists() and not (path / folder.CURRENT).exists()
        beside = path.resolve().parent
        return cls(beside if is_version and (beside / folder.CURRENT).exists() else path, url)

    def exists(self) -> bool:
        return bool(self.url) or (self.root / DATABASE).exists() or (self.root / DATABASE_KEY).exists()

    def revision(self) -> int:
        with self.reading() as found:
            return found[1].revision if found else 0

    def catch_up(self, snapshot: Snapshot, until: int | None = None) -> Snapshot:
        """The snapshot with the changes that it lacks. `until` stops at a revision, but for erasures."""
        with self.reading() as found:
            if not found or _is_current(snapshot, found[1]):
                return snapshot
            transaction, head = found
            changes, versions = transaction.since(snapshot.revision), transaction.versions()
        revision = head.revision if until is None else min(until, head.revision)
        changes = [change for change in changes if change.revision <= revision or not change.content]
        return Matcher(snapshot, head.salt, versions).applied(changes, max(revision, snapshot.revision))

    @collection_paused()
    def put(self, snapshot: Snapshot, records: Sequence[Mapping[str, Any]]) -> tuple[Snapshot, Receipts]:
        """Add or correct rows, all or none."""
        if not (rows := snapshot.read_rows(records)):
            return snapshot, []
        with self._batch(snapshot) as (batch, snapshot):
            rows = batch.put(snapshot, rows)
            snapshot = snapshot.revised(batch.revision, rows, [])
        return snapshot, receipts(rows, batch.revision)

    def erase(self, snapshot: Snapshot, ids: Sequence[int | str]) -> tuple[Snapshot, Receipts]:
        """Erase rows, all or none. With --id, a row that only another version holds counts too."""
        if not ids:
            return snapshot, []
        elsewhere = {}
        if _absent(snapshot, ids):  # sought before taking the lock, since that is slow
            snapshot = self.catch_up(snapshot)
            elsewhere = self._in_other_versions(snapshot, _absent(snapshot, ids))
        with self._batch(snapshot) as (batch, snapshot):
            own: dict[int, Row] = {}
            others: dict[Any, Row] = {}
            for each, row in zip(ids, rows_named(snapshot, ids), strict=True):
                if row:
                    own[row.row] = row
                elif each not in elsewhere:
                    raise not_found(each)
                elif (other := elsewhere[each])[1].id not in others:
                    others[other[1].id] = other[1]
                    batch.erase(other[0], [other[1]])
            batch.erase(snapshot, list(own.values()))
            snapshot = snapshot.revised(batch.revision, [], list(own))
        return snapshot, receipts([*own.values(), *others.values()], batch.revision)

    def erased_rows(self, snapshot: Snapshot) -> list[int]:
        """The numbers of the erased rows that a version, as opened from disk, still holds."""
        manifest = snapshot.manifest
        with self.reading() as found:
            if not found:
                return []
            transaction, head = found
            changes, versions = transaction.since(manifest.revision), transaction.versions()
        numbers = Matcher(snapshot, head.salt, versions).erased_rows(changes)
        if numbers:
            self.mark_erased(manifest, numbers, head.revision)
        return numbers

    def passed_over(self, version: Snapshot) -> int:
        """How many added or corrected rows a version cannot hold, such as those of a class that it lacks."""
        with self.reading() as found:
            if not found:
                return 0
            transaction, head = found
            changes, versions = transaction.latest(erased=False), transaction.versions()
        later = [change for change in changes if change.revision > version.manifest.revision]
        return Matcher(version, head.salt, versions).rows_of(later).count(None)

    def mark_erased(self, manifest: Manifest, numbers: Sequence[int], revision: int) -> None:
        """Record which of a version's rows the erasures up to `revision` mean."""
        with self._writing() as (transaction, _):
            record = transaction.versions().get(manifest.version) or VersionRecord.of(manifest)
            erased, until = sorted({*record.erased, *numbers}), max(record.erased_until, revision)
            transaction.set_version(manifest.version, record._replace(erased=erased, erased_until=until))

    def reserve(self, manifest: Manifest) -> None:
        """Keep a new version's row numbers for it, also from rows that were added while it trained."""
        if not self.exists():
            return
        with self._writing() as (transaction, head):
            last_row = max(head.last_row, manifest.last_row)
            for change in transaction.since(manifest.revision):
                if change.spare_row <= manifest.last_row:
                    transaction.set_spare_row(change, last_row := last_row + 1)
            transaction.set_head(head._replace(last_row=last_row))
            if self.url and self._owns_name:
                record_versions(transaction, [manifest])

    def scrub(self) -> None:
        """Leave nothing of an erased row in the database's free space."""
        if self.revision():
            self._tables().vacuum()

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    @contextmanager
    def reading(self) -> Iterator[tuple["Transaction", Head] | None]:
        """One unchanging view, or None if nothing is recorded of this model."""
        if not self.exists():
            yield None
            return
        with self._tables().reading() as transaction:
            head = transaction.head() if transaction else None
            if transaction and head:
                self._check_owner(transaction)
            yield (transaction, head) if transaction and head else None

    @contextmanager
    def _writing(self) -> Iterator[tuple["Transaction", Head]]:
        with self._tables().writing() as transaction:
            head = transaction.lock_head()
            self._check_owner(transaction)
            yield transaction, head

    @contextmanager
    def _batch(self, snapshot: Snapshot) -> Iterator[tuple[Batch, Snapshot]]:
        with self._writing() as (transaction, head):
            if not _is_current(snapshot, head):
                matcher = Matcher(snapshot, head.salt, transaction.versions())
                revision = max(head.revision, snapshot.revision)
                snapshot = matcher.applied(transaction.since(snapshot.revision), revision)
            head = Head(
                max(head.revision, snapshot.revision), max(head.last_row, last_row_of(snapshot)), head.salt
            )
            batch = Batch(transaction, head, [snapshot.manifest, *self._read_manifests()])
            yield batch, snapshot
            batch.write()
        if self.url:
            self.leave_key()
        ChangeMarker(self.root).advance()

    def _in_other_versions(self, snapshot: Snapshot, ids: Sequence[Any]) -> dict[Any, tuple[Snapshot, Row]]:
        own, found = snapshot.manifest, dict[Any, tuple[Snapshot, Row]]()
        for manifest in self._read_manifests() if ids and own.id_column else ():
            if manifest.version != own.version and manifest.id_column == own.id_column:
                other = self.catch_up(Snapshot(*folder.open_version(self.root / manifest.version)))
                found |= {each: (other, row) for each in ids if (row := row_named(other, each))}
        if missing := [each for each in ids if each not in found]:
            raise not_found(missing[0])
        return found

    def _read_manifests(self) -> list[Manifest]:
        known = {}
        for path in folder.version_folders(self.root) if self.root.is_dir() else ():
            with suppress(ModelError):  # a damaged version cannot be served
                known[path.name] = self._manifests.get(path.name) or _read_manifest(path)
        self._manifests = known
        return list(known.values())

    def _tables(self) -> "ChangeTables":
        with self._opening:
            if not self._opened:
                from likewise.storage.change_tables import ChangeTables

                self.check_place()
                self._opened = ChangeTables(self.url or self.root / DATABASE, self.key() if self.url else "")
                weakref.finalize(self, self._opened.close)
            return self._opened

    def check_place(self) -> None:
        """Reading the wrong database would bring erased rows back."""
        if self.url and (self.root / DATABASE).exists():
            raise ModelError(
                f"{URL_VARIABLE} is set, but the row changes of {self.root} are in its {DATABASE}. "
                f"Unset it, or move them with `likewise rows move {self.root}`."
            )
        if not self.url and (self.root / DATABASE_KEY).exists():
            raise ModelError(f"The row changes of {self.root} are in PostgreSQL. Set {URL_VARIABLE}.")

    def _check_owner(self, transaction: "Transaction") -> None:
        """Another model may have this one's name. The name is ours if it goes with one of our versions."""
        if self._owns_name or not (recorded := transaction.versions()):
            return
        ours = any(each.version in recorded for each in self._own_manifests())
        if not ours and not (self.root / DATABASE_KEY).exists():
            raise ModelError(
                f"PostgreSQL holds records of a model named {self.key()!r}, but none of its versions is in "
                f"{self.root}. If this is that model, write that name to {self.root / DATABASE_KEY}. "
                "If it is another, write a name of its own there."
            )
        self._owns_name = True

    def _own_manifests(self) -> list[Manifest]:
        alone = (self.root / folder.MANIFEST).exists()
        return [folder.read_manifest(self.root)] if alone else self._read_manifests()

    def key(self) -> str:
        """The model's name in a shared database. It is the same wherever the folder is mounted."""
        with suppress(FileNotFoundError):
            return (self.root / DATABASE_KEY).read_text("utf-8").strip()
        oldest = min(self._own_manifests(), key=lambda each: each.created, default=None)
        return oldest.name if oldest else self.root.resolve().name

    def leave_key(self) -> None:
        """Claim the name in the shared database, and note it in the folder."""
        if not self._owns_name and not (self.root / DATABASE).exists():  # a move makes its own claim
            with self._writing() as (transaction, _):
                record_versions(transaction, self._own_manifests())
            self._owns_name = True
        if not (self.root / DATABASE_KEY).exists():
            with suppress(OSError):  # the folder may be read-only
                partial = self.root / f".{DATABASE_KEY}-{os.getpid()}-{threading.get_ident()}"
                try:
                    partial.write_text(f"{self.key()}\n", "utf-8")
                    partial.replace(self.root / DATABASE_KEY)
                finally:
                    partial.unlink(missing_ok=True)

    def move_to_url(self) -> int:
        """Move the changes from the folder's SQLite file to PostgreSQL. Returns how many there were."""
        from likewise.storage.change_tables import ChangeTables

        if not self.url or not (self.root / DATABASE).exists():
            raise ModelError(f"Moving needs {URL_VARIABLE}, and a {DATABASE} in {self.root}.")
        source, target = ChangeTables(self.root / DATABASE, ""), ChangeTables(self.url, self.key())
        try:
            with source.writing() as old, target.writing() as new:
                head, there, changes = old.lock_head(), new.lock_head(), old.since(0)
                if there.revision and there != head:  # equal if an earlier move was cut short
                    raise ModelError(f"PostgreSQL already holds changes of a model named {self.key()!r}.")
                self._check_owner(new)
                new.append([] if there.revision else changes)
                for version, record in old.versions().items():
                    new.set_version(version, record)
                new.set_head(head)
        finally:
            source.close()
            target.close()
        self.leave_key()
        for path in self.root.glob(DATABASE + "*"):
            path.unlink()
        return len(changes)


def _read_manifest(version: Path) -> Manifest:
    manifest = folder.read_manifest(version)
    if manifest.last_row:
        return manifest
    return manifest.model_copy(update={"last_row": last_row_of(Snapshot(*folder.open_version(version)))})


def _absent(snapshot: Snapshot, ids: Sequence[Any]) -> list[Any]:
    return list(compress(ids, snapshot.rows.find_all(ids) < 0))


def _is_current(snapshot: Snapshot, head: Head) -> bool:
    """A version as opened from disk never is, since some of its own rows may be marked as erased."""
    return snapshot.manifest.revision < snapshot.revision >= head.revision

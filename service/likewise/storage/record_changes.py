"""From a caller's rows and ids to the changes that the database records."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from likewise.errors import RowNotFound, quote
from likewise.predict.manifest import Manifest, timestamp
from likewise.predict.snapshot import Snapshot
from likewise.rows.groups import with_kept_groups
from likewise.rows.records import Row
from likewise.storage.apply_changes import last_row_of, numbered
from likewise.storage.changes import Change, Head, VersionRecord
from likewise.storage.row_digests import (
    cells_of,
    digest,
    id_key,
    row_at,
    rows_named,
    shared_names,
    split_digests,
)

if TYPE_CHECKING:
    from likewise.storage.change_tables import Transaction

_MOST_COLUMNS_TO_VARY = 100


def placed(snapshot: Snapshot, rows: Sequence[Row], last_row: int) -> list[tuple[Row, Row | None]]:
    """Each row with its number, beside the row that it corrects. New numbers follow `last_row`."""
    new, olds = [], rows_named(snapshot, [row.id for row in rows])
    for row, old in zip(rows, olds, strict=True):
        if not old and row.id is not None and not snapshot.manifest.id_column:
            raise RowNotFound(f"There is no row {quote(row.id)}. Without --id, send a new row with no id.")
        last_row += not old
        new.append(numbered(row, old.row if old else last_row, snapshot))
    return list(zip(with_kept_groups(new, snapshot.manifest.audit, snapshot.rows), olds, strict=True))


def not_found(row_id: object) -> RowNotFound:
    return RowNotFound(f"No row has the id {quote(row_id)}. It was erased, or was never there.")


def receipts(rows: Iterable[Row], revision: int) -> list[dict[str, Any]]:
    return [{"id": row.id, "row": row.row, "revision": revision} for row in rows]


def put_in_memory(snapshot: Snapshot, records: Sequence[Any]) -> tuple[Snapshot, list[dict[str, Any]]]:
    """As `RowLog.put`, for a model that has no folder."""
    last_row = max(last_row_of(snapshot), int(snapshot.row_numbers.max()))
    rows = [row for row, _ in placed(snapshot, snapshot.read_rows(records), last_row)]
    revision = snapshot.revision + bool(rows)
    return snapshot.revised(revision, rows, []), receipts(rows, revision)


def erase_in_memory(snapshot: Snapshot, ids: Sequence[Any]) -> tuple[Snapshot, list[dict[str, Any]]]:
    if None in (found := rows_named(snapshot, ids)):
        raise not_found(ids[found.index(None)])
    rows, revision = {row.row: row for row in found if row}, snapshot.revision + bool(ids)
    return snapshot.revised(revision, [], list(rows)), receipts(rows.values(), revision)


def record_versions(transaction: "Transaction", manifests: Iterable[Manifest]) -> dict[str, VersionRecord]:
    """Gives all recorded versions, which then include these."""
    versions = transaction.versions()
    for manifest in manifests:
        if manifest.version not in versions:
            versions[manifest.version] = VersionRecord.of(manifest)
            transaction.set_version(manifest.version, versions[manifest.version])
    return versions


class Batch:
    """One revision in the making, under the database's lock."""

    def __init__(self, transaction: "Transaction", head: Head, manifests: Sequence[Manifest]) -> None:
        """`manifests` are those of all versions that may have to apply it."""
        self._transaction, self._salt, self._manifests = transaction, head.salt, manifests
        self.revision = max(head.revision, *(each.revision for each in manifests)) + 1
        self._last_row = max(head.last_row, *(each.last_row for each in manifests))
        self._versions = transaction.versions()
        self._time = timestamp()
        self._changes: list[Change] = []

    def put(self, snapshot: Snapshot, rows: Sequence[Row]) -> list[Row]:
        manifest = snapshot.manifest
        own, layouts = self._layouts(manifest)
        pairs = placed(snapshot, rows, self._last_row)
        self._last_row += sum(not old for _, old in pairs)
        replaced = {old.row: self._digests(old, manifest, layouts) for _, old in pairs if old}
        others = any(each.version != manifest.version for each in self._manifests)
        if manifest.id_column:
            keys = {row.row: id_key(self._salt, row.id) for row, _ in pairs}
        else:
            keys = self._earlier_keys(snapshot, [old for _, old in pairs if old], replaced)
        self._transaction.supersede(list(keys.values()), erase=False)
        target, revision, version = manifest.target.name, self.revision, manifest.version
        for position, (row, old) in enumerate(pairs, len(self._changes)):
            number = spare = row.row
            if old and others:
                spare = self._last_row = self._last_row + 1
            key, before = keys.get(number) or self._new_key(number), old and b"".join(replaced[number])
            content, mark = msgspec.json.encode(row[1:]), digest(self._salt, cells_of(row, target), own)
            self._changes.append(
                Change(revision, position, self._time, version, key, number, spare, before, content, mark)
            )
        return [row for row, _ in pairs]

    def erase(self, snapshot: Snapshot, rows: Sequence[Row]) -> None:
        manifest = snapshot.manifest
        own, layouts = self._layouts(manifest)
        if 2 < len(own) <= _MOST_COLUMNS_TO_VARY:  # a later file may lack a column
            layouts += [(*own[:at], *own[at + 1 :]) for at in range(len(own))]
        replaced = {row.row: self._digests(row, manifest, layouts) for row in rows}
        earlier = self._earlier_keys(snapshot, rows, replaced)
        keys = {
            row.row: id_key(self._salt, row.id)
            if manifest.id_column
            else earlier.get(row.row) or self._new_key(row.row)
            for row in rows
        }
        # A stale file holds the row as it was before any correction.
        numbers = {key: number for number, key in (*earlier.items(), *keys.items())}
        for change in self._transaction.find("key", list(numbers)):
            replaced[numbers[change.key]] += split_digests(change.replaced)
        self._transaction.supersede(list(numbers), erase=True)
        revision, version = self.revision, manifest.version
        for position, (number, key) in enumerate(keys.items(), len(self._changes)):
            before = b"".join(dict.fromkeys(replaced[number]))
            self._changes.append(
                Change(revision, position, self._time, version, key, number, number, before, None, None)
            )

    def write(self) -> None:
        self._transaction.append(self._changes)
        self._transaction.set_head(Head(self.revision, self._last_row, self._salt))

    def _new_key(self, number: int) -> bytes:
        return self.revision.to_bytes(6) + number.to_bytes(6)

    def _layouts(self, manifest: Manifest) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
        """A version's columns, and those that it shares with each version, itself included."""
        if manifest.version not in self._versions:
            self._versions = record_versions(self._transaction, [manifest, *self._manifests])
        own = self._versions[manifest.version].names
        records = [*self._versions.values(), *map(VersionRecord.of, self._manifests)]
        return tuple(own), sorted({shared_names(own, each.names) for each in records})

    def _digests(self, row: Row, manifest: Manifest, layouts: Iterable[Sequence[str]]) -> list[bytes]:
        cells = cells_of(row, manifest.target.name)
        return [digest(self._salt, cells, names) for names in layouts if len(names) > 1]

    def _earlier_keys(
        self, snapshot: Snapshot, rows: Sequence[Row], digests: dict[int, list[bytes]]
    ) -> dict[int, bytes]:
        """By row number, the key under which a row was last changed, where its id does not tell."""
        manifest, keys = snapshot.manifest, dict[int, bytes]()
        if manifest.id_column and all(
            each.id_column == manifest.id_column for each in self._versions.values()
        ):
            return {}
        by_number = {row.row: row for row in rows}

        def candidates(column: str, among: list[Any]) -> list[Change]:
            return [
                change
                for change in self._transaction.find(column, among)
                if change.latest and change.content
                if not manifest.id_column or self._versions[change.version].id_column != manifest.id_column
            ]

        def holds(row: Row | None, change: Change) -> bool:
            names = shared_names(self._versions[change.version].names, self._versions[manifest.version].names)
            pair = (row, change.as_row()) if row else ()
            return (
                len({digest(self._salt, cells_of(each, manifest.target.name), names) for each in pair}) == 1
            )

        for change in candidates("row", list(by_number)):
            if change.version == manifest.version or holds(by_number[change.row], change):
                keys[change.row] = change.key
        # Made under another version, where the row had another number.
        by_digest: dict[bytes | None, list[Change]] = {}
        sought = {each for number in by_number if number not in keys for each in digests[number]}
        for change in candidates("digest", list(sought)):
            if change.version != manifest.version and not holds(row_at(snapshot, change.row), change):
                by_digest.setdefault(change.digest, []).append(change)
        for number in by_number:
            for each in digests[number]:
                if number not in keys and by_digest.get(each):
                    keys[number] = by_digest[each].pop().key
        return keys

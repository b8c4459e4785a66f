"""Applying recorded changes to a version, which need not be the one that they were made under.

Under its own version, a change names its row by number. In another, that number may be someone else's,
so the row is found by its id or, failing that, by its content.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from likewise.errors import InputError
from likewise.predict.snapshot import Snapshot
from likewise.rows.groups import with_kept_groups
from likewise.rows.records import Row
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


@dataclass
class History:
    """Successive changes of one row."""

    changes: list[Change] = field(default_factory=list)
    number: int | None = None  # the row's, in the snapshot

    @property
    def erased(self) -> bool:
        return self.changes[-1].content is None


class Matcher:
    """Finds the rows of one snapshot that changes speak of."""

    def __init__(self, snapshot: Snapshot, salt: bytes, versions: Mapping[str, VersionRecord]) -> None:
        self._snapshot, self._salt, self._versions = snapshot, salt, versions
        self._manifest, self._own = snapshot.manifest, VersionRecord.of(snapshot.manifest)
        self._shared = {name: shared_names(each.names, self._own.names) for name, each in versions.items()}

    def applied(self, changes: Sequence[Change], revision: int) -> Snapshot:
        histories = self._located(changes)
        removed = self._removed(histories)
        live = [history for history in histories if not history.erased]
        added = []
        for history, row in zip(live, self.rows_of([each.changes[-1] for each in live]), strict=True):
            if row:
                number = history.number or self._new_number(history.changes[0])
                added.append(numbered(row, number, self._snapshot))
        if not (added or removed or revision > self._snapshot.revision):
            return self._snapshot
        added = with_kept_groups(added, self._manifest.audit, self._snapshot.rows)
        return self._snapshot.revised(revision, added, removed)

    def erased_rows(self, changes: Sequence[Change]) -> list[int]:
        return self._removed(self._located(changes))

    def by_id(self, change: Change) -> bool:
        return bool(self._own.id_column) and self._versions[change.version].id_column == self._own.id_column

    def rows_of(self, changes: Sequence[Change]) -> list[Row | None]:
        """Each change's content as this version spells it; None where it cannot hold that, as a new class."""
        return [
            change.as_row() if change.version == self._manifest.version else self._converted(change)
            for change in changes
        ]

    def _converted(self, change: Change) -> Row | None:
        row, manifest = change.as_row(), self._manifest
        cells = row.info | row.features
        if id_column := self._versions[change.version].id_column:
            cells[id_column] = row.id
        audited = {
            each.name: cells[each.name] for each in manifest.audit if each.stored and each.name in cells
        }
        record: dict[str, Any] = {
            "features": {column.name: cells.get(column.name) for column in manifest.columns} | audited,
            "audit": row.audit,
            "label": row.label,
            "info": {name: cells.get(name) for name in manifest.shown},
        }
        if manifest.id_column:
            record["id"] = cells.get(manifest.id_column)
        with suppress(InputError):
            return self._snapshot.read_rows([record])[0]
        return None

    def _known_erased(self) -> tuple[list[int], int]:
        """A purge leaves no sign of a row, and looking for it again would find an innocent copy."""
        record = self._versions.get(self._manifest.version)
        if record and self._snapshot.revision == self._manifest.revision:
            return record.erased, record.erased_until
        return [], 0

    def _removed(self, histories: Iterable[History]) -> list[int]:
        known = [number for number in self._known_erased()[0] if self._has(number)]
        return sorted({*known, *(each.number for each in histories if each.erased and each.number)})

    def _has(self, number: int) -> bool:
        return self._snapshot.rows.at_row(number) is not None

    def _new_number(self, first: Change) -> int:
        is_new = first.replaced is None and first.row > last_row_of(self._snapshot)
        return first.row if is_new or first.version == self._manifest.version else first.spare_row

    def _located(self, changes: Sequence[Change]) -> list[History]:
        known, known_until = self._known_erased()
        by_row: dict[tuple[bytes, bool], History] = defaultdict(History)
        for change in changes:
            by_row[change.key, change.content is None].changes.append(change)
        # Erasures first, so that an id which was added again gets a new number.
        histories = [
            each for each in by_row.values() if each.erased and each.changes[-1].revision > known_until
        ]
        histories += [each for each in by_row.values() if not each.erased]
        taken, sought = set(known), []
        for history in histories:
            number, certain = self._at_a_glance(history.changes[0])
            if number is not None and number not in taken:
                history.number = number
                taken.add(number)
            elif not certain:
                sought.append(history)
        if sought:
            self._search(sought, taken)
            lost = {each.number for each in sought}
            for history in histories:
                if history.number in lost and not history.erased and self.by_id(history.changes[0]):
                    history.number = None
        return histories

    def _at_a_glance(self, change: Change) -> tuple[int | None, bool]:
        """The row's number, if that needs no search, and whether a search could tell more."""
        if change.version == self._manifest.version:
            return change.row if self._has(change.row) else None, True
        if self.by_id(change) and change.content:
            row = row_named(self._snapshot, change.as_row().id)
            return row.row if row else None, True
        if not (self.by_id(change) or change.replaced):
            return None, True
        row = row_at(self._snapshot, change.row)
        matches = row and self._mark(row, self._names(change)) in self._marks(change)
        return change.row if matches else None, False

    def _search(self, histories: Sequence[History], taken: set[int]) -> None:
        """One pass over all rows. Each history takes one row, however many copies there are."""
        wanted: dict[tuple[str, ...] | None, dict[bytes, list[History]]] = defaultdict(dict)
        for history in histories:
            for change in history.changes:
                for mark in self._marks(change):
                    wanted[self._names(change)].setdefault(mark, []).append(history)
        left = len(histories)
        for row in all_rows(self._snapshot):
            # An id is the row's own even if a later change has claimed that row.
            kinds = [names for names in wanted if names is None or row.row not in taken]
            found = (each for names in kinds for each in wanted[names].get(self._mark(row, names), ()))
            if match := next((each for each in found if each.number is None), None):
                match.number, left = row.row, left - 1
                if not left:
                    return

    def _names(self, change: Change) -> tuple[str, ...] | None:
        """The columns by which a change is matched, or None for the id."""
        return None if self.by_id(change) else self._shared[change.version]

    def _marks(self, change: Change) -> list[bytes]:
        return [change.key] if self.by_id(change) else split_digests(change.replaced)

    def _mark(self, row: Row, names: Sequence[str] | None) -> bytes:
        if names is None:
            return id_key(self._salt, row.id)
        return digest(self._salt, cells_of(row, self._manifest.target.name), names)


def last_row_of(snapshot: Snapshot) -> int:
    """The greatest number that the version itself has used. Format 1 does not record it."""
    return snapshot.manifest.last_row or int(snapshot.arrays["row_numbers"][-1])


def numbered(row: Row, number: int, snapshot: Snapshot) -> Row:
    return Row(number, row.id if snapshot.manifest.id_column else number, *row[2:])

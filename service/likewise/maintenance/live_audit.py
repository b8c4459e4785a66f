"""The audit columns of a model's rows as they are now, for training anew."""

from collections.abc import Collection, Iterable

from likewise.columns.grouping import AUDIT, stored_groupings
from likewise.explain.display_names import match_name
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from likewise.tables.audit_columns import Audited, audited, found_by_name
from likewise.tables.time_columns import Cells


def audit_names(manifest: Manifest, given: Iterable[str]) -> list[str]:
    known = [grouping.name for grouping in stored_groupings(manifest.audit)]
    known += [column.name for column in manifest.columns if not column.wide] + manifest.shown
    known = [name for name in dict.fromkeys(known) if name != manifest.id_column]
    return [match_name(name, known, "--audit", "a column that this version stores") for name in given]


def live_audit(snapshot: Snapshot, columns: Iterable[Cells], named: Collection[str]) -> list[Audited]:
    """Stored groups carry over. Bands stay too, so that all versions' decisions fall into the same."""
    earlier = {grouping.name: grouping for grouping in snapshot.manifest.audit}
    rows = snapshot.rows
    found = [
        Audited(*grouping.held_by(rows.arrays[AUDIT][rows.positions(), at]))
        for at, grouping in enumerate(stored_groupings(earlier.values()))
    ]
    for column, values in columns:
        before, asked = earlier.pop(column.name, None), column.name in named
        if before and before.bands and column.kind == before.column.kind:
            found.append(Audited(before.model_copy(update={"stored": asked}), before.codes(values)))
        else:
            found += [audited(column, values, stored=True)] if asked else found_by_name([(column, values)])
    # Rows no longer tell these, but a file to evaluate may.
    return found + [Audited(grouping, None) for grouping in earlier.values() if not grouping.stored]

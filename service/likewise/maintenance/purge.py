"""Taking erased rows off the disk: out of every version of a model folder, and out of its database."""

import shutil
from contextlib import closing
from os import PathLike
from pathlib import Path

from likewise.errors import ModelError
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.forget_categories import unused_categories
from likewise.storage import folder
from likewise.storage.publish import Attachments, sole_writer, stage_version, sync_folder
from likewise.storage.replace_version import finish_replacements, replace_version
from likewise.storage.row_log import RowLog

_NO_REPORT = b"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Training report</title>
<h1>Training report</h1>
<p>This version's report was withdrawn, because it described rows that have been erased.
<code>likewise retrain</code> makes a version with a new one.</p>
</html>
"""


def purge(path: str | PathLike[str]) -> list[str]:
    """Rewrite each version that holds an erased row, under its own name. Returns those names."""
    root = Path(path)
    if not (root / folder.CURRENT).exists():
        raise ModelError(f"{root} is not a model folder: it has no `{folder.CURRENT}`.")
    purged, failures = [], []
    with closing(RowLog(root)) as log, sole_writer(root):
        finish_replacements(root)
        if not log.exists():
            return []
        for version in sorted(folder.version_folders(root)):
            try:
                snapshot = Snapshot(*folder.open_version(version))
            except ModelError as error:
                failures.append(f"Version {version.name} may still hold erased rows; delete it. {error}")
                continue
            if _purge_version(version, snapshot, log):
                purged.append(version.name)
        log.scrub()
    if failures:
        raise ModelError(" ".join(["The other versions are purged.", *failures]))
    return purged


def _purge_version(path: Path, version: Snapshot, log: RowLog) -> bool:
    erased = log.erased_rows(version)
    if not erased and not unused_categories(version, version.values):
        return False
    emptied = len(erased) == version.rows.count
    if emptied and path.name != folder.current_version(path.parent):
        shutil.rmtree(path)
        sync_folder(path.parent)
        return True
    live = log.catch_up(version)
    in_use = live.values[live.rows.positions()]
    if not erased and not unused_categories(version, version.values, in_use):
        return False
    from likewise.rewriting.rewrite import new_pipeline, rewritten  # scikit-learn is slow to import

    # The other changes stay in the database, so that earlier revisions can still be replayed.
    kept = live if emptied else version.revised(version.revision, [], erased)
    snapshot = rewritten(version, kept.compacted(), in_use)
    attachments: Attachments = new_pipeline(snapshot)
    if folder.REPORT in version.manifest.files:
        attachments = {**attachments, folder.REPORT: lambda file: file.write(_NO_REPORT)}
    replace_version(path, stage_version(path.parent, snapshot.manifest, snapshot.arrays, attachments))
    return True

"""The commands that manage a model folder: versions and use."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.printing import figure, say, show, show_json, show_table
from likewise.errors import ModelError

if TYPE_CHECKING:
    from likewise.storage.row_log import RowLog


def versions(folder: arg.Folder, as_json: arg.AsJson = False) -> None:
    """List the versions in a model folder, oldest first."""
    from likewise.storage.folder import current_version, read_manifest, version_folders
    from likewise.storage.row_log import RowLog

    current, log = current_version(folder), RowLog(folder)
    entries: list[dict[str, Any]] = []
    for path in version_folders(folder):
        try:
            manifest = read_manifest(path)
        except ModelError as error:
            say(str(error))
            continue
        scores = manifest.scores
        entries.append(
            {"version": path.name, "current": path.name == current, "created": manifest.created}
            | {"rows": manifest.rows, "measure": scores and scores.measure, "score": scores and scores.value}
            | {"split": scores.split.method if scores and scores.split else None}
            | {"revision": manifest.revision, "changed": 0, "retrain": False, "passed_over": 0}
        )
        if log.revision():
            entries[-1] |= _with_changes(log, path)
    if not entries:
        raise ModelError(f"{folder} holds no model versions.")
    entries.sort(key=lambda entry: entry["created"])
    if as_json:
        show_json(entries)
        return
    rows, changed = [], any(entry["changed"] for entry in entries)
    for entry in entries:
        score = f"{entry['measure']} {figure(entry['score'])}" if entry["measure"] else "-"
        trained, mark = entry["created"][:19].replace("T", " "), "current" * entry["current"]
        counts = [f"{entry['rows']:,}", *[f"{entry['changed']:,}"] * changed]
        rows.append((entry["version"], trained, *counts, score, entry["split"] or "-", mark))
    show_table(("Version", "Trained (UTC)", "Rows", *["Changed"] * changed, "Score", "Held out", ""), rows)
    for entry in entries:
        _say_passed_over(entry["version"], entry["passed_over"])
    if any(entry["current"] and entry["retrain"] for entry in entries):
        say(f"Many rows have changed since training. Run `likewise retrain {folder}`.")


def _with_changes(log: "RowLog", version: Path) -> dict[str, Any]:
    from likewise.storage.stale_tables import with_changes

    if not (snapshot := with_changes(log, version)):
        return {}
    rows = snapshot.rows
    return {
        "rows": rows.count,
        "revision": snapshot.revision,
        "changed": rows.changed,
        "retrain": rows.retrain_due,
        "passed_over": log.passed_over(snapshot),
    }


def _say_passed_over(version: str, count: int | None) -> None:
    if count:
        say(
            f"Notice: Version {version} cannot hold {count:,} added or corrected row{'s' * (count > 1)}, for "
            "example of a class that it lacks. It answers as if those changes had not been made."
        )


def use(
    folder: arg.Folder, version: Annotated[str, typer.Argument(help="As `likewise versions` lists it.")]
) -> None:
    """Put a version in service. Running services follow."""
    from likewise.storage.publish import use_version
    from likewise.storage.row_log import RowLog

    use_version(folder, version)
    show(f"Version {version} is in service in {folder}")
    if (log := RowLog(folder)).revision():
        _say_passed_over(version, _with_changes(log, folder / version).get("passed_over"))

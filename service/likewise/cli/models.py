"""The commands that manage a model folder: versions and use."""

from typing import Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.printing import figure, say, show, show_json, show_table
from likewise.errors import ModelError


def versions(folder: arg.Folder, as_json: arg.AsJson = False) -> None:
    """List the versions in a model folder, oldest first."""
    from likewise.storage.folder import current_version, read_manifest, version_folders

    current = current_version(folder)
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
        )
    if not entries:
        raise ModelError(f"{folder} holds no model versions.")
    entries.sort(key=lambda entry: entry["created"])
    if as_json:
        show_json(entries)
        return
    rows = []
    for entry in entries:
        score = f"{entry['measure']} {figure(entry['score'])}" if entry["measure"] else "-"
        trained, mark = entry["created"][:19].replace("T", " "), "current" * entry["current"]
        rows.append((entry["version"], trained, f"{entry['rows']:,}", score, entry["split"] or "-", mark))
    show_table(("Version", "Trained (UTC)", "Rows", "Score", "Held out", ""), rows)


def use(
    folder: arg.Folder, version: Annotated[str, typer.Argument(help="As `likewise versions` lists it.")]
) -> None:
    """Put a version in service. Running services follow."""
    from likewise.storage.publish import use_version

    use_version(folder, version)
    show(f"Version {version} is in service in {folder}")

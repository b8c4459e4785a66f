"""The commands for a model whose rows have changed: purge and retrain."""

from typing import Annotated, Any

from likewise.cli import arguments as arg
from likewise.cli.printing import progress_bar, show, show_json
from likewise.cli.training import TRAIN_OPTIONS, save_and_show

_LEARNING = {name: option for name, option in TRAIN_OPTIONS.items() if name not in ("show", "id")}


def purge(folder: arg.Folder, as_json: arg.AsJson = False) -> None:
    """Remove erased rows from every version and from the database."""
    from likewise.maintenance.purge import purge as purge_folder

    versions = purge_folder(folder)
    if as_json:
        show_json({"versions": versions})
    else:
        show(f"Purged {', '.join(versions)} in {folder}" if versions else "No version holds an erased row.")


@arg.takes(_LEARNING, {"drop": arg.COLUMN_OPTIONS["drop"]}, arg.SCORING_OPTIONS)
def retrain(
    folder: arg.Folder,
    keep_distance: Annotated[
        bool,
        arg.flag(
            "--keep-distance", "Learn nothing anew: index today's rows, and apply any new policy or labels."
        ),
    ] = False,
    *,
    promote: arg.Promote = False,
    as_json: arg.AsJson = False,
    **options: Any,
) -> None:
    """Make a new version from today's rows. Options that are not given stay as they were."""
    from likewise.maintenance.retrain import retrained

    with progress_bar() as progress:
        model = retrained(folder, options, keep_distance=keep_distance, progress=progress)
    save_and_show(model, folder, promote=promote, as_json=as_json)

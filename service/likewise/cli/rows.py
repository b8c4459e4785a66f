"""The commands that change a model's rows: rows add, erase and move."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likewise.cli import arguments as arg
from likewise.cli.printing import show, show_json
from likewise.errors import LikewiseError, ModelError

if TYPE_CHECKING:
    from likewise.model import Model

app = typer.Typer(help="Add, correct and erase a model's rows.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
@arg.takes(arg.READ_OPTIONS)
def add(folder: arg.Folder, data: arg.Data, *, as_json: arg.AsJson = False, **options: Any) -> None:
    """Add a table's rows, all or none. A row whose id is already there is corrected."""
    model = open_folder(folder)
    before = model.snapshot.rows.count
    receipts = model.add(data, **options)
    added = min(max(model.snapshot.rows.count - before, 0), len(receipts))  # others may write too
    if as_json:
        show_json({"rows": receipts})
    else:
        counts = f"Added {counted(added, 'row')} and corrected {len(receipts) - added:,}"
        show(f"{counts} in {folder}: revision {model.snapshot.revision}")


@app.command()
def erase(
    folder: arg.Folder,
    ids: Annotated[list[str], typer.Argument(help="Ids or, if the model has no --id, row numbers.")],
    as_json: arg.AsJson = False,
) -> None:
    """Erase rows, all or none, and purge them from every version."""
    model = open_folder(folder)
    receipts = model.erase(ids)
    purge_erased(model.row_log.root if model.row_log else folder)
    if as_json:
        show_json({"rows": receipts})
    else:
        erased = counted(len(receipts), "row")
        show(f"Erased and purged {erased} in {folder}: revision {model.snapshot.revision}")


@app.command()
def move(folder: arg.Folder) -> None:
    """Move row changes and decisions from SQLite to LIKEWISE_DATABASE_URL. Stop the service first."""
    from likewise.storage.decision_log import move_decisions
    from likewise.storage.row_log import DATABASE, RowLog

    rows = RowLog(folder)
    if (decisions := move_decisions(rows)) is not None:
        show(f"Moved the decisions of {folder} to PostgreSQL: {decisions:,} in all")
    if decisions is None or (folder / DATABASE).exists():
        show(f"Moved the changes of {folder} to PostgreSQL: {rows.move_to_url():,} in all")


def open_folder(folder: Path) -> "Model":
    from likewise.model import load

    if folder.is_file():
        raise ModelError(f"{folder} is a file. This needs a model folder; see `likewise import`.")
    return load(folder)


def purge_erased(folder: Path) -> None:
    from likewise.maintenance.purge import purge

    try:
        purge(folder)
    except LikewiseError as error:
        raise ModelError(
            f"The rows are erased, but files hold them until `likewise purge {folder}` succeeds. {error}"
        ) from None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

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
    model = _open(folder)
    before = model.snapshot.rows.count
    receipts = model.add(data, **options)
    added = min(max(model.snapshot.rows.count - before, 0), len(receipts))  # others may write too
    if as_json:
        show_json({"rows": receipts})
    else:
        counts = f"Added {_rows(added)} and corrected {len(receipts) - added:,}"
        show(f"{counts} in {folder}: revision {model.snapshot.revision}")


@app.command()
def erase(
    folder: arg.Folder,
    ids: Annotated[list[str], typer.Argument(help="Ids or, if the model has no --id, row numbers.")],
    as_json: arg.AsJson = False,
) -> None:
    """Erase rows, all or none, and purge them from every version."""
    from likewise.maintenance.purge import purge

    model = _open(folder)
    receipts = model.erase(ids)
    try:
        purge(model.row_log.root if model.row_log else folder)
    except LikewiseError as error:
        raise ModelError(
            f"The rows are erased, but files hold them until `likewise purge {folder}` succeeds. {error}"
        ) from None
    if as_json:
        show_json({"rows": receipts})
    else:
        show(f"Erased and purged {_rows(len(receipts))} in {folder}: revision {model.snapshot.revision}")


@app.command()
def move(folder: arg.Folder) -> None:
    """Move the changes from the folder's SQLite file to LIKEWISE_DATABASE_URL. Stop the service first."""
    from likewise.storage.row_log import RowLog

    show(f"Moved the changes of {folder} to PostgreSQL: {RowLog(folder).move_to_url():,} in all")


def _open(folder: Path) -> "Model":
    from likewise.model import load

    if folder.is_file():
        raise ModelError(f"{folder} is a file. Rows are changed in a model folder; see `likewise import`.")
    return load(folder)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"

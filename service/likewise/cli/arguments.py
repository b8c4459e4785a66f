"""Arguments that several commands share. Their values are checked where the Python API checks them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


Data = Annotated[
    str,
    typer.Argument(help="A CSV, Parquet, JSON Lines or Excel file, - for standard input, or a database URL."),
]
ModelPath = Annotated[Path, typer.Argument(help="A model folder, one version's folder, or a .joblib file.")]
Folder = Annotated[Path, typer.Argument(help="A model folder.")]
AsJson = Annotated[bool, flag("--json", "Print the result as JSON.")]
Promote = Annotated[bool, flag("--promote", "Put the version in service even if it looks like a mistake.")]

Target = Annotated[str, option("The column to predict.", "COLUMN")]


def one(text: str, metavar: str | None = None, kind: Any = str) -> Any:
    return Annotated[kind | None, option(text, metavar)]


def several(text: str, metavar: str = "COLUMN") -> Any:
    return one(f"{text} Repeatable.", metavar, list[str])


def switch(name: str, text: str) -> Any:
    return Annotated[bool | None, flag(name, text)]


# Groups for `takes`. Each key is a keyword of the Python API.
READ_OPTIONS = {
    "table": one("The table or view of a database.", "NAME"),
    "query": one("A SELECT statement, in place of --table.", "SQL"),
    "separator": one("The character between cells, or `tab`.", "CHAR"),
    "decimal": one("The decimal mark.", ".|,"),
    "encoding": one("The file's encoding, such as cp1250.", "NAME"),
    "sheet": one("The sheet of a workbook.", "NAME"),
    "skip_rows": one("Lines above the header that look like part of the table.", "N", int),
    "date_order": one("How to read a date such as 01/02/2024.", "dmy|mdy"),
}
COLUMN_OPTIONS = {
    "task": one("Overrides the inferred task.", "classification|regression"),
    "drop": several("Leave a column out."),
    "keep": several("Use a column that would be left out."),
    "categorical": several("Read a column as categories."),
    "numeric": several("Read a column as numbers."),
    "text": several("Use a column as free text, which is then stored and shown."),
    "vector": several("Read a column as lists of numbers, such as embeddings."),
    "location": several("Read two columns as a place. Found by default.", "LAT,LON"),
    "exact": several("Read a column as categories in which case counts."),
    "na": several("A value that means missing; *=VALUE covers every column.", "COLUMN=VALUE"),
    "unit": several("Convert a second unit, such as weight=lb:0.4536.", "COLUMN=UNIT:FACTOR"),
    "latest_year": one("The last year that two digits, as in Sep-63, can stand for.", "YEAR", int),
}
SCORING_OPTIONS = {
    "score": one("accuracy (default), balanced_accuracy, f1_macro, roc_auc; rmse (default), mae.", "NAME"),
    "class_weight": one("Give every class the same total weight in the vote.", "balanced"),
    "group": one("Keep rows that share this column's value in one fold. Found by default.", "COLUMN"),
    "time": one("Hold out the latest rows by this column. Found by default.", "COLUMN"),
    "shuffle": switch("--shuffle", "Shuffle the folds: look for no groups and no time."),
    "seed": one("Seeds the folds and the learning.  [default: 0]", kind=int),
}

Command = Callable[..., None]


def takes(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Add groups of options to a command, whose `**options` then holds those that were given.

    In --help they come after the command's own, and before its keyword-only ones.
    """
    shared = {name: annotation for group in groups for name, annotation in group.items()}
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in shared.items()
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            command(
                **{key: value for key, value in arguments.items() if value is not None or key not in shared}
            )

        *own, _ = inspect.signature(command).parameters.values()
        parameters = sorted(added + own, key=lambda parameter: parameter.kind)
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def given(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's `locals()` as keywords, without `others` and what was not given."""
    return {name: value for name, value in arguments.items() if value is not None and name not in others}

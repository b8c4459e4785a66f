"""Arguments that several commands share. Their values are checked where the Python API checks them."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


Data = Annotated[Path, typer.Argument(help="A CSV, TSV, Parquet, JSON Lines or Excel file.")]
ModelPath = Annotated[Path, typer.Argument(help="A model folder, one version's folder, or a .joblib file.")]
Folder = Annotated[Path, typer.Argument(help="A model folder.")]
AsJson = Annotated[bool, flag("--json", "Print the result as JSON.")]
Promote = Annotated[bool, flag("--promote", "Put the version in service even if it looks like a mistake.")]

Separator = Annotated[str | None, option("The character between cells, or `tab`.", "CHAR")]
Decimal = Annotated[str | None, option("The decimal mark.", ".|,")]
Encoding = Annotated[str | None, option("The file's encoding, such as cp1250.", "NAME")]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "NAME")]
SkipRows = Annotated[int | None, option("Lines above the header that look like part of the table.", "N")]
DateOrder = Annotated[str | None, option("How to read a date such as 01/02/2024.", "dmy|mdy")]

Target = Annotated[str, option("The column to predict.", "COLUMN")]
Task = Annotated[str | None, option("Overrides the inferred task.", "classification|regression")]
Drop = Annotated[list[str] | None, option("Leave a column out. Repeatable.", "COLUMN")]
Keep = Annotated[list[str] | None, option("Use a column that would be left out. Repeatable.", "COLUMN")]
Categorical = Annotated[list[str] | None, option("Read a column as categories. Repeatable.", "COLUMN")]
Numeric = Annotated[list[str] | None, option("Read a column as numbers. Repeatable.", "COLUMN")]
Markers = Annotated[list[str] | None, option("A value that means missing. Repeatable.", "COLUMN=VALUE")]
Group = Annotated[
    str | None, option("Keep rows that share this column's value in one fold. Found by default.", "COLUMN")
]
Time = Annotated[str | None, option("Hold out the latest rows by this column. Found by default.", "COLUMN")]
Shuffle = Annotated[bool | None, flag("--shuffle", "Shuffle the folds: look for no groups and no time.")]
Score = Annotated[
    str | None,
    option("accuracy (default), balanced_accuracy, f1_macro, roc_auc; rmse (default), mae.", "NAME"),
]
ClassWeight = Annotated[str | None, option("Give every class the same total say in the vote.", "balanced")]
Seed = Annotated[int | None, option("Seeds the folds and the learning.  [default: 0]")]


def given(arguments: dict[str, Any], *others: str) -> dict[str, Any]:
    """A command's `locals()` as keywords, without `others` and what was not given."""
    return {name: value for name, value in arguments.items() if value is not None and name not in others}

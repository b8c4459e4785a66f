"""How to read a table, and what to make of its columns."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from likewise.columns.base import DateOrder
from likewise.columns.spelling import text_of
from likewise.columns.target import Task
from likewise.validation import Names, Options, as_list


def _as_markers(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [f"{name}={text_of(each)}" for name, markers in value.items() for each in as_list(markers)]
    return as_list(value)


class ReadOptions(Options):
    """Each settles something that is otherwise worked out from the file."""

    separator: Annotated[str, Field(pattern=r'^([^"\r\n]|tab|\\t)$')] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, Field(pattern=r"^[\w -]+$")] | None = None
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] = 0
    sheet: str | None = None
    date_order: DateOrder | None = None


class DataOptions(ReadOptions):
    """What to make of a table's columns."""

    target: str
    task: Task | None = None
    drop: Names = []
    keep: Names = []
    categorical: Names = []
    numeric: Names = []
    show: Names = []
    na: Annotated[list[Annotated[str, Field(pattern=".=")]], BeforeValidator(_as_markers)] = []
    group: str | None = None
    time: str | None = None
    shuffle: bool | None = None  # if true, no groups or time are sought beyond those named

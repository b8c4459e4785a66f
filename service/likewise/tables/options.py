"""How to read a table, and what to make of its columns."""

import re
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from likewise.columns.base import DateOrder
from likewise.columns.spelling import text_of
from likewise.columns.target import Task
from likewise.validation import Names, Options, as_list


def _as_entries(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [f"{name}={text_of(each)}" for name, own in value.items() for each in as_list(own)]
    return as_list(value)


ByColumn = Annotated[list[Annotated[str, Field(pattern=".=")]], BeforeValidator(_as_entries)]


def _as_pairs(value: Any) -> list[Any]:
    """`"lat,lon"`, `("lat", "lon")`, or a list of either."""
    pairs = as_list(value)
    if len(pairs) == 2 and all(isinstance(name, str) and "," not in name for name in pairs):
        pairs = [pairs]
    return [pair if isinstance(pair, str) else ",".join(pair) for pair in pairs]


class ReadOptions(Options):
    """Each settles something that is otherwise worked out from the file."""

    separator: Annotated[str, Field(pattern=r'^([^"\r\n]|tab|\\t)$')] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, Field(pattern=r"^[\w -]+$")] | None = None
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] = 0
    sheet: str | None = None
    date_order: DateOrder | None = None
    table: str | None = None  # of a database
    query: str | None = None


class DataOptions(ReadOptions):
    """What to make of a table's columns."""

    target: str
    task: Task | None = None
    drop: Names = []
    keep: Names = []
    categorical: Names = []
    numeric: Names = []
    exact: Names = []
    text: Names = []
    vector: Names = []
    location: Annotated[list[str], BeforeValidator(_as_pairs)] = []
    id: str | None = None
    show: Names = []
    audit: Names = []
    na: ByColumn = []
    unit: ByColumn = []
    latest_year: Annotated[int, Field(ge=1100, le=9999)] | None = None
    group: str | None = None
    time: str | None = None
    shuffle: bool | None = None  # if true, no groups or time are sought beyond those named


def is_url(data: Any) -> bool:
    return isinstance(data, str) and bool(re.match(r"[A-Za-z][\w+]+://", data))


def default_name(data: Any, table: str | None = None) -> str:
    """A model's name from its table's. No part of a URL goes into it, since that may hold a password."""
    if table:
        return re.sub(r"\W+", "_", table)
    if is_url(data) or not isinstance(data, str | PathLike) or data == "-":
        return "model"
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", str(data))).stem

"""The column to predict."""

from typing import Literal

from likewise.columns.duration import Duration
from likewise.columns.number import Number
from likewise.columns.spelling import Label
from likewise.validation import Record

Task = Literal["classification", "regression"]


class Target(Record):
    """In a `targets` array a class is its position in `classes`; a regression value is itself."""

    name: str
    task: Task
    classes: list[Label] = []
    markers: list[str] = []  # from --na
    # Reads labels that the training file wrote with a unit or a sign. Durations are predicted in seconds.
    numbers: Number | Duration | None = None

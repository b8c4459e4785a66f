"""The shape of an answer, for type checkers. Model and Client both give these plain dicts."""

from typing import NotRequired, TypedDict

Value = bool | int | float | str


class Neighbor(TypedDict):
    row: int
    label: Value
    distance: float
    weight: float
    features: dict[str, Value | None]
    info: NotRequired[dict[str, Value | None]]


class Identity(TypedDict):
    name: str
    version: str


class Answer(TypedDict):
    prediction: Value
    votes: NotRequired[dict[str, float]]  # like `tie`, absent for regression
    tie: NotRequired[bool]
    unusual: bool
    neighbors: list[Neighbor]
    warnings: list[str]
    model: Identity
    input_row: NotRequired[int]  # in an answer to a file

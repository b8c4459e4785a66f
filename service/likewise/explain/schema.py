"""The shape of an explanation, for OpenAPI. It holds nothing of any one model."""

from typing import Literal

from pydantic import Field

from likewise.predict.manifest import Label, Record

Audience = Literal["person", "analyst"]
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


class Reason(Record):
    column: str
    value: Label | None = Field(description="The case's own value; null if it was missing.")
    effect: float = Field(
        description="How much of the outcome's share is lost when this column's information is taken away. "
        "For regression, how far the column moved the answer, in the target's units."
    )
    text: str


class Change(Record):
    features: dict[str, Label] = Field(description="The changed columns only.")
    prediction: Label = Field(description="What the model answers after the change.")
    text: str


class ComparedRow(Record):
    row: int = Field(description="The 1-based position among the data rows of the training file.")
    label: Label
    distance: float
    weight: float
    features: dict[str, Label | None]
    info: dict[str, Label | None] | None = None
    gaps: dict[str, float] = Field(description="Each column's share of the distance; all 0 at distance 0.")


class ModelVersion(Record):
    name: str
    version: str


class Explanation(Record):
    prediction: Label = Field(description="The class, or the number; a number is rounded for a person.")
    votes: dict[str, float] | None = Field(None, description="Each class's share of the vote.")
    tie: bool | None = None
    unusual: bool
    summary: str
    reasons: list[Reason] = Field(max_length=4)
    changes: list[Change] = Field(max_length=3)
    changes_note: str = Field(description="What the changes mean, or why there is none.")
    plausible: list[Label] = Field(
        description="Classes, or [low, high], that hold the truth about 90% of the time."
    )
    review: bool = Field(description="Whether a person should look; the cause is in `warnings`.")
    warnings: list[str]
    neighbors: list[ComparedRow] | None = Field(None, description="For the analyst only.")
    counterexample: ComparedRow | None = Field(
        None, description="For the analyst only: the nearest row of another class."
    )
    model: ModelVersion
    features: dict[str, Label | None]
    audience: Audience
    fixed: list[str]
    time: str = Field(description="When the answer was given, in UTC.")

"""The requests and answers of the decision log, for OpenAPI."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictBool, WithJsonSchema

from likewise.explain.schema import Change, Reason
from likewise.results import Identity, Value
from likewise.server.routes.row_schemas import Receipt
from likewise.server.routes.schemas import RequestBody


class OutcomeRequest(RequestBody):
    required = ("label", "value")
    model_config = ConfigDict(json_schema_extra={"examples": [{"label": "string", "learn": False}]})

    label: Annotated[Any, WithJsonSchema({"type": ["string", "number", "boolean"]})] = Field(
        description="The true class or value. Sending another corrects it, and any row learnt from it."
    )
    learn: StrictBool = Field(False, description="Also add the case as a row.")


class RecordedOutcome(BaseModel):
    label: Value
    time: str
    learned: bool = Field(description="The case was added as a row.")


class Listed(BaseModel):
    decision: str
    id: int | str | None
    time: str = Field(description="When it was stored, in UTC.")
    prediction: Value
    probabilities: dict[str, float] | None = None
    interval: list[float] | None = None
    review: bool
    outcome: RecordedOutcome | None
    model: Identity


class Page(BaseModel):
    decisions: list[Listed]
    next: str | None = Field(description="Send it as `after` for the next page.")


class RecordedNeighbor(BaseModel):
    row: int
    id: int | str | None = Field(description="null once the row is erased, or the version deleted.")
    distance: float
    weight: float


class Record(Listed):
    """The answer as it was sent, and what was asked. The last three are there once it has been explained."""

    features: dict[str, Any]
    where: dict[str, Any] | None
    k: int | None
    votes: dict[str, float] | None = None
    unusual: bool
    warnings: list[str]
    neighbors: list[RecordedNeighbor]
    summary: str | None = None
    reasons: list[Reason] | None = None
    changes: list[Change] | None = None


class OutcomeReceipt(Listed):
    row: Receipt | None = Field(description="The row that was learnt from the case.")


class Erasure(BaseModel):
    erased: int = Field(description="How many decisions.")
    rows: list[Receipt] = Field(description="Rows learnt from them, which are erased too.")


class RealScores(BaseModel):
    decisions: int
    outcomes: int = Field(description="Those that are scored: one for each id.")
    score: float | None
    error: float | None = Field(description="The standard error of `score`.")
    cost: float | None = Field(description="The mean cost of a decision, by today's costs.")
    calibration: float | None = Field(description="The gap between the chances given and what happened.")


class MonthScores(RealScores):
    month: str


class VersionScores(RealScores):
    version: str


class Monitor(BaseModel):
    measure: str
    expected: dict[str, float | None] = Field(description="The held-out `score`, `error` and `cost`.")
    overall: RealScores
    recent: RealScores = Field(description="The latest decisions that have an outcome.")
    fallen: bool = Field(description="The recent ones are clearly worse than expected.")
    months: list[MonthScores]
    versions: list[VersionScores]
    groups: list[dict[str, Any]] = Field(description="The comparison for each audit column.")

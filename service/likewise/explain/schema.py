"""The shape of an explanation."""

from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from likewise.results import Cell, Field, Identity, Neighbor, Outcome, Value

Audience = Literal["person", "analyst"]
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"


class Reason(TypedDict):
    column: str
    value: Annotated[Cell, Field("The case's own value; null if it was missing.")]
    effect: Annotated[
        float,
        Field(
            "How much of the outcome's share is lost when this column's information is taken away. "
            "For regression, how far the column moved the answer, in the target's units."
        ),
    ]
    text: str
    code: NotRequired[Annotated[str, Field("The column's reason code, from the labels file.")]]
    words: NotRequired[Annotated[list[str], Field("For a text, the words that mattered most.")]]


class Change(TypedDict):
    features: Annotated[dict[str, Value], Field("The changed columns only.")]
    prediction: Annotated[Value, Field("What the model answers after the change.")]
    text: str


class ComparedRow(Neighbor):
    gaps: Annotated[dict[str, float], Field("Each column's share of the distance; all 0 at distance 0.")]
    km: NotRequired[Annotated[dict[str, float | None], Field("How far each place is from the case's.")]]
    adjustments: NotRequired[
        Annotated[dict[str, float], Field("Each column's part of the step from `label` to `adjusted`.")]
    ]


class Explanation(Outcome):
    summary: str
    reasons: list[Reason]
    reasons_note: NotRequired[Annotated[str, Field("Present if no column had a marked effect alone.")]]
    changes: list[Change]
    changes_note: Annotated[str, Field("What the changes mean, or why there is none.")]
    plausible: Annotated[
        list[Value],
        Field("Classes, or [low, high], that hold the truth as often as the model's `coverage` says."),
    ]
    review: Annotated[bool, Field("Whether a person should look; the cause is in `warnings`.")]
    warnings: list[str]
    neighbors: NotRequired[Annotated[list[ComparedRow], Field("For the analyst only.")]]
    counterexample: NotRequired[
        Annotated[ComparedRow | None, Field("For the analyst only: the nearest row of another class.")]
    ]
    model: Identity
    features: dict[str, Cell]
    audience: Audience
    fixed: list[str]
    where: NotRequired[dict[str, Any]]
    k: NotRequired[int]
    time: Annotated[str, Field("When the answer was given, in UTC.")]
    id: NotRequired[Annotated[int | str, Field("The caller's name for the case.")]]
    decision: NotRequired[Annotated[str, Field("The answer's record in the decision log.")]]

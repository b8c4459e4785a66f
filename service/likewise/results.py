"""An answer's fields, declared once.

The JSON, OpenAPI, V2's outputs, scored files and explanations all follow these classes, in this order.
Model and Client give the plain dicts that they describe.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NotRequired, get_type_hints

from typing_extensions import TypedDict  # pydantic reads only this one before Python 3.12

Value = bool | int | float | str
Cell = Value | list[float] | None


@dataclass(frozen=True)
class Field:
    description: str
    source: str = ""  # its array, as an attribute of Decisions; where that is None, the field is absent
    task: str = ""  # the only task that has it
    tensor: str = ""  # its name among V2's outputs
    column: str = ""  # its name in a scored file, where {} is a class or an end of an interval
    optional_in: str = ""  # in place of `task`, for a field that only some of its models have
    appended: bool = False  # outputs and file columns that came later follow the others
    spliced: bool = False  # added to the written answer by whoever knows it

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"description": self.description}


class Neighbor(TypedDict):
    row: Annotated[
        int,
        Field(
            "The 1-based position among the data rows of the training file; added rows follow.",
            "positions",
            tensor="neighbor_rows",
            column="neighbor_rows",
        ),
    ]
    id: NotRequired[Annotated[int | str, Field("The row's --id.")]]
    label: Annotated[Value, Field("The row's class or value.")]
    distance: Annotated[
        float, Field("How far the row is from the case.", "distances", tensor="neighbor_distances")
    ]
    weight: Annotated[float, Field("The row's part in the vote.", "vote.weights")]
    adjusted: NotRequired[
        Annotated[
            float,
            Field(
                "The row's value, adjusted for how it differs from the case. "
                "The prediction is the sum of `weight` times this.",
                "vote.adjusted",
                optional_in="regression",
            ),
        ]
    ]
    features: Annotated[dict[str, Cell], Field("The row's values in original units.")]
    info: NotRequired[Annotated[dict[str, Value | None], Field("The row's --show columns.")]]


class Identity(TypedDict):
    name: str
    version: str
    revision: int


class Outcome(TypedDict):
    """What an answer and an explanation share."""

    prediction: Annotated[
        Value, Field("The class, or the number.", "vote.outcomes", tensor="prediction", column="prediction")
    ]
    votes: NotRequired[
        Annotated[
            dict[str, float],
            Field("Each class's share of the vote.", "vote.shares", "classification", "votes", "share_{}"),
        ]
    ]
    probabilities: NotRequired[
        Annotated[
            dict[str, float],
            Field(
                "Each class's chance, calibrated on held-out rows.",
                "probabilities",
                optional_in="classification",
                tensor="probabilities",
                column="probability_{}",
                appended=True,
            ),
        ]
    ]
    interval: NotRequired[
        Annotated[
            list[float],
            Field(
                "[low, high], which holds the true value as often as the model's `coverage` says.",
                "intervals",
                optional_in="regression",
                tensor="interval",
                column="interval_{}",
                appended=True,
            ),
        ]
    ]
    tie: NotRequired[
        Annotated[
            bool,
            Field("Another class is level with the prediction.", "vote.ties", "classification", column="tie"),
        ]
    ]
    unusual: Annotated[bool, Field("The case is far from the training rows.", "unusual", column="unusual")]


class Answer(Outcome):
    review: NotRequired[
        Annotated[
            bool,
            Field(
                "A person should look: the case is close, unusual or has an impossible value.",
                "review",
                column="review",
                appended=True,
            ),
        ]
    ]
    neighbors: Annotated[list[Neighbor], Field("The rows that voted, nearest first.")]
    warnings: Annotated[list[str], Field("Values that were missing, never seen or out of range.")]
    model: Annotated[Identity, Field("The version, and the revision of its rows, that gave the answer.")]
    input_row: NotRequired[
        Annotated[int, Field("The case's row in a file or CSV body.", "input_rows", column="input_row")]
    ]
    id: NotRequired[Annotated[int | str, Field("The caller's name for the case.", spliced=True)]]
    decision: NotRequired[Annotated[str, Field("The answer's record in the decision log.", spliced=True)]]


@cache
def fields_of(record: Any, task: str, *, spliced: bool = False) -> list[tuple[str, Any, Field]]:
    """The name, type and Field of each of a class's fields that `task` has; `spliced` ones only if asked."""
    fields = []
    for name, hint in get_type_hints(record, include_extras=True).items():
        hint = hint.__args__[0] if name in record.__optional_keys__ else hint
        field = hint.__metadata__[0]
        if (field.task or field.optional_in) in ("", task) and (spliced or not field.spliced):
            fields.append((name, hint.__origin__, field))
    return fields

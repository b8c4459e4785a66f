"""The pydantic models of requests and answers, made from a model's columns and results.py.

OpenAPI shows them without a key, so they hold names and types only: no values, categories or classes.
"""

import csv
import io
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
    create_model,
    model_validator,
)

from likewise import results
from likewise.columns.spelling import LONGEST_ID
from likewise.errors import InputError, quote, suggest
from likewise.explain.schema import Audience
from likewise.predict.selection import MOST_K
from likewise.predict.snapshot import Snapshot
from likewise.server.http import JSON


class Error(BaseModel):
    detail: str


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`; by default, all that a route with a body can give. FastAPI adds 422."""
    causes = {
        400: "The request is incomplete.",
        401: "The key is missing or wrong.",
        403: "The key, host or proxy is not allowed.",
        408: "The body arrived too slowly.",
        413: "The body has too many bytes or rows.",
        431: "The URL and headers are too large.",
        503: "Too many requests of this kind are at work, or a decision cannot be stored; see Retry-After.",
    }
    return {status: {"description": causes[status], "model": Error} for status in statuses or causes}


WITH_NOTICE: dict[int | str, dict[str, Any]] = {
    200: {"content": {"text/html": {"schema": {"type": "string"}}}}
}


class RequestBody(BaseModel, extra="forbid"):
    """Keys that all requests take belong here."""

    required: ClassVar[tuple[str, str]] = ("features", '{"column": value, ...}')

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, document: Any) -> Any:
        """Stops at the first fault, where pydantic would list a million unknown keys."""
        name, example = cls.required
        if type(document) is not dict or name not in document:
            raise InputError(f'The body must be {{"{name}": {example}}}.', name, kind="missing")
        known = cls.model_fields
        for key in document:
            if key not in known:
                message = f"{quote(key)} is not a field of this request.{suggest(key, known)}"
                raise InputError(message, key[:200], kind="extra_forbidden")
        return document


class CaseRequest(RequestBody):
    where: Annotated[Any, WithJsonSchema({"type": ["object", "null"]})] = Field(
        None,
        description="Which rows may be neighbours. For each column: a value, a list of values, "
        '{"min": ..., "max": ...} or {"same": true}; for a place, {"within_km": ...}.',
    )
    k: Annotated[Any, WithJsonSchema({"type": ["integer", "null"], "minimum": 1, "maximum": MOST_K})] = Field(
        None, description="How many neighbours vote, if not as in training."
    )
    dry_run: StrictBool = Field(
        False, description="A what-if: keep it out of the log and the drift counters."
    )


class Schemas:
    """Validating `features` gives a `values` array, each cell parsed by its column."""

    def __init__(self, snapshot: Snapshot, max_rows: int) -> None:
        manifest, names = snapshot.manifest, snapshot.cases.names
        examples = {each.name: each.example() for each in manifest.columns}
        cells: dict[str, Any] = {
            f"cell_{at}": Annotated[Any, WithJsonSchema(column.json_schema()), Field(alias=column.name)]
            for at, column in enumerate(manifest.columns)
        }
        config: Any = {"extra": "forbid", "json_schema_extra": {"examples": [examples]}}
        case: Any = create_model("Features", __doc__="One case. null is missing.", __config__=config, **cells)
        column_name: Any = Annotated[str, WithJsonSchema({"type": "string", "enum": names})]

        class PredictRequest(CaseRequest):
            model_config = ConfigDict(
                json_schema_extra={"examples": [{"features": examples, "dry_run": True}]}
            )
            features: Annotated[Any, PlainValidator(snapshot.cases.one, case)]
            id: Annotated[
                Any, WithJsonSchema({"type": ["string", "integer", "null"], "maxLength": LONGEST_ID})
            ] = Field(
                None,
                description="Your name for the case. It is echoed, and the decision log is searched by it.",
            )

        class ExplainRequest(PredictRequest):
            audience: Audience = Field(
                "person", description="The person affected is shown no training row; the analyst is."
            )
            fixed: list[column_name] = Field(
                [], fail_fast=True, description="Columns that no suggested change may touch."
            )

        class BatchRequest(CaseRequest):
            required = ("rows", '[{"column": value, ...}, ...]')
            rows: list[Any]

        self.predict, self.explain, self.batch = PredictRequest, ExplainRequest, BatchRequest
        as_json = BatchRequest.model_json_schema()
        declared = {"$ref": "#/components/schemas/Features"}  # by /predict
        as_json["properties"]["rows"] |= {"items": declared, "maxItems": max_rows}
        csv.writer(text := io.StringIO()).writerows([names, examples.values()])
        self.batch_content = {
            JSON: {"schema": as_json, "example": {"rows": [examples], "dry_run": True}},
            "text/csv": {"schema": {"type": "string"}, "example": text.getvalue()},
        }

        label = type(manifest.target.classes[0]) if manifest.target.classes else float
        typed = partial(_typed, task=manifest.target.task)
        neighbor: Any = typed(results.Neighbor, label=label, features=case)
        answer: Any = typed(results.Answer, prediction=label, neighbors=list[neighbor])
        self.answer, self.answers = answer, create_model("Answers", results=list[answer])


def _typed(record: Any, *, task: str, **narrower: Any) -> type[BaseModel]:
    """A class of results.py with the fields that `task` has, some of them of a narrower type."""
    fields: dict[str, Any] = {}
    for name, kind, field in results.fields_of(record, task, spliced=True):
        required = field.task or name in record.__required_keys__
        default = ... if required else Field(default_factory=object)  # a default would show in OpenAPI
        fields[name] = Annotated[narrower.get(name, kind), field], default
    return create_model(record.__name__, **fields)

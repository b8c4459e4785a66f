"""The pydantic models of the /rows routes. They check a body's keys; the model's columns check its values."""

import csv
import io
from typing import Annotated, Any

from pydantic import BaseModel, Field, WithJsonSchema

from likewise.predict.manifest import Manifest
from likewise.server.http import JSON
from likewise.server.routes.schemas import RequestBody

_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


class Receipt(BaseModel):
    id: int | str
    row: int = Field(description="Kept by a correction, and never given to another row.")
    revision: int = Field(description="Answers of this revision and later ones reflect the change.")


class Receipts(BaseModel):
    rows: list[Receipt]
    revision: int


class RowSchemas:
    def __init__(self, manifest: Manifest, max_rows: int) -> None:
        target = manifest.target
        label_type = _JSON_TYPES[type(target.classes[0])] if target.classes else "number"
        shown = {"type": "object", "properties": {name: {} for name in manifest.shown}}

        class RowRequest(RequestBody):
            required = ("features", '{"column": value, ...}, "label": value')
            id: Annotated[Any, WithJsonSchema({"type": ["string", "integer", "null"]})] = None
            features: Annotated[Any, WithJsonSchema({"type": "object"})]
            label: Annotated[Any, WithJsonSchema({"type": label_type})]
            info: Annotated[Any, WithJsonSchema(shown)] = Field({}, description="The --show columns.")

        class RowsRequest(RequestBody):
            required = ("rows", '[{"id": id, "features": {...}, "label": value}, ...]')
            rows: list[Any]

        class Row(Receipt):
            revision: int = Field(description="The revision in which the row was looked up.")
            features: dict[str, Any]
            label: Annotated[Any, WithJsonSchema({"type": label_type})]
            info: dict[str, Any]

        self.one, self.many, self.stored = RowRequest, RowsRequest, Row
        as_json = RowsRequest.model_json_schema()
        declared = {"$ref": "#/components/schemas/RowRequest"}  # by PUT
        as_json["properties"]["rows"] |= {"items": declared, "maxItems": max_rows}
        names = [manifest.id_column, *(each.name for each in manifest.columns), *manifest.shown, target.name]
        csv.writer(header := io.StringIO()).writerow(dict.fromkeys(filter(None, names)))
        self.many_content = {
            JSON: {"schema": as_json},
            "text/csv": {"schema": {"type": "string"}, "example": header.getvalue()},
        }

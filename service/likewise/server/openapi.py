"""OpenAPI for the routes that answer cases, typed from the model's columns.

The page is open without a key, so it holds names and types only: no values, categories or classes.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from likewise.columns.category import JSON_TYPES
from likewise.explain.schema import Explanation
from likewise.predict.manifest import Manifest
from likewise.server.auth import OPEN
from likewise.server.settings import ServiceSettings

Schema = dict[str, Any]

_NUMBER, _TEXT, _FLAG = {"type": "number"}, {"type": "string"}, {"type": "boolean"}
_REFUSALS = {
    "400": "The request is incomplete.",
    "401": "The key is missing or wrong.",
    "403": "The key, host or proxy is not allowed.",
    "408": "The body arrived too slowly.",
    "413": "The body has too many bytes or rows.",
    "431": "The URL and headers are too large.",
    "503": "Too many requests of this kind are at work; see Retry-After.",
}


def build_openapi(app: FastAPI, manifest: Manifest, settings: ServiceSettings) -> Schema:
    document = get_openapi(
        title=f"Likewise: {manifest.name}",
        version=manifest.version,
        summary="Predictions with the training rows behind them.",
        routes=app.routes,
        servers=[{"url": settings.root_path}] if settings.root_path else None,
    )
    explanation = TypeAdapter(Explanation).json_schema(ref_template="#/components/schemas/Explanation{model}")
    parts = {f"Explanation{name}": schema for name, schema in explanation.pop("$defs", {}).items()}
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(_schemas(manifest), Explanation=explanation, **parts)
    document["paths"] = _paths(manifest, settings) | document["paths"]
    if settings.read_keys()[0]:
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in document["paths"].keys() - OPEN:
        for operation in document["paths"][path].values():
            for status in ("401", "403"):
                operation["responses"][status] = _response(_REFUSALS[status], _ref("Refusal"))
            if "securitySchemes" in components:
                operation["security"] = [{"key": []}]
    return document


def _ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _record(optional: Schema | None = None, /, **required: Schema) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list(items: Schema, **limits: int) -> Schema:
    return {"type": "array", "items": items, **limits}


def _response(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _schemas(manifest: Manifest) -> dict[str, Schema]:
    classes = manifest.target.classes
    label = {"type": JSON_TYPES[type(classes[0])]} if classes else _NUMBER
    features = _record(**{column.name: column.json_schema() for column in manifest.columns})
    features["additionalProperties"] = False
    info = {"info": _record(**{name: {} for name in manifest.shown})} if manifest.shown else {}
    vote: Schema = (
        {"votes": {"type": "object", "additionalProperties": _NUMBER}, "tie": _FLAG} if classes else {}
    )
    place = _list({"type": ["string", "integer"]})
    return {
        "Features": features | {"description": "One case. null is a missing value."},
        "Neighbor": _record(
            row={"type": "integer"},
            label=label,
            distance=_NUMBER,
            weight=_NUMBER,
            features=_ref("Features"),
            **info,
        ),
        "Answer": _record(
            {"input_row": {"type": "integer"}},
            prediction=label,
            **vote,
            unusual=_FLAG,
            neighbors=_list(_ref("Neighbor")),
            warnings=_list(_TEXT),
            model=_record(name=_TEXT, version=_TEXT),
        ),
        "Refusal": _record(detail=_TEXT),
        "Invalid": _record(detail=_list(_record(type=_TEXT, loc=place, msg=_TEXT))),
    }


def _paths(manifest: Manifest, settings: ServiceSettings) -> dict[str, Schema]:
    neighbors = {
        "name": "neighbors",
        "in": "query",
        "description": "List at most this many neighbours. The vote does not change.",
        "schema": {"type": "integer", "minimum": 0},
    }
    explain_options = {
        "audience": {"type": "string", "enum": ["person", "analyst"], "default": "person"},
        "fixed": _list({"type": "string", "enum": [column.name for column in manifest.columns]}),
    }
    one = _operation("predict", "Answer one case", _record(features=_ref("Features")), _ref("Answer"))
    rows = _record(rows=_list(_ref("Features"), maxItems=settings.max_rows))
    batch = _operation("predict_batch", "Answer many cases", rows, _record(results=_list(_ref("Answer"))))
    batch["requestBody"]["content"]["text/csv"] = {"schema": _TEXT}
    case = _record(explain_options, features=_ref("Features"))
    explain = _operation("explain", "Explain one decision", case, _ref("Explanation"))
    explain["responses"]["200"]["content"]["text/html"] = {"schema": _TEXT}
    return {
        "/predict": {"post": one | {"parameters": [neighbors]}},
        "/predict/batch": {"post": batch | {"parameters": [neighbors]}},
        "/explain": {"post": explain},
    }


def _operation(name: str, summary: str, request: Schema, answer: Schema) -> Schema:
    closed = request | {"additionalProperties": False}
    return {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True, "content": {"application/json": {"schema": closed}}},
        "responses": {
            "200": _response("The answer.", answer),
            "422": _response("The request does not fit the model.", _ref("Invalid")),
            **{status: _response(text, _ref("Refusal")) for status, text in _REFUSALS.items()},
        },
    }

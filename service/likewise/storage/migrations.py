"""Manifests of older formats, brought up to date as they are read. The folder itself is never changed."""

from typing import Any


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(content) if content["format"] == 1 else content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    for column in content["columns"]:  # each had the fields of every type
        for field, kind in (("unit", "number"), ("true_false", "number"), ("date_order", "date")):
            if column["kind"] != kind:
                del column[field]
    content["statistics"] = content.pop("guide")
    return content

"""Manifests of older formats, brought up to date as they are read. The folder itself is never changed."""

from typing import Any

_FORMAT_1_KEYS = {  # within the statistics
    "live": "active_columns",
    "weighty": "influential_columns",
    "calibration": "conformal",
    "target_scale": "target_rounding",
    "floors": "thresholds",
    "wide_floors": "extended_thresholds",
    "scale": "rounding",
    "stops": "grid",
    "stepped": "discrete",
    "stand_ins": "background",
}


def upgraded(content: dict[str, Any]) -> dict[str, Any]:
    return _from_format_1(content) if content["format"] == 1 else content


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    for column in content["columns"]:  # each had the fields of every type
        for field, kind in (("unit", "number"), ("true_false", "number"), ("date_order", "date")):
            if column["kind"] != kind:
                del column[field]
        if column["kind"] == "number":
            column["unit_unknown"] = True
    content["statistics"] = statistics = _renamed(content.pop("guide"))
    if statistics:
        statistics["conformal"] = _renamed(statistics["conformal"])
        statistics["profiles"] = list(map(_renamed, statistics["profiles"]))
    return content


def _renamed(record: dict[str, Any]) -> dict[str, Any]:
    return {_FORMAT_1_KEYS.get(key, key): value for key, value in record.items()}

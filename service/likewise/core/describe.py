"""A model in its user's terms, as `GET /model` and `--json` give it."""

from typing import Any

from likewise.core.cells import shown_value
from likewise.core.manifest import Column, Manifest


def describe(manifest: Manifest) -> dict[str, Any]:
    return {
        "name": manifest.name,
        "version": manifest.version,
        "created": manifest.created,
        "task": manifest.target.task,
        "target": manifest.target.name,
        "classes": manifest.target.classes,
        "rows": manifest.rows,
        "columns": [_column(column) for column in manifest.columns],
        "shown": manifest.shown,
        "left_out": manifest.left_out,
        "settings": manifest.settings.model_dump(),
        "scores": manifest.scores and manifest.scores.model_dump(),
        "notices": manifest.notices,
    }


def _column(column: Column) -> dict[str, Any]:
    typical = column.typical // 1 if column.whole else column.typical  # a median can fall between two
    facts = {
        "name": column.name,
        "type": column.kind,
        "typical": shown_value(column, typical),
        "missing": column.missing,
    }
    if column.low is None or column.high is None:
        return facts | {"categories": column.categories}
    return facts | {
        "min": shown_value(column, column.low),
        "max": shown_value(column, column.high),
        "whole": column.whole,
    }

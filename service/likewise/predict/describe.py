"""A model in its user's terms, as `GET /model` and `--json` give it."""

from typing import Any

from likewise.errors import quote
from likewise.predict.manifest import Manifest, Scores, Split


def describe(manifest: Manifest) -> dict[str, Any]:
    return {
        "name": manifest.name,
        "version": manifest.version,
        "created": manifest.created,
        "task": manifest.target.task,
        "target": manifest.target.name,
        "classes": manifest.target.classes,
        "rows": manifest.rows,
        "columns": [column.describe() for column in manifest.columns],
        "shown": manifest.shown,
        "left_out": manifest.left_out,
        "settings": manifest.settings.model_dump(),
        "scores": manifest.scores and _scores(manifest.scores),
        "notices": manifest.notices,
    }


def describe_split(split: Split) -> str:
    time, groups = (", ".join(map(quote, names)) for names in (split.time, split.groups))
    if split.method == "time":
        return f"time split by {time}" + f", with groups by {groups}" * bool(groups)
    return f"folds of whole groups by {groups}" if groups else "shuffled folds"


def baseline_warning(scores: Scores | None) -> str | None:
    if scores is None or scores.beats_baseline:
        return None
    return (
        f"The model is no better than the baseline, within the noise: {scores.measure} {scores.value:.4g} "
        f"(standard error {scores.error:.2g}), against {scores.baseline:.4g} for giving every case the "
        "same answer."
    )


def _scores(scores: Scores) -> dict[str, Any]:
    return scores.model_dump() | {"beats_baseline": scores.beats_baseline}

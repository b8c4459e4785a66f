"""A model in its user's terms, as `GET /model` and `--json` give it."""

from collections.abc import Iterable
from typing import Any

from likewise.columns.spelling import text_of
from likewise.errors import quote
from likewise.predict.manifest import Manifest, Scores, Split


def describe(manifest: Manifest) -> dict[str, Any]:
    scores = manifest.scores
    return {
        "name": manifest.name,
        "version": manifest.version,
        "created": manifest.created,
        "task": manifest.target.task,
        "target": manifest.target.name,
        "classes": manifest.target.classes,
        "rows": manifest.rows,
        "columns": [column.describe() for column in manifest.columns],
        "places": [
            {
                "name": place.name,
                "latitude": manifest.columns[place.latitude].name,
                "longitude": manifest.columns[place.longitude].name,
            }
            for place in manifest.places
        ],
        "id_column": manifest.id_column,
        "shown": manifest.shown,
        "left_out": manifest.left_out,
        "settings": manifest.settings.model_dump(),
        "coverage": manifest.coverage,
        "policy": manifest.policy.describe(manifest.target.classes),
        "audit": [each.name for each in manifest.audit],
        "scores": scores and scores.model_dump() | {"beats_baseline": scores.beats_baseline},
        "notices": manifest.notices,
    }


def describe_policy(manifest: Manifest) -> str:
    policy, classes = manifest.policy, [quote(text_of(label)) for label in manifest.target.classes]
    parts = []
    if cutoff := policy.cutoff:
        parts.append(f"{classes[cutoff.label]} from a probability of {cutoff.probability:.3g} up")
    elif classes:
        parts.append("the least expected cost" if policy.costs else "the largest vote")
    if costs := [f"{name} costs {n:.4g}" for name, n in zip(classes, policy.costs, strict=False) if n != 1]:
        parts.append(f"missing {listed(costs)}, against 1 for any other miss")
    if policy.favourable is not None:
        parts.append(f"{classes[policy.favourable]} is favourable")
    return "; ".join([*parts, f"{100 * policy.review_rate:.3g}% of ordinary cases go to review"])


def describe_split(split: Split) -> str:
    time, groups = quoted(split.time), quoted(split.groups)
    if split.method == "time":
        return f"time split by {time}" + f", with groups by {groups}" * bool(groups)
    return f"folds of whole groups by {groups}" if groups else "shuffled folds"


def baseline_warning(scores: Scores | None) -> str | None:
    if scores is None or scores.beats_baseline:
        return None
    if cost := scores.cost:
        return (
            f"The model is no better than the baseline, within the noise: a mean cost of {cost.value:.4g} "
            f"(standard error {cost.error:.2g}), against {cost.baseline:.4g} for giving every case the "
            "same answer."
        )
    return (
        f"The model is no better than the baseline, within the noise: {scores.measure} {scores.value:.4g} "
        f"(standard error {scores.error:.2g}), against {scores.baseline:.4g} for giving every case the "
        "same answer."
    )


def listed(items: list[str], joint: str = "and", *, most: int = 5, shown: int = 4) -> str:
    """Items as a sentence lists them. Of more than `most`, it names `shown` and counts the rest."""
    items = items if len(items) <= most else [*items[:shown], f"{len(items) - shown:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def quoted(names: Iterable[object]) -> str:
    return ", ".join(map(quote, names))

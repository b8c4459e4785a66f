"""The comparison of groups on training's held-out answers, and what training says of it."""

from typing import TYPE_CHECKING

import numpy as np

from likewise.fairness.comparison import Comparison, compare_groups
from likewise.fairness.measures import Answered
from likewise.fairness.stand_ins import proxies
from likewise.predict.manifest import Manifest
from likewise.predict.vote import Predictions

if TYPE_CHECKING:
    from likewise.tables.dataset import Dataset


def compare_held_out(dataset: "Dataset", manifest: Manifest, held: Predictions | None) -> list[Comparison]:
    """The answers are calibrated, and obey the policy, as those of the served model do."""
    if held is None:
        return []
    predictions, probabilities, intervals = held.outcomes, None, None
    if manifest.temperature:
        probabilities = manifest.temperature.probabilities(held.shares, np.array(manifest.class_weights))
        predictions = manifest.policy.predict(probabilities) if manifest.policy.costs else predictions
    if manifest.margin and held.spreads is not None:
        intervals = manifest.margin.intervals(predictions, held.spreads, manifest.target_range)
    codes = {grouping.name: own[held.positions] for grouping, own in dataset.audit if own is not None}
    truth = dataset.targets[held.positions]
    return compare_groups(manifest, codes, Answered(truth, predictions, probabilities, intervals))


def audit_notices(dataset: "Dataset", manifest: Manifest, held: Predictions | None) -> list[str]:
    gaps = [each["summary"] for each in compare_held_out(dataset, manifest, held) if each["flag"]]
    return gaps + [each["summary"] for each in proxies(dataset) if each["summary"]]

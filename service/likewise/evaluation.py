"""Scoring a model against a labelled table: `likewise evaluate`."""

from typing import cast

import numpy as np

from likewise.errors import TableError
from likewise.native.arrays import Ints
from likewise.predict.manifest import Scores
from likewise.scoring import Scoring
from likewise.tables.header import column_named
from likewise.tables.target import known_targets


def evaluate(scoring: Scoring, target_name: str | None) -> tuple[Scores, int]:
    """The scores, and how many rows have a label that the model does not know."""
    from likewise.training.evaluation.scores import choose_measure, summarise

    manifest = scoring.model.manifest
    target = manifest.target
    scoring.label_columns = [target_name or target.name]
    parts = []
    for frame, decisions, *_ in scoring:
        labels = frame[column_named(target_name or target.name, frame.columns, "the labels; see --target")]
        truth = known_targets(labels, target, cast(Ints, decisions.input_rows), scoring.source.decimal)
        known = ~np.isnan(truth)
        parts.append((truth[known], decisions.vote.outcomes[known], decisions.vote.shares[known]))
    truth, outcomes, shares = map(np.concatenate, zip(*parts, strict=True))
    unknown = int((truth == len(target.classes)).sum()) if target.classes else 0
    if len(truth) == unknown:
        hint = f" The model's classes are {target.classes[:20]}." if unknown else ""
        raise TableError(f"No row has a label that can be scored.{hint}")
    measure = choose_measure(manifest.scores.measure if manifest.scores else None, target)
    return summarise(target, measure, truth, outcomes, shares), unknown

"""Scoring a model against a labelled table: `likewise evaluate`."""

from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from likewise.errors import TableError
from likewise.fairness import Answered, Comparison, compare_groups
from likewise.native.arrays import Ints
from likewise.predict.manifest import Scores
from likewise.scoring import Scoring
from likewise.tables.group_reader import GroupReader
from likewise.tables.header import column_named
from likewise.tables.target import known_targets


class Evaluation(NamedTuple):
    scores: Scores
    unknown: int  # rows whose label the model does not know
    groups: list[Comparison]
    uncompared: list[str]  # --audit columns that the table lacks, or in which it has no two groups


def evaluate(scoring: Scoring, target_name: str | None) -> Evaluation:
    from likewise.training.evaluation.scores import choose_measure, summarise

    manifest = scoring.model.manifest
    target = manifest.target
    scoring.label_columns = [target_name or target.name]
    audit = GroupReader(manifest.audit, scoring.source)
    parts, coded = [], []
    for frame, decisions, *_ in scoring:
        labels = frame[column_named(target_name or target.name, frame.columns, "the labels; see --target")]
        truth = known_targets(labels, target, cast(Ints, decisions.input_rows), scoring.source.decimal)
        vote = decisions.vote
        parts.append((truth, vote.outcomes, vote.shares, decisions.probabilities, decisions.intervals))
        coded.append(audit.read(frame))
    truth, outcomes, shares, probabilities, intervals = map(_joined, zip(*parts, strict=True))
    known = ~np.isnan(truth)
    unknown = int((truth == len(target.classes)).sum()) if target.classes else 0
    if known.sum() == unknown:
        hint = f" The model's classes are {target.classes[:20]}." if unknown else ""
        raise TableError(f"No row has a label that can be scored.{hint}")
    measure = choose_measure(manifest.scores.measure if manifest.scores else None, target)
    scores = summarise(target, measure, truth[known], outcomes[known], shares[known], policy=manifest.policy)
    codes = {name: np.concatenate([each[name] for each in coded]) for name in coded[-1]}
    groups = compare_groups(manifest, codes, Answered(truth, outcomes, probabilities, intervals))
    compared = {each["column"] for each in groups}
    uncompared = [each.name for each in manifest.audit if each.stored and each.name not in compared]
    return Evaluation(scores, unknown, groups, uncompared)


def _joined(parts: tuple[NDArray[Any] | None, ...]) -> Any:
    return None if parts[0] is None else np.concatenate(cast("list[NDArray[Any]]", parts))

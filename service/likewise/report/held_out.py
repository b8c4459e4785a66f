"""The headline score, and the parts of the test that it comes from."""

from typing import NamedTuple

import numpy as np

from likewise.report.context import ReportContext


class Headline(NamedTuple):
    value: float
    error: float  # standard error
    baseline: float


class FoldScore(NamedTuple):
    learnt: int
    tested: int
    score: float


def headline(context: ReportContext) -> Headline | None:
    scores = context.snapshot.manifest.scores
    own = scores and (scores.cost if context.policy.costs else scores)
    return Headline(own.value, own.error, own.baseline) if own else None


def score_folds(context: ReportContext) -> list[FoldScore]:
    held = context.held_out
    folds = context.training.folds if context.training else []
    parts = np.split(np.arange(len(held.positions)), np.cumsum([len(test) for _, test in folds], dtype=int))
    return [
        FoldScore(
            len(train), len(test), context.score(context.truth[own], held.outcomes[own], held.shares[own])
        )
        for (train, test), own in zip(folds, parts, strict=False)
    ]

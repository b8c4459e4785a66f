"""What other thresholds, and other rates of review, would have done on the held-out rows."""

from typing import NamedTuple

import numpy as np

from likewise.predict.policy import Cutoff
from likewise.predict.review import Margins
from likewise.report.context import ReportContext

_THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_REVIEW_RATES = (0.0, 0.05, 0.1, 0.2, 0.3)


class Threshold(NamedTuple):
    probability: float | None  # None for the plain vote, where that is not a threshold of a half
    in_force: bool
    answered: float  # the share of cases that get the watched class
    missed: int
    false_alarms: int
    cost: float


class Thresholds(NamedTuple):
    listed: list[Threshold]
    positives: int  # rows of the watched class
    negatives: int


class ReviewRate(NamedTuple):
    rate: float
    caught: float | None  # the share of all loss that lies in the reviewed cases; None if there is no loss
    rest: float | None  # the score of the others; None if there are none


def compare_thresholds(context: ReportContext) -> Thresholds:
    context.need_rows()
    policy, watched, positive = context.policy, context.watched, context.truth == context.watched
    own = policy.cutoff.probability if policy.cutoff else None if context.settings.balanced else 0.5
    others = {*_THRESHOLDS, *([own / 2] if own and own <= _THRESHOLDS[0] else [])}
    others = {each for each in others if own is None or abs(each - own) > own / 100}
    listed = []
    for probability in sorted([*others, own], key=lambda each: each or 0):
        outcomes = context.held_out.outcomes  # so that the line in force is the headline's own
        if probability and probability != own:
            rule = policy.model_copy(update={"cutoff": Cutoff(label=watched, probability=probability)})
            outcomes = rule.predict(context.probabilities)
        answered = outcomes == watched
        threshold = Threshold(
            probability=probability,
            in_force=probability == own,
            answered=float(answered.mean()),
            missed=int((positive & ~answered).sum()),
            false_alarms=int((answered & ~positive).sum()),
            cost=policy.mean_cost(context.truth, outcomes),
        )
        listed.append(threshold)
    return Thresholds(listed, int(positive.sum()), int((~positive).sum()))


def compare_review_rates(context: ReportContext) -> list[ReviewRate]:
    """The least sure answers go first, as they do in service."""
    context.need_rows()
    held = context.held_out
    margins = Margins(context.snapshot.manifest)(held, context.probabilities if context.classes else None)
    # A file may be sorted by class, so level cases must not go in its order.
    shuffled = np.random.default_rng(context.seed).permutation(len(margins))
    losses = context.losses[np.lexsort((shuffled, margins))]
    rates = []
    for rate in sorted({*_REVIEW_RATES, context.policy.review_rate}):
        reviewed, rest = np.split(losses, [round(rate * len(losses))])
        caught = float(reviewed.sum() / losses.sum()) if losses.any() else None
        rates.append(ReviewRate(rate, caught, context.group_score(rest) if len(rest) else None))
    return rates

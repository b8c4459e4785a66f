"""From probabilities to a prediction: the class of least expected cost."""

from typing import Any

import numpy as np
from numba import float64, int64

from likewise.columns.spelling import Label, text_of
from likewise.native.arrays import Bools, Floats
from likewise.native.jit import inline, kernel, reads, writes
from likewise.validation import Record

REVIEW_RATE = 0.1
NONE = "none"  # as an option's value, it clears the costs, the threshold or the favourable class
_TIE_TOLERANCE = 1e-12


class Cutoff(Record):
    """Of two classes, `label` is predicted from this probability up."""

    label: int
    probability: float


class Policy(Record):
    """A class is named by its position. The default is the plain vote."""

    costs: list[float] = []  # of missing each class, as given or as a threshold implies them
    cutoff: Cutoff | None = None  # wherever two classes have costs
    favourable: int | None = None
    review_rate: float = REVIEW_RATE

    def costs_of(self, classes: int) -> Floats:
        return np.array(self.costs) if self.costs else np.ones(classes)

    def predict(self, probabilities: Floats) -> Floats:
        """Each case's class, as in `Vote.outcomes`. `probabilities` are (cases, classes)."""
        outcomes = np.empty(len(probabilities))
        self.choose(
            np.ascontiguousarray(probabilities, np.float64), outcomes, np.empty(len(outcomes), np.bool_)
        )
        return outcomes

    def choose(self, probabilities: Floats, outcomes: Floats, ties: Bools) -> None:
        """Fill in each case's class, and whether another would cost the same."""
        label, least = (self.cutoff.label, self.cutoff.probability) if self.cutoff else (-1, 0.0)
        _choose(probabilities, self.costs_of(probabilities.shape[1]), label, least, outcomes, ties)

    def margins(self, probabilities: Floats) -> Floats:
        """How far each case is from another prediction; for two classes, |probability - cut-off|."""
        out = np.empty(len(probabilities))
        _margins(np.ascontiguousarray(probabilities), self.costs_of(probabilities.shape[1]), out)
        return out

    def mean_cost(self, truth: Floats, outcomes: Floats) -> float:
        """For each case. A miss costs 1 without costs, or if the truth is one past the last class."""
        costs = np.array([*self.costs, 1.0]).take(truth.astype(np.int64), mode="clip")
        return float(np.mean(costs * (truth != outcomes)))

    def agreeing(self, rounded: Floats, outcomes: Floats) -> Floats:
        """Probabilities in whole percent, moved back where rounding took them across the cut-off."""
        if not self.costs:
            return rounded
        points, own = np.rint(rounded * 100), outcomes.astype(np.int64)
        while len(wrong := ((rivals := self.predict(points / 100).astype(np.int64)) != own).nonzero()[0]):
            points[wrong, own[wrong]] += 1
            points[wrong, rivals[wrong]] -= 1
        return points / 100

    def describe(self, classes: list[Label]) -> dict[str, Any]:
        cutoff = self.cutoff
        return {
            "costs": dict(zip(map(text_of, classes), self.costs_of(len(classes)).tolist(), strict=True)),
            "cutoff": cutoff and {"class": classes[cutoff.label], "probability": cutoff.probability},
            "favourable": None if self.favourable is None else classes[self.favourable],
            "review_rate": self.review_rate,
        }


@inline
def margin_of(probabilities: Floats, costs: Floats) -> float:
    """The expected cost that one case's best class saves over the next, in units of two average costs."""
    best = second = total = 0.0
    for label in range(len(costs)):
        saved = probabilities[label] * costs[label]
        best, second, total = max(best, saved), max(second, min(best, saved)), total + costs[label]
    return (best - second) * len(costs) / (2 * total)


@kernel(reads("float64", 2), reads("float64"), writes("float64"))
def _margins(probabilities: Floats, costs: Floats, out: Floats) -> None:
    for case in range(len(out)):
        out[case] = margin_of(probabilities[case], costs)


@kernel(
    reads("float64", 2), reads("float64"), int64, float64, writes("float64"), writes("boolean"), _nrt=False
)
def _choose(
    probabilities: Floats, costs: Floats, label: int, least: float, outcomes: Floats, ties: Bools
) -> None:
    """`label` and `least` are the cut-off's; -1 is none."""
    for case, own in enumerate(probabilities):
        best = 0
        for other in range(1, len(costs)):
            best = other if own[other] * costs[other] > own[best] * costs[best] else best
        outcomes[case] = best if label < 0 else label if own[label] >= least else 1 - label
        ties[case] = margin_of(own, costs) <= _TIE_TOLERANCE

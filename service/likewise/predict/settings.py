"""The distance and the vote that a model uses."""

from typing import Literal, NamedTuple

from likewise.search.metric import Metric
from likewise.validation import Record

Weights = Literal["uniform", "distance", "smooth"]
Scaler = Literal["learned", "standard", "minmax", "robust", "quantile", "none"]

ScoreModel = Literal["additive", "trees"]

BANDWIDTH = 0.5
UNBOUNDED = (-1e300, 1e300)  # JSON has no infinity


class VoteRule(NamedTuple):
    k: int
    weights: Weights = "uniform"
    bandwidth: float = BANDWIDTH
    all_matches: bool = False


class Settings(Record):
    k: int
    metric: Metric
    weights: Weights
    scaler: Scaler | Literal["imported"]
    class_weight: Literal["balanced"] | None = None
    bandwidth: float = BANDWIDTH  # of smooth weights, as a share of the distance to the k-th neighbour
    all_matches: bool = False  # exact matches beyond k vote too
    score_model: ScoreModel | None = None  # what the distance's score coordinates come from
    adjust: bool = False  # the neighbours' values are adjusted to the case

    @property
    def balanced(self) -> bool:
        return self.class_weight is not None

    @property
    def rule(self) -> VoteRule:
        return VoteRule(self.k, self.weights, self.bandwidth, self.all_matches)

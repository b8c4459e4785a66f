"""The settings that tuning may pick, and which of them wins."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from likewise.native.arrays import Floats
from likewise.predict.manifest import ERROR_MEASURES, Measure
from likewise.predict.settings import BANDWIDTH, Scaler, Settings, VoteRule, Weights
from likewise.predict.vote import Vote
from likewise.search.metric import Metric
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.cross_validation import FoldNeighbors
from likewise.training.evaluation.scores import measure_of
from likewise.training.options import TrainOptions
from likewise.training.tuning.fit_distance import Distance

_KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65)
_FEWEST_SMOOTH = 5  # a vote of fewer rows would read their targets back
_BANDWIDTHS = (BANDWIDTH, 0.8, 0.35, 0.25)  # the first is for when no rows can tell
_DISTANCES = (  # the simplest first
    Distance("standard", "euclidean"),
    Distance("standard", "manhattan"),
    Distance("minmax", "euclidean"),
    Distance("minmax", "manhattan"),
    Distance("robust", "manhattan"),
    Distance("quantile", "manhattan"),
    Distance("learned", "manhattan"),
    Distance("learned", "euclidean"),
)
# People read the neighbours, so complexity must pay its way, as a share of the loss.
_COST_OF_DOUBLING_K = 0.006
_COST_OF_LEARNING = 0.005
_CLOSE_VOTE = 0.2


@dataclass
class SearchSpace:
    distances: list[Distance]
    ks: list[int]
    weightings: list[tuple[Weights, float]]  # each with its bandwidth
    options: TrainOptions

    @property
    def settled(self) -> bool:
        return len(self.distances) * len(self.ks) * len(self.weightings) == 1

    def losses(self, found: FoldNeighbors, measure: Measure) -> Floats:
        """(ks, weightings); lower is better, and 0 is perfect."""
        rules = [[self._rule(k, at) for at in range(len(self.weightings))] for k in self.ks]
        return np.array([[_loss(found.vote(rule), found.truth, measure) for rule in own] for own in rules])

    def best(self, losses: Floats) -> tuple[Distance, Settings]:
        """From `losses` of shape (distances, ks, weightings). Of equals, the first wins."""
        # The loss changes smoothly with k, so a dip at one k alone is luck.
        padded = np.pad(losses, ((0, 0), (1, 1), (0, 0)), mode="edge")
        costs = np.where(losses > 0, (padded[:, :-2] + 4 * losses + padded[:, 2:]) / 6, 0)
        costs *= 1 + _COST_OF_DOUBLING_K * np.log2(self.ks)[:, None]
        costs[[scaler == "learned" for scaler, _ in self.distances]] *= 1 + _COST_OF_LEARNING
        k, which, weighting = np.unravel_index(costs.swapaxes(0, 1).argmin(), costs.swapaxes(0, 1).shape)
        distance, rule = self.distances[which], self._rule(self.ks[k], int(weighting))
        return distance, Settings(
            **distance._asdict(), **rule._asdict(), class_weight=self.options.class_weight
        )

    def simplest(self) -> tuple[Distance, Settings]:
        """For when there is nothing to choose from, or too few rows to choose by."""
        return self.best(np.zeros((len(self.distances), len(self.ks), len(self.weightings))))

    def _rule(self, k: int, weighting: int) -> VoteRule:
        return VoteRule(k, *self.weightings[weighting], all_matches=not self.options.k)


def search_space(dataset: Dataset, options: TrainOptions) -> SearchSpace:
    weights = options.weights or "smooth"
    ks = [k for k in _KS if k <= max(1, len(dataset.values) // 2)]
    if weights == "smooth":
        ks = [k for k in ks if k >= _FEWEST_SMOOTH] or ks[-1:]
    weightings = [(weights, bandwidth) for bandwidth in _BANDWIDTHS[: None if weights == "smooth" else 1]]
    distances = _distances(dataset, options.scaler, options.metric)
    return SearchSpace(distances, [options.k] if options.k else ks, weightings, options)


def _distances(dataset: Dataset, scaler: Scaler | None, metric: Metric | None) -> list[Distance]:
    if scaler:
        metrics: list[Metric] = [metric] if metric else ["euclidean", "manhattan"]
        return [Distance(*pair) for pair in product([scaler], metrics)]
    if metric == "hamming":  # it only asks whether two values are equal
        return [Distance("standard", metric)]
    distances = list(dict.fromkeys(Distance(each.scaler, metric or each.metric) for each in _DISTANCES))
    if not dataset.ordinary:
        return [each for each in distances if each.scaler == "standard"]
    if dataset.wide or all(not column.ordered for column in dataset.columns):
        return [each for each in distances if each.scaler in ("standard", "learned")]
    return distances


def _loss(votes: Vote, truth: Floats, measure: Measure) -> float:
    if measure == "accuracy":
        # A close vote counts as partly right, so that a few rows' luck does not decide between settings.
        cases, labels = np.arange(len(truth)), truth.astype(np.int64)
        others = votes.shares.copy()
        others[cases, labels] = 0
        leads = votes.shares[cases, labels] - others.max(axis=1)
        return float(np.mean(np.clip(0.5 - leads / (2 * _CLOSE_VOTE), 0, 1)))
    value = measure_of(measure, truth, votes.outcomes, votes.shares)
    return value if measure in ERROR_MEASURES else 1 - value

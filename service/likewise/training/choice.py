"""The settings that tuning may pick, and which of them wins."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from likewise.core.manifest import Measure, Scaler, Settings, Weights
from likewise.core.options import TrainOptions
from likewise.core.vote import Vote, class_weights_for
from likewise.search.arrays import Bools, Floats, Metric
from likewise.table.dataset import Dataset
from likewise.training.crossval import Neighbours
from likewise.training.folds import first_copies
from likewise.training.scores import NUMBER_MEASURES, measure_of
from likewise.training.spaces import Distance

_KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65)
# Equal distances go to the earlier rows, so a vote among hundreds of equal rows must hear them all.
_KS_FOR_TIES = (101, 201, 401, 801, 1601)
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
class Choices:
    distances: list[Distance]
    ks: list[int]
    weightings: list[Weights]
    allowed: Bools  # (ks, weightings)
    options: TrainOptions

    @property
    def settled(self) -> bool:
        return len(self.distances) * int(self.allowed.sum()) == 1

    def losses(self, found: Neighbours, measure: Measure) -> Floats:
        """(ks, weightings); lower is better, and 0 is perfect."""
        return np.array(
            [[_loss(found.vote(k, each), found.truth, measure) for each in self.weightings] for k in self.ks]
        )

    def best(self, losses: Floats) -> tuple[Distance, Settings]:
        """From `losses` of shape (distances, ks, weightings). Of equals, the first wins."""
        # The loss changes smoothly with k, so a dip at one k alone is luck.
        padded = np.pad(losses, ((0, 0), (1, 1), (0, 0)), mode="edge")
        costs = np.where(losses > 0, (padded[:, :-2] + 4 * losses + padded[:, 2:]) / 6, 0)
        costs *= 1 + _COST_OF_DOUBLING_K * np.log2(self.ks)[:, None]
        costs[[scaler == "learned" for scaler, _ in self.distances]] *= 1 + _COST_OF_LEARNING
        costs[:, ~self.allowed] = np.inf
        k, which, weights = np.unravel_index(costs.swapaxes(0, 1).argmin(), costs.swapaxes(0, 1).shape)
        distance = self.distances[which]
        return distance, Settings(
            k=self.ks[k],
            metric=distance.metric,
            weights=self.weightings[weights],
            scaler=distance.scaler,
            class_weight=self.options.class_weight,
        )

    def plainest(self) -> tuple[Distance, Settings]:
        """For when there is nothing to choose from, or too few rows to choose by."""
        return self.best(np.zeros((len(self.distances), *self.allowed.shape)))


def choices_for(dataset: Dataset, options: TrainOptions) -> Choices:
    ks = [options.k] if options.k else _ks(dataset)
    weightings: list[Weights] = [options.weights] if options.weights else ["uniform", "distance"]
    allowed = np.ones((len(ks), len(weightings)), np.bool_)
    if dataset.target.classes and not options.weights:
        says = class_weights_for(
            dataset.targets, len(dataset.target.classes), balanced=bool(options.class_weight)
        )
        allowed[:, 0] = [not _can_tie(k, says) for k in ks]
        if not allowed[:, 0].any():
            weightings, allowed = weightings[1:], allowed[:, 1:]
    return Choices(_distances(dataset, options.scaler, options.metric), ks, weightings, allowed, options)


def _ks(dataset: Dataset) -> list[int]:
    most_equal = np.bincount(first_copies(dataset.values)).max()
    ks = [*_KS, *(k for k in _KS_FOR_TIES if k < 2 * most_equal)]
    return [k for k in ks if k <= max(1, len(dataset.values) // 2)]


def _distances(dataset: Dataset, scaler: Scaler | None, metric: Metric | None) -> list[Distance]:
    if scaler:
        metrics: list[Metric] = [metric] if metric else ["euclidean", "manhattan"]
        return [Distance(*pair) for pair in product([scaler], metrics)]
    if metric == "hamming":  # it only asks whether two values are equal
        return [Distance("standard", metric)]
    distances = list(dict.fromkeys(Distance(each.scaler, metric or each.metric) for each in _DISTANCES))
    if all(column.kind == "category" for column in dataset.columns):
        return [each for each in distances if each.scaler in ("standard", "learned")]
    return distances


def _can_tie(k: int, says: Floats) -> bool:
    """Whether k equal votes can split evenly, given each class's say."""
    first = np.arange(k + 1)
    return len(says) > 2 or k % 2 == 0 or bool(np.isclose(first * says[0], (k - first) * says[1]).any())


def _loss(votes: Vote, truth: Floats, measure: Measure) -> float:
    if measure == "accuracy":
        # A close vote counts as partly right, so that a few rows' luck does not decide between settings.
        cases, labels = np.arange(len(truth)), truth.astype(np.int64)
        others = votes.shares.copy()
        others[cases, labels] = 0
        leads = votes.shares[cases, labels] - others.max(axis=1)
        return float(np.mean(np.clip(0.5 - leads / (2 * _CLOSE_VOTE), 0, 1)))
    value = measure_of(measure, truth, votes.outcomes, votes.shares)
    return value if measure in NUMBER_MEASURES else 1 - value

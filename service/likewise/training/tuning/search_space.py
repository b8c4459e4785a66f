"""The settings that tuning may pick, and which of them wins."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, get_args

import numpy as np

from likewise.errors import OptionError
from likewise.native.arrays import Floats
from likewise.predict.manifest import ERROR_MEASURES, Measure
from likewise.predict.policy import Policy
from likewise.predict.settings import BANDWIDTH, Scaler, ScoreModel, VoteRule, Weights
from likewise.search.metric import Metric
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.cross_validation import FoldNeighbors
from likewise.training.evaluation.scores import measure_of
from likewise.training.options import TrainOptions
from likewise.training.score_learning.learner import AdjustmentKind
from likewise.training.tuning.candidates import LEARNED_MANHATTAN, Candidate
from likewise.training.tuning.fit_distance import Distance

_KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 63)
_CLASS_KS = (7, 15, 31, 63)
_ADJUSTED_KS = (31, 63)  # with fewer, an answer jumps as the neighbours change
_FEWEST_SMOOTH = 5  # a vote of fewer rows would read their targets back
_SMALL_TABLE = 2 * max(_KS)
_MOST_KNOTS = 300_000  # of all columns' quantile curves, which each fold and the manifest would hold
_BANDWIDTHS = (BANDWIDTH, 0.8, 0.35, 0.25)  # the first is for when no rows can tell
_CLASS_SCORE_WEIGHTS, _NUMBER_SCORE_WEIGHTS = (0.1, 0.3, 1.0), (0.03, 0.1, 0.3)
# People read the neighbours, so complexity must pay its way, as a share of the loss.
_COST_OF_DOUBLING_K = 0.003
_COSTS_OF_SCORES = {None: 0.0, "additive": 0.003, "trees": 0.008}
_COST_OF_A_TREND = 0.25  # three periods are weak evidence that a rise will go on


class Choice(NamedTuple):
    candidate: Candidate
    rule: VoteRule


@dataclass
class SearchSpace:
    candidates: list[Candidate]  # the simplest first
    ks: list[int]
    weightings: list[tuple[Weights, float]]  # each with its bandwidth
    options: TrainOptions

    @property
    def settled(self) -> bool:
        return len(self.candidates) * len(self.ks) * len(self.weightings) == 1

    def losses(self, found: FoldNeighbors, measure: Measure, policy: Policy) -> Floats:
        """(ks, weightings); lower is better, and 0 is perfect."""
        rules = [[self._rule(k, at) for at in range(len(self.weightings))] for k in self.ks]
        return np.array([[loss_of(found, rule, measure, policy) for rule in own] for own in rules])

    def best(self, losses: Floats) -> Choice:
        """From `losses` of shape (candidates, ks, weightings). Of equals, the first wins."""
        costs = [
            1 + _COSTS_OF_SCORES[each.score_model] + _COST_OF_A_TREND * each.trend for each in self.candidates
        ]
        losses = losses * np.outer(costs, 1 + _COST_OF_DOUBLING_K * np.log2(self.ks))[:, :, None]
        which, k, weighting = np.unravel_index(losses.argmin(), losses.shape)
        return Choice(self.candidates[which], self._rule(self.ks[k], int(weighting)))

    def simplest(self) -> Choice:
        """For when there is nothing to choose from, or too few rows to choose by."""
        return Choice(self.candidates[0], self._rule(self.ks[0], 0))

    def _rule(self, k: int, weighting: int) -> VoteRule:
        return VoteRule(k, *self.weightings[weighting], all_matches=not self.options.k)


def search_space(dataset: Dataset, options: TrainOptions) -> SearchSpace:
    classes, weights = bool(dataset.target.classes), options.weights or "smooth"
    if options.adjust and classes:
        raise OptionError("--adjust applies to a number, but this target has classes.")
    # Pinning one of scikit-learn's scalers or weightings asks for its plain answers.
    plain = weights != "smooth" or options.scaler not in (None, "learned")
    adjust = not classes and (not plain if options.adjust is None else options.adjust)
    distances = _distances(dataset, options.scaler, options.metric)
    candidates = [
        Candidate(distance, adjustment=kind)
        for distance in distances
        for kind in (get_args(AdjustmentKind) if adjust else [None])
        if kind != "paired" or distance == LEARNED_MANHATTAN
    ]
    if LEARNED_MANHATTAN in distances and not plain:
        models: list[ScoreModel] = ["trees"] if adjust else ["additive", "trees"]
        score_weights = _NUMBER_SCORE_WEIGHTS if adjust else _CLASS_SCORE_WEIGHTS
        candidates += [
            Candidate(LEARNED_MANHATTAN, model, weight, "paired" if adjust else None)
            for model, weight in product(models, score_weights)
        ]
    if adjust and dataset.time:
        candidates = [each._replace(trend=trend) for each in candidates for trend in (False, True)]
    weightings = [(weights, bandwidth) for bandwidth in _BANDWIDTHS[: None if weights == "smooth" else 1]]
    return SearchSpace(candidates, _ks(len(dataset.values), options, adjust=adjust), weightings, options)


def _ks(rows: int, options: TrainOptions, *, adjust: bool) -> list[int]:
    if options.k:
        return [options.k]
    ks = [k for k in _KS if k <= max(1, rows // 2)]
    if options.weights in ("uniform", "distance"):
        return ks
    if rows < _SMALL_TABLE:
        return [k for k in ks if k >= _FEWEST_SMOOTH] or ks[-1:]
    return list(_ADJUSTED_KS if adjust else _CLASS_KS)


def _distances(dataset: Dataset, scaler: Scaler | None, metric: Metric | None) -> list[Distance]:
    if scaler:
        metrics: list[Metric] = [metric] if metric else ["euclidean", "manhattan"]
        return [Distance(*pair) for pair in product([scaler], metrics)]
    if metric == "hamming":  # it only asks whether two values are equal
        return [Distance("standard", metric)]
    knots = sum(column.ordered for column in dataset.columns) * min(len(dataset.values), 1000)
    ranked = not dataset.wide and 0 < knots <= _MOST_KNOTS
    distances = [Distance("quantile" if ranked else "standard", "manhattan")]
    # Texts and vectors do better in a straight line, and a small table has too few rows for ranks.
    if dataset.wide or len(dataset.values) < _SMALL_TABLE:
        distances.insert(0, Distance("standard", "euclidean"))
    if dataset.ordinary:
        distances += [Distance("learned", "euclidean")] * bool(dataset.wide) + [LEARNED_MANHATTAN]
    return list(dict.fromkeys(Distance(each.scaler, metric or each.metric) for each in distances))


def loss_of(found: FoldNeighbors, rule: VoteRule, measure: Measure, policy: Policy) -> float:
    votes, truth, class_weights = found.vote(rule), found.truth, found.references.class_weights
    # Where the vote itself aims at the measure, its Brier score is a steadier guide than a count of hits.
    if policy.costs and measure != "roc_auc":  # costs as class weights, so that it is keenest at the cut-off
        shares = votes.shares * policy.costs
        return _brier(shares / shares.sum(axis=1, keepdims=True), truth, np.array(policy.costs))
    if measure == "accuracy" or (measure == "balanced_accuracy" and np.ptp(class_weights)):
        return _brier(votes.shares, truth, class_weights)
    value = measure_of(measure, truth, votes.outcomes, votes.shares)
    return value**2 if measure in ERROR_MEASURES else 1 - value


def _brier(shares: Floats, truth: Floats, class_weights: Floats) -> float:
    labels = truth.astype(np.int64)
    squares = np.sum(shares**2, axis=1) - 2 * shares[np.arange(len(truth)), labels] + 1
    return max(float(np.average(squares, weights=class_weights[labels])), 0.0)

"""The distances that tuning compares, and all that they need from some rows."""

from collections.abc import Sequence
from typing import NamedTuple

from likewise.distance.space import Space
from likewise.native.arrays import Ints
from likewise.predict.adjustments import Adjustments
from likewise.predict.settings import ScoreModel
from likewise.tables.dataset import Dataset
from likewise.training.options import ScoringOptions
from likewise.training.score_learning.learner import MOST_ROWS, AdjustmentKind, ScoreLearner
from likewise.training.tuning.fit_distance import Distance, enough_rows, fit_spaces, stratified_sample

LEARNED_MANHATTAN = Distance("learned", "manhattan")  # the only one that takes a score


class Candidate(NamedTuple):
    """Those that differ only in their adjustments share a search."""

    distance: Distance
    score_model: ScoreModel | None = None
    score_weight: float = 0.0
    adjustment: AdjustmentKind | None = None
    trend: bool = False  # under a time split, the time is adjusted for too


class FittedCandidates:
    """The space and the adjustments of each of some candidates, from `rows` alone."""

    def __init__(
        self,
        dataset: Dataset,
        rows: Ints,
        groups: Ints,
        candidates: Sequence[Candidate],
        options: ScoringOptions,
    ) -> None:
        distances = list(dict.fromkeys(each.distance for each in candidates))
        self._spaces = dict(
            zip(distances, fit_spaces(dataset, rows, groups, distances, options), strict=True)
        )
        self.trees = 0  # for tuning to set
        if any(each.score_model or each.adjustment for each in candidates):
            some = stratified_sample(dataset, rows, min(MOST_ROWS, enough_rows(dataset)), options.seed)
            self.learner = ScoreLearner(dataset, some, self._spaces.get(LEARNED_MANHATTAN), options.seed)

    def space(self, candidate: Candidate) -> Space:
        space = self._spaces[candidate.distance]
        if not candidate.score_model:
            return space
        trees = self.trees if candidate.score_model == "trees" else 0
        return space.with_score(
            self.learner.score(trees, candidate.score_weight, adjusted=bool(candidate.adjustment))
        )

    def adjustments(self, candidate: Candidate) -> Adjustments | None:
        return (
            self.learner.adjustments(candidate.adjustment, trend=candidate.trend)
            if candidate.adjustment
            else None
        )

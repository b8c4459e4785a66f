"""What tuning hands to the rest of training."""

from collections.abc import Callable
from dataclasses import dataclass

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.adjustments import Adjustments
from likewise.predict.calibration import Temperature
from likewise.predict.holdout_search import FittedFold
from likewise.predict.manifest import Scores
from likewise.predict.policy import Policy
from likewise.predict.settings import Settings
from likewise.predict.vote import Predictions
from likewise.training.evaluation.folds import Fold

Progress = Callable[[str, float], None]  # the stage's name, and the share of training that is done


@dataclass
class HeldOut:
    """Answers for rows that had no part in learning the distance, by settings that other rows chose."""

    folds: list[Fold]
    positions: Ints  # the rows answered, fold after fold
    outcomes: Floats  # as in Vote, for `positions`, under the policy
    shares: Floats
    spaces: list[Space]  # for each fold, the distance as fitted on its train rows alone
    adjustments: list[Adjustments | None]  # likewise
    groups: Ints  # for every row of the dataset, as in folds.py
    clusters: Ints  # for `positions`: the rows whose errors rise and fall together
    probabilities: Floats | None = None  # for classes
    spreads: Floats | None = None  # for regression

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.positions, self.outcomes, self.shares, self.spreads)


@dataclass
class TuningResult:
    settings: Settings
    space: Space  # for the served model
    adjustments: Adjustments | None
    predictions: Predictions | None  # the served settings' answers on the folds, to calibrate with
    held_out: HeldOut | None  # None for a table too small to score
    scores: Scores | None
    notices: list[str]
    # The served kind of distance on each fold, where leaving out one row is too little: it has a group,
    # a time, or a score that was fitted to it.
    blocked_folds: list[FittedFold]
    policy: Policy
    temperature: Temperature | None = None  # fitted to `predictions`

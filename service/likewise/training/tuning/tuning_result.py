"""What tuning hands to the rest of training."""

from collections.abc import Callable
from dataclasses import dataclass

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.holdout_search import FittedFold
from likewise.predict.manifest import Scores
from likewise.predict.settings import Settings
from likewise.training.evaluation.folds import Fold

Progress = Callable[[str, float], None]  # the stage's name, and the share of training that is done


@dataclass
class HeldOut:
    """Answers for rows that had no part in choosing the settings or learning the distance."""

    folds: list[Fold]
    positions: Ints  # the rows answered, fold after fold
    outcomes: Floats  # as in Vote, for `positions`
    shares: Floats
    spaces: list[Space]  # for each fold, the distance as fitted on its train rows alone
    groups: Ints  # for every row of the dataset, as in folds.py


@dataclass
class TuningResult:
    settings: Settings
    space: Space  # for the served model
    held_out: HeldOut | None  # None for a table too small to score
    scores: Scores | None
    notices: list[str]
    # The served kind of distance on each fold, where groups or time make leaving out one row too little.
    blocked_folds: list[FittedFold]

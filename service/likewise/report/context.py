"""The model that a report is about, and the bounded samples that its sections work on."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likewise.columns.category import MOST_ONE_HOT
from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.adjustments import Adjustments
from likewise.predict.manifest import ERROR_MEASURES
from likewise.predict.policy import Policy
from likewise.predict.settings import Settings
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions, Vote
from likewise.report.formatting import ReportMeasure
from likewise.rows.sampling import random_sample
from likewise.search.metric import Metric
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.cross_validation import FoldIndex, FoldNeighbors
from likewise.training.evaluation.scores import measure_of
from likewise.training.tuning.tuning_result import HeldOut

FEWEST_SHOWN = 5  # a figure for fewer rows than this would come close to quoting them
FEWEST_DESCRIBED = 20
_NOT_TESTED_ANEW = "this version kept an earlier one's distance. A full retraining measures it again"

Answers = tuple[Floats, Floats]  # outcomes and shares, as in Vote


class NotShown(Exception):
    """A section makes no sense for this table. The message tells the reader why."""


class FoldSample(NamedTuple):
    """One of training's folds, or a sample of it."""

    train: Ints
    test: Ints
    space: Space
    adjustments: Adjustments | None
    answers: Ints  # where `test` is in the held-out answers
    whole: bool  # whether `train` is all that the fold learnt from


@dataclass
class ReportContext:
    dataset: Dataset
    snapshot: Snapshot
    seed: int
    answers: Predictions | None  # those behind the version's scores
    training: HeldOut | None  # the folds that gave them, if this version was trained afresh

    @property
    def rows(self) -> int:
        return len(self.dataset.values)

    @property
    def classes(self) -> int:
        return len(self.dataset.target.classes)

    @cached_property
    def width(self) -> int:
        """About how many coordinates a row has, in the model's space or under a stock scaler."""
        one_hot = sum(min(len(column.categories), MOST_ONE_HOT) or 1 for column in self.dataset.columns)
        return max(one_hot, self.snapshot.space.width)

    @property
    def settings(self) -> Settings:
        return self.snapshot.manifest.settings

    @property
    def policy(self) -> Policy:
        return self.snapshot.manifest.policy

    @cached_property
    def watched(self) -> int:
        """Of two classes, the one whose probability is told: that of the cut-off, or else the rarer."""
        return self.policy.cutoff.label if self.policy.cutoff else int(self.dataset.targets.mean() <= 0.5)

    @property
    def measure(self) -> ReportMeasure:
        """The headline measure. Where mistakes have costs, no other tells a good rule from a bad one."""
        if self.policy.costs:
            return "cost"
        scores = self.snapshot.manifest.scores
        return scores.measure if scores else "accuracy" if self.classes else "rmse"

    @property
    def group_measure(self) -> ReportMeasure:
        """For a part of the rows, which may lack some classes."""
        return "accuracy" if self.classes and not self.policy.costs else self.measure

    @property
    def sign(self) -> int:
        """1 where a higher score is better, -1 where a lower one is."""
        return -1 if self.measure in (*ERROR_MEASURES, "cost") else 1

    @property
    def held_out(self) -> Predictions:
        if self.answers is None:
            scored = self.snapshot.manifest.scores
            raise NotShown(_NOT_TESTED_ANEW if scored else "the table is too small to keep any rows aside")
        return self.answers

    @property
    def folds(self) -> HeldOut:
        if self.training is None and self.held_out:
            raise NotShown(_NOT_TESTED_ANEW)
        assert self.training
        return self.training

    @cached_property
    def truth(self) -> Floats:
        return self.dataset.targets[self.held_out.positions]

    @cached_property
    def probabilities(self) -> Floats:
        return self.snapshot.probabilities(self.held_out.shares)

    def under_policy(self, result: Vote) -> Answers:
        """The predictions that the version's rule makes of any vote."""
        if not self.policy.costs:
            return result.outcomes, result.shares
        return self.policy.predict(self.snapshot.probabilities(result.shares)), result.shares

    def score(self, truth: Floats, outcomes: Floats, shares: Floats) -> float:
        if (measure := self.measure) == "cost":
            return self.policy.mean_cost(truth, outcomes)
        return measure_of(measure, truth, outcomes, shares)

    def need_rows(self) -> None:
        if self.rows < FEWEST_DESCRIBED:
            raise NotShown(f"it takes at least {FEWEST_DESCRIBED} rows, and the table has {self.rows}")

    def search(self, split: FoldSample, space: Space, metric: Metric, k: int) -> FoldNeighbors:
        index = FoldIndex(self.dataset, split.train, space, metric, balanced=self.settings.balanced)
        return index.adjusted(index.search(split.test, k), split.test, split.adjustments)

    def pick(self, count: int, most: int) -> Ints:
        return random_sample(count, most, self.seed)

    def parts(self, count: int, most: int) -> list[Ints]:
        """range(count), dealt at random into at most `most` parts."""
        return np.array_split(np.random.default_rng(self.seed).permutation(count), min(most, count))

    def sample(self, most: int, *, cells: int = 4_000_000) -> Ints:
        """Positions of at most `most` rows; fewer where the table is wide."""
        return self.pick(self.rows, min(most, max(200, cells // self.width)))

    def splits(self, *, train: int, test: int) -> list[FoldSample]:
        """Training's own folds, each cut to `train` rows, until `test` rows are answered in all."""
        splits, start, held = [], 0, self.folds
        for (train_rows, test_rows), space, adjustments in zip(
            held.folds, held.spaces, held.adjustments, strict=True
        ):
            tested = self.pick(len(test_rows), test)
            kept = train_rows[self.pick(len(train_rows), train)]
            whole = len(train_rows) <= train
            splits.append(FoldSample(kept, test_rows[tested], space, adjustments, start + tested, whole))
            start += len(test_rows)
            test -= len(tested)
            if test < len(tested) / 2:  # not worth another fold
                break
        return splits

    @cached_property
    def losses(self) -> Floats:
        """For each held-out answer, its part in `group_measure`."""
        gaps = self.truth - self.held_out.outcomes
        if self.classes:
            return np.asarray((gaps != 0) * self.policy.costs_of(self.classes)[self.truth.astype(np.int64)])
        return gaps**2 if self.measure == "rmse" else np.abs(gaps)

    def group_score(self, losses: Floats) -> float:
        mean, measure = float(losses.mean()), self.group_measure
        return 1 - mean if measure == "accuracy" else mean**0.5 if measure == "rmse" else mean

"""Choosing the settings that are not pinned, and scoring the result by nested cross-validation.

The folds lie in a ring. An inner split leaves out two adjacent folds, fits every distance on the
rest and answers both. A fold is then scored with the settings that did best on its two neighbours, in
the two inner splits that left it out, so none of its rows had a part in that choice. The served
settings are those that did best over all inner splits.

A time split scores the latest period, which is the most like what the served model will meet, with
the settings that did best on the periods before it.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.holdout_search import FittedFold
from likewise.predict.manifest import Scores
from likewise.predict.settings import Settings
from likewise.predict.vote import Vote
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.choose_split import PERIODS, choose_split
from likewise.training.evaluation.cross_validation import FoldIndex, Job, Result, parallel_map
from likewise.training.evaluation.folds import Fold, fold_groups, make_folds, time_folds
from likewise.training.evaluation.notices import notices_for
from likewise.training.evaluation.scores import choose_measure, constant_answer, summarise
from likewise.training.options import TrainOptions
from likewise.training.tuning.fit_distance import Distance, enough_rows, fit_spaces, stratified_sample
from likewise.training.tuning.search_space import search_space
from likewise.training.tuning.tuning_result import HeldOut, Progress, TuningResult

_FOLDS, _FEWEST_FOLDS = 5, 3
_TUNING_PERIODS = 2
_ENOUGH_SCORED = 4000  # further folds are not scored
_MOST_SCORED = 10_000  # of one fold
_MOST_TRIED = 2000  # of one fold, in one inner split

Choice = tuple[Distance, Settings]


def tune(dataset: Dataset, options: TrainOptions, progress: Progress) -> TuningResult:
    return _Tuning(dataset, options, progress).run()


class _Tuning:
    def __init__(self, dataset: Dataset, options: TrainOptions, progress: Progress) -> None:
        self.measure = choose_measure(options.score, dataset.target, options.class_weight)
        dataset, self.split = choose_split(dataset, options, find=not options.shuffle)
        self.dataset, self.options, self.progress = dataset, options, progress
        self.balanced = bool(options.class_weight)
        self.choices = search_space(dataset, options)
        self.groups = fold_groups(dataset)
        if dataset.time:
            rows = np.arange(len(self.groups))
            self.folds = time_folds(dataset.time.days, self.groups, rows, periods=PERIODS, count=1)
        else:
            self.folds = make_folds(dataset, self.groups, _FOLDS, options.seed)
        before = np.cumsum([0, *(len(test) for _, test in self.folds)])[:-1]
        self.scored = int(np.count_nonzero(before < _ENOUGH_SCORED))

    def run(self) -> TuningResult:
        dataset = self.dataset
        served, fold_choices = self._choose_by_time(dataset.time.days) if dataset.time else self._choose()
        distance, settings = served
        folds = [(train, self._sample(test, _MOST_SCORED)) for train, test in self.folds[: self.scored]]
        if any(len(train) < (self.options.k or 1) for train, _ in folds):
            folds = []
        jobs = [(np.arange(len(dataset.values)), distance)]
        jobs += [(train, own) for (train, _), (own, _) in zip(folds, fold_choices, strict=False)]
        fitted = self._stage("Fitting the distance", 0.55, 0.7, lambda job: self._fit(job[0], [job[1]]), jobs)
        space, *spaces = (own for (own,) in fitted)
        held_out = scores = None
        if folds:
            answering = list(zip(folds, spaces, (own for _, own in fold_choices), strict=True))
            votes = self._stage("Scoring", 0.7, 0.8, self._answer, answering)
            positions = np.concatenate([test for _, test in folds])
            outcomes = np.concatenate([each.outcomes for each in votes])
            shares = np.concatenate([each.shares for each in votes])
            held_out = HeldOut(folds, positions, outcomes, shares, spaces, self.groups)
            scores = self._scores(held_out)
        notices = notices_for(dataset, settings, space, scores)
        if len(self.folds) < _FEWEST_FOLDS and not self.choices.settled and self.split.method == "groups":
            notices.append("Tuning needs three groups or more, so the plainest settings are used.")
        blocked = [
            FittedFold(*fold, own if chosen == distance else self._fit(fold[0], [distance])[0])
            for fold, own, (chosen, _) in zip(folds, spaces, fold_choices, strict=False)
            if self.split.method != "shuffled"
        ]
        return TuningResult(settings, space, held_out, scores, notices, blocked)

    def _scores(self, held: HeldOut) -> Scores:
        targets, constants = self.dataset.targets, None
        if self.dataset.time:  # the baseline may not know a period's average in advance either
            answers = [constant_answer(self.measure, targets[train]) for train, _ in held.folds]
            constants = np.repeat(answers, [len(test) for _, test in held.folds])
        truth, groups = targets[held.positions], self.groups[held.positions]
        scores = summarise(
            self.dataset.target, self.measure, truth, held.outcomes, held.shares, groups, constants=constants
        )
        return scores.model_copy(update={"split": self.split})

    def _choose(self) -> tuple[Choice, list[Choice]]:
        """The choice for the served model, and one for each scored fold."""
        ring = len(self.folds)
        if self.choices.settled or ring < _FEWEST_FOLDS:
            return self.choices.simplest(), [self.choices.simplest()] * self.scored
        # Inner split t leaves out folds t - 1 and t.
        inner_splits = range(min(self.scored + 1, ring))
        pairs = [(self.folds[t - 1], self.folds[t]) for t in inner_splits]
        losses = self._try([(np.intersect1d(a[0], b[0], assume_unique=True), [a[1], b[1]]) for a, b in pairs])
        return self.choices.best(losses.mean(axis=(0, 1))), [
            self.choices.best(losses[fold, 0] + losses[(fold + 1) % ring, 1]) for fold in range(self.scored)
        ]

    def _choose_by_time(self, times: Floats) -> tuple[Choice, list[Choice]]:
        simplest = self.choices.simplest()
        if self.choices.settled or not self.folds:
            return simplest, [simplest] * self.scored
        earlier = time_folds(times, self.groups, self.folds[0][0], periods=PERIODS - 1, count=_TUNING_PERIODS)
        losses = self._try([(train, [test]) for train, test in self.folds + earlier])[:, 0]
        # Periods differ widely in how hard they are, and each should have the same weight.
        losses = np.array([each / (each.mean() or 1.0) for each in losses])
        own = self.choices.best(losses[1:].mean(axis=0)) if earlier else simplest
        return self.choices.best(losses.mean(axis=0)), [own]

    def _try(self, inner_splits: list[tuple[Ints, list[Ints]]]) -> Floats:
        """Losses as (inner splits, sets, distances, ks, weightings). A split is train rows and test sets."""
        train = [self._sample(rows, enough_rows(self.dataset)) for rows, _ in inner_splits]
        tried = [[self._sample(rows, _MOST_TRIED) for rows in test] for _, test in inner_splits]
        distances = self.choices.distances
        fit = partial(self._fit, distances=distances)
        spaces = self._stage("Learning the distance", 0.05, 0.35, fit, train)

        def try_out(job: tuple[int, int]) -> list[Floats]:
            inner, which = job
            space, metric = spaces[inner][which], distances[which].metric
            index = FoldIndex(self.dataset, train[inner], space, metric, balanced=self.balanced)
            found = (index.search(rows, max(self.choices.ks)) for rows in tried[inner])
            return [self.choices.losses(each, self.measure) for each in found]

        jobs = [(inner, which) for inner in range(len(inner_splits)) for which in range(len(distances))]
        losses = np.array(self._stage("Trying settings", 0.35, 0.55, try_out, jobs))
        return losses.reshape(len(inner_splits), len(distances), *losses.shape[1:]).swapaxes(1, 2)

    def _fit(self, rows: Ints, distances: list[Distance]) -> list[Space]:
        return fit_spaces(self.dataset, rows, self.groups, distances, self.options)

    def _answer(self, job: tuple[Fold, Space, Settings]) -> Vote:
        (train, test), space, settings = job
        index = FoldIndex(self.dataset, train, space, settings.metric, balanced=self.balanced)
        return index.search(test, settings.k).vote(settings.rule)

    def _sample(self, rows: Ints, most: int) -> Ints:
        return stratified_sample(self.dataset, rows, most, self.options.seed)

    def _stage(
        self, name: str, start: float, stop: float, work: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> list[Result]:
        self.progress(name, start)
        results = []
        coming = parallel_map(work, jobs, cells=self.dataset.values.size, heavy=not self.choices.settled)
        for done, result in enumerate(coming, 1):
            results.append(result)
            self.progress(name, start + (stop - start) * done / len(jobs))
        return results

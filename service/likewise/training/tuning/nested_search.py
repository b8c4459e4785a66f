"""Choosing the settings that are not pinned, and scoring the result by nested cross-validation.

The folds lie in a ring. A trial leaves out two adjacent folds, fits every distance on the rest and
answers both. A fold is then scored with the settings that did best on its two neighbours, in the
two trials that left it out, so none of its rows had a part in that choice. The served settings are
those that did best over all trials.

A time split scores the latest period, which is the most like what the served model will meet, with
the settings that did best on the periods before it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.holdout import FittedFold
from likewise.predict.manifest import Scores
from likewise.predict.settings import Settings
from likewise.predict.vote import Vote
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.cross_validation import Job, Result, parallel_map, search_fold, search_folds
from likewise.training.evaluation.folds import Fold, make_folds, time_folds, units_of
from likewise.training.evaluation.notices import notices_for
from likewise.training.evaluation.scores import choose_measure, constant_answer, summarise
from likewise.training.evaluation.split import PERIODS, choose_split
from likewise.training.options import TrainOptions
from likewise.training.tuning.candidates import choices_for
from likewise.training.tuning.distances import Distance, enough_rows, fit_spaces, sample
from likewise.training.tuning.tuning_result import HeldOut, Progress, TuningResult

_FOLDS, _FEWEST_FOLDS = 5, 3
_TUNING_PERIODS = 2
_ENOUGH_SCORED = 4000  # further folds are not scored
_MOST_SCORED = 10_000  # of one fold
_MOST_TRIED = 2000  # of one fold, in one trial

Choice = tuple[Distance, Settings]


def tune(dataset: Dataset, options: TrainOptions, progress: Progress) -> TuningResult:
    return _Tuning(dataset, options, progress).run()


class _Tuning:
    def __init__(self, dataset: Dataset, options: TrainOptions, progress: Progress) -> None:
        self.measure = choose_measure(options.score, dataset.target)
        dataset, self.split = choose_split(dataset, options, find=not options.shuffle)
        self.dataset, self.options, self.progress = dataset, options, progress
        self.choices = choices_for(dataset, options)
        self.units = units_of(dataset)
        if dataset.time:
            rows = np.arange(len(self.units))
            self.folds = time_folds(dataset.time.days, self.units, rows, periods=PERIODS, count=1)
        else:
            self.folds = make_folds(dataset, self.units, _FOLDS, options.seed)
        before = np.cumsum([0, *(len(answered) for _, answered in self.folds)])[:-1]
        self.scored = int(np.count_nonzero(before < _ENOUGH_SCORED))

    def run(self) -> TuningResult:
        dataset = self.dataset
        (distance, settings), fold_choices = (
            self._choose_by_time(dataset.time.days) if dataset.time else self._choose()
        )
        folds = [
            (learning, self._sample(answered, _MOST_SCORED))
            for learning, answered in self.folds[: self.scored]
        ]
        if any(len(learning) < (self.options.k or 1) for learning, _ in folds):
            folds = []
        jobs = [(np.arange(len(dataset.values)), distance)]
        jobs += [(learning, own) for (learning, _), (own, _) in zip(folds, fold_choices, strict=False)]
        fitted = self._stage("Fitting the distance", 0.55, 0.7, lambda job: self._fit(job[0], [job[1]]), jobs)
        space, *spaces = (own for (own,) in fitted)
        held_out = scores = None
        if folds:
            answering = list(zip(folds, spaces, (own for _, own in fold_choices), strict=True))
            votes = self._stage("Scoring", 0.7, 0.8, lambda job: self._answer(*job), answering)
            positions = np.concatenate([answered for _, answered in folds])
            outcomes = np.concatenate([each.outcomes for each in votes])
            shares = np.concatenate([each.shares for each in votes])
            held_out = HeldOut(folds, positions, outcomes, shares, spaces, self.units)
            scores = self._scores(held_out)
        notices = notices_for(dataset, settings, space, scores)
        if len(self.folds) < _FEWEST_FOLDS and not self.choices.settled and self.split.method == "groups":
            notices.append("Tuning needs three groups or more, so the plainest settings are used.")
        strict = [
            FittedFold(*fold, own if chosen == distance else self._fit(fold[0], [distance])[0])
            for fold, own, (chosen, _) in zip(folds, spaces, fold_choices, strict=False)
            if self.split.method != "shuffled"
        ]
        return TuningResult(settings, space, held_out, scores, notices, strict)

    def _scores(self, held: HeldOut) -> Scores:
        targets, constants = self.dataset.targets, None
        if self.dataset.time:  # the baseline may not know a period's average in advance either
            answers = [constant_answer(self.measure, targets[learning]) for learning, _ in held.folds]
            constants = np.repeat(answers, [len(answered) for _, answered in held.folds])
        truth, units = targets[held.positions], self.units[held.positions]
        scores = summarise(
            self.dataset.target, self.measure, truth, held.outcomes, held.shares, units, constants=constants
        )
        return scores.model_copy(update={"split": self.split})

    def _choose(self) -> tuple[Choice, list[Choice]]:
        """The choice for the served model, and one for each scored fold."""
        ring = len(self.folds)
        if self.choices.settled or ring < _FEWEST_FOLDS:
            return self.choices.plainest(), [self.choices.plainest()] * self.scored
        # Trial t leaves out folds t - 1 and t.
        trials = range(min(self.scored + 1, ring))
        learning = [np.setdiff1d(self.folds[t][0], self.folds[t - 1][1], assume_unique=True) for t in trials]
        losses = self._try([(learning[t], [self.folds[t - 1][1], self.folds[t][1]]) for t in trials])
        return self.choices.best(losses.mean(axis=(0, 1))), [
            self.choices.best(losses[fold, 0] + losses[(fold + 1) % ring, 1]) for fold in range(self.scored)
        ]

    def _choose_by_time(self, times: Floats) -> tuple[Choice, list[Choice]]:
        plainest = self.choices.plainest()
        if self.choices.settled or not self.folds:
            return plainest, [plainest] * self.scored
        earlier = time_folds(times, self.units, self.folds[0][0], periods=PERIODS - 1, count=_TUNING_PERIODS)
        losses = self._try([(learning, [answered]) for learning, answered in self.folds + earlier])[:, 0]
        # Periods differ widely in how hard they are, and each should have the same say.
        losses = np.array([each / (each.mean() or 1.0) for each in losses])
        own = self.choices.best(losses[1:].mean(axis=0)) if earlier else plainest
        return self.choices.best(losses.mean(axis=0)), [own]

    def _try(self, trials: list[tuple[Ints, list[Ints]]]) -> Floats:
        """Losses as (trials, sets, distances, ks, weightings). A trial is rows to learn and sets to try."""
        learning = [self._sample(rows, enough_rows(self.dataset)) for rows, _ in trials]
        tried = [[self._sample(rows, _MOST_TRIED) for rows in answered] for _, answered in trials]
        distances = self.choices.distances
        spaces = self._stage(
            "Learning the distance", 0.05, 0.35, lambda rows: self._fit(rows, distances), learning
        )

        def try_out(job: tuple[int, int]) -> list[Floats]:
            trial, which = job
            found = search_folds(
                *(self.dataset, learning[trial], tried[trial]),
                *(spaces[trial][which], distances[which].metric, max(self.choices.ks)),
                balanced=bool(self.options.class_weight),
            )
            return [self.choices.losses(each, self.measure) for each in found]

        jobs = [(trial, which) for trial in range(len(trials)) for which in range(len(distances))]
        losses = np.array(self._stage("Trying settings", 0.35, 0.55, try_out, jobs))
        return losses.reshape(len(trials), len(distances), *losses.shape[1:]).swapaxes(1, 2)

    def _fit(self, rows: Ints, distances: list[Distance]) -> list[Space]:
        return fit_spaces(self.dataset, rows, self.units, distances, self.options)

    def _answer(self, fold: Fold, space: Space, settings: Settings) -> Vote:
        balanced = bool(settings.class_weight)
        found = search_fold(self.dataset, fold, space, settings.metric, settings.k, balanced=balanced)
        return found.vote(settings.rule)

    def _sample(self, rows: Ints, most: int) -> Ints:
        return sample(self.dataset, rows, most, self.options.seed)

    def _stage(
        self, name: str, start: float, stop: float, work: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> list[Result]:
        self.progress(name, start)
        results = []
        for done, result in enumerate(
            parallel_map(work, jobs, cells=self.dataset.values.size, learning=not self.choices.settled), 1
        ):
            results.append(result)
            self.progress(name, start + (stop - start) * done / len(jobs))
        return results

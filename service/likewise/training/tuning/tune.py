"""Choosing the settings that are not pinned, and scoring the result by cross-validation.

Every candidate is fitted on each fold's train rows and answers its test rows. The served settings are
those that did best over all folds. A fold is scored with those that did best on the other folds, so
no row's own error has a part in the settings that answer it.

A time split scores the latest period, which is the most like what the served model will meet. Its
other folds are the periods before it, and one of those is scored too if the latest was a lucky one.
"""

import warnings
from collections.abc import Callable, Sequence
from itertools import groupby

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from likewise.native.arrays import Floats, Ints
from likewise.predict.calibration import Temperature
from likewise.predict.fit_calibration import fit_temperature
from likewise.predict.holdout_search import FittedFold
from likewise.predict.manifest import Scores
from likewise.predict.settings import Settings
from likewise.predict.vote import Predictions, Vote, class_weights_for
from likewise.tables.dataset import Dataset
from likewise.training.choose_policy import choose_policy
from likewise.training.evaluation.choose_split import PERIODS, choose_split
from likewise.training.evaluation.cross_validation import FoldIndex, Job, Result, parallel_map
from likewise.training.evaluation.folds import Fold, fold_groups, make_folds, stretches, time_folds
from likewise.training.evaluation.notices import notices_for
from likewise.training.evaluation.scores import choose_measure, constant_answer, summarise
from likewise.training.options import TrainOptions
from likewise.training.score_learning.learner import MOST_ROWS
from likewise.training.tuning.candidates import Candidate, FittedCandidates
from likewise.training.tuning.fit_distance import enough_rows, stratified_sample
from likewise.training.tuning.search_space import Choice, loss_of, search_space
from likewise.training.tuning.tuning_result import HeldOut, Progress, TuningResult

_FOLDS, _FEWEST_FOLDS = 5, 3
_ENOUGH_SCORED = 4000  # further folds are not scored
_MOST_SCORED = 10_000  # of one fold
_MOST_TRIED = 2000  # of one fold
_PERIODS_TRIED = 3
_LUCKY = 1.5  # times the latest period's loss
_TREE_COUNTS = (50, 100, 200, 400, 800)
_MOST_TREE_OUTPUTS = 2400  # trees times classes


def tune(dataset: Dataset, options: TrainOptions, progress: Progress) -> TuningResult:
    # On one thread each, sums are the same however many cores there are. A rough logistic fit will do.
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _Tuning(dataset, options, progress).run()


class _Tuning:
    def __init__(self, dataset: Dataset, options: TrainOptions, progress: Progress) -> None:
        self.measure = choose_measure(options.score, dataset.target, options.class_weight)
        self.policy = choose_policy(options, dataset.target)
        dataset, self.split = choose_split(dataset, options, find=not options.shuffle)
        self.dataset, self.options, self.progress = dataset, options, progress
        self.choices = search_space(dataset, options)
        self.groups = fold_groups(dataset)
        if dataset.time:
            rows = np.arange(len(self.groups))
            folds = time_folds(dataset.time.days, self.groups, rows, periods=PERIODS, count=1)
            for train, _ in folds[:1]:
                folds += time_folds(
                    dataset.time.days, self.groups, train, periods=PERIODS - 1, count=_PERIODS_TRIED - 1
                )
            self.scored = len(folds)
        else:
            folds = make_folds(dataset, self.groups, _FOLDS, options.seed)
            before = np.cumsum([0, *(len(test) for _, test in folds)])[:-1]
            self.scored = int(np.count_nonzero(before < _ENOUGH_SCORED))
        self.tuned = not self.choices.settled and len(folds) >= (1 if dataset.time else _FEWEST_FOLDS)
        self.folds = folds[: max(self.scored, _FEWEST_FOLDS * self.tuned)]

    def run(self) -> TuningResult:
        dataset, simplest = self.dataset, self.choices.simplest()
        samples = [
            (self._sample(train, enough_rows(dataset)), self._sample(test, _MOST_TRIED))
            for train, test in self.folds
        ]
        candidates = self.choices.candidates if self.tuned else [simplest.candidate]
        fits = self._stage(
            "Learning the distance", 0.05, 0.3, lambda fold: self._fit(fold[0], candidates), samples
        )
        trees, served, own = 0, simplest, [simplest] * len(fits)
        if self.tuned:
            trees = self._count_trees(fits, samples)
            served, own = self._choose(fits, samples)
        self.progress("Fitting the distance", 0.6)
        whole = self._fit(np.arange(len(dataset.values)), [served.candidate])
        whole.trees = trees
        space, adjustments = whole.space(served.candidate), whole.adjustments(served.candidate)
        settings = Settings(
            **served.candidate.distance._asdict(),
            **served.rule._asdict(),
            class_weight=self.options.class_weight,
            score_model=space.score and served.candidate.score_model,
            adjust=adjustments is not None,
        )
        result = TuningResult(settings, space, adjustments, None, None, None, [], [], self.policy)
        folds = [(train, self._sample(test, _MOST_SCORED)) for train, test in self.folds[: self.scored]]
        if folds and all(map(self._has_k_rows, folds[: 1 if dataset.time else None])):
            if dataset.time:
                kept = self._periods_to_score(folds, fits, own)
                folds, fits, own = (
                    [folds[at] for at in kept],
                    [fits[at] for at in kept],
                    [own[at] for at in kept],
                )
            result.held_out, result.predictions = self._hold_out(folds, fits, own, served)
            if dataset.target.classes:
                result.temperature = self._decide(result.held_out, result.predictions)
            result.scores = self._scores(result.held_out)
            if self.split.method != "shuffled" or (space.score and len(dataset.values) < 5 * MOST_ROWS):
                result.blocked_folds = [
                    FittedFold(*fold, fit.space(served.candidate))
                    for fold, fit in zip(folds, fits, strict=False)
                ]
        result.notices = notices_for(dataset, result)
        if not self.tuned and not self.choices.settled and self.split.method == "groups":
            result.notices.append("Tuning needs three groups or more, so the plainest settings are used.")
        return result

    def _count_trees(self, fits: list[FittedCandidates], folds: list[Fold]) -> int:
        """Doubles the trees while that helps. Each fold gets the number that the others call for."""
        if not any(each.score_model == "trees" for each in self.choices.candidates):
            return 0
        outputs = max(fit.learner.outputs for fit in fits)
        counts, least = np.zeros(len(fits) + 1, np.int64), np.full(len(fits) + 1, np.inf)
        growing = np.ones(len(fits) + 1, np.bool_)
        for at, count in enumerate(_TREE_COUNTS):
            if count * outputs > _MOST_TREE_OUTPUTS or not growing.any():
                break
            jobs = [(fit.learner, count, test) for fit, (_, test) in zip(fits, folds, strict=True)]
            start = 0.3 + 0.03 * at
            losses = self._stage(
                "Growing trees", start, start + 0.03, lambda job: job[0].loss(*job[1:]), jobs
            )
            totals = np.array(_totals(np.array(losses)))
            growing &= totals < least
            counts[growing], least[growing] = count, totals[growing]
        for fit, count in zip(fits, counts[1:].tolist(), strict=True):
            fit.trees = count
        return int(counts[0])

    def _choose(self, fits: list[FittedCandidates], folds: list[Fold]) -> tuple[Choice, list[Choice]]:
        """The choice for the served model, and one for each fold."""
        alike = [list(each) for _, each in groupby(self.choices.candidates, lambda each: each[:3])]

        def try_out(job: tuple[FittedCandidates, Fold, list[Candidate]]) -> list[Floats]:
            fit, (train, test), candidates = job
            index = self._index(fit, train, candidates[0])
            found = index.search(test, max(self.choices.ks))
            adjusted = (index.adjusted(found, test, fit.adjustments(each)) for each in candidates)
            return [self.choices.losses(each, self.measure, self.policy) for each in adjusted]

        jobs = [(fit, fold, each) for fit, fold in zip(fits, folds, strict=True) for each in alike]
        losses = np.concatenate(self._stage("Trying settings", 0.45, 0.6, try_out, jobs))
        losses = losses.reshape(len(fits), -1, *losses.shape[1:])
        if self.dataset.time:  # periods differ widely in how hard they are, and each should count alike
            losses = np.array([each / (each.mean() or 1.0) for each in losses])
        served, *own = map(self.choices.best, _totals(losses))
        return served, own

    def _has_k_rows(self, fold: Fold) -> bool:
        return len(fold[0]) >= (self.options.k or 1)

    def _periods_to_score(
        self, folds: list[Fold], fits: list[FittedCandidates], own: list[Choice]
    ) -> list[int]:
        """The latest; and if both before it fared markedly worse, the easier of those as well.

        A period's errors rise and fall together, so one calm period says little of the next. Earlier ones
        had fewer rows to learn from, so the harder would overstate the error.
        """
        if len(folds) < _PERIODS_TRIED or not all(map(self._has_k_rows, folds)):
            return [0]
        losses = []
        for (train, test), fit, (candidate, rule) in zip(folds, fits, own, strict=True):
            index, test = self._index(fit, train, candidate), self._sample(test, _MOST_TRIED)
            found = index.adjusted(index.search(test, rule.k), test, fit.adjustments(candidate))
            losses.append(loss_of(found, rule, self.measure, self.policy))
        easier = 1 + int(np.argmin(losses[1:]))
        return [0, easier] if losses[easier] > _LUCKY * losses[0] else [0]

    def _hold_out(
        self, folds: list[Fold], fits: list[FittedCandidates], own: list[Choice], served: Choice
    ) -> tuple[HeldOut, Predictions]:
        """The answers by each fold's own choice, and by the served one."""

        def answer(job: tuple[int, Candidate]) -> dict[tuple[int, Choice], Vote]:
            at, candidate = job
            (train, test), choices = (
                folds[at],
                [each for each in (own[at], served) if each.candidate == candidate],
            )
            index = self._index(fits[at], train, candidate)
            found = index.search(test, max(each.rule.k for each in choices))
            found = index.adjusted(found, test, fits[at].adjustments(candidate))
            return {(at, each): found.vote(each.rule) for each in choices}

        jobs = list(
            dict.fromkeys((at, each.candidate) for at in range(len(folds)) for each in (own[at], served))
        )
        votes = {
            key: each for part in self._stage("Scoring", 0.7, 0.8, answer, jobs) for key, each in part.items()
        }
        positions, scored = np.concatenate([test for _, test in folds]), list(enumerate(own[: len(folds)]))
        held = _joined(positions, [votes[key] for key in scored])
        spaces = [fits[at].space(each.candidate) for at, each in scored]
        adjustments = [fits[at].adjustments(each.candidate) for at, each in scored]
        held_out = HeldOut(
            folds,
            positions,
            held.outcomes,
            held.shares,
            spaces,
            adjustments,
            self.groups,
            stretches(time.days, folds) if (time := self.dataset.time) else self.groups[positions],
            spreads=held.spreads,
        )
        by_served = [votes[at, served] for at, _ in scored]
        if self.dataset.time:  # or wide spreads would mark the harder period, and not the harder cases
            by_served = [_with_spreads_like(each, by_served[0]) for each in by_served]
        return held_out, _joined(positions, by_served)

    def _decide(self, held: HeldOut, served: Predictions) -> Temperature:
        """Calibrate the votes, and give `held` its probabilities and the policy's outcomes."""
        targets, balanced = self.dataset.targets, bool(self.options.class_weight)
        class_weights = class_weights_for(targets, held.shares.shape[1], balanced=balanced)
        temperature = fit_temperature(served.shares, targets[served.positions], class_weights)
        held.probabilities = temperature.probabilities(held.shares, class_weights)
        if self.policy.costs:
            held.outcomes = self.policy.predict(held.probabilities)
        return temperature

    def _scores(self, held: HeldOut) -> Scores:
        targets, constants = self.dataset.targets, None
        if self.dataset.time:  # the baseline may not know a period's average in advance either
            answers = [constant_answer(self.measure, targets[train]) for train, _ in held.folds]
            constants = np.repeat(answers, [len(test) for _, test in held.folds])
        scores = summarise(
            self.dataset.target,
            self.measure,
            targets[held.positions],
            held.outcomes,
            held.shares,
            held.clusters,
            constants=constants,
            policy=self.policy,
        )
        return scores.model_copy(update={"split": self.split})

    def _fit(self, rows: Ints, candidates: list[Candidate]) -> FittedCandidates:
        return FittedCandidates(self.dataset, rows, self.groups, candidates, self.options)

    def _index(self, fit: FittedCandidates, train: Ints, candidate: Candidate) -> FoldIndex:
        balanced = bool(self.options.class_weight)
        return FoldIndex(
            self.dataset, train, fit.space(candidate), candidate.distance.metric, balanced=balanced
        )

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


def _totals(losses: Floats) -> list[Floats]:
    """The folds' losses summed: all of them, then all but the first, all but the second, and so on."""
    return [losses.sum(axis=0), *(np.delete(losses, at, axis=0).sum(axis=0) for at in range(len(losses)))]


def _with_spreads_like(vote: Vote, other: Vote) -> Vote:
    if vote.spreads is None or other.spreads is None:
        return vote
    return vote._replace(spreads=vote.spreads * (other.spreads.mean() / (vote.spreads.mean() or 1.0)))


def _joined(positions: Ints, votes: list[Vote]) -> Predictions:
    outcomes, shares = (np.concatenate(part) for part in zip(*(each[:2] for each in votes), strict=True))
    spreads = [each.spreads for each in votes if each.spreads is not None]
    return Predictions(positions, outcomes, shares, np.concatenate(spreads) if spreads else None)

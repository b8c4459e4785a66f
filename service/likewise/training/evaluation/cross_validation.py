"""Cross-validation in which one search of each fold serves every k and both weightings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.native.threads import usable_cores
from likewise.predict.manifest import Measure
from likewise.predict.settings import VoteRule, Weights
from likewise.predict.vote import References, Vote, add_matches, class_weights_for, vote
from likewise.search.index import Index
from likewise.search.metric import Metric
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.folds import Fold
from likewise.training.evaluation.scores import measure_of

Job = TypeVar("Job")
Result = TypeVar("Result")

_CELLS_WORTH_THREADS = 20_000  # below this, starting threads takes longer than the searches
_MOST_CELLS_AT_ONCE = 80_000_000  # each job may copy the table


@dataclass
class Neighbours:
    """The nearest learning rows of each answered row of a fold."""

    distances: Floats
    positions: Ints  # among the references
    references: References  # the learning rows
    truth: Floats  # of the answered rows
    index: Index

    def vote(self, rule: VoteRule) -> Vote:
        """A k beyond the neighbours that were found lets all of them vote."""
        rule = rule._replace(k=min(rule.k, self.distances.shape[1]))
        result = vote(self.distances, self.positions, rule, self.references)
        if rule.all_matches:
            add_matches(result, self.positions, rule, self.references, self.index)
        return result

    def score(self, k: int, weights: Weights, measure: Measure) -> float:
        return measure_of(measure, self.truth, *self.vote(VoteRule(k, weights))[:2])


def search_fold(
    dataset: Dataset, fold: Fold, space: Space, metric: Metric, k: int, *, balanced: bool = False
) -> Neighbours:
    return search_folds(dataset, fold[0], [fold[1]], space, metric, k, balanced=balanced)[0]


def search_folds(
    dataset: Dataset,
    learning: Ints,
    answered: list[Ints],
    space: Space,
    metric: Metric,
    k: int,
    *,
    balanced: bool,
) -> list[Neighbours]:
    """Answer several sets of rows from one index, on this thread alone, since folds run side by side."""
    index = Index.build(space.transform(dataset.values[learning]), metric)
    targets = dataset.targets[learning]
    class_weights = class_weights_for(targets, len(dataset.target.classes), balanced=balanced)
    return [
        Neighbours(
            *index.query(space.transform(dataset.values[rows]), min(k, len(learning)), threads=1),
            references=References(targets, class_weights),
            truth=dataset.targets[rows],
            index=index,
        )
        for rows in answered
    ]


def cross_validate(
    dataset: Dataset,
    folds: Sequence[Fold],
    spaces: Sequence[Space],
    metric: Metric,
    ks: Sequence[int],
    weightings: Sequence[Weights],
    measure: Measure,
    *,
    balanced: bool = False,
) -> Floats:
    """Scores of shape (folds, ks, weightings). Each fold comes with the space fitted on it.

    A fold that answers its own learning rows gives the training score.
    """

    def score_fold(at: int) -> list[list[float]]:
        found = search_fold(dataset, folds[at], spaces[at], metric, max(ks), balanced=balanced)
        return [[found.score(k, weights, measure) for weights in weightings] for k in ks]

    return np.array(list(parallel_map(score_fold, range(len(folds)), cells=dataset.values.size)))


def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], *, cells: int, learning: bool = False
) -> Iterable[Result]:
    """The result of each job, in order, from all the cores that a table of `cells` cells is worth."""
    cores = min(usable_cores(), len(jobs), _MOST_CELLS_AT_ONCE // cells)
    if cores < 2 or cells * (10 if learning else 1) < _CELLS_WORTH_THREADS:
        return map(work, jobs)
    results: Iterable[Result] = Parallel(cores, backend="threading", return_as="generator")(
        map(delayed(work), jobs)
    )
    return results

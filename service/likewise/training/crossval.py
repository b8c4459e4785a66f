"""Cross-validation in which one search of each fold serves every k and both weightings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed

from likewise.core.manifest import Measure, Weights
from likewise.core.space import Space
from likewise.core.vote import Vote, class_weights_for, vote
from likewise.search.arrays import Floats, Ints, Metric
from likewise.search.index import Index
from likewise.search.threads import usable_cores
from likewise.table.dataset import Dataset
from likewise.training.folds import Fold
from likewise.training.scores import measure_of

Job = TypeVar("Job")
Result = TypeVar("Result")

_CELLS_WORTH_THREADS = 20_000  # below this, starting threads takes longer than the searches


@dataclass
class Neighbours:
    """The nearest learning rows of each answered row of a fold."""

    distances: Floats
    positions: Ints  # in `targets`
    targets: Floats  # of the learning rows
    class_weights: Floats
    truth: Floats  # of the answered rows

    def vote(self, k: int, weights: Weights) -> Vote:
        """A `k` beyond the neighbours that were found lets all of them vote."""
        k = min(k, self.distances.shape[1])
        return vote(
            self.distances, self.positions, k, self.targets, self.class_weights, weights == "distance"
        )

    def score(self, k: int, weights: Weights, measure: Measure) -> float:
        return measure_of(measure, self.truth, *self.vote(k, weights)[:2])


def search_fold(
    dataset: Dataset, fold: Fold, space: Space, metric: Metric, k: int, *, balanced: bool = False
) -> Neighbours:
    """Search on the calling thread alone, since folds run side by side."""
    learning, answered = fold
    index = Index.build(space.transform(dataset.values[learning]), metric)
    found = index.query(space.transform(dataset.values[answered]), min(k, len(learning)), threads=1)
    targets = dataset.targets[learning]
    class_weights = class_weights_for(targets, len(dataset.target.classes), balanced=balanced)
    return Neighbours(*found, targets, class_weights, dataset.targets[answered])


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

    threads = dataset.values.size >= _CELLS_WORTH_THREADS
    return np.array(side_by_side(score_fold, range(len(folds)), threads=threads))


def side_by_side(work: Callable[[Job], Result], jobs: Sequence[Job], *, threads: bool = True) -> list[Result]:
    """The result of each job, in order, from all usable cores."""
    cores = min(usable_cores(), len(jobs)) if threads else 1
    if cores < 2:
        return [work(job) for job in jobs]
    return list(Parallel(cores, backend="threading")(delayed(work)(job) for job in jobs))

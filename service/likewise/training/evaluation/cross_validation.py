"""Cross-validation in which one search of each fold serves every k and every weighting."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from joblib import Parallel, delayed

from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.native.threads import usable_cores
from likewise.predict.adjustments import Adjustments
from likewise.predict.settings import VoteRule
from likewise.predict.vote import NO_OFFSETS, References, Vote, add_matches, class_weights_for, vote
from likewise.search.index import Index
from likewise.search.metric import Metric
from likewise.search.segments import SegmentedIndex
from likewise.tables.dataset import Dataset
from likewise.training.target_range import natural_range

Job = TypeVar("Job")
Result = TypeVar("Result")

_CELLS_WORTH_THREADS = 20_000  # below this, starting threads takes longer than the searches
_MOST_CELLS_AT_ONCE = 80_000_000  # each job may copy the table


@dataclass
class FoldNeighbors:
    """The nearest train rows of each test row of a fold."""

    distances: Floats
    positions: Ints  # among the references
    references: References  # the train rows
    truth: Floats  # of the test rows
    index: SegmentedIndex
    offsets: Floats = field(default_factory=NO_OFFSETS.copy)  # of the test rows

    def vote(self, rule: VoteRule) -> Vote:
        """A k beyond the neighbours that were found lets all of them vote."""
        rule = rule._replace(k=min(rule.k, self.distances.shape[1]))
        result = vote(self.distances, self.positions, rule, self.references, self.offsets)
        if rule.all_matches:
            add_matches(result, self.positions, rule, self.references, self.index)
        return result


class FoldIndex:
    """An index of a fold's train rows. It searches on one thread, since folds run in parallel."""

    def __init__(
        self, dataset: Dataset, train: Ints, space: Space, metric: Metric, *, balanced: bool
    ) -> None:
        self._dataset, self._train, self._space = dataset, train, space
        self._index = Index.build(space.transform(dataset.values[train]), metric)
        targets, classes = dataset.targets[train], len(dataset.target.classes)
        self._references = References(targets, class_weights_for(targets, classes, balanced=balanced))

    def search(self, test: Ints, k: int) -> FoldNeighbors:
        points = self._space.transform(self._dataset.values[test])
        found = self._index.query(points, min(k, len(self._references.targets)), threads=1)
        return FoldNeighbors(
            *found, self._references, self._dataset.targets[test], SegmentedIndex.of(self._index)
        )

    def adjusted(self, found: FoldNeighbors, test: Ints, adjustments: Adjustments | None) -> FoldNeighbors:
        """What `search` found for `test`, with the neighbours' values to be adjusted."""
        if adjustments is None:
            return found
        dataset, references = self._dataset, self._references
        offsets, case_offsets = (adjustments.offsets(dataset.values[rows]) for rows in (self._train, test))
        limits = natural_range(references.targets, trending=bool(dataset.time))
        references = references._replace(offsets=offsets, target_range=limits)
        return replace(found, references=references, offsets=case_offsets)


def parallel_map(
    work: Callable[[Job], Result], jobs: Sequence[Job], *, cells: int, heavy: bool = False
) -> Iterable[Result]:
    """The result of each job, in order, from all the cores that a table of `cells` cells is worth."""
    cores = min(usable_cores(), len(jobs), _MOST_CELLS_AT_ONCE // cells)
    if cores < 2 or cells * (10 if heavy else 1) < _CELLS_WORTH_THREADS:
        return map(work, jobs)
    parallel = Parallel(cores, backend="threading", return_as="generator")
    return cast(Iterable[Result], parallel(map(delayed(work), jobs)))

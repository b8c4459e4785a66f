"""One model version in memory: the only way to its index, and the one path from values to a decision."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.columns.cases import CaseReader
from likewise.distance.score import Score
from likewise.distance.space import Space
from likewise.errors import OptionError
from likewise.native.arrays import Bools, Bytes, Floats, Ints
from likewise.predict.adjustments import Adjustments
from likewise.predict.manifest import Manifest
from likewise.predict.settings import VoteRule
from likewise.predict.vote import NO_OFFSETS, References, Vote, add_matches, most_copies, vote
from likewise.predict.warnings import MOST_LISTED, CellCheck
from likewise.search.index import Index
from likewise.search.self_check import check_index

INDEX_PREFIX = "index_"


class Decisions(NamedTuple):
    distances: Floats  # (cases, k or more), nearest first
    positions: Ints  # the same, into the stored rows
    vote: Vote
    unusual: Bools
    flags: Bytes  # (cases, columns), as in predict/warnings.py
    probabilities: Floats | None = None  # (cases, classes)
    intervals: Floats | None = None  # (cases, 2)
    without: Ints | None = None  # for each case, the stored row that was passed over, or -1
    input_rows: Ints | None = None  # for cases from a file

    def part(self, cases: slice) -> "Decisions":
        def cut(field: Any) -> Any:
            if isinstance(field, Vote):
                return Vote._make(map(cut, field))
            return None if field is None else field[cases]

        return Decisions._make(map(cut, self))


class Snapshot:
    """Never changed once made, so a request that takes one gets a whole answer."""

    def __init__(self, manifest: Manifest, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.manifest = manifest
        self.arrays = arrays
        self.values: Floats = arrays["values"]
        self.targets: Floats = arrays["targets"]
        self.row_numbers: Ints = arrays["row_numbers"]
        self.k = manifest.settings.k
        self.space = Space(manifest.space).with_score(Score.from_arrays(arrays))
        self.adjustments = Adjustments.from_arrays(arrays)
        self.cases = CaseReader(manifest.columns, [*manifest.left_out, *manifest.shown, manifest.target.name])
        self._flags = CellCheck(manifest).flags
        names = [name for name in arrays if name.startswith(INDEX_PREFIX)]
        own = {name.removeprefix(INDEX_PREFIX): arrays[name] for name in names}
        self._index = Index(own, manifest.settings.metric)
        check_index(self._index, manifest.settings.metric)
        class_weights, offsets = (
            np.array(manifest.class_weights, np.float64),
            arrays.get("offsets", NO_OFFSETS),
        )
        self._references = References(self.targets, class_weights, offsets, manifest.target_range)
        self._rule = manifest.settings.rule

    def with_manifest(self, **changes: Any) -> "Snapshot":
        """A copy with changes to its manifest that leave the columns, the space and the vote alone."""
        other = copy(self)
        other.manifest = self.manifest.model_copy(update=changes)
        return other

    def neighbors(
        self,
        values: Floats,
        k: int,
        *,
        without: Ints | None = None,
        threads: int | None = None,
        checked: bool = True,
    ) -> tuple[Floats, Ints]:
        """Distances and stored positions, each (cases, k), nearest first.

        `without` gives each case a stored row to pass over, or -1. Values that are not yet `checked`
        raise OverflowError if they are too large.
        """
        transform = self.space.transform if checked else self.space.transform_unchecked
        if without is None:
            return self._index.query(values, k, threads=threads, transform=transform)
        if k == len(self.values):
            raise OptionError(f"No row can be left out: k is {k}, which is all of the training rows.")
        return _leave_out(*self._index.query(values, k + 1, threads=threads, transform=transform), without)

    def decide(
        self, values: Floats, *, reach: int = 0, without: Ints | None = None, threads: int | None = None
    ) -> Decisions:
        """Search once and vote. A `reach` beyond k finds further rows, which do not vote."""
        distances, positions = self.neighbors(values, reach or self.k, without=without, threads=threads)
        result = self.vote(values, distances, positions)
        add_matches(result, positions, self._rule, self._references, self._index, without)
        calibrated = self._calibrated(result)
        return Decisions(
            distances, positions, result, self.unusual(result), self._flags(values), *calibrated, without
        )

    def vote(self, values: Floats, distances: Floats, positions: Ints) -> Vote:
        """The vote of the first k of these cases' neighbours."""
        offsets = self.adjustments.offsets(values) if self.adjustments else NO_OFFSETS
        return vote(distances, positions, self._rule, self._references, offsets)

    def _calibrated(self, result: Vote) -> tuple[Floats | None, Floats | None]:
        manifest = self.manifest
        if manifest.temperature:
            return manifest.temperature.probabilities(result.shares, self._references.class_weights), None
        if manifest.margin and result.spreads is not None:
            return None, manifest.margin.intervals(result.outcomes, result.spreads, manifest.target_range)
        return None, None

    def unusual(self, result: Vote) -> Bools:
        return result.mean_distance > self.manifest.unusual_beyond

    def with_all_matches(self, case: Decisions) -> Decisions:
        """One case's decision with the exact matches beyond k as neighbours too, if they voted."""
        count = min(int(case.vote.matches[0]), MOST_LISTED) * self._rule.all_matches
        if count <= self.k:
            return case
        distances, positions = self.neighbors(self.values[case.positions[:, 0]], count, without=case.without)
        even = vote(distances, positions, VoteRule(count), self._references, case.vote.offsets)
        weights = even.weights / even.weights[0, 0] * case.vote.weights[0, 0]
        result = case.vote._replace(weights=weights, adjusted=even.adjusted)
        return case._replace(distances=distances, positions=positions, vote=result)

    @cached_property
    def most_neighbors(self) -> int:
        """No answer lists more."""
        copies = most_copies(self._index.arrays["next_copy"]) if self._rule.all_matches else 0
        return max(self.k, min(copies, MOST_LISTED))


def _leave_out(distances: Floats, positions: Ints, without: Ints) -> tuple[Floats, Ints]:
    """Drop one neighbour a case: the row in `without` if it is there, else the farthest."""
    dropped = positions == without[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    shape = (len(positions), positions.shape[1] - 1)
    return distances[~dropped].reshape(shape), positions[~dropped].reshape(shape)

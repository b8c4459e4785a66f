"""One model version in memory, and the one path from values to a decision."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.columns.cases import CaseReader
from likewise.distance.space import Space
from likewise.errors import OptionError
from likewise.native.arrays import Bools, Floats, Ints
from likewise.predict.manifest import Manifest
from likewise.predict.vote import Vote, add_matches, most_copies, vote
from likewise.predict.warnings import CellCheck
from likewise.search.index import Index
from likewise.search.self_check import check_index

INDEX_PREFIX = "index_"
MOST_LISTED = 1000  # exact matches in one answer


class Decisions(NamedTuple):
    distances: Floats  # (cases, k), nearest first
    positions: Ints  # (cases, k), into the stored rows
    vote: Vote
    without: Ints | None = None  # for each case, the stored row that was passed over, or -1

    def part(self, cases: slice) -> "Decisions":
        result, without = Vote._make(a[cases] for a in self.vote), self.without
        return Decisions(
            self.distances[cases], self.positions[cases], result, None if without is None else without[cases]
        )


class Snapshot:
    def __init__(self, manifest: Manifest, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.manifest = manifest
        self.arrays = arrays
        self.values: Floats = arrays["values"]
        self.targets: Floats = arrays["targets"]
        self.row_numbers: Ints = arrays["row_numbers"]
        self.k = manifest.settings.k
        self.space = Space(manifest.space)
        self.cases = CaseReader(manifest)
        self.flags = CellCheck(manifest).flags
        self.unseen_codes: Floats = np.array(  # for each column, how `values` says "never seen"
            [len(column.categories) if column.kind == "category" else np.nan for column in manifest.columns],
            np.float64,
        )
        prefixed = {name: array for name, array in arrays.items() if name.startswith(INDEX_PREFIX)}
        self.index = Index(
            {name.removeprefix(INDEX_PREFIX): array for name, array in prefixed.items()},
            manifest.settings.metric,
        )
        check_index(self.index, manifest.settings.metric)
        self._class_weights = np.array(manifest.class_weights, np.float64)
        self._rule = manifest.settings.rule

    def decide(self, values: Floats, *, without: Ints | None = None, threads: int | None = None) -> Decisions:
        """Search once and vote. `without` gives each case a stored row to pass over, or -1."""
        query, place = self.index.query, self.space.transform
        if without is None:
            distances, positions = query(values, self.k, threads=threads, place=place)
        elif self.k == len(self.values):
            raise OptionError(f"No row can be left out: k is {self.k}, which is all of the training rows.")
        else:
            distances, positions = leave_out(
                *query(values, self.k + 1, threads=threads, place=place), without
            )
        return self.conclude(distances, positions, without)

    def conclude(self, distances: Floats, positions: Ints, without: Ints | None = None) -> Decisions:
        """The decisions that follow from each case's nearest rows, and from its further exact matches."""
        result, voting = self.vote(distances, positions), self._rule.all_matches
        add_matches(
            result, positions, self.index, self.targets, self._class_weights, voting=voting, without=without
        )
        return Decisions(distances, positions, result, without)

    def with_all_matches(self, case: Decisions) -> Decisions:
        """One case's decision with the exact matches beyond k as neighbours too, if they voted."""
        count = min(int(case.vote.matches[0]), MOST_LISTED) * self._rule.all_matches
        if count <= self.k:
            return case
        point = self.index.arrays["points"][case.positions[:, 0]]
        distances, positions = self.index.query(point, count + (case.without is not None))
        if case.without is not None:
            distances, positions = leave_out(distances, positions, case.without)
        labels = self.targets[positions].astype(np.int64) if len(self._class_weights) else None
        shares = np.ones(positions.shape) if labels is None else self._class_weights[labels]
        weights = shares * (case.vote.weights[0, 0] / shares[0, 0])
        return Decisions(distances, positions, case.vote._replace(weights=weights))

    def vote(self, distances: Floats, positions: Ints) -> Vote:
        """The vote of the first k of these neighbours."""
        return vote(distances, positions, self._rule, self.targets, self._class_weights)

    @cached_property
    def most_neighbors(self) -> int:
        """No answer lists more."""
        copies = most_copies(self.index.arrays["next_copy"]) if self._rule.all_matches else 0
        return max(self.k, min(copies, MOST_LISTED))

    def unusual(self, result: Vote) -> Bools:
        return result.remoteness > self.manifest.unusual_beyond

    def find_stored(self, values: Floats, row_numbers: Ints) -> Ints:
        """The stored row equal to each case, or -1. Among copies, one of the same number is preferred."""
        hashes, order = self._sorted_hashes
        last = len(order) - 1
        wanted = row_hashes(values)
        slots = np.searchsorted(hashes, wanted).clip(max=last)
        found = np.where(hashes[slots] == wanted, order[slots], -1)
        copies = np.flatnonzero(found >= 0)
        numbered = np.searchsorted(self.row_numbers, row_numbers[copies]).clip(max=last)
        itself = row_hashes(self.values[numbered]) == wanted[copies]
        found[copies[itself]] = numbered[itself]
        return found

    @cached_property
    def _sorted_hashes(self) -> tuple[NDArray[np.uint64], Ints]:
        hashes = row_hashes(self.values)
        order = np.argsort(hashes, kind="stable")
        return hashes[order], order


def leave_out(distances: Floats, positions: Ints, without: Ints) -> tuple[Floats, Ints]:
    """Drop one neighbour a case: the row in `without` if it is there, else the farthest."""
    dropped = positions == without[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    shape = (len(positions), positions.shape[1] - 1)
    return distances[~dropped].reshape(shape), positions[~dropped].reshape(shape)


def row_hashes(values: Floats) -> NDArray[np.uint64]:
    """64 bits a row, equal for equal rows; missing equals missing."""
    hashes = np.zeros(len(values), np.uint64)
    for start in range(0, len(values), 8192):  # blocks stay in the processor's cache
        block, mixed = values[start : start + 8192], hashes[start : start + 8192]
        for bits in np.where(np.isnan(block), np.inf, block + 0.0).view(np.uint64).T:
            mixed ^= bits
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
                mixed ^= mixed >> np.uint64(31)
                mixed *= np.uint64(multiplier)
    return hashes

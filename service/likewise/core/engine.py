"""One model version in memory, and the one path from values to a decision."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.core.cases import CaseReader
from likewise.core.manifest import Manifest
from likewise.core.space import Space
from likewise.core.vote import Vote, vote
from likewise.errors import OptionError
from likewise.search.arrays import Bools, Floats, Ints
from likewise.search.check import check_index
from likewise.search.index import Index

INDEX_PREFIX = "index_"


class Decisions(NamedTuple):
    distances: Floats  # (cases, k), nearest first
    positions: Ints  # (cases, k), into the stored rows
    vote: Vote

    def part(self, cases: slice) -> "Decisions":
        return Decisions(
            self.distances[cases], self.positions[cases], Vote._make(a[cases] for a in self.vote)
        )


class Engine:
    def __init__(self, manifest: Manifest, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.manifest = manifest
        self.arrays = arrays
        self.values: Floats = arrays["values"]
        self.targets: Floats = arrays["targets"]
        self.row_numbers: Ints = arrays["row_numbers"]
        self.k = manifest.settings.k
        self.space = Space(manifest.space)
        self.cases = CaseReader(manifest)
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
        self._by_distance = manifest.settings.weights == "distance"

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
        return Decisions(distances, positions, self.vote(distances, positions))

    def vote(self, distances: Floats, positions: Ints) -> Vote:
        """The vote of the first k of these neighbours."""
        return vote(distances, positions, self.k, self.targets, self._class_weights, self._by_distance)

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

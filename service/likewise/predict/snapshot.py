"""One model version in memory: the only way to its index, and the one path from values to a decision."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.columns.cases import CaseReader
from likewise.distance.score import Score
from likewise.distance.space import Space
from likewise.errors import InputError, OptionError
from likewise.native.arrays import Bools, Bytes, Floats, Ints
from likewise.predict.adjustments import Adjustments
from likewise.predict.calibration import UNSTRETCHED, allow_for_few_voters
from likewise.predict.manifest import Manifest
from likewise.predict.review import Review
from likewise.predict.settings import VoteRule
from likewise.predict.vote import NO_OFFSETS, References, Vote, add_matches, most_copies, vote
from likewise.predict.warnings import FEWER_THAN_K, MOST_LISTED, UNCALIBRATED, CellCheck
from likewise.rows.filters import Condition, restricted
from likewise.rows.groups import group_arrays
from likewise.rows.records import RecordLayout, Row, fingerprint
from likewise.rows.row_reader import RowReader
from likewise.rows.table import RowTable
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
    review: Bools | None = None  # None for format 1
    without: Ints | None = None  # for each case, the stored row that was passed over, or -1
    input_rows: Ints | None = None  # for cases from a file

    def part(self, cases: slice) -> "Decisions":
        def cut(field: Any) -> Any:
            if isinstance(field, Vote):
                return Vote._make(map(cut, field))
            return None if field is None else field[cases]

        return Decisions._make(map(cut, self))


class Snapshot:
    """A version at one revision of its rows. Never changed once made, so a request gets a whole answer."""

    def __init__(self, manifest: Manifest, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.manifest, self.revision = manifest, manifest.revision
        self.arrays = arrays  # the version's own, without later changes
        self.space = Space(manifest.space).with_score(Score.from_arrays(arrays))
        self.adjustments = Adjustments.from_arrays(arrays)
        ignored = [*manifest.left_out, *manifest.shown, manifest.target.name]
        self.cases = CaseReader(manifest.columns, ignored)
        self.notes: tuple[str, ...] = ()  # warnings that hold for every answer
        self._unusual_beyond = np.array(manifest.unusual_beyond)  # quicker to compare with than a float
        self._flags = CellCheck(manifest).flags
        self.review = Review(manifest, manifest.review) if manifest.review else None
        names = [name for name in arrays if name.startswith(INDEX_PREFIX)]
        index = Index(
            {name.removeprefix(INDEX_PREFIX): arrays[name] for name in names}, manifest.settings.metric
        )
        check_index(index, manifest.settings.metric)
        self._most_copies = cache(partial(most_copies, index.arrays["next_copy"]))
        layout = RecordLayout(bool(manifest.id_column), self.cases.names, manifest.shown)
        self._use(RowTable(arrays, index, layout), manifest.settings.k)
        self._row_reader = RowReader(self.cases, manifest.target, self.rows, manifest.audit)

    def _use(self, rows: RowTable, k: int) -> None:
        self.rows, self.k, arrays, manifest = rows, min(k, rows.count), rows.arrays, self.manifest
        self.values: Floats = arrays["values"]
        self.targets: Floats = arrays["targets"]
        self.row_numbers: Ints = arrays["row_numbers"]
        class_weights, offsets = (
            np.array(manifest.class_weights, np.float64),
            arrays.get("offsets", NO_OFFSETS),
        )
        self._references = References(self.targets, class_weights, offsets, manifest.target_range)
        self._rule = manifest.settings.rule._replace(k=self.k)

    def with_manifest(self, **changes: Any) -> "Snapshot":
        """A copy with changes to its manifest that leave the columns, the space and the vote alone."""
        other = copy(self)
        other.manifest = self.manifest.model_copy(update=changes)
        other.revision = changes.get("revision", self.revision)
        other._unusual_beyond, limits = np.array(other.manifest.unusual_beyond), other.manifest.review
        other.review = Review(other.manifest, limits) if limits else None
        return other

    def read_rows(self, records: Sequence[Any]) -> list[Row]:
        """Check rows that are to be added: dicts of `id`, `features`, `label` and `info`."""
        return self._row_reader.read(records)

    def revised(self, revision: int, added: Sequence[Row], removed: Sequence[int]) -> "Snapshot":
        """Without the `removed` row numbers. An added row replaces any row of its own number."""
        added = list(map(self.rows.layout.fitted, {row.row: row for row in added}.values()))
        values = self.cases.many([row.features for row in added]) if added else self.values[:0]
        arrays: dict[str, NDArray[Any]] = {
            "values": values,
            "targets": np.array([self._row_reader.target_of(row.label) for row in added], np.float64),
            "row_numbers": np.array([row.row for row in added], np.int64),
            "offsets": self.adjustments.offsets(values) if self.adjustments else NO_OFFSETS,
            **group_arrays(added, self.manifest.audit),
        }
        rows = self.rows.revised(added, arrays, self.space.transform(values), np.array(removed, np.int64))
        if not rows.count:
            raise InputError("No row would be left. To be rid of every row, delete the model.")
        other = copy(self)
        other.revision = revision
        other._use(rows, self.manifest.settings.k)
        other.notes = (FEWER_THAN_K,) * (other.k < self.manifest.settings.k)
        return other

    def narrowed(self, conditions: Sequence[Condition], k: int | None) -> "Snapshot":
        """For one request: only rows that meet the `conditions` are neighbours, and `k` of them vote."""
        rows, usual = restricted(self.rows, conditions, self.cases.columns), self.manifest.settings.k
        if not rows.count:
            raise InputError("No row meets the filter.", "where")
        other, k = copy(self), k or usual
        other._use(rows, k)
        other.notes = (FEWER_THAN_K,) * (other.k < k)
        other.notes += (UNCALIBRATED,) * (k != usual or rows.count < self.rows.count)
        return other

    def compacted(self) -> "Snapshot":
        """The same rows and distance, as a version of its own would hold them."""
        arrays = {name: each for name, each in self.arrays.items() if not name.startswith(INDEX_PREFIX)}
        arrays |= self.rows.compacted()
        index = Index.build(self.space.transform(arrays["values"]), self.manifest.settings.metric)
        arrays |= {INDEX_PREFIX + name: array for name, array in index.arrays.items()}
        facts = {
            "rows": self.rows.count,
            "last_row": max(self.manifest.last_row, int(self.row_numbers.max())),
            "revision": self.revision,
            "fingerprint": fingerprint(arrays["records"]),
        }
        return Snapshot(self.manifest.model_copy(update=facts), arrays)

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
            return self.rows.query(values, k, threads=threads, transform=transform)
        if k == self.rows.count:
            raise OptionError(f"No row can be left out: k is {k}, which is all of the training rows.")
        return _leave_out(*self.rows.query(values, k + 1, threads=threads, transform=transform), without)

    def decide(
        self, values: Floats, *, reach: int = 0, without: Ints | None = None, threads: int | None = None
    ) -> Decisions:
        """Search once and vote. A `reach` beyond k finds further rows, which do not vote."""
        distances, positions = self.neighbors(values, reach or self.k, without=without, threads=threads)
        result, probabilities = self._vote(values, distances, positions, without, matches=True)
        manifest, intervals = self.manifest, None
        if manifest.temperature and probabilities is None:
            probabilities = self.probabilities(result.shares)
        elif manifest.margin and result.spreads is not None:
            stretch = UNSTRETCHED
            if self.k < manifest.settings.k:
                error = manifest.scores.measures["rmse"] if manifest.scores else manifest.margin.constant
                lacking = 1 - self.k / manifest.settings.k
                stretch = allow_for_few_voters(result.spreads, result.weights, lacking, error)
            intervals = manifest.margin.intervals(
                result.outcomes, result.spreads, manifest.target_range, stretch
            )
        unusual, flags = self.unusual(result), self._flags(values)
        review = self.review.needed(result, probabilities, unusual, flags) if self.review else None
        return Decisions(
            distances, positions, result, unusual, flags, probabilities, intervals, review, without
        )

    def outcomes(self, values: Floats) -> tuple[Floats, Vote, Floats | None]:
        """Only what settles an outcome: the distances, the vote and, under costs, the probabilities."""
        distances, positions = self.neighbors(values, self.k, threads=1)
        return distances, *self._vote(values, distances, positions, None, matches=True)

    def vote(self, values: Floats, distances: Floats, positions: Ints) -> Vote:
        """The vote of the first k of these cases' neighbours, with the policy's outcomes."""
        return self._vote(values, distances, positions, None, matches=False)[0]

    def probabilities(self, shares: Floats) -> Floats:
        """Format 1 is not calibrated, so there they are the shares."""
        temperature = self.manifest.temperature
        return temperature.probabilities(shares, self._references.class_weights) if temperature else shares

    def _vote(
        self, values: Floats, distances: Floats, positions: Ints, without: Ints | None, *, matches: bool
    ) -> tuple[Vote, Floats | None]:
        """With `matches`, exact matches beyond k are heard. Probabilities come only under costs."""
        offsets = self.adjustments.offsets(values) if self.adjustments else NO_OFFSETS
        result = vote(distances, positions, self._rule, self._references, offsets)
        if matches and self.rows.may_have_copies:
            add_matches(result, positions, self._rule, self._references, self.rows.index, without)
        if not self.manifest.policy.costs:
            return result, None
        probabilities = self.probabilities(result.shares)
        self.manifest.policy.choose(probabilities, result.outcomes, result.ties)
        return result, probabilities

    def unusual(self, result: Vote) -> Bools:
        return result.mean_distance > self._unusual_beyond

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

    @property
    def most_neighbors(self) -> int:
        """No answer lists more, but for copies among rows that were added."""
        copies = self._most_copies() if self._rule.all_matches else 0
        return max(self.k, min(copies, MOST_LISTED))


def _leave_out(distances: Floats, positions: Ints, without: Ints) -> tuple[Floats, Ints]:
    """Drop one neighbour a case: the row in `without` if it is there, else the farthest."""
    dropped = positions == without[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    shape = (len(positions), positions.shape[1] - 1)
    return distances[~dropped].reshape(shape), positions[~dropped].reshape(shape)

"""One snapshot with what writes and explains its answers. Every interface answers through this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from likewise.errors import InputError
from likewise.native.arrays import Floats, Ints
from likewise.predict.answer_writer import AnswerWriter
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.rows.filters import Condition
from likewise.rows.hashing import RowFinder

if TYPE_CHECKING:
    from likewise.explain.explainer import Explainer

_ROWS_REMEMBERED = 8_000_000  # in the masks of recent filters
_MOST_SELECTIONS = 64
_NEIGHBORS_AT_ONCE = 1 << 19


class Cases(NamedTuple):
    values: Floats
    input_rows: Ints | None = None  # for cases from a file
    given: Sequence[Mapping[str, Any]] = ()  # as sent, where a filter may need that

    def part(self, cases: slice) -> "Cases":
        return Cases(
            self.values[cases], None if self.input_rows is None else self.input_rows[cases], self.given[cases]
        )


class Answerer:
    def __init__(self, snapshot: Snapshot, writer: AnswerWriter | None = None) -> None:
        self.snapshot, self.writer = snapshot, writer or AnswerWriter(snapshot)
        self._selections: dict[str, Selection] = {}

    @cached_property
    def explainer(self) -> "Explainer":
        from likewise.explain.explainer import Explainer

        return Explainer(self.snapshot, self.writer)

    @property
    def what_ifs(self) -> int | None:
        """As `Explainer.what_ifs`, without the wait for making one."""
        return self.explainer.what_ifs if "explainer" in vars(self) else None

    @cached_property
    def finder(self) -> RowFinder:
        snapshot = self.snapshot
        return RowFinder(snapshot.values, snapshot.row_numbers, snapshot.rows.positions())

    def cases_at_once(self, selection: Selection | None) -> int:
        """How many of a long table's cases to decide together, so that memory stays flat."""
        return max(1, _NEIGHBORS_AT_ONCE // ((selection and selection.k) or self.snapshot.k))

    def selection(self, where: Any, k: Any) -> Selection | None:
        """As `Selection.of`. A program repeats its filters, and checking one takes as long as a search."""
        if where is None and k is None:
            return None
        if selection := self._selections.get(key := repr((where, k))):
            return selection
        selection = Selection(self.snapshot.manifest, where, k)
        with suppress(TypeError):  # only plain JSON is told apart by its repr
            orjson.dumps(where)
            if len(self._selections) >= _MOST_SELECTIONS:
                self._selections.clear()
            self._selections[key] = selection
        return selection

    def decide(
        self,
        cases: Cases,
        *,
        threads: int | None = None,
        rounded: bool = False,
        on_decision: Callable[[Decisions], object] | None = None,
    ) -> Decisions:
        """`rounded` decisions are fit for the person affected."""
        decisions = self.snapshot.decide(cases.values, threads=threads)
        if on_decision:
            on_decision(decisions)
        decisions = self.explainer.rounded(decisions) if rounded else decisions
        return decisions if cases.input_rows is None else decisions._replace(input_rows=cases.input_rows)

    def answer(self, cases: Cases, neighbors: int | None, end: int = 0, **options: Any) -> bytes:
        """As `AnswerWriter.write`, with the `options` of `decide`."""
        return self.writer.write(self.decide(cases, **options), neighbors, end)

    def explain(
        self, values: Floats, features: Mapping[str, Any], selection: Selection | None, **options: Any
    ) -> dict[str, Any]:
        """`options` are those of `Explainer.explain`."""
        if not selection:
            return self.explainer.explain(values, features=features, **options)
        ((own, _),) = self.select(Cases(values, given=[features]), selection)
        answer = own.explainer.explain(values, features=features, held=selection.follows, **options)
        return answer | {key: each for key, each in (("where", selection.where), ("k", selection.k)) if each}

    def nearest(self, cases: Cases, k: int, selection: Selection, *, checked: bool) -> tuple[Floats, Ints]:
        """As `Snapshot.neighbors`, among the rows that meet each case's filter."""
        found = []
        for own, run in self.select(cases, selection, first=0):
            if (count := own.snapshot.rows.count) < k:
                raise InputError(f"Only {count} rows meet the filter, and k is {k}.", "where")
            found.append(own.snapshot.neighbors(cases.values[run], k, checked=checked))
        if len(found) == 1:
            return found[0]
        distances, positions = map(np.concatenate, zip(*found, strict=True))
        return distances, positions

    def select(
        self, cases: Cases, selection: Selection | None, first: int | None = None
    ) -> Iterator[tuple["Answerer", slice]]:
        """Who answers each run of the cases. With `first`, an error numbers the cases from there."""
        if not selection or not len(cases.values):
            yield self, slice(None)
            return
        done = 0
        try:
            for conditions, run in selection.runs(cases.values, cases.given):
                yield self._narrowed(conditions, selection.k), run
                done = run.stop
        except InputError as error:
            if first is None or not selection.follows:
                raise
            raise InputError(f"Row {first + done + 1}: {error}", *error.location) from None

    @cached_property
    def _narrowed(self) -> Callable[[tuple[Condition, ...], int | None], "Answerer"]:
        most = min(max(_ROWS_REMEMBERED // len(self.snapshot.values), 2), 64)
        return lru_cache(most)(partial(_narrowed, self.snapshot, self.writer))


def _narrowed(
    snapshot: Snapshot, writer: AnswerWriter, conditions: tuple[Condition, ...], k: int | None
) -> Answerer:
    narrowed = snapshot.narrowed(conditions, k)
    return Answerer(narrowed, writer.narrowed(narrowed))

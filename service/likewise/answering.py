"""One snapshot with what writes and explains its answers. Every interface answers through this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from likewise.errors import InputError
from likewise.native.arrays import Floats, Ints
from likewise.predict.answer_writer import AnswerWriter
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.rows.filters import Condition

if TYPE_CHECKING:
    from likewise.explain.explainer import Explainer

_ROWS_REMEMBERED = 8_000_000  # in the masks of recent filters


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

    @cached_property
    def explainer(self) -> "Explainer":
        from likewise.explain.explainer import Explainer

        return Explainer(self.snapshot)

    def answer(
        self,
        cases: Cases,
        neighbors: int | None,
        end: int = 0,
        *,
        threads: int | None = None,
        rounded: bool = False,
        on_decision: Callable[[Decisions], object] | None = None,
    ) -> bytes:
        """As `AnswerWriter.write`. `rounded` answers are fit for the person affected."""
        decisions = self.snapshot.decide(cases.values, threads=threads)
        if on_decision:
            on_decision(decisions)
        decisions = self.explainer.rounded(decisions) if rounded else decisions
        decisions = decisions if cases.input_rows is None else decisions._replace(input_rows=cases.input_rows)
        return self.writer.write(decisions, neighbors, end)

    def explain(
        self, values: Floats, features: Mapping[str, Any], selection: Selection | None, **options: Any
    ) -> dict[str, Any]:
        """`options` are those of `Explainer.explain`."""
        if not selection:
            return self.explainer.explain(values, features=features, **options)
        ((own, _),) = self.select(Cases(values, given=[features]), selection)
        answer = own.explainer.explain(values, features=features, held=selection.follows, **options)
        return answer | {key: each for key, each in (("where", selection.where), ("k", selection.k)) if each}

    def select(
        self, cases: Cases, selection: Selection, first: int | None = None
    ) -> Iterator[tuple["Answerer", slice]]:
        """Who answers each run of the cases. With `first`, an error numbers the cases from there."""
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

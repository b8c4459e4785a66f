"""Scoring tables of any size, a frame at a time."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import msgspec
import polars as pl

from likewise.answering import Answerer, Cases
from likewise.errors import OptionError, quote
from likewise.model import Model
from likewise.native.arrays import Bytes, Ints
from likewise.predict import warnings
from likewise.predict.answer_columns import answer_columns, with_answers
from likewise.predict.case_ids import NEWLINE, ids_in, with_references
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions
from likewise.tables.atomic_file import whole_file
from likewise.tables.output import write_csv, write_parquet
from likewise.tables.sources.base import Source
from likewise.tables.values import ValueReader, cells_of

SUFFIXES = (".jsonl", ".csv", ".parquet")
_TEXT_AT_ONCE = 1 << 22
_FLAGS = {
    warnings.MISSING: "Missing values were filled in",
    warnings.UNSEEN: "Unseen categories",
    warnings.OUT_OF_RANGE: "Values well outside the training range",
}


class Scored(NamedTuple):
    frame: pl.DataFrame
    decisions: Decisions
    figures: set[str]  # columns of the frame that hold only plain numbers
    answerer: Answerer


class Tally(msgspec.Struct):
    """What was met in one table, or in several."""

    rows: int = 0
    training_rows: int = 0
    blank_rows: int = 0
    flagged: dict[int, dict[str, int]] = {}  # cells by kind of warning and column
    passed_over: list[str] = []  # notices of other rows that are not data

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for each in tallies:
            total.rows += each.rows
            total.training_rows += each.training_rows
            total.blank_rows += each.blank_rows
            total.passed_over += [notice for notice in each.passed_over if notice not in total.passed_over]
            for kind, counts in each.flagged.items():
                total.flagged[kind] = dict(Counter(total.flagged.get(kind)) + Counter(counts))
        return total

    def notices(self, *, leave_self_out: bool) -> Iterator[str]:
        yield from self.passed_over
        if self.blank_rows:
            yield f"{self.blank_rows:,} blank rows were passed over."
        if self.training_rows:
            effect = "Each finds itself, which flatters the result; --leave-self-out answers without it."
            effect = "Each was answered without itself." if leave_self_out else effect
            yield f"{self.training_rows:,} of {self.rows:,} rows are also training rows. {effect}"
        for kind, what in _FLAGS.items():
            if counts := self.flagged.get(kind):
                yield f"{what}: {', '.join(f'{name} ({count:,})' for name, count in counts.items())}."


@dataclass
class Scoring:
    """One pass over a table. The counts grow as its frames are drawn."""

    model: Model
    source: Source
    leave_self_out: bool = False
    progress: Callable[[float], object] = float
    label_columns: list[str] = field(default_factory=list)  # read by the caller, perhaps as numbers
    selection: Selection | None = None
    check_rows: Callable[[int], object] = int  # is told the count before each frame is searched
    rows: int = 0
    training_rows: int = 0
    flagged: dict[int, dict[str, int]] = field(default_factory=dict)

    @property
    def tally(self) -> Tally:
        return Tally(self.rows, self.training_rows, self.source.blank_rows, self.flagged, self.source.notices)

    def __iter__(self) -> Iterator[Scored]:
        """The next frame is read and searched while the caller writes this one."""
        frames = self._scored_frames()
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(next, frames, None)
            while (scored := coming.result()) is not None:
                coming = ahead.submit(next, frames, None)
                yield scored
                self.progress(self.source.progress)

    def _scored_frames(self) -> Iterator[Scored]:
        answerer, selection = self.model.answerer, self.selection
        reader = ValueReader(answerer.snapshot.manifest.columns, self.source, self.label_columns)
        step = answerer.cases_at_once(selection)
        for whole in self.source.frames():
            self.check_rows(self.rows + whole.height)
            for start in range(0, max(whole.height, 1), step):
                frame, input_rows = whole[start : start + step], self.source.input_rows[start : start + step]
                values, row_numbers = reader.read(frame)
                stored = answerer.finder.find(values, row_numbers)
                cases = Cases(values, given=cells_of(frame, selection.follows) if selection else ())
                for own, run in answerer.select(cases, selection, first=self.rows):
                    without = stored[run] if self.leave_self_out else None
                    decisions = own.snapshot.decide(values[run], without=without)
                    self._count(decisions.flags, stored[run])
                    yield Scored(
                        frame[run], decisions._replace(input_rows=input_rows[run]), reader.figures, own
                    )

    def _count(self, flags: Bytes, stored: Ints) -> None:
        self.rows += len(flags)
        self.training_rows += int((stored >= 0).sum())
        for kind in _FLAGS if flags.any() else ():
            counts = dict(zip(self.model.columns, (flags == kind).sum(axis=0).tolist(), strict=True))
            self.flagged[kind] = dict(Counter(self.flagged.get(kind)) + Counter(counts))


def write_answers(scoring: Scoring, out: Path, neighbors: int | None) -> None:
    """Write `out` whole or not at all, in the format that its name ends with."""
    suffix = out.suffix.lower()
    if suffix not in SUFFIXES:
        raise OptionError(f"--out must end in .jsonl, .csv or .parquet, not {quote(out.name)}.")
    with whole_file(out) as file:
        write_as(suffix, scoring, file, neighbors)


def scored_csv(model: Model, source: Source, check_rows: Callable[[int], object]) -> bytes:
    """The file that `likewise predict` would write, for a service that may have no disk to write to."""
    write_as(".csv", Scoring(model, source, check_rows=check_rows), file := io.BytesIO(), None)
    return file.getvalue()


def write_as(suffix: str, scoring: Scoring, file: BinaryIO, neighbors: int | None) -> None:
    def answered(scored: Scored) -> pl.DataFrame:
        frame, decisions, _, own = scored
        flat = suffix == ".csv"
        answers = answer_columns(own.snapshot, decisions, neighbors, frame.columns, lists_as_text=flat)
        return cast(pl.DataFrame, with_answers(frame, answers, own.snapshot.manifest))

    if suffix == ".jsonl":
        file.writelines(text for scored in scoring for text in _lines(scored, neighbors))
    elif suffix == ".csv":
        write_csv(((answered(scored), scored.figures) for scored in scoring), file)
    else:
        write_parquet(map(answered, scoring), file)


def _lines(scored: Scored, neighbors: int | None) -> Iterator[bytes]:
    writer, column = scored.answerer.writer, scored.answerer.snapshot.manifest.id_column
    step = writer.cases_within(_TEXT_AT_ONCE, neighbors)
    for start in range(0, scored.frame.height, step):
        part = slice(start, start + step)
        text = writer.write(scored.decisions.part(part), neighbors, NEWLINE)
        if given := cells_of(scored.frame[part], (), column):
            text = b"\n".join(with_references(text, ids_in(given, column, len(given)))) + b"\n"
        yield text

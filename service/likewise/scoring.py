"""Scoring files of any size, a frame at a time."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from likewise.answering import Answerer, Cases
from likewise.columns.spelling import text_of
from likewise.errors import OptionError, quote
from likewise.model import Model
from likewise.native.arrays import Bytes, Ints
from likewise.predict.outputs import output_arrays
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions
from likewise.predict.warnings import WARNINGS
from likewise.rows.hashing import RowFinder
from likewise.tables.atomic_file import whole_file
from likewise.tables.output import joined_by_spaces, write_csv, write_parquet
from likewise.tables.sources.base import Source
from likewise.tables.values import ValueReader, cells_of

_NEIGHBORS_A_FRAME = 1 << 19
_TEXT_AT_ONCE = 1 << 22
_NEWLINE = ord("\n")


class Scored(NamedTuple):
    frame: pl.DataFrame
    decisions: Decisions
    figures: set[str]  # columns of the frame that hold only plain numbers
    answerer: Answerer


@dataclass
class Scoring:
    """One pass over a table. The counts grow as its frames are drawn."""

    model: Model
    source: Source
    leave_self_out: bool
    progress: Callable[[float], None]
    label_columns: list[str] = field(default_factory=list)  # read by the caller, perhaps as numbers
    selection: Selection | None = None
    rows: int = 0
    training_rows: int = 0
    flagged: dict[int, Counter[str]] = field(default_factory=dict)  # cells by kind of warning and column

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
        snapshot, live = answerer.snapshot, answerer.snapshot.rows.positions()
        reader = ValueReader(snapshot.manifest.columns, self.source, self.label_columns)
        finder = RowFinder(snapshot.values, snapshot.row_numbers, live)
        step = max(1, _NEIGHBORS_A_FRAME // ((selection and selection.k) or snapshot.k))
        for whole in self.source.frames():
            for start in range(0, max(whole.height, 1), step):
                frame, input_rows = whole[start : start + step], self.source.input_rows[start : start + step]
                values, row_numbers = reader.read(frame)
                stored = finder.find(values, row_numbers)
                runs: Iterable[tuple[Answerer, slice]] = [(answerer, slice(None))]
                if selection and len(values):
                    cases = Cases(values, given=cells_of(frame, selection.follows))
                    runs = answerer.select(cases, selection, first=self.rows)
                for own, run in runs:
                    without = stored[run] if self.leave_self_out else None
                    decisions = own.snapshot.decide(values[run], without=without)
                    self._count(decisions.flags, stored[run])
                    yield Scored(
                        frame[run], decisions._replace(input_rows=input_rows[run]), reader.figures, own
                    )

    def _count(self, flags: Bytes, stored: Ints) -> None:
        self.rows += len(flags)
        self.training_rows += int((stored >= 0).sum())
        for kind in WARNINGS if flags.any() else ():
            counts = dict(zip(self.model.columns, (flags == kind).sum(axis=0).tolist(), strict=True))
            self.flagged[kind] = self.flagged.get(kind, Counter()) + Counter(counts)


def write_answers(scoring: Scoring, out: Path, neighbors: int | None) -> None:
    """Write `out` whole or not at all, in the format that its name ends with."""
    suffix = out.suffix.lower()
    if suffix not in (".jsonl", ".csv", ".parquet"):
        raise OptionError(f"--out must end in .jsonl, .csv or .parquet, not {quote(out.name)}.")
    answered = partial(_with_answers, scoring.model, neighbors=neighbors, suffix=suffix)
    with whole_file(out) as file:
        if suffix == ".jsonl":
            file.writelines(text for scored in scoring for text in _lines(scored, neighbors))
        elif suffix == ".csv":
            write_csv(((answered(scored), scored.figures) for scored in scoring), file)
        else:
            write_parquet(map(answered, scoring), file)


def _lines(scored: Scored, neighbors: int | None) -> Iterator[bytes]:
    writer = scored.answerer.writer
    step = writer.cases_within(_TEXT_AT_ONCE, neighbors)
    for start in range(0, scored.frame.height, step):
        yield writer.write(scored.decisions.part(slice(start, start + step)), neighbors, _NEWLINE)


def _as_lists(array: Ints) -> pl.Series:
    return pl.Series(array, dtype=pl.Array(pl.Int64, array.shape[1])).arr.to_list()


def _with_answers(model: Model, scored: Scored, neighbors: int | None, suffix: str) -> pl.DataFrame:
    added: dict[str, pl.Series] = {}
    decisions = scored.decisions._replace(positions=scored.decisions.positions[:, :neighbors])
    for declared, array in output_arrays(model.snapshot, decisions):
        if "{}" in (name := declared.column):
            labels = map(text_of, model.manifest.target.classes or ["low", "high"])
            added |= {name.format(label): pl.Series(own) for label, own in zip(labels, array.T, strict=True)}
        elif name and array.ndim == 1:
            added[name] = pl.Series(array)
        elif name and array.shape[1]:
            added[name] = joined_by_spaces(array) if suffix == ".csv" else _as_lists(array)
    taken = set(scored.frame.columns)
    prefix = ""
    while taken & {prefix + name for name in added}:  # never overwrite a column of the input
        prefix += "likewise_"
    return scored.frame.hstack([series.alias(prefix + name) for name, series in added.items()])

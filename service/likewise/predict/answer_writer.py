"""Decisions as JSON, laid out as likewise/results.py declares. Every interface's answer is written here."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import orjson

from likewise.columns.spelling import text_of
from likewise.columns.vector import Vector
from likewise.native.arrays import Ints
from likewise.native.garbage_collection import collection_paused
from likewise.native.simd import SPARE
from likewise.predict import answer_kernel as op
from likewise.predict.answer_dicts import Listed, answer_dicts
from likewise.predict.answer_kernel import Place, Program, in_reading_order, run_program
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.warnings import WARNINGS, matches_warning
from likewise.results import Answer, Field, Identity, Neighbor, Value, fields_of

_MOST_LAYOUTS = 128
_FEW_NEIGHBORS = 200
_COMMA = ord(",")


class AnswerWriter:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._layouts: dict[tuple[bool, int, tuple[str, ...]], _Layout] = {}
        self._all_matches = snapshot.manifest.settings.all_matches
        self._has_vectors = any(isinstance(column, Vector) for column in snapshot.manifest.columns)
        names = sum(len(name) + 4 for name in snapshot.cases.names)
        self._answer_size = 250 + 80 * len(snapshot.manifest.target.classes)
        record_size = len(snapshot.arrays["records"]) // snapshot.manifest.rows
        self._neighbor_size = record_size + names + 90 + 30 * bool(snapshot.adjustments)

    def narrowed(self, snapshot: Snapshot) -> "AnswerWriter":
        """For a filter or k on the same rows. Laying an answer out takes longer than most searches."""
        other = copy(self)
        other._snapshot = snapshot
        return other

    def cases_within(self, size: int, neighbors: int | None) -> int:
        """About how many answers fit in `size` bytes; at least one."""
        most = self._snapshot.most_neighbors
        listed = most if neighbors is None else min(neighbors, most)
        return max(1, size // (self._answer_size + max(listed, 1) * self._neighbor_size))

    def write(self, decisions: Decisions, neighbors: int | None = None, end: int = 0) -> bytes:
        """The answers' JSON objects, listing at most `neighbors` rows each.

        Each is followed by the byte `end`, unless that is 0.
        """
        if not self._lists_more(decisions, neighbors):
            return self._layout(decisions).write(decisions, neighbors, end)
        return self.deferred(decisions, neighbors)(end)

    def write_as_listed(self, decisions: Decisions, neighbors: int | None = None, end: int = 0) -> bytes:
        """The same, with just the rows that `decisions` gives a weight."""
        return self._layout(decisions).write(decisions, neighbors, end)

    def deferred(self, decisions: Decisions, neighbors: int | None = None) -> Callable[[int], bytes]:
        """`write`, as a function of `end`. It holds no snapshot, whose filter may have a mask of all rows."""
        layout, parts = self._layout(decisions), [decisions]
        if self._lists_more(decisions, neighbors):
            longer = np.flatnonzero(decisions.vote.matches)  # each is written alone
            edges = pairwise(np.unique([0, *longer, *(longer + 1), len(decisions.positions)]))
            parts = [self._snapshot.with_all_matches(decisions.part(slice(*each))) for each in edges]
        return lambda end: b"".join([layout.write(each, neighbors, end) for each in parts])

    def dicts(self, decisions: Decisions, neighbors: int | None = None) -> list[Any]:
        """What parsing `write` would give."""
        if decisions.positions.size < _FEW_NEIGHBORS:
            return self._parsed(decisions, neighbors)
        with collection_paused():
            listed = Listed.of(decisions.positions[:, :neighbors])
            if self._has_vectors or 2 * len(listed.rows) > len(listed.members):  # few repeats, little gain
                return self._parsed(decisions, neighbors)
            first = orjson.loads(self.write_as_listed(decisions.part(slice(1)), neighbors))
            answers = answer_dicts(self._snapshot, decisions, listed, first)
            longer = decisions.vote.matches * self._lists_more(decisions, neighbors)
            for case in np.flatnonzero(longer):
                (answers[case],) = self._parsed(decisions.part(slice(case, case + 1)), neighbors)
            return answers

    def _parsed(self, decisions: Decisions, neighbors: int | None) -> list[Any]:
        if len(decisions.positions) == 1:
            return [orjson.loads(self.write(decisions, neighbors))]
        return list(orjson.loads(b"[%b]" % self.write(decisions, neighbors, _COMMA)[:-1]))

    def _lists_more(self, decisions: Decisions, neighbors: int | None) -> bool:
        """Whether any answer lists more than k rows, because that many match exactly."""
        room = self._all_matches and (neighbors is None or neighbors > self._snapshot.k)
        return room and bool(np.count_nonzero(decisions.vote.matches))

    def _layout(self, decisions: Decisions) -> "_Layout":
        key = decisions.input_rows is not None, self._snapshot.k, self._snapshot.notes
        if layout := self._layouts.get(key):
            return layout
        if len(self._layouts) >= _MOST_LAYOUTS:
            self._layouts.clear()
        return self._layouts.setdefault(key, _Layout(self._snapshot, from_file=key[0]))


class _Layout:
    """The program for one model's answers, and the figures that it reads.

    The figures are the decisions' arrays, flat and end to end: the answer's own, then the neighbours'.
    """

    def __init__(self, snapshot: Snapshot, from_file: bool) -> None:
        self._manifest, self._k, self._notes = snapshot.manifest, snapshot.k, snapshot.notes
        manifest = snapshot.manifest
        self._identity = Identity(name=manifest.name, version=manifest.version, revision=snapshot.revision)
        input_rows = np.empty(0, np.int64) if from_file else None
        self._blank = snapshot.decide(snapshot.values[:0])._replace(input_rows=input_rows)
        self._pieces: list[bytes] = []
        self._sources: list[str] = []
        self._neighbor_sources: list[str] = []
        self._width = 0
        self._numbers: list[Place | None] = []  # figures that orjson spells; None for the neighbours'
        answer = self._instructions(Answer, self._answer_field)
        neighbor = self._instructions(Neighbor, self._neighbor_field)
        program = Program(
            text=np.frombuffer(b"".join(self._pieces) + SPARE, np.uint8),
            edges=np.array([0, *accumulate(map(len, self._pieces))], np.int64),
            answer=answer,
            neighbor=neighbor,
            records=snapshot.rows.arrays["records"],
            record_edges=snapshot.rows.arrays["record_edges"],
        )
        self._run = partial(run_program, *program)
        self._arrays = attrgetter(*self._sources, *self._neighbor_sources)
        self._reading_order = lru_cache(self._places)

    def write(self, decisions: Decisions, neighbors: int | None, end: int) -> bytes:
        voting_rows = decisions.vote.weights.shape[1]
        listed = voting_rows if neighbors is None else min(neighbors, voting_rows)
        arrays, positions = self._arrays(decisions), decisions.positions
        if listed != positions.shape[1]:
            own = len(self._sources)
            arrays = (*arrays[:own], *[each[:, :listed] for each in arrays[own:]])
        figures = np.concatenate(arrays, axis=None)
        if len(figures) != len(positions) * (self._width + listed * len(self._neighbor_sources)):
            raise ValueError("These decisions do not fit the layout.")  # the kernels check no index
        numbers = in_reading_order(figures, self._reading_order(listed), len(positions))
        text = np.frombuffer(orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)
        return self._run(figures, text, decisions.flags, positions, listed, end).tobytes()

    def _places(self, listed: int) -> Ints:
        starts = [self._width + listed * source for source in range(len(self._neighbor_sources))]
        by_rank = [(start, listed, rank) for rank in range(listed) for start in starts]
        return np.array([own for each in self._numbers for own in ([each] if each else by_rank)], np.int64)

    def _instructions(self, record: Any, lay_out: Callable[[bytes, str, Any, Field], None]) -> Ints:
        self._lines: list[tuple[int, int, int, int]] = []
        self._closing = b""  # of the field before
        for name, kind, field in fields_of(record, self._manifest.target.task):
            if not field.source or attrgetter(field.source)(self._blank) is not None:
                lay_out((b"," if self._lines else b"{") + orjson.dumps(name) + b":", name, kind, field)
        self._add(op.TEXT, [b"}"])
        return np.array(self._lines, np.int64)

    def _add(
        self, operation: int, pieces: list[bytes], figure: int = 0, limit: int = 0, closing: bytes = b""
    ) -> None:
        self._lines.append((operation, len(self._pieces), figure, limit))
        self._pieces += [self._closing + each for each in pieces]
        self._closing = closing

    def _add_each(self, operation: int, key: bytes, names: Sequence[str]) -> None:
        """An object with these keys."""
        for at, name in enumerate(names):
            opening = b"," if at else key + b"{"
            self._add(operation, [opening + orjson.dumps(name) + b":"], closing=b"}" * (at == len(names) - 1))

    def _columns(self, source: str) -> list[Place]:
        """Add an array to the figures."""
        self._sources.append(source)
        start, width = self._width, math.prod(attrgetter(source)(self._blank).shape[1:])
        self._width += width
        return [(start, width, column) for column in range(width)]

    def _answer_field(self, key: bytes, name: str, kind: Any, field: Field) -> None:
        manifest = self._manifest
        if name == "neighbors":
            self._numbers.append(None)
            self._add(op.NEIGHBORS, [key + b"["], closing=b"]")
        elif name == "warnings":
            (most, text), notes = matches_warning(manifest.settings, self._k), self._notes
            texts = [key + orjson.dumps(each)[:-1] for each in (notes, [*notes, text])]
            self._add(op.FLAG, texts, self._columns("vote.matches")[0][0], most)
            warnings = [each.format(column.name) for column in manifest.columns for each in WARNINGS.values()]
            self._add(op.FLAGGED_CELLS, [b"", *map(orjson.dumps, warnings)], closing=b"]")
        elif name == "model":
            self._add(op.TEXT, [key + orjson.dumps(self._identity)])
        else:
            self._figure_field(key, kind, self._columns(field.source))

    def _figure_field(self, key: bytes, kind: Any, columns: list[Place]) -> None:
        classes = self._manifest.target.classes
        if kind is Value and classes:
            self._add(op.CHOICE, [key + orjson.dumps(label) for label in classes], columns[0][0])
        elif kind is bool:
            self._add(op.FLAG, [key + b"false", key + b"true"], columns[0][0])
        elif kind is int:
            self._numbers += columns
            self._add(op.INTEGER, [key])
        else:
            self._numbers += columns
            if kind == dict[str, float]:
                self._add_each(op.NUMBER, key, list(map(text_of, classes)))
            elif kind == list[float]:
                self._add(op.NUMBER, [key + b"["])
                self._add(op.NUMBER, [b","], closing=b"]")
            else:
                self._add(op.NUMBER, [key])

    def _neighbor_field(self, key: bytes, name: str, kind: Any, field: Field) -> None:
        if kind is float:
            self._neighbor_sources.append(field.source)
            self._add(op.NUMBER, [key])
        elif name in ("features", "info"):
            shown = self._manifest.shown if name == "info" else [each.name for each in self._manifest.columns]
            self._add_each(op.CELL, key, shown)
        elif name != "id" or self._manifest.id_column:
            self._add(op.CELL, [key])

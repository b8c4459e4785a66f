"""Counterfactuals: the search for small, sound changes that give another outcome.

A column may move only the way that its trend favours the outcome aimed for. Along each such path the
search finds where the outcome turns and stays turned, narrows that down, and then pushes the find
further to see that it holds. Every candidate is a real prediction.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from itertools import chain, combinations, islice
from typing import NamedTuple

import numpy as np

from likewise.explain.column_profiles import Profile
from likewise.explain.trends import advantage, direction
from likewise.explain.what_if import Edit, WhatIfs
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, reads

MOST_CHANGES = 3

_MOST_AIMS = 3
_MOST_CATEGORIES = 12
_PAIR_COLUMNS = 4
_NARROWINGS = 2  # each to a quarter
_PUSHES = (0.1, 0.25, 0.5, 0.75, 1.0)  # further, as shares of the change itself
_ATTEMPTS = 4
_CATEGORY_COST = 0.3  # as moving a number past 30% of its values or rows
_LARGE = 0.55  # a move that costs more is listed only if there is no other


class Path(NamedTuple):
    """Ever larger changes to one column, or to two in step."""

    aim: int  # a class; for regression, 1 for a higher answer and -1 for a lower
    legs: list[tuple[int, list[float]]]  # a column, and its values from the case's own outwards
    marks: list[int]  # the steps that are tried first, rising

    def edits(self, steps: list[int]) -> list[Edit]:
        if len(self.legs) == 1:
            ((column, values),) = self.legs
            return [((column, values[step]),) for step in steps]
        (first, firsts), (second, seconds) = self.legs
        one, other, most = len(firsts), len(seconds), max(len(firsts), len(seconds))
        return [
            (
                (first, firsts[((step + 1) * one - 1) // most]),
                (second, seconds[((step + 1) * other - 1) // most]),
            )
            for step in steps
        ]


class Find(NamedTuple):
    path: Path
    short: int  # a step that does not turn the outcome, or -1
    steps: list[int]  # further ones that all do, rising


class CounterfactualSearch:
    def __init__(
        self, what_ifs: WhatIfs, profiles: dict[int, Profile], directions: Mapping[int, int], *, private: bool
    ) -> None:
        """`profiles` has the columns that may change; `directions` holds some to 1, up, or -1, down."""
        self._what_ifs, self._profiles, self._directions = what_ifs, profiles, directions
        self._private = private
        self._columns = what_ifs.snapshot.manifest.columns

    def find(self) -> list[Edit]:
        """Up to three changes, smallest first, no two to the same column."""
        singles = [
            path for aim in self._aims() for column in self._profiles for path in self._paths(column, aim)
        ]
        edits = sorted(self._follow(singles), key=self._cost)
        if not edits or self._is_large(edits[0]):
            pairs = sorted(self._follow(self._pairs(singles)), key=self._cost)
            edits = [pair for pair in pairs if not self._is_large(pair)] or edits or pairs
        return edits[:1] + [edit for edit in edits[1:] if not self._is_large(edit)]

    def _aims(self) -> list[int]:
        what_ifs, favourable = self._what_ifs, self._what_ifs.snapshot.manifest.policy.favourable
        if not what_ifs.shares:
            return [1, -1]
        others = [
            at for at in range(len(what_ifs.shares)) if at != what_ifs.outcome and favourable in (None, at)
        ]
        if len(others) > _MOST_AIMS:
            others.sort(key=what_ifs.best_shares().__getitem__, reverse=True)
        return others[:_MOST_AIMS]

    def _start(self, column: int) -> float:
        own = self._what_ifs.case[column]
        return self._profiles[column].rounding.centre if math.isnan(own) else own

    def _paths(self, column: int, aim: int) -> Iterator[Path]:
        profile, what_ifs = self._profiles[column], self._what_ifs
        output, sign, away = (aim, 1, int(what_ifs.outcome)) if what_ifs.shares else (0, aim, None)
        if not self._columns[column].ordered:  # a rare category has no level, so none is proposed
            own = what_ifs.case[column]
            better = (code for code in profile.grid if sign * advantage(profile, output, code, own) > 0)
            for code in [code for code in better if profile.levels[int(code)]][:_MOST_CATEGORIES]:
                yield Path(aim, [(column, [code])], [0])
            return
        way, grid, start = sign * direction(profile, output, away), profile.grid, self._start(column)
        if not way or self._directions.get(column, way) != way:
            return
        first = bisect_right(grid, start) if way > 0 else bisect_left(grid, start) - 1
        # Few rows lie past the last background value, so advice to go there would rest on little.
        marks = [step for at in profile.landmarks[::way] if (step := (at - first) * way) >= 0]
        if marks:
            last = first + marks[-1] * way
            yield Path(aim, [(column, grid[min(first, last) : max(first, last) + 1][::way])], marks)

    def _pairs(self, singles: list[Path]) -> list[Path]:
        """The columns that came nearest alone, two at a time, and short of their extremes."""
        pairs = []
        for aim in dict.fromkeys(path.aim for path in singles):
            legs: dict[int, list[float]] = {}
            for path in sorted(
                (path for path in singles if path.aim == aim), key=self._progress, reverse=True
            ):
                ((column, values),) = path.legs
                legs.setdefault(column, values[: path.marks[-min(2, len(path.marks))] + 1])
            for both in combinations(list(legs.items())[:_PAIR_COLUMNS], 2):
                steps = max(len(values) for _, values in both)
                pairs.append(Path(aim, sorted(both), sorted({(steps * part - 1) // 3 for part in (1, 2, 3)})))
        return pairs

    def _progress(self, path: Path) -> float:
        return self._what_ifs.progress(path.edits(path.marks), path.aim)

    def _turned(self, trials: list[tuple[int, list[Edit]]]) -> list[list[bool]]:
        """Whether each of several lists of edits meets its aim. They are tried in one batch."""
        met = iter(self._what_ifs.aims_met(list(chain.from_iterable([edits for _, edits in trials]))))
        return [[each == aim for each in islice(met, len(edits))] for aim, edits in trials]

    def _follow(self, paths: list[Path]) -> list[Edit]:
        turned = self._turned([(path.aim, path.edits(path.marks)) for path in paths])
        waiting = sorted(
            filter(None, map(_bracket, paths, turned)),
            key=lambda find: self._cost(*find.path.edits(find.steps[:1])),
        )
        edits: list[Edit] = []
        for _ in range(_ATTEMPTS):
            taken = {column for edit in edits for column, _ in edit}
            finds: list[Find] = []
            for find in list(waiting):
                columns = {column for column, _ in find.path.legs}
                if len(edits) + len(finds) < MOST_CHANGES and not columns & taken:
                    waiting.remove(find)
                    finds.append(find)
                    taken |= columns
            if not finds:
                break
            edits += self._sound(self._narrowed(finds))
        return edits

    def _narrowed(self, finds: list[Find]) -> list[Find]:
        for _ in range(_NARROWINGS):
            probes = [
                sorted({short + (steps[0] - short) * part // 4 for part in (1, 2, 3)} - {short}, reverse=True)
                for _, short, steps in finds
            ]
            turned = self._turned(
                [(path.aim, path.edits(own)) for (path, _, _), own in zip(finds, probes, strict=True)]
            )
            finds = list(map(_drawn_in, finds, probes, turned))
        return finds

    def _sound(self, finds: list[Find]) -> list[Edit]:
        """Of each find, the smallest change that is allowed and that holds when pushed further."""
        edits = []
        options = [(path.aim, filter(self._is_allowed, path.edits(steps))) for path, _, steps in finds]
        while trials := [(aim, rest, edit) for aim, rest in options if (edit := next(rest, None))]:
            options, turned = [], self._turned([(aim, self._pushed(edit)) for aim, _, edit in trials])
            for (aim, rest, edit), own in zip(trials, turned, strict=True):
                if all(own):
                    edits.append(edit)
                else:
                    options.append((aim, rest))
        return edits

    def _pushed(self, edit: Edit) -> list[Edit]:
        pushed: list[Edit] = list(zip(*[self._beyond(column, value) for column, value in edit], strict=True))
        if len(edit) == 2:  # each part alone, too
            pushed += [(edit[0], pushed[2][1]), (pushed[2][0], edit[1])]
        return pushed

    def _beyond(self, column: int, value: float) -> list[tuple[int, float]]:
        if not self._columns[column].ordered:
            return [(column, value)] * len(_PUSHES)
        grid, move = self._profiles[column].grid, value - self._start(column)
        further = [move * share for share in _PUSHES]
        if self._columns[column].whole:
            further = [math.copysign(math.ceil(abs(each)), each) for each in further]
        return [(column, min(max(value + each, grid[0]), grid[-1])) for each in further]

    def _is_large(self, edit: Edit) -> bool:
        return max(map(self._move_cost, edit)) > _LARGE

    def _cost(self, edit: Edit) -> float:
        return sum(map(self._move_cost, edit))

    def _move_cost(self, move: tuple[int, float]) -> float:
        column, value = move
        if not self._columns[column].ordered:
            return _CATEGORY_COST
        profile, (low, high) = self._profiles[column], sorted([value, self._start(column)])
        usual = zip(profile.background, profile.weights, strict=True)
        rows = sum([weight for point, weight in usual if point is not None and low < point < high])
        return max(
            rows,
            (bisect_right(profile.grid, high) - bisect_left(profile.grid, low)) / (len(profile.grid) + 1),
        )

    def _is_allowed(self, edit: Edit) -> bool:
        snapshot, what_if = self._what_ifs.snapshot, self._what_ifs[edit]
        # A record that is hit exactly can decide alone, so the advice would be that person's own figures.
        lone_record = what_if.on_a_row and snapshot.manifest.settings.weights != "uniform"
        revealing = self._private and lone_record and not all(self._profiles[c].discrete for c, _ in edit)
        if what_if.unusual or revealing:
            return False
        if all(self._columns[column].ordered for column, _ in edit):
            return True
        case = self._what_ifs.values[0].copy()
        for column, value in edit:
            case[column] = value
        # An unseen category, or a gap in a column that had none, was never beside anything.
        others = [
            at
            for at, column in enumerate(self._columns)
            if not column.ordered
            and (case[at] < len(column.categories) or (math.isnan(case[at]) and column.missing))
        ]
        return all(
            _seen_beside(
                snapshot.values, snapshot.rows.positions(), case, np.array([column, *others], np.int64)
            )
            for column, _ in edit
            if not self._columns[column].ordered
        )


def _bracket(path: Path, turned: list[bool]) -> Find | None:
    """The first mark that turns the outcome, if the next one does too."""
    for at, turns in enumerate(turned):
        if turns and all(turned[at : at + 2]):
            return Find(path, path.marks[at - 1] if at else -1, path.marks[at : at + 2])
    return None


def _drawn_in(find: Find, nearer: list[int], turned: list[bool]) -> Find:
    path, short, steps = find
    for step, turns in zip(nearer, turned, strict=True):
        if not turns:
            return Find(path, step, steps)
        steps = [step, *steps]
    return Find(path, short, steps)


@kernel(reads("float64", 2), reads("int64"), reads("float64"), reads("int64"))
def _seen_beside(values: Floats, rows: Ints, case: Floats, columns: Ints) -> bool:
    """Whether the case's value in the first of `columns` shares some row with its value in each other."""
    first, unmet = columns[0], columns[1:].copy()
    left = len(unmet)
    for row in rows:
        if values[row, first] == case[first]:
            for slot in range(left - 1, -1, -1):
                cell, wanted = values[row, unmet[slot]], case[unmet[slot]]
                if cell == wanted or (np.isnan(cell) and np.isnan(wanted)):
                    left -= 1
                    unmet[slot] = unmet[left]
            if not left:
                return True
    return False

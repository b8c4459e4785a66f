"""Counterfactuals: the search for small changes that give another outcome.

Every candidate is a real prediction. The search starts from the answers that measuring effects
left behind, spends further batches where the vote is closest to turning, and then pulls each
find back towards the case.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import combinations, islice, pairwise, product, starmap

import numpy as np

from likewise.explain.column_profiles import FEWEST_ROWS_TOLD, Profile
from likewise.explain.what_if import Edit, WhatIf, WhatIfs
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, reads

MOST_CHANGES = 3

_BATCH = 32
_ROUNDS = 10
_PAIR_COLUMNS = 6
_SHRINKS = 5
_CATEGORY_COST = 0.3  # as moving a number past 30% of its grid
_PAIR_COST = 0.15
_LARGE = 0.55  # a change that costs more is listed only if there is no other


class CounterfactualSearch:
    def __init__(self, what_ifs: WhatIfs, profiles: dict[int, Profile], *, private: bool) -> None:
        """`profiles` has the columns that may change; `private` keeps clear of rare values."""
        self._what_ifs = what_ifs
        self._profiles = profiles
        self._private = private
        self._columns = what_ifs.snapshot.manifest.columns
        self._categories = [at for at, column in enumerate(self._columns) if not column.ordered]
        self._grid = {
            column: [
                point
                for point in profile.grid
                if point != what_ifs.case[column]
                and not (private and profile.counts and profile.counts[int(point)] < FEWEST_ROWS_TOLD)
            ]
            for column, profile in profiles.items()
        }
        self._offered = {
            (column, point): at for column, grid in self._grid.items() for at, point in enumerate(grid)
        }
        self._by_point: dict[int, dict[int, WhatIf]] = {column: {} for column in profiles}
        self._filed = 0  # how many what-ifs `_by_point` has seen
        self._costs: dict[Edit, float] = {}
        self._allowed: dict[Edit, bool] = {}

    def find(self, unlike_neighbors: list[tuple[int, list[int]]]) -> list[Edit]:
        """Up to three changes, smallest first, no two to the same column.

        `unlike_neighbors` are rows of another outcome, each with two columns to copy: they give a direction
        where no one column stirs the vote.
        """
        run = self._what_ifs.run
        self._what_ifs.effects(self._profiles)  # already known, unless the table is wide
        run(self._ends() + [edit for unlike in unlike_neighbors if (edit := self._towards(*unlike))])
        for attempt in range(_ROUNDS):
            found = len(self._best())
            if found >= (MOST_CHANGES if attempt < 4 else 1):
                break
            run(self._singles() + (self._pairs() if attempt % 2 else []))
        for _ in range(_SHRINKS):
            run(smaller for edit in self._best() for smaller in self._shrunk(edit))
        best = sorted(self._best(), key=self._cost)
        return best[:1] + [edit for edit in best[1:] if self._cost(edit) <= _LARGE]

    def _start(self, column: int) -> float:
        own = self._what_ifs.case[column]
        return self._profiles[column].rounding.centre if math.isnan(own) else own

    def _ends(self) -> list[Edit]:
        numbers = [column for column, grid in self._grid.items() if grid and self._columns[column].ordered]
        return [((column, self._grid[column][end]),) for column in numbers for end in (0, -1)]

    def _towards(self, row: int, columns: list[int]) -> Edit:
        edit = []
        for column in sorted(columns):
            grid, cell = self._grid[column], float(self._what_ifs.snapshot.values[row, column])
            if self._columns[column].ordered and grid and abs(cell - self._start(column)) > 0:
                edit.append((column, grid[min(bisect_left(grid, cell), len(grid) - 1)]))
            elif (column, cell) in self._offered:
                edit.append((column, cell))
        return tuple(edit)

    def _known(self, column: int) -> dict[int, WhatIf]:
        """The one-column what-ifs so far, by position among the column's grid."""
        tried = self._what_ifs.tried
        if self._filed < len(tried):
            for edit, what_if in islice(tried.items(), self._filed, None):
                if len(edit) == 1 and edit[0] in self._offered:
                    self._by_point[edit[0][0]][self._offered[edit[0]]] = what_if
            self._filed = len(tried)
        return self._by_point[column]

    def _singles(self) -> list[Edit]:
        """The untried grid points that look likeliest to turn the vote."""
        own = self._what_ifs.own
        ranked: list[tuple[float, int, float]] = []
        for column, grid in self._grid.items():
            known = self._known(column)
            if not self._columns[column].ordered:
                lead = min(what_if.lead for what_if in [own, *known.values()])
                untried = [point for at, point in enumerate(grid) if at not in known]
                ranked += [
                    (max(lead, 0) - 0.3 + 0.01 * at, column, point) for at, point in enumerate(untried)
                ]
                continue
            marks: dict[float, WhatIf] = {bisect_left(grid, self._start(column)) - 0.5: own}
            marks.update(known.items())
            for low, high in pairwise(sorted(marks)):
                first, last = math.floor(low) + 1, math.ceil(high) - 1
                if first > last:
                    continue
                lead = max(min(marks[low].lead, marks[high].lead), 0)
                lead += 0.5 * (marks[low].unusual and marks[high].unusual)
                room = 1.5 * math.sqrt((last - first + 1) / len(grid))
                ranked.append((lead - room, column, grid[(first + last) // 2]))
        return [((column, point),) for _, column, point in sorted(ranked)[:_BATCH]]

    def _pairs(self) -> list[Edit]:
        """The most telling one-column moves, two at a time, among columns that do not suffice alone."""
        taken = {column for edit in self._best() for column, _ in edit}
        moves = []
        for column in sorted(self._grid.keys() - taken):
            known, grid = self._known(column), self._grid[column]
            ranked = sorted(
                (what_if.lead + what_if.unusual + 0.05 * self._cost(((column, grid[at]),)), column, grid[at])
                for at, what_if in known.items()
            )
            moves.append(ranked[:3])
        moves = sorted(filter(None, moves))[:_PAIR_COLUMNS]
        pairs = sorted(
            (one[0] + other[0], tuple(sorted([one[1:], other[1:]])))
            for these, those in combinations(moves, 2)
            for one, other in product(these, those)
        )
        return [edit for _, edit in pairs if edit not in self._what_ifs.tried][: _BATCH // 2]

    def _shrunk(self, edit: Edit) -> list[Edit]:
        """The change without one of its parts, or with a number part of the way back to the case's own."""
        smaller: list[Edit] = [(part,) for part in edit]
        for leg, (column, value) in enumerate(edit):
            if self._columns[column].ordered:
                grid, (low, high) = self._grid[column], sorted([value, self._start(column)])
                between = grid[bisect_right(grid, low) : bisect_left(grid, high)]
                between = between if value == high else between[::-1]
                for fraction in (0.15, 0.5, 0.8) if between else ():
                    point = between[int(fraction * len(between))]
                    smaller.append((*edit[:leg], (column, point), *edit[leg + 1 :]))
        return smaller

    def _cost(self, edit: Edit) -> float:
        if edit not in self._costs:
            self._costs[edit] = sum(starmap(self._move_cost, edit), _PAIR_COST * (len(edit) - 1))
        return self._costs[edit]

    def _move_cost(self, column: int, value: float) -> float:
        if not self._columns[column].ordered:
            return _CATEGORY_COST
        grid, (low, high) = self._grid[column], sorted([value, self._start(column)])
        return (bisect_right(grid, high) - bisect_left(grid, low)) / (len(grid) + 1)

    def _best(self) -> list[Edit]:
        tried, offered = self._what_ifs.tried, self._offered.__contains__
        turning = [edit for edit, what_if in tried.items() if what_if.differs and all(map(offered, edit))]
        chosen: list[Edit] = []
        taken: set[int] = set()
        for edit in sorted(turning, key=lambda edit: (len(edit), self._cost(edit), tried[edit].lead)):
            columns = {column for column, _ in edit}
            if len(chosen) < MOST_CHANGES and not columns & taken:
                if edit not in self._allowed:
                    self._allowed[edit] = self._is_allowed(edit, tried[edit])
                if self._allowed[edit]:
                    chosen.append(edit)
                    taken |= columns
        return chosen

    def _is_allowed(self, edit: Edit, what_if: WhatIf) -> bool:
        snapshot = self._what_ifs.snapshot
        # A record that is hit exactly can decide alone, so the advice would be that person's own figures.
        lone_record = what_if.on_a_row and snapshot.manifest.settings.weights != "uniform"
        revealing = self._private and lone_record and not all(self._profiles[c].discrete for c, _ in edit)
        if what_if.unusual or revealing:
            return False
        case = self._what_ifs.values[0].copy()
        for column, value in edit:
            case[column] = value
        # An unseen category, or a gap in a column that had none, was never beside anything.
        others = [
            at
            for at in self._categories
            if case[at] < len(self._columns[at].categories)
            or (math.isnan(case[at]) and self._columns[at].missing)
        ]
        return all(
            _seen_beside(
                snapshot.values, snapshot.rows.positions(), case, np.array([column, *others], np.int64)
            )
            for column, _ in edit
            if not self._columns[column].ordered
        )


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

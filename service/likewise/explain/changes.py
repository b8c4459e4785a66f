"""The search for small changes that give another outcome.

Every candidate is a real prediction. The search starts from the answers that measuring effects
left behind, spends further batches where the vote is closest to turning, and then pulls each
find back towards the case.
"""

import math
from bisect import bisect_left, bisect_right
from itertools import combinations, islice, pairwise, product

import numpy as np

from likewise.explain.column_profiles import CROWD, Profile
from likewise.explain.what_if import Edit, Trial, Trials
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import kernel, reads

MOST_CHANGES = 3

_BATCH = 32
_ROUNDS = 10
_PAIR_COLUMNS = 6
_SHRINKS = 5
_CATEGORY_COST = 0.3  # as moving a number past 30% of its stops
_PAIR_COST = 0.15
_LARGE = 0.55  # a change that costs more is listed only if there is no other


class ChangeSearch:
    def __init__(self, trials: Trials, profiles: dict[int, Profile], *, private: bool) -> None:
        """`profiles` has the columns that may change; `private` keeps clear of rare values."""
        self._trials = trials
        self._profiles = profiles
        self._private = private
        self._columns = trials.snapshot.manifest.columns
        self._categories = [at for at, column in enumerate(self._columns) if not column.ordered]
        self._stops = {
            column: [
                stop
                for stop in profile.stops
                if stop != trials.case[column]
                and not (private and profile.counts and profile.counts[int(stop)] < CROWD)
            ]
            for column, profile in profiles.items()
        }
        self._offered = {
            (column, stop): at for column, stops in self._stops.items() for at, stop in enumerate(stops)
        }
        self._by_stop: dict[int, dict[int, Trial]] = {column: {} for column in profiles}
        self._filed = 0  # how many trials `_by_stop` has seen
        self._costs: dict[tuple[int, float], float] = {}
        self._allowed: dict[Edit, bool] = {}

    def find(self, bridges: list[tuple[int, list[int]]]) -> list[Edit]:
        """Up to three changes, smallest first, no two to the same column.

        `bridges` are rows of another outcome, each with two columns to copy: they give a direction
        where no one column stirs the vote.
        """
        run = self._trials.run
        self._trials.effects(self._profiles)  # already known, unless the table is wide
        run(self._ends() + [edit for bridge in bridges if (edit := self._towards(*bridge))])
        for attempt in range(_ROUNDS):
            found = len(self._best())
            if found >= (MOST_CHANGES if attempt < 4 else 1):
                break
            run(self._singles() + (self._pairs() if attempt % 2 else []))
        for _ in range(_SHRINKS):
            run(smaller for edit in self._best() for smaller in self._shrunk(edit))
        best = sorted(self._best(), key=self._cost)
        return best[:1] + [edit for edit in best[1:] if self._cost(edit) <= _LARGE]

    def _is_number(self, column: int) -> bool:
        return self._columns[column].ordered

    def _start(self, column: int) -> float:
        own = self._trials.case[column]
        return self._profiles[column].scale.centre if math.isnan(own) else own

    def _ends(self) -> list[Edit]:
        lines = [
            (column, stops) for column, stops in self._stops.items() if stops and self._is_number(column)
        ]
        return [((column, stops[end]),) for column, stops in lines for end in (0, -1)]

    def _towards(self, row: int, columns: list[int]) -> Edit:
        edit = []
        for column in sorted(columns):
            stops, cell = self._stops[column], float(self._trials.snapshot.values[row, column])
            if self._is_number(column) and stops and abs(cell - self._start(column)) > 0:
                edit.append((column, stops[min(bisect_left(stops, cell), len(stops) - 1)]))
            elif (column, cell) in self._offered:
                edit.append((column, cell))
        return tuple(edit)

    def _known(self, column: int) -> dict[int, Trial]:
        """The one-column trials so far, by position among the column's stops."""
        tried = self._trials.tried
        if self._filed < len(tried):
            for edit, trial in islice(tried.items(), self._filed, None):
                if len(edit) == 1 and edit[0] in self._offered:
                    self._by_stop[edit[0][0]][self._offered[edit[0]]] = trial
            self._filed = len(tried)
        return self._by_stop[column]

    def _singles(self) -> list[Edit]:
        """The untried stops that look likeliest to turn the vote."""
        own = self._trials.own
        ranked: list[tuple[float, int, float]] = []
        for column, stops in self._stops.items():
            known = self._known(column)
            if not self._is_number(column):
                lead = min(trial.lead for trial in [own, *known.values()])
                untried = [stop for at, stop in enumerate(stops) if at not in known]
                ranked += [(max(lead, 0) - 0.3 + 0.01 * at, column, stop) for at, stop in enumerate(untried)]
                continue
            marks: dict[float, Trial] = {bisect_left(stops, self._start(column)) - 0.5: own}
            marks.update(known.items())
            for low, high in pairwise(sorted(marks)):
                first, last = math.floor(low) + 1, math.ceil(high) - 1
                if first > last:
                    continue
                lead = max(min(marks[low].lead, marks[high].lead), 0)
                lead += 0.5 * (marks[low].unusual and marks[high].unusual)
                room = 1.5 * math.sqrt((last - first + 1) / len(stops))
                ranked.append((lead - room, column, stops[(first + last) // 2]))
        return [((column, stop),) for _, column, stop in sorted(ranked)[:_BATCH]]

    def _pairs(self) -> list[Edit]:
        """The most telling one-column moves, two at a time, among columns that do not suffice alone."""
        taken = {column for edit in self._best() for column, _ in edit}
        moves = []
        for column in sorted(self._stops.keys() - taken):
            known, stops = self._known(column), self._stops[column]
            ranked = sorted(
                (trial.lead + trial.unusual + 0.05 * self._cost(((column, stops[at]),)), column, stops[at])
                for at, trial in known.items()
            )
            moves.append(ranked[:3])
        moves = sorted(filter(None, moves))[:_PAIR_COLUMNS]
        pairs = sorted(
            (one[0] + other[0], tuple(sorted([one[1:], other[1:]])))
            for these, those in combinations(moves, 2)
            for one, other in product(these, those)
        )
        return [edit for _, edit in pairs if edit not in self._trials.tried][: _BATCH // 2]

    def _shrunk(self, edit: Edit) -> list[Edit]:
        """The change without one of its parts, or with a number part of the way back to the case's own."""
        smaller: list[Edit] = [(part,) for part in edit]
        for leg, (column, value) in enumerate(edit):
            if self._is_number(column):
                stops, (low, high) = self._stops[column], sorted([value, self._start(column)])
                between = stops[bisect_right(stops, low) : bisect_left(stops, high)]
                between = between if value == high else between[::-1]
                for fraction in (0.15, 0.5, 0.8) if between else ():
                    stop = between[int(fraction * len(between))]
                    smaller.append((*edit[:leg], (column, stop), *edit[leg + 1 :]))
        return smaller

    def _cost(self, edit: Edit) -> float:
        cost = _PAIR_COST * (len(edit) - 1)
        for move in edit:
            if move not in self._costs:
                self._costs[move] = self._move_cost(*move)
            cost += self._costs[move]
        return cost

    def _move_cost(self, column: int, value: float) -> float:
        if not self._is_number(column):
            return _CATEGORY_COST
        stops, (low, high) = self._stops[column], sorted([value, self._start(column)])
        return (bisect_right(stops, high) - bisect_left(stops, low)) / (len(stops) + 1)

    def _best(self) -> list[Edit]:
        tried, offered = self._trials.tried, self._offered.__contains__
        turning = [edit for edit, trial in tried.items() if trial.differs and all(map(offered, edit))]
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

    def _is_allowed(self, edit: Edit, trial: Trial) -> bool:
        snapshot = self._trials.snapshot
        # A record that is hit exactly can decide alone, so the advice would be that person's own figures.
        lone_record = trial.on_a_row and snapshot.manifest.settings.weights != "uniform"
        if trial.unusual or (
            self._private and lone_record and not all(self._profiles[c].stepped for c, _ in edit)
        ):
            return False
        case = self._trials.values[0].copy()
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
            _seen_beside(snapshot.values, case, np.array([column, *others], np.int64))
            for column, _ in edit
            if not self._is_number(column)
        )


@kernel(reads("float64", 2), reads("float64"), reads("int64"))
def _seen_beside(values: Floats, case: Floats, columns: Ints) -> bool:
    """Whether the case's value in the first of `columns` shares some row with its value in each other."""
    first, unmet = columns[0], columns[1:].copy()
    left = len(unmet)
    for row in range(len(values)):
        if values[row, first] == case[first]:
            for slot in range(left - 1, -1, -1):
                cell, wanted = values[row, unmet[slot]], case[unmet[slot]]
                if cell == wanted or (np.isnan(cell) and np.isnan(wanted)):
                    left -= 1
                    unmet[slot] = unmet[left]
            if not left:
                return True
    return False

"""Variations on one case, put to the model in batches and remembered."""

import math
from collections.abc import Sequence
from itertools import count, repeat
from typing import NamedTuple

import numpy as np
from numba import float64, int64

from likewise.explain.column_profiles import Profile
from likewise.native.arrays import Bools, Floats, Ints
from likewise.native.jit import kernel, reads
from likewise.predict import policy
from likewise.predict.policy import margin_of
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.vote import Vote

Edit = tuple[tuple[int, float], ...]  # (column, new value), by rising column

_FIRM = 0.02  # of probability past the cut-off, or less for a cut-off near 0 or 1
_FIRM_MOVE = 1.25  # times the least move of a regression answer


class WhatIf(NamedTuple):
    outcome: float
    unusual: bool
    on_a_row: bool


class Effect(NamedTuple):
    size: float  # the outcome's share, or the regression answer, less what it is without the column
    swing: float  # how far the column's other values move that, either way
    turned: float  # the share of its other values that give another outcome


class Background:
    """The background values of some columns, laid out so that one batch tries them all."""

    def __init__(self, profiles: dict[int, Profile], joint: dict[int, list[int]]) -> None:
        self.measured = list(profiles)
        self.joint = {at: slots for at, slots in joint.items() if at in profiles}
        entries = [
            (place, at, math.nan if value is None else value, weight / (sum(profile.weights) or 1.0))
            for place, (at, profile) in enumerate(profiles.items())
            for value, weight in zip(profile.background, profile.weights, strict=True)
        ]
        places, columns, self.values, self.weights = np.array(entries).reshape(-1, 4).T.copy()
        self.places, self.columns = places.astype(np.int64), columns.astype(np.int64)
        self.edits: list[Edit] = [((at, value),) for _, at, value, _ in entries]
        self.copied = np.isin(self.columns, list(self.joint))  # the value is a stored row to copy from


class WhatIfs:
    """`notable` is how far a regression answer must move to count as another outcome."""

    def __init__(self, snapshot: Snapshot, values: Floats, decision: Decisions, notable: float) -> None:
        self.snapshot, self.values, self.notable = snapshot, values, notable
        self.case: list[float] = values[0, : len(snapshot.manifest.columns)].tolist()
        self.outcome = float(decision.vote.outcomes[0])
        self.shares: list[float] = decision.vote.shares[0].tolist()
        self.support = self.shares[int(self.outcome)] if self.shares else self.outcome
        self._tried: dict[Edit, tuple[float, Vote, Floats, int]] = {}  # the aim met; its batch, and row
        self._batches: list[Vote] = []
        self._costs = snapshot.manifest.policy.costs_of(len(self.shares))
        self._firm = _FIRM if self.shares else _FIRM_MOVE * notable
        if costs := snapshot.manifest.policy.costs:
            self._firm = min(_FIRM, min(costs) / (min(costs) + max(costs)) / 5)

    def __getitem__(self, edit: Edit) -> WhatIf:
        _, result, distances, row = self._tried[edit]
        return WhatIf(result.outcomes.item(row), self.snapshot.unusual(result)[row], distances[row, 0] == 0)

    def aims_met(self, edits: Sequence[Edit]) -> list[float]:
        """The class that each edit gives; for regression, 1 for a higher answer and -1 for a lower.

        It is NaN unless that is firm, so that the values between those that are tried give it too.
        """
        tried = self._tried
        if fresh := [edit for edit in dict.fromkeys(edits) if edit not in tried]:
            cases = self.values.repeat(len(fresh), axis=0)
            for at, edit in enumerate(fresh):
                for column, value in edit:
                    cases[at, column] = value
            self._remember(fresh, *self.snapshot.outcomes(cases))
        return [tried[edit][0] for edit in edits]

    def progress(self, edits: Sequence[Edit], aim: int) -> float:
        """How near to `aim` the best of these came, which have all been tried."""
        found = map(self._tried.__getitem__, edits)
        if self.shares:
            return float(max([result.shares.item(row, aim) for _, result, _, row in found]))
        return float(max([aim * result.outcomes.item(row) for _, result, _, row in found]))

    def best_shares(self) -> list[float]:
        """Each class's, in the case itself and in all that was tried."""
        shares = np.concatenate([[self.shares], *(result.shares for result in self._batches)])
        return list(shares.max(axis=0).tolist())

    def effects(self, background: Background, *, remember: bool) -> dict[int, Effect]:
        """Take each column's information away: average the answers over the column's background values.

        With `remember`, those count as tried.
        """
        cases, other = _varied(self.values[0], background.columns, background.values, background.copied)
        for at, slots in background.joint.items():
            own = np.flatnonzero(background.columns[other] == at)
            rows = background.values[other[own]].astype(np.int64)
            cases[own[:, None], slots] = self.snapshot.values[rows[:, None], slots]
        distances, result, probabilities = self.snapshot.outcomes(cases)
        if remember:
            self._remember(
                list(map(background.edits.__getitem__, other.tolist())), distances, result, probabilities
            )
        supports = result.shares[:, int(self.outcome)] if self.shares else result.outcomes
        sums = _weighted_sums(
            self.support - supports,
            result.outcomes - self.outcome,
            1.0 if self.shares else self.notable,
            other,
            background.places,
            background.weights,
            len(background.measured),
        )
        return dict(zip(background.measured, map(Effect._make, sums.tolist()), strict=True))

    def _remember(
        self, edits: Sequence[Edit], distances: Floats, result: Vote, probabilities: Floats | None
    ) -> None:
        figures = result.shares if probabilities is None else probabilities
        aims = _aims_met(result.outcomes, figures, self._costs, self.outcome, self._firm).tolist()
        self._tried.update(zip(edits, zip(aims, repeat(result), repeat(distances), count()), strict=True))
        self._batches.append(result)


@kernel(reads("float64"), reads("float64", 2), reads("float64"), float64, float64, uses=[policy])
def _aims_met(outcomes: Floats, figures: Floats, costs: Floats, own: float, firm: float) -> Floats:
    """Firm is that far from the line between classes or, for regression, from the case's `own` answer."""
    aims = np.empty(len(outcomes))
    for row, outcome in enumerate(outcomes):
        if len(costs):
            aims[row] = outcome if margin_of(figures[row], costs) >= firm else np.nan
        else:
            aims[row] = np.sign(outcome - own) if abs(outcome - own) >= firm else np.nan
    return aims


@kernel(reads("float64"), reads("int64"), reads("float64"), reads("boolean"))
def _varied(case: Floats, columns: Ints, values: Floats, copied: Bools) -> tuple[Floats, Ints]:
    """The case with each of the `values` that is not its own already, and which those are."""
    other = np.array(
        [at for at in range(len(values)) if copied[at] or values[at] != case[columns[at]]], np.int64
    )
    cases = np.empty((len(other), len(case)))
    for row, at in enumerate(other):
        for column in range(len(case)):
            cases[row, column] = case[column]
        cases[row, columns[at]] = values[at]
    return cases, other


@kernel(reads("float64"), reads("float64"), float64, reads("int64"), reads("int64"), reads("float64"), int64)
def _weighted_sums(
    drops: Floats, moves: Floats, enough: float, other: Ints, places: Ints, weights: Floats, columns: int
) -> Floats:
    """Each column's Effect. A move of `enough` is another outcome."""
    sums, totals = np.zeros((columns, 3)), np.zeros(columns)
    for row, at in enumerate(other):
        place, weight = places[at], weights[at]
        sums[place, 0] += drops[row] * weight
        sums[place, 1] += abs(drops[row] * weight)
        sums[place, 2] += weight * (abs(moves[row]) >= enough)
        totals[place] += weight
    for place in range(columns):
        sums[place, 2] /= totals[place] + 1e-12
    return sums

"""Variations on one case, put to the model in batches and remembered."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from likewise.explain.column_profiles import Profile
from likewise.native.arrays import Bools, Floats
from likewise.predict.snapshot import Decisions, Snapshot

Edit = tuple[tuple[int, float], ...]  # (column, new value), by rising column

_FIRM = 0.02  # of probability past the cut-off, or less for a cut-off near 0 or 1
_FIRM_MOVE = 1.2  # times the least move of a regression answer


class WhatIf(NamedTuple):
    outcome: float
    shares: list[float]  # empty for regression
    differs: bool
    firm: bool  # it is clear of the line between outcomes
    unusual: bool
    on_a_row: bool


class Effect(NamedTuple):
    size: float  # the outcome's share, or the regression answer, less what it is without the column
    swing: float  # how far the column's other values move that, either way
    turned: float  # the share of its values that give another outcome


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
        self.copied = np.isin(self.columns, list(self.joint))  # the value is a stored row to copy from


class WhatIfs:
    """`notable` is how far a regression answer must move to count as another outcome."""

    def __init__(self, snapshot: Snapshot, values: Floats, decision: Decisions, notable: float) -> None:
        self.snapshot, self.values, self.notable = snapshot, values, notable
        self.case: list[float] = values[0, : len(snapshot.manifest.columns)].tolist()
        self.outcome = float(decision.vote.outcomes[0])
        self.shares: list[float] = decision.vote.shares[0].tolist()
        self.support = self.shares[int(self.outcome)] if self.shares else self.outcome
        self.tried: dict[Edit, WhatIf] = {}

    def run(self, edits: Iterable[Edit]) -> None:
        fresh = [edit for edit in dict.fromkeys(edits) if edit not in self.tried]
        if not fresh:
            return
        cases = self.values.repeat(len(fresh), axis=0)
        for at, edit in enumerate(fresh):
            for column, value in edit:
                cases[at, column] = value
        self.tried.update(
            zip(fresh, map(WhatIf, *self._judge(self.snapshot.decide(cases, threads=1))), strict=True)
        )

    def effects(self, background: Background, remember: Collection[int] = ()) -> dict[int, Effect]:
        """Take each column's information away: average the answers over the column's background values.

        The answers for the columns in `remember` are kept in `tried`.
        """
        other = np.flatnonzero((background.values != self.values[0, background.columns]) | background.copied)
        columns, values, weights = (
            background.columns[other],
            background.values[other],
            background.weights[other],
        )
        cases = self.values.repeat(len(other), axis=0)
        cases[np.arange(len(other)), columns] = values
        for at, slots in background.joint.items():
            own = np.flatnonzero(columns == at)
            cases[own[:, None], slots] = self.snapshot.values[values[own].astype(np.int64)[:, None], slots]
        decisions = self.snapshot.decide(cases, threads=1)
        if remember:
            for column, value, *what_if in zip(
                columns.tolist(), values.tolist(), *self._judge(decisions), strict=True
            ):
                if column in remember:
                    self.tried[(column, value),] = WhatIf._make(what_if)
        result, places = decisions.vote, background.places[other]
        drops = (
            self.support - (result.shares[:, int(self.outcome)] if self.shares else result.outcomes)
        ) * weights
        parts = drops, np.abs(drops), self._differs(result.outcomes) * weights
        sums = (np.bincount(places, each, len(background.measured)).tolist() for each in parts)
        return dict(zip(background.measured, map(Effect, *sums), strict=True))

    def _differs(self, outcomes: Floats) -> Bools:
        return np.asarray(np.abs(outcomes - self.outcome) >= (1 if self.shares else self.notable))

    def _judge(self, decisions: Decisions) -> list[list[float]]:
        """The fields of WhatIf, a list each."""
        result, policy = decisions.vote, self.snapshot.manifest.policy
        if self.shares:
            by_policy = policy.costs and decisions.probabilities is not None
            costs = policy.costs or [1.0]
            least = min(_FIRM, min(costs) / (min(costs) + max(costs)) / 5)
            firm = policy.margins(decisions.probabilities if by_policy else result.shares) >= least  # type: ignore[arg-type]
        else:
            firm = np.abs(result.outcomes - self.outcome) >= _FIRM_MOVE * self.notable
        differs, on_a_row = self._differs(result.outcomes), decisions.distances[:, 0] == 0
        return [
            each.tolist()
            for each in (result.outcomes, result.shares, differs, firm, decisions.unusual, on_a_row)
        ]

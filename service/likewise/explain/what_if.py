"""Variations on one case, put to the model in batches and remembered."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from likewise.explain.column_profiles import Profile
from likewise.native.arrays import Bools, Floats
from likewise.predict.snapshot import Decisions, Snapshot

Edit = tuple[tuple[int, float], ...]  # (column, new value), by rising column

_FIRM = 0.02  # of probability past the cut-off, or less for a cut-off near 0 or 1
_FIRM_MOVE = 1.25  # times the least move of a regression answer


class WhatIf(NamedTuple):
    outcome: float
    shares: list[float]  # empty for regression
    firm: bool  # it is clear of the line between classes or, for regression, far from the case's own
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
        if fresh := [edit for edit in dict.fromkeys(edits) if edit not in self.tried]:
            cases = self.values.repeat(len(fresh), axis=0)
            for at, edit in enumerate(fresh):
                for column, value in edit:
                    cases[at, column] = value
            self.tried.update(zip(fresh, self._judged(self.snapshot.decide(cases, threads=1)), strict=True))

    def effects(self, background: Background, *, remember: bool) -> dict[int, Effect]:
        """Take each column's information away: average the answers over the column's background values.

        With `remember`, the answers are kept in `tried`.
        """
        other = ((background.values != self.values[0, background.columns]) | background.copied).nonzero()[0]
        columns, values = background.columns[other], background.values[other]
        cases = self.values.repeat(len(other), axis=0)
        cases[np.arange(len(other)), columns] = values
        for at, slots in background.joint.items():
            own = np.flatnonzero(columns == at)
            cases[own[:, None], slots] = self.snapshot.values[values[own].astype(np.int64)[:, None], slots]
        decisions = self.snapshot.decide(cases, threads=1)
        if remember:
            edits = zip(zip(columns.tolist(), values.tolist(), strict=True))
            self.tried.update(zip(edits, self._judged(decisions), strict=True))
        result, places, weights = decisions.vote, background.places[other], background.weights[other]
        supports = result.shares[:, int(self.outcome)] if self.shares else result.outcomes
        drops = (self.support - supports) * weights
        sizes, swings, turned, others = (
            np.bincount(places, each, len(background.measured))
            for each in (drops, np.abs(drops), self._differs(result.outcomes) * weights, weights)
        )
        effects = map(Effect, sizes.tolist(), swings.tolist(), (turned / (others + 1e-12)).tolist())
        return dict(zip(background.measured, effects, strict=True))

    def _differs(self, outcomes: Floats) -> Bools:
        return np.asarray(np.abs(outcomes - self.outcome) >= (1 if self.shares else self.notable))

    def _judged(self, decisions: Decisions) -> Iterator[WhatIf]:
        result, policy = decisions.vote, self.snapshot.manifest.policy
        if not self.shares:
            firm = np.abs(result.outcomes - self.outcome) >= _FIRM_MOVE * self.notable
        elif policy.costs and decisions.probabilities is not None:
            cutoff = min(policy.costs) / (min(policy.costs) + max(policy.costs))
            firm = policy.margins(decisions.probabilities) >= min(_FIRM, cutoff / 5)
        else:
            firm = policy.margins(result.shares) >= _FIRM
        fields = result.outcomes, result.shares, firm, decisions.unusual, decisions.distances[:, 0] == 0
        return map(WhatIf._make, zip(*[each.tolist() for each in fields], strict=True))

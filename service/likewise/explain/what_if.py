"""Variations on one case, put to the model in batches and remembered."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from likewise.explain.column_profiles import Profile
from likewise.explain.joint_columns import joint_slots
from likewise.native.arrays import Bools, Floats
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Vote

Edit = tuple[tuple[int, float], ...]  # (column, new value), by rising column


class WhatIf(NamedTuple):
    outcome: float
    support: float  # the share of the case's own outcome; for regression, the answer
    lead: float  # how firmly the case's own outcome holds, from 1 down; about 0 where it gives way
    differs: bool
    unusual: bool
    on_a_row: bool


class Effect(NamedTuple):
    size: float  # support as it is, less support without the column
    swing: float  # how far the column's other values move the support, either way


class WhatIfs:
    """`notable` is how far a regression answer must move to count as another outcome."""

    def __init__(self, snapshot: Snapshot, values: Floats, result: Vote, notable: float) -> None:
        self.snapshot = snapshot
        self.values = values
        self.case: list[float] = values[0, : len(snapshot.manifest.columns)].tolist()
        self._joint = joint_slots(snapshot.manifest)
        self._outcome = float(result.outcomes[0])
        self._notable = notable
        self.own = self._judge(result, np.ones(1))[0]
        self.tried: dict[Edit, WhatIf] = {}

    def run(self, edits: Iterable[Edit]) -> None:
        fresh = [edit for edit in dict.fromkeys(edits) if edit not in self.tried]
        if not fresh:
            return
        cases = np.repeat(self.values, len(fresh), axis=0)
        for at, edit in enumerate(fresh):
            for column, value in edit:
                if slots := self._joint.get(column):  # the value is the stored row to copy
                    cases[at, slots] = self.snapshot.values[int(value), slots]
                else:
                    cases[at, column] = value
        distances, _, result, *_ = self.snapshot.decide(cases, threads=1)
        self.tried.update(zip(fresh, self._judge(result, distances[:, 0]), strict=True))

    def effects(self, profiles: dict[int, Profile]) -> dict[int, Effect]:
        """Take each column's information away: average the answers over the column's background values."""
        edits = {
            column: [((column, math.nan if value is None else value),) for value in profile.background]
            for column, profile in profiles.items()
        }
        self.run(edit for column, own in edits.items() for edit in own if edit[0][1] != self.case[column])
        effects = {}
        for column, profile in profiles.items():
            drops = [self.own.support - self.tried.get(edit, self.own).support for edit in edits[column]]
            total = sum(profile.weights) or 1.0
            parts = [drop * weight / total for drop, weight in zip(drops, profile.weights, strict=True)]
            effects[column] = Effect(sum(parts), sum(map(abs, parts)))
        return effects

    def differs(self, outcomes: Floats) -> Bools:
        """Which of these count as another outcome than the case's own."""
        least = 1 if self.snapshot.manifest.target.classes else self._notable
        return np.asarray(np.abs(outcomes - self._outcome) >= least)

    def _judge(self, result: Vote, nearest: Floats) -> list[WhatIf]:
        if result.shares.shape[1]:
            own = int(self._outcome)
            support = result.shares[:, own]
            lead = support - np.delete(result.shares, own, axis=1).max(axis=1, initial=0.0)
        else:
            support = result.outcomes
            lead = 1 - np.abs(support - self._outcome) / self._notable
        differs = self.differs(result.outcomes)
        fields = (result.outcomes, support, lead, differs, self.snapshot.unusual(result), nearest == 0)
        return list(map(WhatIf, *(field.tolist() for field in fields)))

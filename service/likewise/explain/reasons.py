"""Which columns' effects are worth telling as reasons."""

import math
from collections.abc import Callable
from typing import NamedTuple

from likewise.explain.column_profiles import Profile
from likewise.explain.rounding import Rounding
from likewise.explain.trends import advantage, direction
from likewise.explain.what_if import Effect, WhatIfs
from likewise.native.arrays import Floats

MOST_REASONS = 4

_LEAST, _LARGE = 0.025, 0.1  # of the vote; less where the outcome's own share is small
_OVERWHELMING = 0.9


class Standing(NamedTuple):
    """How the case's value lies among past cases."""

    side: int = 0  # of the typical value: 1 above, -1 below
    trend: int = 0  # 1 if higher values go the way of the effect, -1 if lower ones do
    agrees: int = 0  # 1 if such a value usually has this effect, -1 if the opposite, 0 if that is not clear


class Chosen(NamedTuple):
    column: int
    effect: float  # as the audience gets it
    standing: Standing
    alone: bool = True  # it has that effect by itself, and does not merely fit the outcome


class ReasonChooser:
    def __init__(
        self,
        what_ifs: WhatIfs,
        effects: dict[int, Effect],
        profiles: list[Profile],
        told: Callable[[float], float],
    ) -> None:
        """`told` rounds an effect for the audience."""
        self._what_ifs, self._effects, self._profiles, self._told = what_ifs, effects, profiles, told
        self._classes = bool(what_ifs.shares)
        self._sizes = {
            at: effect.size if self._classes else abs(effect.size) for at, effect in effects.items()
        }
        self._first = max(self._sizes.values(), default=0.0)
        if self._classes:
            self._least, self._large = min(_LEAST, what_ifs.support / 5), min(_LARGE, what_ifs.support / 2)
        else:
            self._least = max(what_ifs.notable / 4, self._first / 10)
            self._large = max(what_ifs.notable, self._first / 2)

    def with_effect(self) -> list[Chosen]:
        """Strongest first."""
        sizes, least = self._sizes, self._least
        order = sorted((at for at in sizes if sizes[at] > 0), key=lambda at: -round(sizes[at], 12))
        measured = [each for at in order if sizes[at] >= least and (each := self._chosen(at)).effect]
        reasons = list(filter(self._worth_telling, measured))
        kept = sorted(reasons, key=lambda each: not self._decided(each.column))[:MOST_REASONS]
        # On the very line between two outcomes, a small effect can be all that decided.
        slight = (each for each in map(self._chosen, filter(self._decided, order)) if each.effect)
        return [each for each in reasons if each in kept] or [
            each for each in slight if each.standing.agrees > 0
        ][:1]

    @property
    def overwhelming(self) -> bool:
        """The vote is so one-sided that no column could move it, and the outcome calls for reasons."""
        favourable = self._what_ifs.snapshot.manifest.policy.favourable
        return (
            self._classes and self._what_ifs.support >= _OVERWHELMING and self._what_ifs.outcome != favourable
        )

    def fitting(self, contrast: Floats) -> list[Chosen]:
        """Where columns back each other up, none has an effect alone. These best set the case apart."""
        apart = sorted((at for at in self._sizes if contrast[at] > 0), key=lambda at: -contrast[at])
        found = [each._replace(alone=False) for each in map(self._chosen, apart) if each.effect >= 0]
        # Columns that cover for each other wholly leave the model no trend along any.
        found = [each for each in found if each.standing.agrees > 0] or [
            each for each in found if not each.standing.agrees
        ]
        found = [each for each in found if contrast[each.column] >= contrast[found[0].column] / 3]
        return sorted(found[:MOST_REASONS], key=lambda each: -each.effect)

    def _chosen(self, at: int) -> Chosen:
        size = self._effects[at].size
        return Chosen(at, self._told(size), _standing(self._what_ifs, at, self._profiles[at], size))

    def _decided(self, at: int) -> bool:
        """Most of the column's other values would give another outcome."""
        return self._classes and self._effects[at].turned > 0.5

    def _worth_telling(self, reason: Chosen) -> bool:
        at, size, agrees = reason.column, self._sizes[reason.column], reason.standing.agrees
        if agrees < 0:
            return (
                size >= min(self._large, self._first) and self._decided(at)
                if self._classes
                else size == self._first
            )
        # A gap, a text, a vector and a place have no trend to agree with.
        unjudged = math.isnan(self._what_ifs.case[at]) or not self._profiles[at].grid
        return agrees > 0 or unjudged or size >= self._large or self._decided(at)


def told_effect(size: float, target: Rounding | None, *, private: bool) -> float:
    """An effect as the audience gets it. `target` is given for regression."""
    if target is None:
        return round(size, 2 if private else 4) + 0.0
    least, digits = (target.spread / 200, 2) if private else (target.spread / 1e6, 6)
    return float(f"{size:.{digits}g}") if abs(size) > least else 0.0


def _standing(what_ifs: WhatIfs, at: int, profile: Profile, effect: float) -> Standing:
    value, grid = what_ifs.case[at], profile.grid
    if math.isnan(value) or not grid:
        return Standing()
    output, sign = (int(what_ifs.outcome), 1) if what_ifs.shares else (0, 1 if effect > 0 else -1)
    if profile.counts:
        return Standing(agrees=sign * advantage(profile, output, value))
    trend, middles = sign * direction(profile, output), (profile.typical, profile.rounding.centre)
    side = (value > max(middles)) - (value < min(middles))
    # The commonest value can still be an extreme one, as having no savings is.
    way = side or (value >= grid[-1]) - (value <= grid[0])
    if profile.lean and sign * profile.lean[output] * way < 0:  # against the rows, whatever the model does
        return Standing(side, trend, -1)
    return Standing(side, trend, trend * way)

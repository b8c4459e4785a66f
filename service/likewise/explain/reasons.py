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
_OF_THE_FIRST = 0.1  # the least that a reason is of the strongest
_OVERWHELMING = 0.9
_TYPICAL_STEPS = 20


class Standing(NamedTuple):
    """How the case's value lies among past cases."""

    side: int = 0  # of the typical value: 1 above, -1 below
    trend: int = 0  # 1 if higher values go the way of the effect, -1 if lower ones do
    agrees: int = 0  # 1 if such a value usually has this effect, -1 if the opposite, 0 if that is not clear


class Chosen(NamedTuple):
    column: int
    effect: float  # as the audience gets it
    standing: Standing
    alone: bool  # it has that effect by itself, and does not merely fit the outcome


def typical(profile: Profile) -> float:
    """The median, rounded so that it is nobody's own value."""
    centre = profile.rounding.centre
    return (
        centre
        if profile.discrete and centre in profile.grid
        else profile.rounding.rounded(centre, _TYPICAL_STEPS)
    )


def choose_reasons(
    what_ifs: WhatIfs,
    effects: dict[int, Effect],
    profiles: list[Profile],
    *,
    told: Callable[[float], float],
    contrast: Callable[[], Floats],
) -> list[Chosen]:
    """Strongest first. `told` rounds an effect; `contrast` is as in Attribution."""
    classes, support = bool(what_ifs.shares), what_ifs.support
    sizes = {at: effect.size if classes else abs(effect.size) for at, effect in effects.items()}
    order, first = sorted(sizes, key=lambda at: -round(sizes[at], 12)), max(sizes.values(), default=0.0)
    least, large = (
        (min(_LEAST, support / 5), min(_LARGE, support / 2))
        if classes
        else (what_ifs.notable / 4, what_ifs.notable)
    )

    def chosen(at: int, *, alone: bool = True) -> Chosen:
        standing = _standing(what_ifs, at, profiles[at], effects[at].size)
        return Chosen(at, told(effects[at].size), standing, alone)

    def decided(at: int) -> bool:
        """Without what this column says, the outcome would most likely be another."""
        return effects[at].turned > 0.5 if classes else sizes[at] >= large

    def worth_telling(reason: Chosen) -> bool:
        at, agrees = reason.column, reason.standing.agrees
        if agrees < 0:
            return decided(at) and sizes[at] >= min(large, first)
        unjudged = (
            math.isnan(what_ifs.case[at]) or not profiles[at].grid
        )  # a gap, a text, a vector or a place
        return decided(at) or sizes[at] >= max(least if agrees or unjudged else large, first * _OF_THE_FIRST)

    measurable = [
        chosen(at)
        for at in order
        if sizes[at] > 0 and told(sizes[at]) and (sizes[at] >= least or decided(at))
    ]
    reasons = [each for each in measurable if sizes[each.column] >= least and worth_telling(each)]
    # On the very line between two outcomes, a small effect can be all that decided.
    reasons = (
        reasons or [each for each in measurable if decided(each.column) and each.standing.agrees >= 0][:1]
    )
    if not reasons and classes and support >= _OVERWHELMING:
        # Where columns back each other up, none has an effect alone; those that set the case apart are named.
        apart = contrast()
        fitting = (
            chosen(at, alone=False) for at in sorted(order, key=lambda at: -apart[at]) if apart[at] > 0
        )
        reasons = [each for each in fitting if each.effect >= 0 and each.standing.agrees >= 0]
        reasons = sorted(reasons[:MOST_REASONS], key=lambda each: -each.effect)
    return reasons[:MOST_REASONS]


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
    trend, middles = sign * direction(profile, output), (typical(profile), profile.rounding.centre)
    side = (value > max(middles)) - (value < min(middles))
    # The commonest value can still be an extreme one, as having no savings is.
    return Standing(side, trend, trend * (side or (value >= grid[-1]) - (value <= grid[0])))

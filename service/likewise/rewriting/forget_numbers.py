"""Removing numbers that no row holds any more from a version's summaries and curves."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from likewise.distance.axes import Affine, Curve, NumberAxis
from likewise.distance.space import Space
from likewise.explain.rounding import Rounding
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.draft import Draft

_PARTS = 100  # of a column's spread; a curve changes only within about one of them of a lost number
_SAME = 1e-12  # a quantile that falls on a row can differ from its value in the last digits


class _Lost:
    """The numbers that a column had `before` and lacks `after`."""

    def __init__(self, before: Floats, after: Floats) -> None:
        self.cells = after[~np.isnan(after)]
        self.held = np.unique(self.cells)
        self.numbers = np.setdiff1d(before[~np.isnan(before)], self.held)

    def __contains__(self, number: float | None) -> bool:
        if number is None:
            return False
        nearest = _nearest(self.numbers, number)
        return math.isclose(number, nearest, rel_tol=_SAME) and _nearest(self.held, number) != number

    def replaced(self, number: float) -> float:
        return _nearest(self.held, number) if number in self else number

    def telling(self, number: float | None) -> bool:
        """Whether it is lost, and more than a mark on a scale that new cases share, such as 97 or 4.5."""
        return (
            number is not None
            and number in self
            and (abs(number) >= 1000 or float(f"{number:.3g}") != number)
        )

    def knots_without(self, knots: Floats) -> Floats:
        """Each telling knot gives way to one on either side, with no row between the two."""
        telling = np.array(list(map(self.telling, knots.tolist())))
        return np.union1d(knots[~telling], [side for knot in knots[telling] for side in self._beside(knot)])

    def curve_without(self, knots: Floats, values: Floats) -> tuple[Floats, Floats]:
        others = self.knots_without(knots)
        return others, np.column_stack([np.interp(others, knots, output) for output in values.T])

    def _beside(self, knot: float) -> tuple[float, float]:
        step, at = self._rounding.step(knot, _PARTS), np.searchsorted(self.held, knot)
        below, above = (float(f"{steps * step:.15g}") for steps in (knot // step, knot // step + 1))
        while below in self:
            below -= max(step / 2, abs(below) * 4 * _SAME)
        while above in self:
            above += max(step / 2, abs(above) * 4 * _SAME)
        return max([below, *self.held[:at][-1:]]), min([above, *self.held[at:][:1]])

    @cached_property
    def _rounding(self) -> Rounding:
        return Rounding.of(self.cells, whole=False).model_copy(update={"positive": False})


def _nearest(rising: Floats, number: float) -> float:
    at = int(np.searchsorted(rising, number))
    return float(min(rising[max(at - 1, 0) : at + 1], key=lambda other: abs(other - number), default=0.0))


def forget_numbers(draft: Draft, version: Snapshot) -> None:
    """`version` still has the rows that the draft lacks."""
    for at, column in enumerate(draft.columns):
        if not column.ordered or column.wide:
            continue
        lost = _Lost(version.values[:, at], draft.values[:, at])
        if not len(lost.numbers):
            continue
        now = column.summary(lost.cells) if len(lost.cells) else {"low": None, "high": None, "typical": 0.0}
        stale = [name for name in ("low", "high", "typical") if getattr(column, name) in lost]
        draft.columns[at] = column.model_copy(update={name: now[name] for name in stale})
        draft.change_curves(at, lost.curve_without)
        for position, axis in enumerate(draft.axes):
            if isinstance(axis, NumberAxis) and axis.column == at and axis.steps:
                steps = [_first_step_without(axis.steps[0], lost), *axis.steps[1:]]
                draft.axes[position] = axis.model_copy(update={"steps": steps})
        if draft.statistics:
            _forget_in_profile(draft.statistics["profiles"][at], lost)
    if not version.manifest.target.classes:
        lost = _Lost(version.targets, draft.arrays["targets"])
        if len(lost.numbers):
            low, high = (lost.replaced(end) if lost.telling(end) else end for end in draft.target_range)
            draft.target_range = low, high
            _forget_centre(draft.statistics.get("target_rounding", {}), lost)


def _first_step_without(step: Any, lost: _Lost) -> Any:
    """Only an axis's first step is in the column's own units."""
    if isinstance(step, Affine) and lost.telling(step.subtract):  # a median; any other centre does as well
        centre = lost.replaced(step.subtract)
        shift = (centre - step.subtract) / step.divide * step.multiply
        return step.model_copy(update={"subtract": centre, "add": step.add + shift})
    if not isinstance(step, Curve):
        return step
    knots = lost.knots_without(np.array(step.knots))
    if knots.tolist() == step.knots:
        return step
    along = Space([NumberAxis(column=0, steps=[step], blank=0.0)]).transform(knots[:, None].copy())
    values = along.ravel().tolist()

    def side(jumps: list[float] | None) -> list[float] | None:
        own = dict(zip(step.knots, jumps or step.values, strict=True))
        return jumps and list(map(own.get, knots.tolist(), values))

    return Curve(knots=knots.tolist(), values=values, left=side(step.left), right=side(step.right))


def _forget_in_profile(profile: dict[str, Any], lost: _Lost) -> None:
    _forget_centre(profile.get("rounding", {}), lost)
    profile["grid"] = [point for point in profile.get("grid", []) if not lost.telling(point)]
    # A person may be told a background value, so it is never a single other row's.
    rounding = Rounding(**profile.get("rounding", {}))
    profile["background"] = [
        value - rounding.step(value, _PARTS) if lost.telling(value) else value
        for value in profile.get("background", [])
    ]


def _forget_centre(rounding: dict[str, Any], lost: _Lost) -> None:
    if lost.telling(rounding.get("centre")):
        rounding["centre"] = lost.replaced(rounding["centre"])

"""Rounding numbers and votes, so that a person cannot read another person's record from them."""

import math

import numpy as np

from likewise.native.arrays import Floats
from likewise.predict.snapshot import Decisions
from likewise.validation import Record

PERSON_STEPS = 40  # the most parts that a spread is cut into when rounding for a person
_WIDE = 10  # a spread of whole numbers that can spare its last unit


class Rounding(Record):
    """Enough of a number column to round its values sensibly."""

    centre: float = 0.0
    spread: float = 1.0
    positive: bool = False
    whole: bool = False

    @classmethod
    def of(cls, known: Floats, *, whole: bool, date: bool = False) -> "Rounding":
        if not len(known):
            return cls()
        low, centre, high = np.quantile(known, [0.1, 0.5, 0.9]).tolist()
        spread = high - low or float(known.std()) or abs(centre) or 1.0
        positive = bool(known.min() >= 0) and not date
        return cls(centre=centre, spread=spread, positive=positive, whole=whole or (date and spread > 5))

    @classmethod
    def of_target(cls, targets: Floats) -> "Rounding":
        """An average of ratings from 1 to 5 needs its fraction; one of ages does not."""
        rounding = cls.of(targets, whole=False)
        return rounding.model_copy(update={"whole": rounding.spread >= _WIDE and not (targets % 1).any()})

    def step(self, value: float, parts: int) -> float:
        """A round step that cuts the spread into about `parts`; wider far out, finer near zero."""
        size = max(self.spread, abs(value - self.centre)) / parts
        if self.positive and value > 0:
            size = min(size, max(value * 4 / parts, size / 100))
        # A step of 1 would leave a whole number, perhaps one person's own, as it is.
        least_whole = 2.0 if parts <= PERSON_STEPS and self.spread >= _WIDE else 1.0
        size = max(size, least_whole if self.whole else 1e-300)
        power = 10.0 ** math.floor(math.log10(size))
        return power * (5 if size >= 5 * power else 2 if size >= 2 * power else 1)

    def rounded(self, value: float, parts: int = 20, towards: int = 0) -> float:
        """The nearest round value; or the next below or above, if `towards` is -1 or 1."""
        step = self.step(value, parts)
        steps = round(value / step) if not towards else towards * math.ceil(towards * value / step)
        return float(f"{steps * step:.15g}")

    def widened(self, low: float, high: float, outcome: float) -> list[float]:
        """An interval rounded outwards in its answer's own steps, so that it tells no more than that."""
        step = self.step(outcome, PERSON_STEPS)
        return [float(f"{steps * step:.15g}") for steps in (math.floor(low / step), math.ceil(high / step))]


def rounded(decisions: Decisions, rounding: Rounding) -> Decisions:
    """With coarse figures, and no sign of exact matches. `rounding` is the target's."""
    result = decisions.vote._replace(matches=np.zeros_like(decisions.vote.matches))
    probabilities, intervals = decisions.probabilities, decisions.intervals
    if not len(result.outcomes):
        return decisions
    if result.shares.shape[1]:
        result = result._replace(shares=np.array(list(map(_whole_percent, *result[:2], result.ties))))
        if probabilities is not None:
            second, first = np.sort(probabilities, axis=1)[:, [-min(2, probabilities.shape[1]), -1]].T
            level = np.isclose(first, second, rtol=1e-9, atol=0)
            probabilities = np.array(
                list(map(_whole_percent, probabilities.argmax(axis=1), probabilities, level))
            )
    else:
        outcomes = result.outcomes.tolist()
        result = result._replace(outcomes=np.array([rounding.rounded(x, PERSON_STEPS) for x in outcomes]))
        if intervals is not None:
            intervals = np.array(list(map(rounding.widened, *intervals.T.tolist(), outcomes)))
    return decisions._replace(vote=result, probabilities=probabilities, intervals=intervals)


def _whole_percent(outcome: float, shares: Floats, tie: bool) -> Floats:
    """Shares that add up, keep the winner first, and leave a tie level."""
    exact = shares * 100
    if tie:
        return np.array([round(share / 100, 2) for share in exact.round(6).tolist()])
    points = np.floor(exact + 1e-9)
    points[np.argsort(points - exact, kind="stable")[: round(100 - points.sum())]] += 1
    winner = int(outcome)
    rivals = [at for at in np.flatnonzero(points >= points[winner]).tolist() if at != winner]
    if rivals:
        points[winner] += 1
        points[rivals[0]] -= 1
    return np.asarray(points / 100)

"""Rounding numbers and votes, so that a person cannot read another person's record from them."""

import math

import numpy as np

from likewise.native.arrays import Floats
from likewise.predict.policy import Policy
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


def rounded(decisions: Decisions, rounding: Rounding, policy: Policy) -> Decisions:
    """With coarse figures, and no sign of exact matches. `rounding` is the target's."""
    result = decisions.vote._replace(matches=np.zeros_like(decisions.vote.matches))
    probabilities, intervals = decisions.probabilities, decisions.intervals
    if not len(result.outcomes):
        return decisions
    if result.shares.shape[1]:
        result = result._replace(shares=np.array(list(map(_whole_percent, result.shares.tolist()))))
        if probabilities is not None:
            coarse = np.array(list(map(_whole_percent, probabilities.tolist())))
            probabilities = policy.agreeing(coarse, result.outcomes)
    else:
        outcomes = result.outcomes.tolist()
        result = result._replace(outcomes=np.array([rounding.rounded(x, PERSON_STEPS) for x in outcomes]))
        if intervals is not None:
            intervals = np.array(list(map(rounding.widened, *intervals.T.tolist(), outcomes)))
    return decisions._replace(vote=result, probabilities=probabilities, intervals=intervals)


def _whole_percent(shares: list[float]) -> list[float]:
    """Shares that add up, keep the largest first, and leave a tie level."""
    exact, classes = [share * 100 for share in shares], range(len(shares))
    winner = exact.index(max(exact))
    if sum(share >= exact[winner] * (1 - 1e-9) for share in exact) > 1:
        return [round(round(share, 6) / 100, 2) for share in exact]
    points = [math.floor(share + 1e-9) for share in exact]
    for at in sorted(classes, key=lambda at: points[at] - exact[at])[: 100 - sum(points)]:
        points[at] += 1
    if rivals := [at for at in classes if points[at] >= points[winner] and at != winner]:
        points[winner] += 1
        points[rivals[0]] -= 1
    return [each / 100 for each in points]

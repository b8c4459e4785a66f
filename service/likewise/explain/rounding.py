"""Answers as a person gets them: too coarse to read another person's record from."""

import numpy as np

from likewise.explain.column_profiles import COARSE, Scale
from likewise.native.arrays import Floats
from likewise.predict.vote import Vote


def rounded(result: Vote, scale: Scale) -> Vote:
    """The vote with coarse shares or values, and no sign of exact matches. `scale` is the target's."""
    result = result._replace(matches=np.zeros_like(result.matches))
    if not result.shares.shape[1]:
        return result._replace(
            outcomes=np.array([scale.rounded(x, COARSE) for x in result.outcomes.tolist()])
        )
    return result._replace(shares=np.array(list(map(_whole_percent, *result[:2], result.ties))))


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

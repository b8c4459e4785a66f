"""Conformal sets: which classes a case leaves plausible."""

import math
from bisect import bisect_right

import numpy as np

from likewise.native.arrays import Bools, Floats
from likewise.predict.holdout_search import HoldoutSearch
from likewise.predict.settings import VoteRule
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.vote import Predictions, References, vote
from likewise.rows.sampling import even_sample
from likewise.validation import Record

_ENOUGH_OF_A_CLASS = 30
_MOST_OF_A_CLASS = 200
_ROUNDING = 1e-12


class Conformal(Record):
    least_probabilities: list[float] = []  # at which each class is plausible
    usual_error: float = 0.0
    # Format 1 has no probabilities and no intervals of its own.
    thresholds: list[float] = []  # the least share of the vote at which each class is plausible
    extended_thresholds: list[float] = []  # for a class without a vote, its least extended share
    bands: list[float] = []  # the answers at which the margin changes
    margins: list[float] = []

    def interval(self, outcome: float) -> tuple[float, float]:
        margin = self.margins[bisect_right(self.bands, outcome)]
        return outcome - margin, outcome + margin


def plausible_classes(
    snapshot: Snapshot, conformal: Conformal, decision: Decisions, values: Floats
) -> list[int]:
    """For one case. Only in format 1 may they lack the prediction."""
    result = decision.vote
    if conformal.least_probabilities:
        chances = (
            snapshot.probabilities(result.shares)
            if decision.probabilities is None
            else decision.probabilities
        )
        limits = zip(chances[0].tolist(), conformal.least_probabilities, strict=True)
        kept = [chance >= least - _ROUNDING for chance, least in limits]
    else:
        kept = _by_shares(snapshot, conformal, result.shares[0], values).tolist()
    kept[int(result.outcomes[0])] |= decision.probabilities is not None
    return [at for at, each in enumerate(kept) if each]


def calibrate(search: HoldoutSearch, predictions: Predictions | None) -> Conformal:
    """Each class has its own limit, so that a rare one is covered as often as a common one."""
    snapshot = search.snapshot
    positions, outcomes, shares, _ = predictions or search.predictions()
    truth = snapshot.targets[positions]
    if not snapshot.manifest.target.classes:
        return Conformal(usual_error=float(np.median(np.abs(truth - outcomes))))
    least = [_least_probability(search, label, shares[truth == label]) for label in range(shares.shape[1])]
    return Conformal(least_probabilities=least)


def _least_probability(search: HoldoutSearch, label: int, shares: Floats) -> float:
    """`shares` are those of the class's held-out rows."""
    snapshot = search.snapshot
    members = search.rows[snapshot.targets[search.rows] == label]
    if len(shares) < min(_ENOUGH_OF_A_CLASS, len(members) / 2):  # a sample may all but miss a class
        members = members[even_sample(len(members), _MOST_OF_A_CLASS)]
        shares = snapshot.vote(snapshot.values[members], *search.query(members, snapshot.k)).shares
    if not len(shares):
        return 1.0
    misses = max(math.floor((1 - snapshot.manifest.coverage) * (len(shares) + 1) + 1e-9) - 1, 0)
    return float(np.sort(snapshot.probabilities(shares)[:, label])[misses])


def _by_shares(snapshot: Snapshot, conformal: Conformal, shares: Floats, values: Floats) -> Bools:
    """Extended shares are of further rows too, the nearer counting for more so that few cases are level."""
    rows = snapshot.rows.count
    reach = min(max(min(max(4 * snapshot.k, 200), rows // 4), snapshot.k, 20), rows)
    positions = snapshot.neighbors(values, reach, threads=1)[1]
    ranks, references = (
        np.arange(reach, dtype=np.float64)[None] + snapshot.k,
        References(snapshot.targets, np.ones(len(shares))),
    )
    extended = vote(ranks, positions, VoteRule(reach, "distance"), references).shares[0]
    by_vote = shares >= np.array(conformal.thresholds) - _ROUNDING
    return np.asarray(by_vote & ((shares > 0) | (extended >= np.array(conformal.extended_thresholds))))

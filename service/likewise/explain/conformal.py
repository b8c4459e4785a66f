"""Conformal sets: which outcomes a vote leaves plausible."""

import math
from bisect import bisect_right

import numpy as np

from likewise.native.arrays import Bools, Floats, Ints
from likewise.predict.holdout_search import ROWS_LEFT_OUT, HoldoutSearch
from likewise.predict.settings import VoteRule
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.vote import Predictions, References, Vote, vote
from likewise.rows.sampling import even_sample
from likewise.validation import Record

_ALWAYS_PLAUSIBLE = 0.8  # a share that no class's threshold may exceed
_ANY_SHARE = 1e-12
_ENOUGH_OF_A_CLASS = 30


class Conformal(Record):
    thresholds: list[float] = []  # the least share of the vote at which each class is plausible
    extended_thresholds: list[float] = []  # for a class without a vote, its least extended share
    bands: list[float] = []  # format 1's intervals: the answers at which the margin changes
    margins: list[float] = []
    usual_error: float = 0.0

    def classes(self, shares: Floats, extended_shares: Floats) -> Bools:
        """Which classes are plausible; all three arrays are (cases, classes)."""
        by_vote = shares >= np.array(self.thresholds) - 1e-12
        return np.asarray(by_vote & ((shares > 0) | (extended_shares >= np.array(self.extended_thresholds))))

    def interval(self, outcome: float) -> tuple[float, float]:
        margin = self.margins[bisect_right(self.bands, outcome)]
        return outcome - margin, outcome + margin


def plausible_classes(
    snapshot: Snapshot, conformal: Conformal, decision: Decisions, values: Floats
) -> list[int]:
    """For one case."""
    positions = snapshot.neighbors(values, extended_k(snapshot), threads=1)[1]
    kept = conformal.classes(decision.vote.shares, extended_shares(snapshot, positions))[0]
    kept[int(decision.vote.outcomes[0])] |= snapshot.review is not None
    return list(map(int, np.flatnonzero(kept)))


def extended_k(snapshot: Snapshot) -> int:
    """The size of the extended neighbourhood: the k rows that vote, and further ones to compare with."""
    rows = snapshot.rows.count
    return min(max(min(max(4 * snapshot.k, 200), rows // 4), snapshot.k, 20), rows)


def extended_shares(snapshot: Snapshot, positions: Ints) -> Floats:
    """Each class's share of these rows, the nearer counting for more so that few cases are level."""
    ranks = np.broadcast_to(np.arange(positions.shape[1]) + float(snapshot.k), positions.shape).copy()
    even = np.ones(len(snapshot.manifest.target.classes))
    rule = VoteRule(positions.shape[1], "distance")
    return vote(ranks, positions, rule, References(snapshot.targets, even)).shares


def left_out(search: HoldoutSearch, rows: Ints) -> tuple[Vote, Floats]:
    """The vote and the extended shares for stored rows, each answered as if it were new."""
    snapshot = search.snapshot
    distances, positions = search.query(rows, extended_k(snapshot))
    return snapshot.vote(snapshot.values[rows], distances, positions), extended_shares(snapshot, positions)


def calibrate(search: HoldoutSearch, predictions: Predictions | None) -> Conformal:
    snapshot = search.snapshot
    positions, outcomes, shares, _ = predictions or search.predictions()
    truth = snapshot.targets[positions]
    if not snapshot.manifest.target.classes:
        return Conformal(usual_error=float(np.median(np.abs(truth - outcomes))))
    found = [_thresholds(search, label, shares[truth == label, label]) for label in range(shares.shape[1])]
    thresholds, extended = map(list, zip(*found, strict=True))
    return Conformal(thresholds=thresholds, extended_thresholds=extended)


def _misses_allowed(rows: int, coverage: float) -> int:
    """How many of `rows` scores may fall below a threshold that a new case clears with that chance."""
    return max(math.floor((1 - coverage) * (rows + 1) + 1e-9) - 1, 0)


def _threshold(shares: Floats, coverage: float) -> float:
    return float(np.sort(shares)[_misses_allowed(len(shares), coverage)])


def _thresholds(search: HoldoutSearch, label: int, shares: Floats) -> tuple[float, float]:
    snapshot, coverage = search.snapshot, search.snapshot.manifest.coverage
    members = search.rows[snapshot.targets[search.rows] == label]
    if not len(members):
        return _ALWAYS_PLAUSIBLE, 0.0
    most = max(2 * ROWS_LEFT_OUT // len(snapshot.manifest.target.classes), 100)
    members = members[even_sample(len(members), most)]
    result, extended = left_out(search, members)
    served = result.shares[:, label]
    # A fold may have chosen another k, whose shares fall on other steps, and a held-out sample may
    # all but miss a class. The served model's own shares for left-out rows guard against both.
    few = len(shares) < min(_ENOUGH_OF_A_CLASS, len(members) / 2)
    if few or _threshold(served, coverage) < _threshold(shares, coverage):
        shares = served
    threshold = _threshold(shares, coverage)
    if threshold > 0:
        return min(threshold, _ALWAYS_PLAUSIBLE), 0.0
    # Too much of the class gets no vote, so the vote alone could never rule it out. The extended
    # shares rank those cases, and as many of them are given up as the held-out answers allow.
    voteless = np.sort(extended[served == 0, label])
    spare = _misses_allowed(len(shares), coverage) / np.count_nonzero(shares == 0)
    # A distance that was learnt from these rows may leave none voteless. Any row of the class will do then.
    return 0.0, float(voteless[int(spare * len(voteless))]) if len(voteless) else _ANY_SHARE

"""The limit for `unusual`, where leaving out one stored row makes it look nearer than a new case would."""

from collections.abc import Sequence

import numpy as np

from likewise.distance.space import Space
from likewise.native.arrays import Floats
from likewise.predict.holdout_search import FittedFold, HoldoutSearch
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import unusual_threshold

_ROWS = 4000
_PAIRS = 1000


def unusual_beyond(snapshot: Snapshot, folds: Sequence[FittedFold], *, shuffled: bool) -> float:
    limits = [snapshot.manifest.unusual_beyond]
    if not shuffled:  # rows lie near their own group or period
        limits.append(
            _limit(snapshot, [fold._replace(space=snapshot.space) for fold in folds], [1.0] * len(folds))
        )
    if snapshot.space.score:  # it was fitted to the stored rows, so only a fold's own takes them for new
        sample = snapshot.values[np.random.default_rng(0).integers(len(snapshot.values), size=2 * _PAIRS)]
        served = _usual_gap(snapshot.space, sample)
        limits.append(_limit(snapshot, folds, [served / _usual_gap(fold.space, sample) for fold in folds]))
    return max(limits)


def _limit(snapshot: Snapshot, folds: Sequence[FittedFold], scales: list[float]) -> float:
    """`scales` take each fold's distances to the served ones."""
    means = []
    for fold, scale in zip(folds, scales, strict=True):
        search = HoldoutSearch(snapshot, [fold])
        rows = np.random.default_rng(0).permutation(search.rows)[: _ROWS // len(folds)]
        means.append(scale * search.query(rows, snapshot.k)[0].mean(axis=1))
    return unusual_threshold(np.concatenate(means))


def _usual_gap(space: Space, sample: Floats) -> float:
    points = space.transform(sample)
    return float(np.median(np.abs(points[:_PAIRS] - points[_PAIRS:]).sum(axis=1))) or 1.0

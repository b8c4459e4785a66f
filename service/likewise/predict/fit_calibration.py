"""Fitting probabilities and intervals to answers for rows that had no part in them."""

import math

import numpy as np
from scipy.optimize import minimize

from likewise.native.arrays import Floats
from likewise.predict.calibration import Margin, Temperature
from likewise.predict.holdout_search import HoldoutSearch
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions

_USUAL_FLOOR = 0.003
_POWER_PRIOR, _FLOOR_PRIOR = 10.0, 0.3  # in log likelihood, for a squared change in the logarithm
_SPREAD_SHARES = (0.0, 0.5, 0.75, 0.9)
_SPARED = 0.05  # of the allowed misses, since the same rows chose the settings and the margin's shape


def calibrated(snapshot: Snapshot, predictions: Predictions | None = None) -> Snapshot:
    """Without held-out `predictions`, stored rows are answered by all the others."""
    manifest, held = snapshot.manifest, predictions or HoldoutSearch(snapshot).predictions()
    truth = snapshot.targets[held.positions]
    if held.spreads is None:
        temperature = fit_temperature(held.shares, truth, np.array(manifest.class_weights))
        return snapshot.with_manifest(temperature=temperature)
    margin = _margin(np.abs(held.outcomes - truth), held.spreads, manifest.coverage)
    return snapshot.with_manifest(margin=margin)


def fit_temperature(shares: Floats, truth: Floats, class_weights: Floats) -> Temperature:
    labels = truth.astype(np.int64)
    cases, usual = np.arange(len(labels)), _USUAL_FLOOR / shares.shape[1]

    def temperature(logs: Floats) -> Temperature:
        return Temperature(power=math.exp(logs[0]), floor=usual * math.exp(logs[1]))

    def loss(logs: Floats) -> float:
        surprise = -np.log(temperature(logs).probabilities(shares, class_weights)[cases, labels]).sum()
        return float(surprise + _POWER_PRIOR * logs[0] ** 2 + _FLOOR_PRIOR * logs[1] ** 2)

    return temperature(minimize(loss, np.zeros(2), bounds=[(-2, 1.5), (-5, 7)]).x)


def _margin(errors: Floats, spreads: Floats, coverage: float) -> Margin:
    """The narrowest of a few conformal margins. `errors` are absolute."""
    aim = coverage + _SPARED * (1 - coverage)
    rank = min(math.ceil(aim * (len(errors) + 1)), len(errors)) - 1
    usual = float(spreads.mean()) or 1.0
    margins = []
    for share in _SPREAD_SHARES:
        constant = (1 - share) * usual
        scale = float(np.sort(errors / (constant + share * spreads))[rank])
        margins.append(Margin(constant=scale * constant, slope=scale * share))
    return min(margins, key=lambda margin: margin.constant + margin.slope * spreads.mean())

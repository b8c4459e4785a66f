"""From votes to probabilities, and from a number to an interval. `fit_calibration.py` fits both."""

import numpy as np
from numba import float64

from likewise.native.arrays import Floats
from likewise.native.jit import kernel, reads, writes
from likewise.validation import Record

COVERAGE = 0.9
UNSTRETCHED = np.empty(0)


class Temperature(Record):
    """Probabilities in proportion to (share + floor) ** power, which keeps the shares' order."""

    power: float
    floor: float  # so that a class without a vote keeps some chance

    def probabilities(self, shares: Floats, class_weights: Floats) -> Floats:
        """Class weights say what matters, not what is likely, so they are taken out again."""
        out = np.empty(shares.shape)
        _probabilities(shares, class_weights, self.power, self.floor, out)
        return out


class Margin(Record):
    """An interval is the prediction give or take constant + slope * the neighbours' spread."""

    constant: float
    slope: float

    def intervals(
        self,
        outcomes: Floats,
        spreads: Floats,
        target_range: tuple[float, float],
        stretch: Floats = UNSTRETCHED,
    ) -> Floats:
        """(cases, 2): the low and the high end. `stretch` multiplies each case's margin."""
        return _intervals(outcomes, spreads, stretch, self.constant, self.slope, *target_range)


def allow_for_few_voters(spreads: Floats, weights: Floats, lacking: float, error: float) -> Floats:
    """Raise the `spreads` of votes that lack a share of the usual k rows, and give their margins' stretch.

    Few rows show little spread, since they set their own mean, so the model's usual `error` stands in
    for the rest. Their mean is also less sure, by the sum of the squared weights.
    """
    doubt = lacking * np.square(weights).sum(axis=1)
    np.hypot(spreads, np.sqrt(doubt) * error, out=spreads)
    return np.asarray(np.sqrt(1 + doubt))


@kernel(reads("float64", 2), reads("float64"), float64, float64, writes("float64", 2), _nrt=False)
def _probabilities(shares: Floats, class_weights: Floats, power: float, floor: float, out: Floats) -> None:
    voteless = floor**power
    for case in range(len(shares)):
        unweighted = total = 0.0
        for label in range(len(class_weights)):
            unweighted += shares[case, label] / class_weights[label]
        for label in range(len(class_weights)):
            share = shares[case, label] / class_weights[label] / unweighted
            out[case, label] = (share + floor) ** power if share else voteless
            total += out[case, label]
        for label in range(len(class_weights)):
            out[case, label] /= total


@kernel(reads("float64"), reads("float64"), reads("float64"), float64, float64, float64, float64)
def _intervals(
    outcomes: Floats, spreads: Floats, stretch: Floats, constant: float, slope: float, low: float, high: float
) -> Floats:
    out = np.empty((len(outcomes), 2))
    for case, outcome in enumerate(outcomes):
        margin = (constant + slope * spreads[case]) * (stretch[case] if len(stretch) else 1.0)
        out[case, 0] = min(max(outcome - margin, low), outcome)
        out[case, 1] = max(min(outcome + margin, high), outcome)
    return out

"""Which cases a person should look at. `explain/review.py` fits the limits."""

from typing import TYPE_CHECKING

import numpy as np
from numba import float64

from likewise.native.arrays import Bools, Bytes, Floats
from likewise.native.jit import kernel, reads
from likewise.predict.manifest import Manifest, ReviewLimits
from likewise.predict.policy import margins
from likewise.predict.warnings import MISSING, OUT_OF_RANGE, UNSEEN

if TYPE_CHECKING:
    from likewise.predict.vote import Predictions, Vote

LEVEL = 1e-9  # margins that differ by less are the same vote, summed in another order
_RARELY_MISSING = 0.01  # in a column with more blanks than this, one more is ordinary


class Margins:
    """How sure each answer is; the least sure go to review."""

    def __init__(self, manifest: Manifest) -> None:
        self._by_vote = not manifest.policy.costs
        self._costs = manifest.policy.costs_of(len(manifest.target.classes))

    def __call__(self, result: "Vote | Predictions", probabilities: Floats | None) -> Floats:
        if result.spreads is not None:  # an interval widens with the spread
            return -result.spreads
        return margins(
            result.shares if self._by_vote or probabilities is None else probabilities, self._costs
        )


class Review:
    def __init__(self, manifest: Manifest, limits: ReviewLimits) -> None:
        self._margins, self._limits = Margins(manifest), (limits.margin, limits.distance)
        self.alarms = np.zeros((len(manifest.columns), OUT_OF_RANGE + 1), np.bool_)  # by column and flag
        for at in limits.columns:
            self.alarms[at, [UNSEEN, OUT_OF_RANGE]] = True
            self.alarms[at, MISSING] = manifest.columns[at].missing <= _RARELY_MISSING * manifest.rows

    def needed(self, result: "Vote", probabilities: Floats | None, unusual: Bools, flags: Bytes) -> Bools:
        own = self._margins(result, probabilities)
        return _needed(own, result.mean_distance, unusual, flags, self.alarms, *self._limits)

    def close(self, result: "Vote", probabilities: Floats | None) -> Bools:
        """Which cases would go to review for their margin alone."""
        cases = len(result.outcomes)
        return self.needed(result, probabilities, np.zeros(cases, np.bool_), np.empty((cases, 0), np.uint8))


@kernel(
    reads("float64"),
    reads("float64"),
    reads("boolean"),
    reads("uint8", 2),
    reads("boolean", 2),
    float64,
    float64,
)
def _needed(
    own: Floats,
    distances: Floats,
    unusual: Bools,
    flags: Bytes,
    alarms: Bools,
    margin: float,
    distance: float,
) -> Bools:
    out, slack = np.empty(len(own), np.bool_), LEVEL * abs(margin)
    for case in range(len(own)):
        needed = own[case] < margin - slack or (own[case] <= margin + slack and distances[case] > distance)
        for column in range(flags.shape[1]):
            needed |= alarms[column, flags[case, column]]
        out[case] = needed or unusual[case]
    return out

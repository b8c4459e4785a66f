"""Which cases a person should look at. `explain/review.py` fits the limits."""

import numpy as np

from likewise.native.arrays import Bools, Bytes, Floats
from likewise.native.jit import kernel, reads, writes
from likewise.predict import policy
from likewise.predict.manifest import Manifest, ReviewLimits
from likewise.predict.policy import margin_of
from likewise.predict.vote import Predictions, Vote
from likewise.predict.warnings import MISSING, OUT_OF_RANGE, UNSEEN

LEVEL = 1e-9  # margins that differ by less are the same vote, summed in another order
_RARELY_MISSING = 0.01  # in a column with more blanks than this, one more is ordinary


class Margins:
    """How sure each answer is; the least sure go to review."""

    def __init__(self, manifest: Manifest) -> None:
        self._policy, self.costs = manifest.policy, manifest.policy.costs_of(len(manifest.target.classes))

    def __call__(self, result: Vote | Predictions, probabilities: Floats | None) -> Floats:
        figures = self.figures(result, probabilities)
        return self._policy.margins(figures) if len(self.costs) else -figures[:, 0]

    def figures(self, result: Vote | Predictions, probabilities: Floats | None) -> Floats:
        """What a margin is taken from: (cases, classes), or the spread with which an interval widens."""
        if result.spreads is not None:
            return result.spreads[:, None]
        return probabilities if self._policy.costs and probabilities is not None else result.shares


class Review:
    def __init__(self, manifest: Manifest, limits: ReviewLimits) -> None:
        self._margins, self._limits = Margins(manifest), np.array([limits.margin, limits.distance])
        self.alarms = np.zeros((len(manifest.columns), OUT_OF_RANGE + 1), np.bool_)  # by column and flag
        for at in limits.columns:
            self.alarms[at, [UNSEEN, OUT_OF_RANGE]] = True
            self.alarms[at, MISSING] = manifest.columns[at].missing <= _RARELY_MISSING * manifest.rows

    def needed(self, result: Vote, probabilities: Floats | None, unusual: Bools, flags: Bytes) -> Bools:
        out, figures = unusual.copy(), self._margins.figures(result, probabilities)
        _add_doubtful(
            figures, self._margins.costs, result.mean_distance, self._limits, flags, self.alarms, out
        )
        return out

    def close(self, result: Vote, probabilities: Floats | None) -> Bools:
        """Which cases would go to review for their margin alone."""
        cases = len(result.outcomes)
        return self.needed(result, probabilities, np.zeros(cases, np.bool_), np.empty((cases, 0), np.uint8))


_CLOSE = (reads("float64", 2), reads("float64"), reads("float64"), reads("float64"))


@kernel(*_CLOSE, reads("uint8", 2), reads("boolean", 2), writes("boolean"), uses=[policy], _nrt=False)
def _add_doubtful(
    figures: Floats, costs: Floats, distances: Floats, limits: Floats, flags: Bytes, alarms: Bools, out: Bools
) -> None:
    """One call, since each costs more than the work for a single case."""
    least, distance = limits
    slack = LEVEL * abs(least)
    for case in range(len(out)):
        margin = margin_of(figures[case], costs) if len(costs) else -figures[case, 0]
        out[case] |= margin < least - slack or (margin <= least + slack and distances[case] > distance)
        for column in range(flags.shape[1]):
            out[case] |= alarms[column, flags[case, column]]

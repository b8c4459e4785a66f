"""What an answer warns of: cells that are missing, never seen or out of range, and too many matches."""

import numpy as np

from likewise.native.arrays import Bytes, Floats
from likewise.native.jit import kernel, reads, writes
from likewise.predict.manifest import Manifest
from likewise.predict.settings import Settings

MOST_LISTED = 1000  # exact matches in one answer

_BYTE = np.dtype(np.uint8)

SOUND, MISSING, UNSEEN, OUT_OF_RANGE = range(4)
WARNINGS = {
    MISSING: "'{}' is missing and was filled in as in training.",
    UNSEEN: "'{}' has a value never seen in training; it counts as none of the known ones.",
    OUT_OF_RANGE: "'{}' is well outside the range of the training rows.",
}
FEWER_THAN_K = "Fewer than k rows could be neighbours, and all of them voted."
UNCALIBRATED = (
    "The filter or k differs from training's, so the probabilities, the interval and the test for "
    "an unusual case are not calibrated for this answer."
)


def matches_warning(settings: Settings, k: int) -> tuple[int, str]:
    """Past how many exact matches an answer warns, and how."""
    if settings.all_matches:
        most = max(MOST_LISTED, k)
        return most, f"Over {most:,} training rows match exactly. All of them voted; the first are listed."
    return k, (
        f"More than k={k} training rows match exactly, and they disagree. Only the first "
        "in the file voted; train without --k to hear them all."
    )


class CellCheck:
    def __init__(self, manifest: Manifest) -> None:
        limits = [
            (*each.limits(manifest.rows), OUT_OF_RANGE if each.ordered else UNSEEN)
            for each in manifest.columns
        ]
        self._limits = np.array(limits, np.float64)
        for place in manifest.places:  # a far place is unusual; only one off the globe is out of range
            self._limits[[place.latitude, place.longitude], :2] = (-90, 90), (-180, 360)

    def flags(self, values: Floats) -> Bytes:
        """For each cell, SOUND or a key of WARNINGS."""
        flags = np.empty((len(values), len(self._limits)), _BYTE)
        _flag(values, self._limits, flags)
        return flags


@kernel(reads("float64", 2), reads("float64", 2), writes("uint8", 2), _nrt=False)
def _flag(values: Floats, limits: Floats, flags: Bytes) -> None:
    for case in range(len(values)):
        for column in range(len(limits)):
            value, (low, high, beyond) = values[case, column], limits[column]
            flags[case, column] = SOUND if low <= value <= high else MISSING if np.isnan(value) else beyond

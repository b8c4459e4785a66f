"""Correcting a neighbour's value for how it differs from the case, as a valuer adjusts a comparable sale.

adjusted = label + offset(case) - offset(neighbour), where a row's offset is a sum over its columns.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likewise.distance.additive_model import AdditiveModel
from likewise.distance.named_arrays import from_arrays, to_arrays
from likewise.native.arrays import Floats

_PREFIX = "adjustment_"


class Adjustments(NamedTuple):
    model: AdditiveModel  # with one output, in the target's units

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Adjustments | None":
        model = from_arrays(AdditiveModel, arrays, _PREFIX)
        return model and cls(model)

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return to_arrays(self.model, _PREFIX)

    def offsets(self, values: Floats) -> Floats:
        """One for each row, from its values alone. Stored rows and cases both pass through here."""
        return self.model.predict(values).ravel()

    def by_column(self, case: Floats, rows: Floats, totals: Floats, columns: int) -> Floats:
        """(rows, columns), adding up to each row's total, which the target's range may have cut short."""
        parts = np.zeros((len(rows), columns))
        parts[:, self.model.columns] = (self.model.terms(case) - self.model.terms(rows))[:, :, 0]
        # What was cut is taken from the columns that push past the limit, in proportion.
        excess = (parts.sum(axis=1) - totals)[:, None]
        pushing = np.maximum(parts * np.sign(excess), 0)
        whole = pushing.sum(axis=1, keepdims=True)
        return np.asarray(parts - excess * pushing / np.where(whole > 0, whole, 1))

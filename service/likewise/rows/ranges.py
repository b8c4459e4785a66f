"""Finding the rows whose cell lies in some ranges, without a pass over the table."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise.native.arrays import Bools, Ints
from likewise.rows.table import RowTable

_LOOK_UP = 16  # marking this many rows costs about as much as fetching one's cell


class Ranges:
    """Of a column's `cells`, which are sorted once for a version and kept under `key`.

    The ranges include their ends, rise, and do not overlap. NaN is a value above all others.
    """

    def __init__(
        self, table: RowTable, key: Hashable, cells: NDArray[Any], lows: Sequence[Any], highs: Sequence[Any]
    ) -> None:
        if key not in table.sorted_columns:
            own = np.ascontiguousarray(cells[: table.own_count])
            order = own.argsort().astype(np.int32)
            table.sorted_columns[key] = own[order], order
        ordered, self._order = table.sorted_columns[key]
        self._cells, self._lows, self._highs = (
            cells,
            np.array(lows, cells.dtype),
            np.array(highs, cells.dtype),
        )
        starts, stops = ordered.searchsorted(self._lows), ordered.searchsorted(self._highs, "right")
        self._runs = [self._order[start:stop] for start, stop in zip(starts, stops, strict=True)]
        self.estimate = sum(map(len, self._runs))  # of the rows, leaving changes aside

    def positions(self) -> Ints:
        """In no order, and with those of removed rows."""
        own = len(self._order)
        added = own + self._holds(self._cells[own:]).nonzero()[0]
        return np.concatenate([*self._runs, added])

    def among(self, positions: Ints) -> Ints:
        if len(positions) * _LOOK_UP < self.estimate:
            return positions[self._holds(self._cells[positions])]
        mask = np.zeros(len(self._cells), np.bool_)
        mask[self.positions()] = True
        return positions.compress(mask[positions])

    def _holds(self, cells: NDArray[Any]) -> Bools:
        return np.asarray(self._lows.searchsorted(cells, "right") > self._highs.searchsorted(cells))

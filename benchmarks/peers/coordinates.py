"""A model's columns to its coordinates, in NumPy written by hand.

`pipeline.joblib` does the same through hundreds of scikit-learn steps, each with its checks. A team
that served it under load would rewrite it so, and so the peers get this.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Coordinates:
    width: int
    numbers: list[str]
    codes: dict[str, dict[Any, int]]  # of each category; a table's last rows are for unseen and missing
    scaled: tuple[Any, ...] = ()  # arrays: which numbers, their coordinates, centres, scales, blanks
    curves: list[tuple[int, int, Any, Any, float]] = field(default_factory=list)
    tables: list[tuple[str, slice, Any]] = field(default_factory=list)
    trees: tuple[Any, ...] = ()

    def transform(self, columns: Mapping[str, Any]) -> Any:
        numbers = np.array([columns[name] for name in self.numbers], float)
        points, missing = np.zeros((numbers.shape[1], self.width)), np.isnan(numbers).any()
        if self.scaled:
            which, places, centres, scales, blanks = self.scaled
            scaled = (numbers[which].T - centres) / scales
            points[:, places] = np.where(np.isnan(scaled), blanks, scaled) if missing else scaled
        for which, place, knots, values, blank in self.curves:
            along = np.interp(numbers[which], knots, values)
            points[:, place] += np.nan_to_num(along, nan=blank) if missing else along
        rows = {
            name: np.array([codes.get(cell, -2 if isinstance(cell, str) else -1) for cell in columns[name]])
            for name, codes in self.codes.items()
        }
        for name, places, table in self.tables:
            points[:, places] += table[rows[name]]
        if self.trees:
            asked, thresholds, leaves = self.trees
            count, size, outputs = leaves.shape
            found = (points[:, asked] > thresholds) @ (1 << np.arange(asked.shape[1])) + size * np.arange(
                count
            )
            points[:, -outputs:] += leaves.reshape(-1, outputs).take(found, axis=0).sum(axis=1)
        return points

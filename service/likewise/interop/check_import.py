"""Comparing an imported pipeline with its reproduction, on values that its fitted rows may not hold."""

import warnings
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from likewise.columns.base import Column
from likewise.distance.space import Space
from likewise.errors import ModelError, quote
from likewise.interop.read_steps import dense
from likewise.native.arrays import Floats
from likewise.tables.dataset import Dataset

Case = dict[int, Any]  # cells by their position among the pipeline's inputs


@dataclass
class ImportCheck:
    steps: list[Any]  # all but the KNN step
    first: Any  # the step that knows the inputs
    columns: dict[int, Column]
    space: Space

    def compare(self, dataset: Dataset, markers: dict[int, list[Any]]) -> None:
        """Refuse a pipeline that puts some value elsewhere than the space does."""
        typical, probes = {}, []
        for (at, column), found, values in zip(
            self.columns.items(), dataset.columns, dataset.values.T, strict=True
        ):
            typical[at] = column.categories[int(found.typical)] if column.categories else found.typical
            own = markers.get(at, [])
            probes.append([*_unusual_cells(column, values), *(own if column.categories else map(float, own))])
        if self._theirs(typical) is None:
            raise ModelError("The pipeline fails on a typical row, so it cannot be checked.")
        for cells in zip_longest(*probes):
            case = {at: cell for at, cell in zip(self.columns, cells, strict=True) if cell is not None}
            for at in self._differing(typical, case):
                # An encoder that was fitted on None takes that for a blank, and NaN for a new category.
                if pd.isna(case[at]) and self._agree(typical | {at: None}):
                    continue
                raise ModelError(
                    f"Likewise cannot match the pipeline when {quote(self.columns[at].name)} is "
                    f"{'blank' if pd.isna(case[at]) else quote(case[at])}, so their answers would differ. "
                    "Simplify that column's steps, or use `likewise train` on the table."
                )

    def _differing(self, typical: Case, case: Case) -> list[int]:
        """Columns are tried together, and halved to get round those that the pipeline rejects."""
        agree = self._agree(typical | case)
        if agree or len(case) == 1:
            return list(case) if agree is False else []
        cells = list(case.items())
        return [at for half in (cells[::2], cells[1::2]) for at in self._differing(typical, dict(half))]

    def _agree(self, case: Case) -> bool | None:
        """None if the pipeline has no answer."""
        if (theirs := self._theirs(case)) is None:
            return None
        ours = self.space.transform(np.array([[self.columns[at].parser()(case[at]) for at in self.columns]]))
        comparable = np.abs(theirs) < 1e100  # the KNN step rejects NaN, and the space caps huge values
        return bool(np.isclose(ours, theirs, rtol=1e-5, atol=1e-5)[comparable].all())

    def _theirs(self, case: Case) -> Floats | None:
        cells = [case.get(at, 0.0) for at in range(self.first.n_features_in_)]
        has_text = any(cell is None or isinstance(cell, str) for cell in cells)
        table: Any = np.array([cells], object if has_text else None)
        if (names := getattr(self.first, "feature_names_in_", None)) is not None:
            table = pd.DataFrame([cells], columns=names)
            texts = [
                names[at] for at, column in self.columns.items() if str in map(type, column.categories[:1])
            ]
            table = table.astype(dict.fromkeys(texts, object)) if texts else table
        try:
            with warnings.catch_warnings(action="ignore"):
                for step in self.steps:
                    table = table if step in (None, "passthrough") else step.transform(table)
            return dense(table)
        except (ValueError, TypeError):
            return None


def _unusual_cells(column: Column, values: Floats) -> list[Any]:
    if not column.ordered:
        numbers = [label for label in column.categories if not isinstance(label, str)]
        unseen = max(numbers) + 1 if numbers else "a category never seen"
        return [np.nan, unseen, *column.categories[:1], *column.categories[-1:]]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    inside_and_beyond = low + (high - low + 1e-3) * np.array([-1e6, -0.5, 0.37, 1.5, 1e6])
    return [np.nan, 0.0, -1.0, *inside_and_beyond.clip(-1e99, 1e99).tolist()]

"""A version taken apart, so that it can be edited and put together again."""

from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from typing import Any

import numpy as np

from likewise.columns.base import Column
from likewise.distance.additive_model import AdditiveModel
from likewise.distance.space import Space
from likewise.native.arrays import Floats
from likewise.predict.adjustments import Adjustments
from likewise.predict.snapshot import INDEX_PREFIX, Snapshot
from likewise.search.index import Index

CurveChange = Callable[[Floats, Floats], tuple[Floats, Floats]]  # from knots and values to others


class Draft:
    """`snapshot` has no changes beside its arrays, and is left as it is."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, manifest = snapshot, snapshot.manifest
        self._score, self._adjustments = snapshot.space.score, snapshot.adjustments
        self.arrays = dict(snapshot.arrays)
        self.values: Floats = snapshot.values.copy()
        self.columns: list[Column] = list(manifest.columns)
        self.audit = list(manifest.audit)
        self.axes = list(manifest.space)
        self.statistics: dict[str, Any] = deepcopy(manifest.statistics)
        self.target_range = manifest.target_range
        self.forgotten: list[str] = []  # texts that no notice may quote

    def change_curves(self, column: int, change: CurveChange) -> None:
        """Change a column's curve in the score and in the adjustments."""
        if self._score:
            self._score = self._score._replace(additive=_changed(self._score.additive, column, change))
        if self._adjustments:
            self._adjustments = Adjustments(_changed(self._adjustments.model, column, change))

    def snapshot(self) -> Snapshot:
        old, arrays = self._snapshot, self.arrays | {"values": self.values}
        if self._score:
            arrays |= self._score.arrays
        if self._adjustments:
            arrays |= self._adjustments.arrays | {"offsets": self._adjustments.offsets(self.values)}
        points = Space(self.axes).with_score(self._score).transform(self.values)
        if not np.array_equal(points, old.space.transform(old.values)):
            index = Index.build(points, old.manifest.settings.metric)
            arrays |= {INDEX_PREFIX + name: array for name, array in index.arrays.items()}
        changes = {
            "columns": self.columns,
            "audit": self.audit,
            "space": self.axes,
            "statistics": self.statistics,
            "target_range": self.target_range,
            "notices": [notice for notice in old.manifest.notices if not self._quotes_forgotten(notice)],
        }
        return Snapshot(old.manifest.model_copy(update=changes), arrays)

    def _quotes_forgotten(self, notice: str) -> bool:
        # A long value is quoted by its beginning.
        return any(
            f"{mark}{text[:20]}".casefold() in notice.casefold() for text in self.forgotten for mark in "'\""
        )


def _changed(model: AdditiveModel, column: int, change: CurveChange) -> AdditiveModel:
    if column not in model.columns:
        return model
    curves = [(model.knots[start:stop], model.values[start:stop]) for start, stop in pairwise(model.edges)]
    knots, values = zip(
        *(change(*curve) if at == column else curve for at, curve in zip(model.columns, curves, strict=True)),
        strict=True,
    )
    edges = np.cumsum([0, *map(len, knots)])
    return model._replace(edges=edges, knots=np.concatenate(knots), values=np.concatenate(values))

"""The score and adjusted neighbours as steps of a pipeline, from scikit-learn and NumPy alone."""

from itertools import pairwise
from operator import methodcaller
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Normalizer

from likewise.columns.base import Column
from likewise.distance.additive_model import AdditiveModel
from likewise.distance.axes import Curve, NumberAxis
from likewise.distance.space import Space
from likewise.distance.trees import Trees
from likewise.interop.stock_parts import category_part, curve_part, gaussian, step
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot

_TREES_AT_ONCE = 25  # which bounds the memory that a row takes


def with_learnt_parts(preprocessing: Any, snapshot: Snapshot, sample: Any) -> Any:
    """From the table to all coordinates and then, if there is one, the offset.

    `preprocessing` gives the space's own coordinates, and `sample` is a few rows of the cleaned table.
    """
    columns, space = snapshot.manifest.columns, snapshot.space
    if space.score:
        additive = _additive_part(columns, space.score.additive).fit(sample)
        preprocessing = _with_trees(make_union(preprocessing, additive), space)
    if snapshot.adjustments:
        return make_union(preprocessing, _additive_part(columns, snapshot.adjustments.model).fit(sample))
    return preprocessing


def _with_trees(both: Any, space: Space) -> Any:
    if not (space.score and space.score.trees):
        return both
    own, trees = len(space.source_columns), space.score.trees
    starts = range(0, len(trees.leaves), _TREES_AT_ONCE)
    parts = [_trees_part(Trees._make(each[at : at + _TREES_AT_ONCE] for each in trees)) for at in starts]
    score = make_union(_columns(range(own, space.width)), *parts)
    return make_pipeline(
        both, make_union(_columns(range(own)), _combined(np.sum, score, len(parts) + 1, space.width - own))
    )


def _additive_part(columns: list[Column], model: AdditiveModel) -> Any:
    """An unfitted step from the table to the model's outputs."""
    parts = []
    for at, (start, stop), blanks in zip(
        model.columns.tolist(), pairwise(model.edges), model.blanks, strict=True
    ):
        knots, values = model.knots[start:stop].tolist(), model.values[start:stop]
        if columns[at].ordered:
            axes = [
                NumberAxis(column=at, steps=[Curve(knots=knots, values=own.tolist())], blank=blank)
                for own, blank in zip(values.T, blanks, strict=True)
            ]
            part = make_union(*map(curve_part, axes))
        else:
            part = category_part(columns[at], np.vstack([values, blanks]), one_hot=False)
        parts.append((f"column_{at}", part, [at]))
    return _combined(np.sum, ColumnTransformer(parts, sparse_threshold=0), *model.blanks.shape)


def adjusted_steps(knn: Any, snapshot: Snapshot) -> list[tuple[str, Any]]:
    """From a case's coordinates and, last, its offset to the weighted mean of its adjusted neighbours."""
    k, width, manifest = snapshot.k, snapshot.space.width, snapshot.manifest
    search = make_pipeline(_columns(range(width)), step(knn.kneighbors), step(np.hstack))
    found = make_union(search, _columns([width] * k))  # k distances, k positions, and the offset k times
    residuals: Floats = snapshot.targets - snapshot.arrays["offsets"]
    labels = make_pipeline(
        _columns(range(k, 2 * k)), step(np.asarray, dtype=np.int64), step(np.take, residuals)
    )
    low, high = manifest.target_range
    adjusted = make_pipeline(
        _combined(np.sum, make_union(labels, _columns(range(2 * k, 3 * k))), 2, k),
        step(np.clip, a_min=low, a_max=high),
    )
    weigh = {
        "uniform": step(np.ones_like),
        "distance": make_pipeline(step(np.maximum, 1e-300), step(np.reciprocal)),
        "smooth": gaussian(manifest.settings.bandwidth),
    }[manifest.settings.weights]
    weights = make_pipeline(_columns(range(k)), weigh, Normalizer("l1"))
    total = LinearRegression(fit_intercept=False).fit(np.eye(k), np.ones(k))
    return [
        ("neighbors", found),
        ("weigh", _combined(np.prod, make_union(weights, adjusted), 2, k)),
        ("sum", total),
    ]


def _columns(positions: Any) -> Any:
    return step(np.take, indices=np.array(positions), axis=1)


def _combined(function: Any, parts: Any, blocks: int, width: int) -> Any:
    """The sum or product of the blocks of `width` columns that `parts` sets side by side."""
    return make_pipeline(parts, step(methodcaller("reshape", -1, blocks, width)), step(function, axis=1))


def _trees_part(trees: Trees) -> Any:
    count, size, outputs = trees.leaves.shape
    return make_pipeline(
        _columns(trees.coordinates),  # (rows, trees, depth)
        step(np.less, trees.thresholds),
        step(np.dot, b=1 << np.arange(trees.coordinates.shape[1])),
        step(np.add, size * np.arange(count)),
        step(np.take, trees.leaves.reshape(-1, outputs), axis=0),
        step(np.sum, axis=1),
    )

"""Our own scikit-learn pipelines, from stock parts only, so that they open without Likewise."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import FeatureUnion, Pipeline, make_pipeline

from likewise.columns.base import Column
from likewise.columns.category import MOST_ONE_HOT
from likewise.columns.vector import Vector
from likewise.distance.axes import BlockAxes, PlaceAxes
from likewise.distance.space import Space
from likewise.interop.export_blocks import joint_parts
from likewise.interop.export_policy import with_policy
from likewise.interop.export_score import adjusted_steps, with_learnt_parts
from likewise.interop.read_steps import read_preprocessing
from likewise.interop.standard_scalers import make_scaler
from likewise.interop.stock_parts import category_part, curve_part, gaussian
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot
from likewise.tables.dataset import Dataset
from likewise.tables.wide_columns import WideCells


def cleaned_table(columns: list[Column], values: Floats, wide: Mapping[int, WideCells] | None = None) -> Any:
    """The pandas frame that a pipeline takes."""
    cells = {}
    for at, (column, numbers) in enumerate(zip(columns, values.T, strict=False)):
        if wide and at in wide:
            blank = np.full(column.length, np.nan) if isinstance(column, Vector) else np.nan
            cells[column.name] = pd.Series(
                [blank if cell is None else cell for cell in wide[at].at(numbers)], dtype=object
            )
        elif not column.ordered:
            labels = np.array([*column.categories, np.nan], dtype=object)
            cells[column.name] = pd.Series(labels[np.nan_to_num(numbers, nan=-1).astype(int)], dtype=object)
        else:
            cells[column.name] = numbers
    return pd.DataFrame(cells, copy=False)


def fit_preprocessing(dataset: Dataset, scaler: str, space: Space) -> tuple[Any, Space]:
    """A fitted transformer for the distance that `space` describes, and the space that is served.

    A stock scaler is fitted here afresh, and read back. All else is carried over as parameters.
    """
    columns, values, parts = dataset.columns, dataset.values, []
    in_places = {at for place in dataset.places for at in (place.latitude, place.longitude)}
    numbers = [at for at in dataset.ordinary if columns[at].ordered and at not in in_places]
    if numbers and scaler != "learned":
        steps = [SimpleImputer(strategy="median"), make_scaler(scaler, len(values))]
        parts.append(("numbers", make_pipeline(*steps), numbers))
    for position, column in enumerate(columns):
        curves, table = space.parts_of(position)
        if table is not None:
            one_hot = scaler != "learned" and len(column.categories) <= MOST_ONE_HOT
            parts.append((f"column_{position}", category_part(column, table, one_hot=one_hot), [position]))
        elif curves and scaler == "learned":
            union = FeatureUnion([(f"curve_{at}", curve_part(axis)) for at, axis in enumerate(curves)])
            parts.append((f"column_{position}", union, [position]))
    # Learned parts hold all that they need; a few rows only tell them the columns.
    frame = cleaned_table(columns, values[:100] if scaler == "learned" else values, dataset.wide)
    ordinary = ColumnTransformer(parts, sparse_threshold=0).fit(frame) if parts else None
    axes = read_preprocessing(ordinary, len(columns)).axes if parts else []
    if not (joint := [each for each in space.axes if isinstance(each, PlaceAxes | BlockAxes)]):
        return ordinary, Space(axes)
    others = ColumnTransformer(joint_parts(columns, joint), sparse_threshold=0).fit(frame[:100])
    both = FeatureUnion([("ordinary", ordinary), ("joint", others)]) if parts else others
    return both, Space([*axes, *joint])


def finish_pipeline(preprocessing: Any, points: Floats, dataset: Dataset, snapshot: Snapshot) -> Any:
    """Add the neighbours step. Brute force keeps the file to one copy of the rows."""
    target, targets, settings = dataset.target, dataset.targets, snapshot.manifest.settings
    kind = KNeighborsClassifier if target.classes else KNeighborsRegressor
    weights = gaussian(settings.bandwidth).transform if settings.weights == "smooth" else settings.weights
    knn = kind(n_neighbors=settings.k, weights=weights, metric=settings.metric, algorithm="brute")
    if settings.metric == "euclidean" and _cancels(points):
        knn.set_params(algorithm="ball_tree")
    labels = np.array(target.classes)[targets.astype(int)] if target.classes else targets
    if target.classes and labels.dtype.kind == "f":  # scikit-learn takes fractions for a regression
        labels = labels.astype(str)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # classes of one row each
        knn = with_policy(knn.fit(points, labels), snapshot.manifest, points, labels, targets)
    sample = cleaned_table(dataset.columns, dataset.values[:100], dataset.wide)
    prepare = with_learnt_parts(preprocessing, snapshot, sample)
    return Pipeline(
        [("prepare", prepare), *(adjusted_steps(knn, snapshot) if settings.adjust else [("knn", knn)])]
    )


def _cancels(points: Floats) -> bool:
    """Whether brute force's shortcut for Euclidean distance would be visibly off.

    It subtracts squared lengths, which loses exact matches and small gaps. Past the size below,
    a tree's time and memory cost more than those last digits are worth.
    """
    return points.size <= 5_000_000 or bool(np.abs(points[0]).max() > 1e3)

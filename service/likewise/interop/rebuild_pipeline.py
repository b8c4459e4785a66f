"""A pipeline of stock parts from a version alone, for when its rows have changed since training."""

from operator import methodcaller
from typing import Any

import numpy as np
from scipy.stats import yeojohnson
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from likewise.columns.base import Column
from likewise.distance.axes import Affine, Axes, CategoryAxes, Curve, NumberAxis, Power, Step
from likewise.interop.export_blocks import joint_parts
from likewise.interop.export_pipeline import cleaned_table, finish_pipeline
from likewise.interop.stock_parts import category_part, step
from likewise.predict.snapshot import Snapshot
from likewise.tables.dataset import Dataset
from likewise.tables.wide_columns import WideCells


def rebuild_pipeline(snapshot: Snapshot) -> Any:
    """`snapshot` has no changes beside its arrays."""
    manifest, values = snapshot.manifest, snapshot.values
    columns: list[Column] = list(manifest.columns)
    # Fitting only tells the parts the table's shape, so the wide cells may be blank.
    wide = {at: WideCells(np.empty(0), []) for at, column in enumerate(columns) if column.wide}
    parts = [(f"axes_{at}", *_part(columns, axes)) for at, axes in enumerate(manifest.space)]
    prepare = ColumnTransformer(parts, sparse_threshold=0).fit(cleaned_table(columns, values[:100], wide))
    dataset = Dataset(columns, values, manifest.target, snapshot.targets, snapshot.row_numbers, wide=wide)
    # Fewer than k rows may be left.
    snapshot = snapshot.with_manifest(settings=manifest.settings.model_copy(update={"k": snapshot.k}))
    return finish_pipeline(prepare, snapshot.space.transform(values), dataset, snapshot)


def _part(columns: list[Column], axes: Axes) -> tuple[Any, Any]:
    """A transformer, and the columns that it takes."""
    if isinstance(axes, NumberAxis):
        steps = [each for own in axes.steps for each in _number_steps(own)]
        blanks = SimpleImputer(strategy="constant", fill_value=axes.blank, keep_empty_features=True)
        return make_pipeline(step(np.asarray, dtype=float), *steps, blanks), [axes.column]
    if isinstance(axes, CategoryAxes):
        table = np.array(axes.table)
        from_unseen = category_part(columns[axes.column], table - table[-2], one_hot=False)
        return make_pipeline(*(each for _, each in from_unseen.steps), step(np.add, table[-2])), [axes.column]
    return joint_parts(columns, [axes])[0][1:]


def _number_steps(own: Step) -> list[Any]:
    if isinstance(own, Affine):
        divide = step(methodcaller("__truediv__", own.divide))
        return [step(np.add, -own.subtract), divide, step(np.multiply, own.multiply), step(np.add, own.add)]
    if isinstance(own, Curve):
        knots, values = np.array(own.knots), np.array(own.values)
        if own.left or own.right:  # a jump is a piece as narrow as floats allow
            knots = np.ravel([np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)], "F")
            values = np.ravel([own.left or own.values, own.values, own.right or own.values], "F")
        return [FunctionTransformer(np.interp, kw_args={"xp": knots, "fp": values})]
    if isinstance(own, Power):
        return [step(yeojohnson, lmbda=own.exponent)]
    return [step(np.maximum, -1 + 2.0**-53), step(np.log1p)]

"""Small steps of a pipeline, from scikit-learn and NumPy alone, so that they unpickle without Likewise."""

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder
from sklearn.utils.extmath import safe_sparse_dot

from likewise.columns.base import Column
from likewise.distance.axes import Curve, NumberAxis
from likewise.native.arrays import Floats


def step(function: Any, *arguments: Any, **options: Any) -> Any:
    """Calls `function(*arguments, matrix, **options)`."""
    return FunctionTransformer(partial(function, *arguments, **options))


def gaussian(bandwidth: float) -> Any:
    """From each case's distances to its smooth weights."""
    return make_pipeline(
        Normalizer("max"), step(np.square), step(np.multiply, -0.5 / bandwidth**2), step(np.exp)
    )


def curve_part(axis: NumberAxis) -> Any:
    (curve,) = axis.steps
    if not isinstance(curve, Curve) or curve.left or curve.right:
        raise TypeError("A learned axis must be one curve without jumps.")
    shape = {"xp": np.array(curve.knots), "fp": np.array(curve.values)}
    return make_pipeline(FunctionTransformer(np.interp, kw_args=shape), _filler(axis.blank))


def _filler(value: Any) -> Any:
    return SimpleImputer(strategy="constant", fill_value=value, keep_empty_features=True)


def category_part(column: Column, table: Floats, *, one_hot: bool) -> Any:
    """`table` is as in CategoryAxes; its row for unseen values must be zero."""
    categories = list(column.categories)
    rows = list(range(len(categories)))
    if table[-2].any() or not math.isfinite(table.sum()):
        raise ValueError("An unseen category must be at the origin, where OneHotEncoder puts it.")
    # As objects, since the imputer refuses a column of true and false.
    steps = [FunctionTransformer(np.asarray, kw_args={"dtype": object})]
    if np.array_equal(table[-1], table[typical := int(column.typical)]):
        steps.append(_filler(categories[typical]))
    else:
        categories, rows = [*categories, np.nan], [*rows, -1]
    known = [np.array(categories, dtype=object)]
    steps.append(OneHotEncoder(categories=known, handle_unknown="ignore", sparse_output=not one_hot))
    if not one_hot:
        steps.append(FunctionTransformer(safe_sparse_dot, kw_args={"b": table[rows]}))
    return make_pipeline(*steps)

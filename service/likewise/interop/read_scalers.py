"""Fitted scikit-learn steps that work a column at a time, read into the steps of a space."""

from typing import Any

import numpy as np
from sklearn import preprocessing

from likewise.distance.axes import Affine, Curve, Log, Power, Step
from likewise.errors import ModelError
from likewise.interop.sklearn_private import inner_scaler


def cannot_reproduce(step: Any, detail: str = "") -> ModelError:
    return ModelError(
        f"Likewise cannot reproduce the step {type(step).__name__}{detail}. It reads pipelines of scalers, "
        "SimpleImputer, OneHotEncoder, OrdinalEncoder and ColumnTransformer that end in a KNeighbors model."
    )


def scaler_steps(scaler: Any) -> list[list[Step]]:
    """The steps for each of a fitted scaler's columns."""
    width = range(scaler.n_features_in_)
    kind = type(scaler)
    if kind is preprocessing.StandardScaler:
        return _shifted(scaler.mean_ if scaler.with_mean else None, scaler.scale_, len(width))
    if kind is preprocessing.RobustScaler:
        return _shifted(scaler.center_, scaler.scale_, len(width))
    if kind is preprocessing.MaxAbsScaler:
        clip = _clipped(-1.0, 1.0) if getattr(scaler, "clip", False) else []
        return [steps + clip for steps in _shifted(None, scaler.scale_, len(width))]
    if kind is preprocessing.MinMaxScaler:
        clip = _clipped(*scaler.feature_range) if scaler.clip else []
        return [[Affine(multiply=scaler.scale_[at], add=scaler.min_[at]), *clip] for at in width]
    if kind is preprocessing.QuantileTransformer:
        if scaler.output_distribution != "uniform":
            raise cannot_reproduce(scaler, " with normal output")
        return [[_quantile_curve(scaler.quantiles_[:, at], scaler.references_)] for at in width]
    if kind is preprocessing.PowerTransformer:
        if scaler.method != "yeo-johnson":
            raise cannot_reproduce(scaler, " with Box-Cox")
        scaling = scaler_steps(inner_scaler(scaler)) if scaler.standardize else [[] for _ in width]
        return [[Power(exponent=scaler.lambdas_[at]), *scaling[at]] for at in width]
    if kind is preprocessing.FunctionTransformer:
        return [function_steps(scaler) for _ in width]
    raise cannot_reproduce(scaler)


def function_steps(transformer: Any) -> list[Step]:
    if transformer.func is None or transformer.func is np.asarray:
        return []
    if transformer.func is np.log1p:
        return [Log()]
    shape = transformer.kw_args or {}
    if transformer.func is np.interp and shape.keys() == {"xp", "fp"}:
        return [Curve(knots=list(shape["xp"]), values=list(shape["fp"]))]
    raise cannot_reproduce(transformer, f" with the function {getattr(transformer.func, '__name__', '?')}")


def _shifted(centres: Any, scales: Any, width: int) -> list[list[Step]]:
    centres = np.zeros(width) if centres is None else centres
    scales = np.ones(width) if scales is None else scales
    return [[Affine(subtract=a, divide=b)] for a, b in zip(centres.tolist(), scales.tolist(), strict=True)]


def _clipped(low: float, high: float) -> list[Step]:
    return [Curve(knots=[low, high], values=[low, high])]


def _quantile_curve(quantiles: Any, references: Any) -> Curve:
    """At a repeated value the transform jumps, and the value itself gets the middle of the jump."""
    knots, first, repeats = np.unique(quantiles, return_index=True, return_counts=True)
    left, right = references[first], references[first + repeats - 1]
    values = 0.5 * (left + right)
    values[-1], values[0] = 1.0, 0.0
    return Curve(knots=knots.tolist(), values=values.tolist(), left=left.tolist(), right=right.tolist())

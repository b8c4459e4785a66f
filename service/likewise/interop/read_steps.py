"""Reading a fitted pipeline's preprocessing into a space. Ours and users' take the same way."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils.extmath import safe_sparse_dot

from likewise.columns.spelling import Label
from likewise.distance.axes import Affine, Axes, CategoryAxes, Curve, NumberAxis, Step
from likewise.distance.space import Space
from likewise.errors import ModelError
from likewise.interop.read_scalers import cannot_reproduce, function_steps, scaler_steps
from likewise.interop.sklearn_private import input_positions, output_widths
from likewise.native.arrays import Floats


@dataclass(frozen=True)
class InputFeature:
    """A pipeline's intermediate column that still holds an input column's cells, or a curve of them."""

    column: int
    steps: tuple[Step, ...] = ()
    blank: Any = np.nan  # what a missing cell has become so far


@dataclass(frozen=True)
class EncodedFeatures:
    """Intermediate columns made from one category column; `table` is as in CategoryAxes."""

    column: int
    categories: tuple[Label, ...]
    table: Any  # sparse while it is a wide one-hot


Feature = InputFeature | EncodedFeatures


@dataclass
class Preprocessing:
    axes: list[Axes]  # `blank` is NaN where the pipeline has no answer for a missing cell
    categories: dict[int, list[Label]]
    markers: dict[int, list[Any]]  # values that an imputer takes for missing


def read_preprocessing(step: Any, inputs: int) -> Preprocessing:
    """Follow each of `inputs` columns through a fitted transformer."""
    found = Preprocessing([], {}, {})
    for feature in _through(step, [InputFeature(column) for column in range(inputs)], found):
        column = feature.column
        if isinstance(feature, EncodedFeatures):
            if found.categories.setdefault(column, list(feature.categories)) != list(feature.categories):
                raise ModelError("The pipeline encodes one column in two different ways.")
            found.axes.append(CategoryAxes(column=column, table=dense(feature.table).tolist()))
        else:
            found.axes.append(NumberAxis(column=column, steps=list(feature.steps), blank=feature.blank))
    if any(isinstance(axes, NumberAxis) and axes.column in found.categories for axes in found.axes):
        raise ModelError("The pipeline uses one column both as a number and as a category.")
    return found


def _through(step: Any, features: list[Feature], found: Preprocessing) -> list[Feature]:
    kind = type(step)
    if step is None or step in ("passthrough", "drop"):
        return [] if step == "drop" else features
    if kind is FrozenEstimator:
        return _through(step.estimator, features, found)
    if kind is Pipeline:
        for _, inner in step.steps:
            features = _through(inner, features, found)
        return features
    if kind in (ColumnTransformer, FeatureUnion):
        return _concatenated(step, features, found)
    if kind is SimpleImputer:
        return _imputed(step, _single(features), found)
    if kind in (OneHotEncoder, OrdinalEncoder):
        return [_encoded(step, at, feature) for at, feature in enumerate(features)]
    if kind is FunctionTransformer:
        if step.func is safe_sparse_dot and len(features) == 1 and isinstance(features[0], EncodedFeatures):
            return [replace(features[0], table=features[0].table @ step.kw_args["b"])]
        return [_stepped(feature, function_steps(step)) for feature in features]
    if not hasattr(step, "n_features_in_"):
        raise cannot_reproduce(step)
    return [_stepped(each, steps) for steps, each in zip(scaler_steps(step), _single(features), strict=True)]


def _concatenated(step: Any, features: list[Feature], found: Preprocessing) -> list[Feature]:
    if type(step) is FeatureUnion:
        parts = [(name, inner, features) for name, inner in step.transformer_list]
    else:
        single, chosen = _single(features), input_positions(step)
        parts = [(name, inner, [single[at] for at in chosen[name]]) for name, inner, _ in step.transformers_]
    result = []
    for name, inner, own in parts:
        weight = (step.transformer_weights or {}).get(name)
        for feature in _through(inner, own, found) if own else []:
            result.append(feature if weight is None else _stepped(feature, [Affine(multiply=weight)]))
    return result


def _single(features: list[Feature]) -> list[Feature]:
    """One feature for each intermediate column."""
    result: list[Feature] = []
    for feature in features:
        if isinstance(feature, EncodedFeatures):
            result += [replace(feature, table=column[:, None]) for column in dense(feature.table).T]
        else:
            result.append(feature)
    return result


def _stepped(feature: Feature, steps: list[Step]) -> Feature:
    def apply(numbers: Floats) -> Floats:
        space = Space([NumberAxis(column=0, steps=steps, blank=np.nan)])
        return space.transform(np.array(numbers, np.float64).reshape(-1, 1)).reshape(numbers.shape)

    if not steps:
        return feature
    if isinstance(feature, EncodedFeatures):
        return replace(feature, table=apply(dense(feature.table)))
    return InputFeature(
        feature.column, (*feature.steps, *steps), float(apply(np.array(feature.blank, np.float64)))
    )


def _is_missing(value: Any) -> bool:
    return not isinstance(value, str | int | np.integer | np.bool_) and not (
        isinstance(value, float | np.floating) and np.isfinite(value)
    )


def _imputed(imputer: Any, features: list[Feature], found: Preprocessing) -> list[Feature]:
    marker = imputer.missing_values

    def is_filled(value: Any) -> bool:
        return _is_missing(value) or (not _is_missing(marker) and bool(value == marker))

    result: list[Feature] = []
    for feature, fill in zip(features, imputer.statistics_, strict=True):
        if isinstance(feature, EncodedFeatures):
            filled = np.vectorize(is_filled)(feature.table)
            result.append(replace(feature, table=np.where(filled, fill, feature.table)))
            continue
        if not _is_missing(marker):
            if feature.steps:
                raise cannot_reproduce(imputer, " with its own missing_values, after another step")
            found.markers.setdefault(feature.column, []).append(marker)
        if not _is_missing(fill):  # scikit-learn drops a column that was always empty
            result.append(replace(feature, blank=fill) if is_filled(feature.blank) else feature)
    for at in imputer.indicator_.features_ if imputer.add_indicator else []:
        feature = features[at]
        if isinstance(feature, EncodedFeatures) or isinstance(imputer.statistics_[at], str):
            raise cannot_reproduce(imputer, " with add_indicator on a category column")
        result.append(
            InputFeature(feature.column, (Curve(knots=[0.0], values=[0.0]),), float(is_filled(feature.blank)))
        )
    return result


def _encoded(encoder: Any, at: int, feature: Feature) -> EncodedFeatures:
    """Ask the encoder itself what it makes of each category."""
    if isinstance(feature, EncodedFeatures) or feature.steps:
        raise cannot_reproduce(encoder, " after another transform of its column")
    known = encoder.categories_[at]
    probe = np.empty((len(known), len(encoder.categories_)), dtype=object)
    probe[:] = [categories[0] for categories in encoder.categories_]
    probe[:, at] = known
    with warnings.catch_warnings(action="ignore"):  # the probe has no column names
        output = encoder.transform(probe)
    output = output.to_numpy() if hasattr(output, "to_numpy") else output
    rows = output[:, _outputs_of(encoder, at)].astype(np.float64)
    # An empty text is a category like any other, unless it is what blanks were filled with.
    fill = feature.blank
    real = [row for row, value in enumerate(known) if not (_is_missing(value) or value == "" == fill)]
    blank = [n for n, each in enumerate(known) if (_is_missing(each) if _is_missing(fill) else each == fill)]
    blank = [
        row
        for row, value in enumerate(known)
        if (_is_missing(value) if _is_missing(feature.blank) else value == feature.blank)
    ]
    unseen = _unseen_row(encoder, at, rows)
    stack = sparse.vstack if sparse.issparse(rows) else np.vstack
    table = stack([rows[real], unseen, rows[blank[:1]] if blank else unseen])
    return EncodedFeatures(feature.column, tuple(np.asarray(known, dtype=object)[real].tolist()), table)


def _outputs_of(encoder: Any, at: int) -> slice:
    widths = output_widths(encoder) if type(encoder) is OneHotEncoder else [1] * len(encoder.categories_)
    return slice(sum(widths[:at]), sum(widths[: at + 1]))


def _unseen_row(encoder: Any, at: int, rows: Any) -> Floats:
    """Where the encoder puts an unknown value; where it would refuse one, a neutral place."""
    row = np.zeros((1, rows.shape[1]))
    if type(encoder) is OrdinalEncoder:
        placed = encoder.handle_unknown == "use_encoded_value"
        row[:] = encoder.unknown_value if placed else np.nanmean(rows)
    elif encoder.handle_unknown in ("infrequent_if_exist", "warn"):
        infrequent = getattr(encoder, "infrequent_categories_", None)
        if infrequent is not None and infrequent[at] is not None:
            row[:] = dense(rows[[list(encoder.categories_[at]).index(infrequent[at][0])]])
    return row


def dense(table: Any) -> Floats:
    return np.asarray(table.toarray() if sparse.issparse(table) else table, np.float64)

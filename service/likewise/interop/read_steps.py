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
from likewise.native.arrays import Floats


@dataclass(frozen=True)
class Cells:
    """A pipeline's intermediate column that still holds an input column's cells, or a curve of them."""

    column: int
    steps: tuple[Step, ...] = ()
    blank: Any = np.nan  # what a missing cell has become so far


@dataclass(frozen=True)
class Encoded:
    """Intermediate columns made from one category column; `table` is as in CategoryAxes."""

    column: int
    categories: tuple[Label, ...]
    table: Any  # sparse while it is a wide one-hot


Track = Cells | Encoded


@dataclass
class Reading:
    axes: list[Axes]  # `blank` is NaN where the pipeline has no answer for a missing cell
    categories: dict[int, list[Label]]
    markers: dict[int, list[Any]]  # values that an imputer takes for missing


def read_preparation(step: Any, inputs: int) -> Reading:
    """Follow each of `inputs` columns through a fitted transformer."""
    reading = Reading([], {}, {})
    for track in _through(step, [Cells(column) for column in range(inputs)], reading):
        if isinstance(track, Encoded):
            if reading.categories.setdefault(track.column, list(track.categories)) != list(track.categories):
                raise ModelError("The pipeline encodes one column in two different ways.")
            reading.axes.append(CategoryAxes(column=track.column, table=dense(track.table).tolist()))
        else:
            reading.axes.append(NumberAxis(column=track.column, steps=list(track.steps), blank=track.blank))
    if any(isinstance(axes, NumberAxis) and axes.column in reading.categories for axes in reading.axes):
        raise ModelError("The pipeline uses one column both as a number and as a category.")
    return reading


def _through(step: Any, tracks: list[Track], reading: Reading) -> list[Track]:
    kind = type(step)
    if step is None or step in ("passthrough", "drop"):
        return [] if step == "drop" else tracks
    if kind is FrozenEstimator:
        return _through(step.estimator, tracks, reading)
    if kind is Pipeline:
        for _, inner in step.steps:
            tracks = _through(inner, tracks, reading)
        return tracks
    if kind in (ColumnTransformer, FeatureUnion):
        return _side_by_side(step, tracks, reading)
    if kind is SimpleImputer:
        return _imputed(step, _single(tracks), reading)
    if kind in (OneHotEncoder, OrdinalEncoder):
        return [_encoded(step, at, track) for at, track in enumerate(tracks)]
    if kind is FunctionTransformer:
        if step.func is safe_sparse_dot and len(tracks) == 1 and isinstance(tracks[0], Encoded):
            return [replace(tracks[0], table=tracks[0].table @ step.kw_args["b"])]
        return [_stepped(track, function_steps(step)) for track in tracks]
    if not hasattr(step, "n_features_in_"):
        raise cannot_reproduce(step)
    return [_stepped(track, steps) for steps, track in zip(scaler_steps(step), _single(tracks), strict=True)]


def _side_by_side(step: Any, tracks: list[Track], reading: Reading) -> list[Track]:
    if type(step) is FeatureUnion:
        parts = [(name, inner, tracks) for name, inner in step.transformer_list]
    else:
        single, chosen = _single(tracks), step._transformer_to_input_indices
        parts = [(name, inner, [single[at] for at in chosen[name]]) for name, inner, _ in step.transformers_]
    result = []
    for name, inner, own in parts:
        weight = (step.transformer_weights or {}).get(name)
        for track in _through(inner, own, reading) if own else []:
            result.append(track if weight is None else _stepped(track, [Affine(multiply=weight)]))
    return result


def _single(tracks: list[Track]) -> list[Track]:
    """One track for each intermediate column."""
    result: list[Track] = []
    for track in tracks:
        if isinstance(track, Encoded):
            result += [replace(track, table=column[:, None]) for column in dense(track.table).T]
        else:
            result.append(track)
    return result


def _stepped(track: Track, steps: list[Step]) -> Track:
    def apply(numbers: Floats) -> Floats:
        space = Space([NumberAxis(column=0, steps=steps, blank=np.nan)])
        return space.transform(np.array(numbers, np.float64).reshape(-1, 1)).reshape(numbers.shape)

    if not steps:
        return track
    if isinstance(track, Encoded):
        return replace(track, table=apply(dense(track.table)))
    return Cells(track.column, (*track.steps, *steps), float(apply(np.array(track.blank, np.float64))))


def _is_missing(value: Any) -> bool:
    return not isinstance(value, str | int | np.integer | np.bool_) and not (
        isinstance(value, float | np.floating) and np.isfinite(value)
    )


def _imputed(imputer: Any, tracks: list[Track], reading: Reading) -> list[Track]:
    marker = imputer.missing_values

    def is_filled(value: Any) -> bool:
        return _is_missing(value) or (not _is_missing(marker) and bool(value == marker))

    result: list[Track] = []
    for track, fill in zip(tracks, imputer.statistics_, strict=True):
        if isinstance(track, Encoded):
            result.append(
                replace(track, table=np.where(np.vectorize(is_filled)(track.table), fill, track.table))
            )
            continue
        if not _is_missing(marker):
            if track.steps:
                raise cannot_reproduce(imputer, " with its own missing_values, after another step")
            reading.markers.setdefault(track.column, []).append(marker)
        if not _is_missing(fill):  # scikit-learn drops a column that was always empty
            result.append(replace(track, blank=fill) if is_filled(track.blank) else track)
    for at in imputer.indicator_.features_ if imputer.add_indicator else []:
        track = tracks[at]
        if isinstance(track, Encoded) or isinstance(imputer.statistics_[at], str):
            raise cannot_reproduce(imputer, " with add_indicator on a category column")
        result.append(Cells(track.column, (Curve(knots=[0.0], values=[0.0]),), float(is_filled(track.blank))))
    return result


def _encoded(encoder: Any, at: int, track: Track) -> Encoded:
    """Ask the encoder itself what it makes of each category."""
    if isinstance(track, Encoded) or track.steps:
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
    real = [row for row, value in enumerate(known) if not (_is_missing(value) or value == "" == track.blank)]
    blank = [
        row
        for row, value in enumerate(known)
        if (_is_missing(value) if _is_missing(track.blank) else value == track.blank)
    ]
    unseen = _unseen_row(encoder, at, rows)
    stack = sparse.vstack if sparse.issparse(rows) else np.vstack
    table = stack([rows[real], unseen, rows[blank[:1]] if blank else unseen])
    return Encoded(track.column, tuple(np.asarray(known, dtype=object)[real].tolist()), table)


def _outputs_of(encoder: Any, at: int) -> slice:
    widths = encoder._n_features_outs if type(encoder) is OneHotEncoder else [1] * len(encoder.categories_)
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

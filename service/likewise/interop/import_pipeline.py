"""Adopting a pipeline that a user fitted."""

import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline

from likewise.columns.base import Column
from likewise.columns.category import Category
from likewise.columns.number import Number
from likewise.columns.spelling import text_of
from likewise.columns.target import Target
from likewise.distance.axes import Axes, NumberAxis
from likewise.distance.space import Space
from likewise.errors import ModelError
from likewise.interop.check_import import Probes
from likewise.interop.read_scalers import cannot_reproduce
from likewise.interop.read_steps import Reading, read_preparation
from likewise.interop.recover_rows import Fitted, rows_by_inverting, rows_from_file
from likewise.native.arrays import Floats
from likewise.predict.settings import Settings
from likewise.predict.snapshot import Snapshot
from likewise.search.metric import Metric
from likewise.storage.assemble import assemble
from likewise.tables.dataset import Dataset
from likewise.tables.options import ReadOptions

_METRICS: dict[str, Metric] = {
    **dict.fromkeys(("euclidean", "l2"), "euclidean"),
    **dict.fromkeys(("manhattan", "l1", "cityblock"), "manhattan"),
    **dict.fromkeys(("chebyshev", "infinity"), "chebyshev"),
    "hamming": "hamming",
}


def adopt(path: Path, data: Any, options: ReadOptions) -> tuple[Snapshot, Any]:
    """A snapshot (not yet sealed) for the pipeline in a .joblib file, and that pipeline."""
    pipeline = _unpickle(path)
    pipeline = getattr(pipeline, "best_estimator_", pipeline)
    steps = _flattened(pipeline)
    knn = steps.pop()
    settings = _settings(knn)
    first = next(step for step in [*steps, knn] if hasattr(step, "n_features_in_"))
    reading = read_preparation(Pipeline(list(enumerate(steps))), first.n_features_in_)
    names = getattr(first, "feature_names_in_", None)
    columns, axes, positions = _used_columns(reading, names)
    points = knn._fit_X.toarray() if hasattr(knn._fit_X, "toarray") else np.asarray(knn._fit_X)
    classes = knn.classes_.tolist() if type(knn) is KNeighborsClassifier else []
    fitted = Fitted(
        columns=columns,
        space=Space(axes),
        points=points,
        target=Target(name="target", task="classification" if classes else "regression", classes=classes),
        targets=np.asarray(knn._y, np.float64).ravel(),
        inputs=first.n_features_in_,
        positions=None if names is not None else positions,
    )
    dataset = rows_by_inverting(fitted) if data is None else rows_from_file(fitted, data, options)
    dataset.columns = [
        _fitted(column, values) for column, values in zip(dataset.columns, dataset.values.T, strict=True)
    ]
    unused = [name for name in ([] if names is None else names) if name not in {c.name for c in columns}]
    dataset.left_out |= dict.fromkeys(unused, "not used by the pipeline")
    space = _with_blanks(axes, dataset)
    Probes(steps, first, dict(zip(positions, columns, strict=True)), space).compare(dataset, reading.markers)
    snapshot = assemble(
        dataset,
        space,
        space.transform(dataset.values),
        settings,
        name=path.stem,
        scores=None,
        options={},
        notices=dataset.notices,
    )
    return snapshot, pipeline


def _fitted(column: Column, values: Floats) -> Column:
    flag = {"true_false": bool(np.isin(values, (0, 1)).all())} if column.numeric else {}
    return column.fitted(values).model_copy(update=flag)


def _unpickle(path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # what is read is checked against the fitted rows
            return joblib.load(path)
    except Exception as error:  # unpickling can raise anything
        raise ModelError(f"Cannot load {path} ({type(error).__name__}: {error}).") from None


def _flattened(step: Any) -> list[Any]:
    if type(step) is Pipeline:
        return [inner for _, each in step.steps for inner in _flattened(each)]
    return _flattened(step.best_estimator_) if hasattr(step, "best_estimator_") else [step]


def _settings(knn: Any) -> Settings:
    if type(knn) not in (KNeighborsClassifier, KNeighborsRegressor):
        raise cannot_reproduce(knn)
    if not hasattr(knn, "_fit_X"):
        raise ModelError("The pipeline has not been fitted.")
    metric = knn.effective_metric_
    if metric not in _METRICS or knn.effective_metric_params_.get("w") is not None:
        raise cannot_reproduce(
            knn, f" with the metric {getattr(metric, '__name__', metric)} and its parameters"
        )
    if callable(knn.weights):
        raise cannot_reproduce(knn, " with a function for weights")
    if knn._y.size != knn.n_samples_fit_:
        raise cannot_reproduce(knn, " with several targets")
    if knn.n_samples_fit_ < max(2, knn.n_neighbors):
        raise ModelError(f"The pipeline asks for {knn.n_neighbors} neighbours of {knn.n_samples_fit_} rows.")
    return Settings(
        k=knn.n_neighbors, metric=_METRICS[metric], weights=knn.weights or "uniform", scaler="imported"
    )


def _used_columns(reading: Reading, names: Any) -> tuple[list[Column], list[Axes], list[int]]:
    """The inputs that reach the distance, the axes renumbered to them, and their original positions."""
    used = sorted({axes.column for axes in reading.axes})
    columns: list[Column] = []
    for position in used:
        name = f"x{position}" if names is None else names[position]
        markers = [text_of(marker) for marker in reading.markers.get(position, [])]
        if position in reading.categories:
            columns.append(Category(name=name, markers=markers, categories=reading.categories[position]))
        else:
            columns.append(
                Number(name=name, markers=markers, true_false=True)
            )  # until the rows show otherwise
    return (
        columns,
        [axes.model_copy(update={"column": used.index(axes.column)}) for axes in reading.axes],
        used,
    )


def _with_blanks(axes: list[Axes], dataset: Dataset) -> Space:
    """Where the pipeline would fail on a missing or unseen value, put it where the typical one is."""
    typical: Floats = Space(axes).transform(np.array([[column.typical for column in dataset.columns]]))[0]
    settled: list[Axes] = []
    at = 0
    for part in axes:
        if isinstance(part, NumberAxis):
            settled.append(
                part.model_copy(update={"blank": float(typical[at])}) if np.isnan(part.blank) else part
            )
            at += 1
        else:
            table = np.array(part.table)
            table = np.where(np.isnan(table), typical[at : at + table.shape[1]], table)
            settled.append(part.model_copy(update={"table": table.tolist()}))
            at += table.shape[1]
    return Space(settled)

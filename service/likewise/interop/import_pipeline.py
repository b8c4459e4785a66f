"""Importing a pipeline that a user fitted."""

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
from likewise.distance.axes import Axes, CategoryAxes, NumberAxis
from likewise.distance.space import Space
from likewise.errors import ModelError
from likewise.explain.review import with_review
from likewise.interop.check_import import ImportCheck
from likewise.interop.read_scalers import cannot_reproduce
from likewise.interop.read_steps import Preprocessing, read_preprocessing
from likewise.interop.recover_rows import FittedPipeline, rows_by_inverting, rows_from_file
from likewise.interop.sklearn_private import fitted_points, fitted_targets
from likewise.native.arrays import Floats
from likewise.predict.fit_calibration import calibrated
from likewise.predict.settings import Settings
from likewise.predict.snapshot import Snapshot
from likewise.search.metric import Metric
from likewise.storage.build_snapshot import assemble
from likewise.tables.dataset import Dataset
from likewise.tables.options import ReadOptions

_METRICS: dict[str, Metric] = {
    **dict.fromkeys(("euclidean", "l2"), "euclidean"),
    **dict.fromkeys(("manhattan", "l1", "cityblock"), "manhattan"),
    **dict.fromkeys(("chebyshev", "infinity"), "chebyshev"),
    "hamming": "hamming",
}


def import_pipeline(path: Path, data: Any, options: ReadOptions) -> tuple[Snapshot, Any]:
    """A snapshot (as yet without a version) for the pipeline in a .joblib file, and that pipeline."""
    pipeline = _unpickle(path)
    pipeline = getattr(pipeline, "best_estimator_", pipeline)
    steps = _flattened(pipeline)
    knn = steps.pop()
    settings = _settings(knn)
    first = next(step for step in [*steps, knn] if hasattr(step, "n_features_in_"))
    preprocessing = read_preprocessing(Pipeline(list(enumerate(steps))), first.n_features_in_)
    names = getattr(first, "feature_names_in_", None)
    columns, axes, positions = _used_columns(preprocessing, names)
    points = fitted_points(knn)
    classes = knn.classes_.tolist() if type(knn) is KNeighborsClassifier else []
    fitted = FittedPipeline(
        columns=columns,
        space=Space(axes),
        points=points.toarray() if hasattr(points, "toarray") else np.asarray(points),
        target=Target(name="target", task="classification" if classes else "regression", classes=classes),
        targets=np.asarray(fitted_targets(knn), np.float64).ravel(),
        inputs=first.n_features_in_,
        positions=None if names is not None else positions,
    )
    dataset = rows_by_inverting(fitted) if data is None else rows_from_file(fitted, data, options)
    dataset.columns = list(map(_fitted, dataset.columns, dataset.values.T))
    unused = [name for name in ([] if names is None else names) if name not in {c.name for c in columns}]
    dataset.left_out |= dict.fromkeys(unused, "not used by the pipeline")
    space = _with_blanks(axes, dataset)
    check = ImportCheck(steps, first, dict(zip(positions, columns, strict=True)), space)
    check.compare(dataset, preprocessing.markers)
    about: dict[str, Any] = {"name": path.stem, "scores": None, "options": {}, "notices": dataset.notices}
    snapshot = assemble(dataset, space, space.transform(dataset.values), settings, **about)
    return with_review(calibrated(snapshot)), pipeline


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
    if not hasattr(knn, "n_samples_fit_"):
        raise ModelError("The pipeline has not been fitted.")
    metric = knn.effective_metric_
    if metric not in _METRICS or knn.effective_metric_params_.get("w") is not None:
        name = getattr(metric, "__name__", metric)
        raise cannot_reproduce(knn, f" with the metric {name} and its parameters")
    if callable(knn.weights):
        raise cannot_reproduce(knn, " with a function for weights")
    if fitted_targets(knn).size != knn.n_samples_fit_:
        raise cannot_reproduce(knn, " with several targets")
    if knn.n_samples_fit_ < max(2, knn.n_neighbors):
        raise ModelError(f"The pipeline asks for {knn.n_neighbors} neighbours of {knn.n_samples_fit_} rows.")
    return Settings(
        k=knn.n_neighbors, metric=_METRICS[metric], weights=knn.weights or "uniform", scaler="imported"
    )


def _used_columns(preprocessing: Preprocessing, names: Any) -> tuple[list[Column], list[Axes], list[int]]:
    """The inputs that reach the distance, the axes renumbered to them, and their original positions."""
    used = sorted({axes.column for axes in preprocessing.axes})
    columns: list[Column] = []
    for position in used:
        name = f"x{position}" if names is None else names[position]
        markers = [text_of(marker) for marker in preprocessing.markers.get(position, [])]
        if position in preprocessing.categories:
            categories = preprocessing.categories[position]
            columns.append(Category(name=name, markers=markers, categories=categories))
        else:
            # Any number may be a flag, until the rows show otherwise.
            columns.append(Number(name=name, markers=markers, true_false=True))
    renumbered = [axes.model_copy(update={"column": used.index(axes.column)}) for axes in preprocessing.axes]
    return columns, renumbered, used


def _with_blanks(axes: list[Axes], dataset: Dataset) -> Space:
    """Where the pipeline would fail on a missing or unseen value, put it where the typical one is."""
    typical: Floats = Space(axes).transform(np.array([[column.typical for column in dataset.columns]]))[0]
    settled: list[Axes] = []
    at = 0
    for part in axes:
        if isinstance(part, NumberAxis):
            blank = float(typical[at]) if np.isnan(part.blank) else part.blank
            settled.append(part.model_copy(update={"blank": blank}))
            at += 1
        elif isinstance(part, CategoryAxes):
            table = np.array(part.table)
            table = np.where(np.isnan(table), typical[at : at + table.shape[1]], table)
            settled.append(part.model_copy(update={"table": table.tolist()}))
            at += table.shape[1]
    return Space(settled)

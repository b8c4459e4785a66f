"""Getting back the rows behind an imported pipeline's fitted points, in their original units."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.base import Column
from likewise.columns.date import Date
from likewise.columns.target import Target
from likewise.distance.axes import Affine, Curve, Log, NumberAxis, Step
from likewise.distance.space import Space
from likewise.errors import InputError, ModelError, TableError, quote
from likewise.native.arrays import Bools, Floats, Ints
from likewise.search.index import Index
from likewise.tables.context import Context
from likewise.tables.dataset import Dataset
from likewise.tables.options import ReadOptions
from likewise.tables.sources import open_source
from likewise.tables.sources.base import Source
from likewise.tables.target import known_targets
from likewise.tables.type_inference import LeftOut, read_column
from likewise.tables.values import ValueReader

_GIVE_DATA = "Import it with its training file: likewise import FILE --data TABLE."


@dataclass
class FittedPipeline:
    columns: list[Column]
    space: Space
    points: Any  # as the KNN step holds them, perhaps float32
    target: Target
    targets: Floats
    inputs: int
    positions: list[int] | None  # of `columns` among the inputs, if the pipeline knows no names

    def agrees(self, values: Floats) -> Bools:
        """For each fitted row, whether `values` give its point."""
        tolerance = 1e-5 if self.points.dtype == np.float32 else 1e-9
        close = np.isclose(self.space.transform(values), self.points, rtol=tolerance, atol=100 * tolerance)
        return np.asarray(close.all(axis=1))


def rows_by_inverting(fitted: FittedPipeline) -> Dataset:
    values = np.empty((len(fitted.points), len(fitted.columns)))
    for position, column in enumerate(fitted.columns):
        numbers, table = fitted.space.parts_of(position)
        points = np.ascontiguousarray(fitted.points[:, fitted.space.source_columns == position], np.float64)
        precision = np.finfo(fitted.points.dtype if fitted.points.dtype.kind == "f" else np.float64).eps
        if table is None:
            values[:, position] = _numbers(column, numbers, points, precision)
        else:
            values[:, position] = _categories(column, table, points)
    if not fitted.agrees(values).all():
        raise ModelError(f"The training rows cannot be worked back from this pipeline. {_GIVE_DATA}")
    notice = (
        "The rows were worked back from the pipeline: they are numbered in the order it was fitted, and "
        "a filled-in cell shows its filling. --data gives the file's own rows and names."
    )
    row_numbers = np.arange(len(values)) + 1
    return Dataset(fitted.columns, values, fitted.target, fitted.targets, row_numbers, notices=[notice])


def _categories(column: Column, table: Floats, points: Floats) -> Floats:
    known = table[:-2]
    if len(np.unique(known, axis=0)) < len(known):
        raise ModelError(
            f"The pipeline gives several categories of {quote(column.name)} one code. {_GIVE_DATA}"
        )
    candidates = np.nan_to_num(np.vstack([known, table[-1]]), nan=1e100)
    codes = Index.build(candidates, "chebyshev").query(points, 1)[1][:, 0]
    return np.where(codes < len(known), codes, np.nan)


def _numbers(column: Column, axes: list[NumberAxis], points: Floats, precision: float) -> Floats:
    at = next((at for at, axis in enumerate(axes) if all(map(_invertible, axis.steps))), None)
    if at is None:
        raise ModelError(f"The pipeline's transform of {quote(column.name)} cannot be undone. {_GIVE_DATA}")
    values = points[:, at]
    for step in reversed(axes[at].steps):
        values = _undo(step, values)
    if axes[at].steps:
        values = _shortest(values, (64 if precision < 1e-10 else 1) * precision * np.abs(values).max())
    # A missing cell shows only where it has a place of its own, such as an indicator.
    space = Space([axis.model_copy(update={"column": 0}) for axis in axes])
    misfit = np.abs(space.transform(values[:, None].copy()) - points).max(axis=1)
    blank = np.abs(np.array([axis.blank for axis in axes]) - points).max(axis=1)
    return np.where((misfit > 1e-6) & (blank < misfit), np.nan, values)


def _invertible(step: Step) -> bool:
    if isinstance(step, Curve):
        return len(step.knots) > 1 and bool((np.diff(step.values) > 0).all())
    return not isinstance(step, Affine) or step.multiply != 0


def _undo(step: Step, y: Floats) -> Floats:
    if isinstance(step, Affine):
        return np.asarray((y - step.add) / step.multiply * step.divide + step.subtract)
    if isinstance(step, Curve):
        sides = np.column_stack([step.left or step.values, step.right or step.values])
        return np.asarray(np.interp(y, sides.ravel(), np.repeat(step.knots, 2)))
    if isinstance(step, Log):
        return np.asarray(np.expm1(y))
    power = np.where(y >= 0, step.exponent, 2 - step.exponent)
    with np.errstate(all="ignore"):
        size = np.where(np.abs(power) > 1e-19, np.log1p(power * np.abs(y)) / power, np.abs(y))
    return np.asarray(np.sign(y) * np.expm1(size))


def _shortest(values: Floats, slack: float) -> Floats:
    """Each value with the fewest decimals that stay within `slack`, to shed the rounding of the way back."""
    result = values.copy()
    for decimals in range(15, -1, -1):
        rounded = values.round(decimals)
        np.copyto(result, rounded + 0.0, where=np.abs(rounded - values) <= slack)
    return result


def rows_from_file(fitted: FittedPipeline, data: Any, options: ReadOptions) -> Dataset:
    """The fitted rows may be any part of the file, in any order, as after train_test_split."""
    source = open_source(data, options)
    frame = pl.concat(source.frames())
    problem = ""
    for columns in _column_matches(fitted, frame, source):
        try:
            values, row_numbers = ValueReader(columns, source).read(frame)
        except (InputError, TableError) as error:
            problem = str(error)
            continue
        _restore_empty_texts(fitted, values)
        unused = frame.drop([column.name for column in columns], strict=False)
        chosen, target_name = _match(fitted, values, _label_columns(fitted, unused, source))
        if (wrong := np.flatnonzero((chosen < 0) | ~fitted.agrees(values[chosen]))).size:
            problem = f"{len(wrong):,} of its {len(chosen):,} fitted rows are not in the table."
            continue
        order = np.argsort(chosen)
        return Dataset(
            columns,
            values[chosen[order]],
            fitted.target.model_copy(update={"name": target_name or fitted.target.name}),
            fitted.targets[order],
            row_numbers[chosen[order]],
            left_out={name: "not used by the pipeline" for name in unused.columns if name != target_name},
        )
    if fitted.positions is not None:
        problem = "It was fitted on an array, so the table needs those columns side by side, in that order."
    raise ModelError(f"--data does not match the table that the pipeline was fitted on. {problem}")


def _restore_empty_texts(fitted: FittedPipeline, values: Floats) -> None:
    """A file shows the category "" as a blank. Take it back where no fitted row was blank."""
    for at, column in enumerate(fitted.columns):
        if "" in column.categories:
            own = fitted.space.source_columns == at
            blank = fitted.space.transform(np.full((1, values.shape[1]), np.nan))[:, own]
            if not np.isclose(fitted.points[:, own], blank).all(axis=1).any():
                values[np.isnan(values[:, at]), at] = column.categories.index("")


def _column_matches(fitted: FittedPipeline, frame: pl.DataFrame, source: Source) -> list[list[Column]]:
    """Ways in which the file's columns might be the pipeline's inputs."""
    if fitted.positions is None:
        return [[_dated(column, frame, source) for column in fitted.columns]]
    names, size = frame.columns, fitted.inputs
    runs = [names[start : start + size] for start in range(len(names) - size + 1)]
    for start in range(len(names) - size):  # with the target somewhere in the middle
        wider = names[start : start + size + 1]
        runs += [wider[:gap] + wider[gap + 1 :] for gap in range(1, size)]
    return [
        [
            column.model_copy(update={"name": run[at]})
            for column, at in zip(fitted.columns, fitted.positions, strict=True)
        ]
        for run in runs[:200]
    ]


def _dated(column: Column, frame: pl.DataFrame, source: Source) -> Column:
    """Our own pipelines take a date as a number; only the file shows that it is one."""
    if not column.numeric or column.name not in frame.columns:
        return column
    context = Context(np.arange(frame.height) + 1, source.decimal, source.options.date_order)
    try:
        found, _ = read_column(frame[column.name], context, markers=[], kind=None, keep=True, first=False)
    except (LeftOut, TableError):
        return column
    return found if isinstance(found, Date) else column


def _label_columns(fitted: FittedPipeline, unused: pl.DataFrame, source: Source) -> dict[str, Floats]:
    labels, classes, row_numbers = {}, fitted.target.classes, np.arange(unused.height) + 1
    for series in unused.get_columns():
        try:
            labels[series.name] = known_targets(series, fitted.target, row_numbers, source.decimal)
        except TableError:
            continue
        if series.n_unique() == len(classes) and not (labels[series.name] < len(classes)).all():
            # The labels were encoded before fitting, and LabelEncoder numbers them in sorted order.
            labels[series.name] = series.rank("dense").cast(pl.Float64).to_numpy() - 1
    return labels


def _match(fitted: FittedPipeline, values: Floats, labels: dict[str, Floats]) -> tuple[Ints, str | None]:
    """A file row of its own for each fitted row (-1 if none is left), and the target's name."""
    points = np.nan_to_num(fitted.space.transform(values), nan=1e100)
    if not len(points):
        raise ModelError("--data has no rows.")
    index = Index.build(points, "chebyshev")
    nearest = index.query(np.ascontiguousarray(fitted.points, np.float64), 1)[1][:, 0]
    first_copy = index.query(points, 1)[1][:, 0]
    # Rows with equal features are told apart by their labels, if some column holds those.
    attempts: list[tuple[str | None, Floats, Floats]] = [(*each, fitted.targets) for each in labels.items()]
    attempts.append((None, np.zeros(len(points)), np.zeros(len(nearest))))
    for name, in_file, in_pipeline in attempts:  # noqa: B007 (the name of the attempt that succeeds)
        waiting = defaultdict(list)
        for row in reversed(range(len(points))):
            waiting[first_copy[row], in_file[row]].append(row)
        chosen = np.array([(waiting[key] or [-1]).pop() for key in zip(nearest, in_pipeline, strict=True)])
        if (chosen >= 0).all():
            break
    return chosen, name

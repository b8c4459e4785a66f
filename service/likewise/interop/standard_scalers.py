"""The distances that are not learned: a stock scaler for numbers, one-hot for categories."""

from typing import Any

import numpy as np
from sklearn import config_context, preprocessing

from likewise.columns.base import Column
from likewise.columns.category import Category
from likewise.distance.axes import Axes, CategoryAxes, NumberAxis
from likewise.distance.space import Space
from likewise.interop.read_scalers import scaler_steps
from likewise.native.arrays import Floats


def make_scaler(name: str, rows: int) -> Any:
    if name == "quantile":
        return preprocessing.QuantileTransformer(n_quantiles=min(1000, rows), subsample=None)
    return {
        "standard": preprocessing.StandardScaler,
        "minmax": preprocessing.MinMaxScaler,
        "robust": preprocessing.RobustScaler,
        "none": preprocessing.FunctionTransformer,
    }[name]()


def scaler_space(columns: list[Column], values: Floats, scaler: str) -> Space:
    """The space of a stock scaler's pipeline fitted on `values`, without building the pipeline."""
    axes: list[Axes] = []
    numbers = [position for position, column in enumerate(columns) if column.ordered and not column.wide]
    if numbers:
        filled = values[:, numbers]
        fills = np.array([0.0 if np.isnan(cells).all() else np.nanmedian(cells) for cells in filled.T])
        np.copyto(filled, fills, where=np.isnan(filled))
        with config_context(assume_finite=True, skip_parameter_validation=True):
            steps = scaler_steps(make_scaler(scaler, len(values)).fit(filled))
        unfilled = [NumberAxis(column=at, steps=own, blank=0.0) for at, own in enumerate(steps)]
        at_fill = Space(unfilled).transform(fills[None])[0].tolist()
        axes += [
            NumberAxis(column=position, steps=own, blank=blank)
            for position, own, blank in zip(numbers, steps, at_fill, strict=True)
        ]
    for position, column in enumerate(columns):
        if isinstance(column, Category):
            table = column.default_coordinates(values[:, position])
            axes.append(CategoryAxes(column=position, table=table.tolist()))
    return Space(axes)

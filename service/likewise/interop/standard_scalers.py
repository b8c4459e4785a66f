"""The plain distances: a stock scaler for numbers, one-hot for categories."""

import math
from typing import Any

import numpy as np
from sklearn import config_context, preprocessing

from likewise.distance.space import Space
from likewise.interop.read_scalers import scaler_steps
from likewise.native.arrays import Floats
from likewise.predict.manifest import Axes, CategoryAxes, Column, NumberAxis

MOST_ONE_HOT = 64
_CODE_BASE = 16


def make_scaler(name: str, rows: int) -> Any:
    if name == "quantile":
        return preprocessing.QuantileTransformer(n_quantiles=min(1000, rows), subsample=None)
    return {
        "standard": preprocessing.StandardScaler,
        "minmax": preprocessing.MinMaxScaler,
        "robust": preprocessing.RobustScaler,
        "none": preprocessing.FunctionTransformer,
    }[name]()


def plain_space(columns: list[Column], values: Floats, scaler: str) -> Space:
    """The space of a plain pipeline fitted on `values`, without the cost of building the pipeline."""
    axes: list[Axes] = []
    numbers = [position for position, column in enumerate(columns) if column.kind != "category"]
    if numbers:
        filled = values[:, numbers]
        blanks = np.isnan(filled)
        fills = np.array([_median(cells) for cells in filled.T])
        np.copyto(filled, fills, where=blanks)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            steps = scaler_steps(make_scaler(scaler, len(values)).fit(filled))
        unfilled = [NumberAxis(column=at, steps=own, blank=0.0) for at, own in enumerate(steps)]
        at_fill = Space(unfilled).transform(fills[None])[0].tolist()
        axes += [
            NumberAxis(column=position, steps=own, blank=blank)
            for position, own, blank in zip(numbers, steps, at_fill, strict=True)
        ]
    for position, column in enumerate(columns):
        if column.kind == "category":
            axes.append(
                CategoryAxes(column=position, table=identity_table(column, values[:, position]).tolist())
            )
    return Space(axes)


def identity_table(column: Column, codes: Floats) -> Floats:
    """Coordinates of length 1 that tell categories apart, laid out as in CategoryAxes.

    Missing is a category of its own if `codes` has any, else the commonest one. Past MOST_ONE_HOT
    categories, each digit of a category's number in base 16 is one-hot, so that width stays small.
    """
    size = len(column.categories)
    blanks = np.isnan(codes)
    counts = np.bincount(codes[~blanks].astype(np.int64), minlength=size)
    present = np.append(np.flatnonzero(counts), [size + 1] * int(blanks.any())).astype(np.int64)
    ranks = np.arange(len(present))
    if size <= MOST_ONE_HOT:
        table = np.zeros((size + 2, len(present)))
        table[present, ranks] = 1.0
    else:
        digits = len(np.base_repr(len(present) - 1, _CODE_BASE))
        table = np.zeros((size + 2, digits * _CODE_BASE))
        for digit in range(digits):
            table[present, digit * _CODE_BASE + ranks // _CODE_BASE**digit % _CODE_BASE] = 1 / math.sqrt(
                digits
            )
    if not blanks.any():
        table[-1] = table[counts.argmax()]
    return table


def _median(cells: Floats) -> float:
    known = cells[~np.isnan(cells)]
    return float(np.median(known)) if len(known) else 0.0

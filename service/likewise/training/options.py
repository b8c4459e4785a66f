"""The options of training, as the command line and the Python API both take them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from likewise.columns.spelling import text_of
from likewise.predict.calibration import COVERAGE
from likewise.predict.manifest import Measure
from likewise.predict.policy import NONE, REVIEW_RATE
from likewise.predict.settings import Scaler, Weights
from likewise.search.metric import Metric
from likewise.tables.options import DataOptions
from likewise.validation import Names, as_list


def _class_name(label: Any) -> str:
    return text_of(label.item() if isinstance(label, np.generic) else label)


def _class_entries(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [f"{_class_name(label)}={number}" for label, number in value.items()] or [NONE]
    return as_list(value)


ByClass = Annotated[list[str], BeforeValidator(_class_entries)]  # of CLASS=NUMBER, or NONE


class ScoringOptions(DataOptions):
    score: Measure | None = None
    class_weight: Literal["balanced"] | None = None
    seed: int = Field(0, ge=0, lt=2**32)


class TrainOptions(ScoringOptions):
    k: Annotated[int, Field(ge=1)] | None = None
    metric: Metric | None = None
    weights: Weights | None = None
    scaler: Scaler | None = None
    adjust: bool | None = None
    coverage: float = Field(COVERAGE, ge=0.5, lt=1)
    cost: ByClass = []
    threshold: ByClass = []
    review_rate: float = Field(REVIEW_RATE, ge=0, le=1)
    favourable: Annotated[str, BeforeValidator(_class_name)] | None = None
    changeable: Names = []
    labels: Path | None = None
    report: bool = True

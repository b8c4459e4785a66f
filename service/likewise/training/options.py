"""The options of training, as the command line and the Python API both take them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from likewise.predict.calibration import COVERAGE
from likewise.predict.manifest import Measure
from likewise.predict.settings import Scaler, Weights
from likewise.search.metric import Metric
from likewise.tables.options import DataOptions
from likewise.validation import Names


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
    changeable: Names = []
    labels: Path | None = None
    report: bool = True

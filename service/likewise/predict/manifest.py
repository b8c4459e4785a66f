"""What a model version says about itself: the schema of manifest.json."""

from datetime import UTC, datetime
from typing import Any, Literal

from likewise.columns import AnyColumn
from likewise.columns.grouping import Grouping
from likewise.columns.place import Place
from likewise.columns.target import Target
from likewise.distance.axes import Axes
from likewise.predict.calibration import COVERAGE, Margin, Temperature
from likewise.predict.policy import Policy
from likewise.predict.settings import UNBOUNDED, Settings
from likewise.validation import Record

FORMAT = 2


Measure = Literal["accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "rmse", "mae"]
ERROR_MEASURES: tuple[Measure, ...] = ("rmse", "mae")  # those of regression; lower is better


def timestamp() -> str:
    """The present, as versions and row changes record it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Split(Record):
    """How rows were held out. A time split keeps any groups whole too."""

    method: Literal["shuffled", "groups", "time"]
    time: list[str] = []  # column names
    groups: list[str] = []
    reason: str = ""


class MeanCost(Record):
    """For each case, under the policy's costs."""

    value: float
    error: float  # standard error of `value`
    plain: float  # had the largest vote decided
    baseline: float  # of always giving the cheapest single answer


class Scores(Record):
    """Measured on `rows` rows that had no part in choosing the settings."""

    measure: Measure  # the one tuned for
    value: float
    error: float  # standard error of `value`
    baseline: float  # the same measure for always answering the commonest class, or the mean
    rows: int
    measures: dict[str, float]
    recall: dict[str, float | None] = {}  # None for a class that could not be scored
    confusion: list[list[int]] = []  # true class by predicted class
    split: Split | None = None  # None where it was not recorded
    cost: MeanCost | None = None  # if the policy has costs

    @property
    def beats_baseline(self) -> bool:
        """By more than two standard errors; in cost, if there are costs."""
        if self.cost:
            return self.cost.baseline - self.cost.value > 2 * self.cost.error
        gain = self.baseline - self.value if self.measure in ERROR_MEASURES else self.value - self.baseline
        return gain > 2 * self.error


class ReviewLimits(Record):
    """Where review begins, so that it takes the policy's share of ordinary cases."""

    margin: float  # a case with less goes to review
    distance: float  # and one with just that margin, if its mean distance is greater
    columns: list[int]  # those in which an impossible value matters


class Manifest(Record):
    format: int = FORMAT
    version: str = ""
    name: str
    created: str
    rows: int
    last_row: int = 0  # the greatest row number; 0 where it was not recorded
    revision: int = 0  # of the database, as far as the rows include its changes
    fingerprint: str
    id_column: str | None = None
    columns: list[AnyColumn]
    places: list[Place] = []
    shown: list[str]
    left_out: dict[str, str]  # column name to reason
    target: Target
    space: list[Axes]
    settings: Settings
    unusual_beyond: float  # mean distance to the k neighbours
    class_weights: list[float]
    scores: Scores | None
    temperature: Temperature | None = None  # for classes; format 1 has neither this nor a margin
    margin: Margin | None = None  # for regression
    policy: Policy = Policy()
    review: ReviewLimits | None = None  # format 1 has none, and only its explanations ask for review
    audit: list[Grouping] = []  # the columns by which groups are compared
    coverage: float = COVERAGE  # of intervals and plausible classes
    target_range: tuple[float, float] = UNBOUNDED  # which adjusted values and intervals keep to
    statistics: dict[str, Any] = {}  # what explanations need; see explain/statistics.py
    options: dict[str, Any]
    notices: list[str]
    files: dict[str, str] = {}  # file name to checksum

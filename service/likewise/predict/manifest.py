"""What a model version says about itself: the schema of manifest.json."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from likewise.native.arrays import Metric

FORMAT = 2
BANDWIDTH = 0.5

Label = bool | int | float | str
Task = Literal["classification", "regression"]
Weights = Literal["uniform", "distance", "smooth"]
Scaler = Literal["learned", "standard", "minmax", "robust", "quantile", "none"]
Measure = Literal["accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "rmse", "mae"]
DateOrder = Literal["dmy", "mdy"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Column(Record):
    """An input column.

    In a `values` array a number is itself, a date is days since 1970-01-01, a category is its
    position in `categories` (one past the end if never seen), and a missing cell is NaN.
    """

    name: str
    kind: Literal["number", "category", "date"]
    categories: list[Label] = []
    whole: bool = False  # whole numbers only; for a date, no time of day
    low: float | None = None
    high: float | None = None
    typical: float = 0.0  # the median or the commonest category, as in `values`
    missing: int = 0
    markers: list[str] = []  # from --na
    date_order: DateOrder | None = None
    unit: str = ""  # what stands beside each number in the training file, such as "kg"
    true_false: bool = False  # an imported 0/1 column, whose cells may be false and true


class Target(Record):
    """In a `targets` array a class is its position in `classes`; a regression value is itself."""

    name: str
    task: Task
    classes: list[Label] = []
    markers: list[str] = []  # from --na


class Affine(Record):
    """(x - subtract) / divide * multiply + add: each scaler's own arithmetic, to the last bit."""

    kind: Literal["affine"] = "affine"
    subtract: float = 0.0
    divide: float = 1.0
    multiply: float = 1.0
    add: float = 0.0


class Curve(Record):
    """Straight lines between rising `knots`, level beyond them.

    `left` and `right` are the values just beside each knot, for a curve that jumps there.
    """

    kind: Literal["curve"] = "curve"
    knots: list[float]
    values: list[float]
    left: list[float] | None = None
    right: list[float] | None = None


class Power(Record):
    """The Yeo-Johnson transform."""

    kind: Literal["power"] = "power"
    exponent: float


class Log(Record):
    """log(1 + x); level from just above -1 down."""

    kind: Literal["log"] = "log"


Step = Affine | Curve | Power | Log


class NumberAxis(Record):
    """One coordinate made from a number or date column."""

    kind: Literal["number"] = "number"
    column: int
    steps: list[Step]
    blank: float  # the coordinate of a missing cell


class CategoryAxes(Record):
    """Coordinates of a category column: a row for each category, then for unseen, then for missing."""

    kind: Literal["category"] = "category"
    column: int
    table: list[list[float]]


Axes = NumberAxis | CategoryAxes


class VoteRule(NamedTuple):
    k: int
    weights: Weights = "uniform"
    bandwidth: float = BANDWIDTH
    all_matches: bool = False


class Settings(Record):
    k: int
    metric: Metric
    weights: Weights
    scaler: Scaler | Literal["imported"]
    class_weight: Literal["balanced"] | None = None
    bandwidth: float = BANDWIDTH  # of smooth weights, as a share of the distance to the k-th neighbour
    all_matches: bool = False  # exact matches beyond k vote too

    @property
    def rule(self) -> VoteRule:
        return VoteRule(self.k, self.weights, self.bandwidth, self.all_matches)


class Split(Record):
    """How rows were held out. A time split keeps any groups whole too."""

    method: Literal["shuffled", "groups", "time"]
    time: list[str] = []  # column names
    groups: list[str] = []
    reason: str = ""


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

    @property
    def beats_baseline(self) -> bool:
        """By more than two standard errors."""
        gain = self.baseline - self.value if self.measure in ("rmse", "mae") else self.value - self.baseline
        return gain > 2 * self.error


class Manifest(Record):
    format: int = FORMAT
    version: str = ""
    name: str
    created: str
    rows: int
    fingerprint: str
    columns: list[Column]
    shown: list[str]
    left_out: dict[str, str]  # column name to reason
    target: Target
    space: list[Axes]
    settings: Settings
    unusual_beyond: float  # mean distance to the k neighbours
    class_weights: list[float]
    scores: Scores | None
    guide: dict[str, Any] = {}  # what explanations need; see explain/statistics.py
    options: dict[str, Any]
    notices: list[str]
    files: dict[str, str] = {}  # file name to checksum

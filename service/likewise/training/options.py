"""The options of reading and training, as the command line and the Python API both take them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from likewise.columns.cells import text_of
from likewise.errors import OptionError, quote, suggest
from likewise.native.arrays import Metric
from likewise.predict.manifest import DateOrder, Measure, Record, Scaler, Task, Weights


def as_list(value: Any) -> list[Any]:
    """One value, or none, where a list is taken."""
    return [] if value is None else [value] if isinstance(value, str | int | float) else list(value)


def _as_markers(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [f"{name}={text_of(each)}" for name, markers in value.items() for each in as_list(markers)]
    return as_list(value)


Names = Annotated[list[str], BeforeValidator(as_list)]


class Options(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a frame's columns may be named by numbers

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Options from keywords, where None means not given. Raises OptionError."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise OptionError(f"There is no option {name!r}.{suggest(name, cls.model_fields)}") from None
            flag = "--" + name.replace("_", "-")
            raise OptionError(f"{flag} cannot be {quote(given.get(name))}. {problem['msg']}.") from None


class ReadOptions(Options):
    """Each settles something that is otherwise worked out from the file."""

    separator: Annotated[str, Field(pattern=r'^([^"\r\n]|tab|\\t)$')] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, Field(pattern=r"^[\w -]+$")] | None = None
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] = 0
    sheet: str | None = None
    date_order: DateOrder | None = None


class DataOptions(ReadOptions):
    """What to make of a table's columns."""

    target: str
    task: Task | None = None
    drop: Names = []
    keep: Names = []
    categorical: Names = []
    numeric: Names = []
    show: Names = []
    na: Annotated[list[Annotated[str, Field(pattern=".=")]], BeforeValidator(_as_markers)] = []
    group: str | None = None
    time: str | None = None
    shuffle: bool | None = None  # if true, no groups or time are sought beyond those named


class ScoringOptions(DataOptions):
    score: Measure | None = None
    class_weight: Literal["balanced"] | None = None
    seed: int = Field(0, ge=0, lt=2**32)


class TrainOptions(ScoringOptions):
    k: Annotated[int, Field(ge=1)] | None = None
    metric: Metric | None = None
    weights: Weights | None = None
    scaler: Scaler | None = None
    changeable: Names = []
    labels: Path | None = None
    report: bool = True

"""What every column type has. Files, frames and requests are all read through it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from likewise.columns.spelling import Label, fold
from likewise.errors import InputError, quote
from likewise.native.arrays import Floats
from likewise.validation import Record

CATEGORY_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
NUMBER_MARKERS = CATEGORY_MARKERS | {
    *("none", "nil", "missing", "unknown", "n.a.", "nat", ".", "-", "--", "\u2013", "\u2014"),
    *("#value!", "#div/0!", "#num!", "#ref!", "#name?", "#null!"),
}

Parser = Callable[[Any], float]
DateOrder = Literal["dmy", "mdy"]


class Conventions(NamedTuple):
    """How one file spells its values. Where it does not say, they are read as the training file's were."""

    decimal: str | None = None
    date_order: DateOrder | None = None


class Column(Record):
    """An input column. Each cell is one float in a `values` array, where NaN is missing."""

    ordered: ClassVar[bool]  # the floats lie on a line; otherwise they are positions in `categories`
    numeric: ClassVar[bool] = False  # the floats are the cells themselves
    wide: ClassVar[bool] = False  # see wide.py

    name: str
    kind: str
    markers: list[str] = []  # from --na
    # What the training rows held:
    categories: list[Label] = []
    low: float | None = None
    high: float | None = None
    whole: bool = False  # no value had a fraction
    typical: float = 0.0  # the median or the commonest category
    missing: int = 0

    @abstractmethod
    def parser(self, conventions: Conventions | None = None) -> Parser:
        """A function from one cell to its float. It raises InputError."""

    @abstractmethod
    def show(self, value: float) -> Label | None:
        """A float as JSON that parses back to it; None if it is missing or was never seen."""

    @abstractmethod
    def json_schema(self) -> dict[str, Any]:
        """A cell's schema. It is public, so it holds no value."""

    @abstractmethod
    def limits(self, rows: int) -> tuple[float, float]:
        """The floats beyond which an answer warns, for a column of `rows` training rows."""

    @abstractmethod
    def summary(self, known: Floats) -> dict[str, Any]:
        """The fields that the training cells, none of them missing, determine."""

    def fitted(self, values: Floats) -> Self:
        known = values[~np.isnan(values)]
        summary = self.summary(known) if len(known) else {}
        return self.model_copy(update=summary | {"missing": len(values) - len(known)})

    def conventions(self, given: Conventions, texts: Callable[[], Sequence[str]]) -> Conventions:
        """`given`, with what this column or a file's distinct `texts` settle beyond it."""
        return given

    def example(self) -> Any:
        """A cell for OpenAPI. Zero is nobody's value, and a date column shows it as a date."""
        return self.show(0.0) if self.ordered else "string"

    def brief(self, value: float) -> Label | None:
        """A float as a chart's label gives it."""
        return self.show(value)

    def describe(self) -> dict[str, Any]:
        """The column as `GET /model` gives it."""
        typical = self.typical // 1 if self.whole else self.typical  # a median can fall between two
        facts = {"name": self.name, "type": self.kind, "typical": self.show(typical), "missing": self.missing}
        if self.low is None or self.high is None:
            return facts | {"categories": self.categories}
        return facts | {"min": self.show(self.low), "max": self.show(self.high), "whole": self.whole}

    def refusal(self, expected: str, cell: object) -> InputError:
        shown = quote(cell) if isinstance(cell, str | bool | float) else f"this {type(cell).__name__}"
        return InputError(f"{quote(self.name)} must be {expected}, not {shown}.", self.name)


class OrderedColumn(Column):
    ordered = True

    @property
    def blank_texts(self) -> frozenset[str]:
        """Folded texts that mean missing."""
        return NUMBER_MARKERS | set(map(fold, self.markers))

    def summary(self, known: Floats) -> dict[str, Any]:
        low, typical, high = float(known.min()), float(np.median(known)), float(known.max())
        return {"low": low, "high": high, "typical": typical, "whole": not (known % 1).any()}

    def limits(self, rows: int) -> tuple[float, float]:
        if self.low is None or self.high is None:
            return -math.inf, math.inf
        margin = self.margin(self.high - self.low or abs(self.high) or 1.0, rows)
        # Rounded outwards, or the edge of the warning would give away the most extreme row's value.
        step = 10.0 ** math.floor(math.log10(max(margin, 1e-300)))
        return (self.low - margin) // step * step, -((-self.high - margin) // step) * step

    def margin(self, span: float, rows: int) -> float:
        """How far beyond a range of `span` a value may lie. A few rows show little of the range."""
        return span * max(0.25, 10 / rows)


def is_blank(cell: Any) -> bool:
    """None, or one of pandas' blanks, known by name so that pandas is not needed."""
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")

"""What is known about the table that a column is in."""

from dataclasses import dataclass, field

from likewise.columns.base import DateOrder
from likewise.native.arrays import Floats, Ints


@dataclass
class Context:
    row_numbers: Ints
    decimal: str
    date_order: DateOrder | None
    notices: list[str] = field(default_factory=list)
    latest_year: int | None = None
    exact: set[str] = field(default_factory=set)  # column names, from --exact
    factors: dict[str, dict[str, float]] = field(default_factory=dict)  # by column and unit, from --unit
    fractions: set[str] = field(default_factory=set)  # columns that a workbook only displays as percentages
    targets: Floats | None = None
    has_classes: bool = False

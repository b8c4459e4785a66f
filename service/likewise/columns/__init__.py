"""Column types: how a cell is parsed, shown and described."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from likewise.columns.base import Column
from likewise.columns.category import Category
from likewise.columns.clock import Clock
from likewise.columns.date import Date
from likewise.columns.duration import Duration
from likewise.columns.number import Number
from likewise.columns.text import Text
from likewise.columns.vector import Vector

if TYPE_CHECKING:
    AnyColumn = Column
else:  # a manifest names each column's type by its `kind`
    AnyColumn = Annotated[
        Number | Date | Clock | Duration | Category | Text | Vector, Field(discriminator="kind")
    ]

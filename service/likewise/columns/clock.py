"""Times of day, held as hours since midnight."""

import math
import re
from datetime import time
from typing import Any, Literal

from likewise.columns.base import Conventions, OrderedColumn, Parser, is_blank
from likewise.columns.spelling import Label, fold

_CLOCK = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)? ?(?:([ap])\.?m\.?)?", re.ASCII)
_DOTTED = re.compile(r"^(\d\d)\.(\d\d)\.(\d\d)$")


class Clock(OrderedColumn):
    kind: Literal["time"] = "time"
    twelve_hour: bool = False  # the training file wrote AM and PM

    def parser(self, conventions: Conventions | None = None) -> Parser:
        markers = self.blank_texts

        def parse(cell: Any) -> float:
            if is_blank(cell) or (isinstance(cell, str | float) and fold(cell) in markers):
                return math.nan
            hours = read_clock(str(cell)) if isinstance(cell, str | time) else None
            if hours is None:
                raise self.refusal("a time of day, such as 21:30 or 9:30 PM", cell)
            return hours

        return parse

    def show(self, value: float) -> Label | None:
        if math.isnan(value):
            return None
        minutes, microseconds = divmod(round(min(max(value, 0), 24) * 3.6e9), 60_000_000)
        hour, minute = divmod(minutes, 60)
        rest = f":{microseconds / 1e6:09.6f}".rstrip("0").rstrip(".") if microseconds else ""
        if self.twelve_hour and hour < 24:
            return f"{hour % 12 or 12}:{minute:02}{rest} {'PM' if hour >= 12 else 'AM'}"
        return f"{hour:02}:{minute:02}{rest}"

    def brief(self, value: float) -> Label | None:
        return self.show(round(value * 60) / 60)

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "null"], "description": "A time of day, such as 21:30."}


def read_clock(text: str) -> float | None:
    """A time of day as hours; None if it is not one."""
    match = _CLOCK.fullmatch(_DOTTED.sub(r"\1:\2:\3", fold(text)))
    if not match or not (match[2] or match[4]) or (match[4] and int(match[1]) > 12):
        return None
    hour = int(match[1]) % 12 + 12 * (match[4] == "p") if match[4] else int(match[1])
    seconds = hour * 3600 + int(match[2] or 0) * 60 + float(match[3] or 0)
    return seconds / 3600 if seconds <= 86_400 else None

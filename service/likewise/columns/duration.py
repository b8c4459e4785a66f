"""Lengths of time, held as minutes."""

import math
import re
from datetime import timedelta
from typing import Any, Literal

import numpy as np

from likewise.columns.base import Conventions, OrderedColumn, Parser, is_blank
from likewise.columns.spelling import Label, fold

Style = Literal["units", "h:mm", "m:ss"]  # 2h 50m; or what 2:50 means

_UNITS = {"w(?:ee)?ks?|w": 604_800, "days?|d": 86_400, "h(?:ou)?rs?|h": 3600}
_UNITS |= {"min(?:ute)?s?|m": 60, "sec(?:ond)?s?|s": 1}
_DURATION = re.compile(
    r"(-?)p?"
    + "".join(
        rf"(?:{'t?' * (size < 86_400)}(\d{{1,12}}(?:\.\d+)?) ?(?:{names})\.?,? ?)?"
        for names, size in _UNITS.items()
    )
    + r"(?:\+?(\d{1,9}):([0-5]\d)(?::([0-5]\d))?(\.\d+)?)?",
    re.ASCII,
)


class Duration(OrderedColumn):
    kind: Literal["duration"] = "duration"
    style: Style = "units"  # of the training file

    def parser(self, conventions: Conventions | None = None) -> Parser:
        markers = self.blank_texts

        def parse(cell: Any) -> float:
            if isinstance(cell, np.timedelta64):
                cell = cell.astype("timedelta64[us]").item()
            if is_blank(cell) or (isinstance(cell, str | float) and fold(cell) in markers):
                return math.nan
            minutes = read_duration(str(cell), self.style) if isinstance(cell, str | timedelta) else None
            if minutes is None:
                raise self.refusal(f"a length of time, such as {self.show(170.5)}", cell)
            return minutes

        return parse

    def show(self, value: float) -> Label | None:
        return None if math.isnan(value) else write_duration(value, self.style)

    def brief(self, value: float) -> Label | None:
        return self.show(round(value) if abs(value) > 30 else round(value * 600) / 600)

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "null"], "description": "A length of time, such as 2h 50m or PT2H50M."}


def read_duration(text: str, style: Style = "units") -> float | None:
    """`2h 50m`, `2:50:00`, `1 day, 2:50:00` or ISO 8601 as minutes; None if it is none of them."""
    text = fold(text)
    match = _DURATION.fullmatch(text)
    if not match or not any(match.groups()[1:]) or re.match(r"-?p[^t]*m", text):  # P2M is two months
        return None
    sign, *amounts, first, second, third, fraction = match.groups()
    seconds = sum(float(amount or 0) * size for amount, size in zip(amounts, _UNITS.values(), strict=True))
    clock = 0.0
    if first:
        clock = int(first) * 60 + int(second)
        if third or not (fraction or style == "m:ss"):
            clock = clock * 60 + int(third or 0)
        clock += float(fraction or 0)
    if sign:  # Python and pandas write minus one hour as "-1 day, 23:00:00"
        return round(clock - seconds if seconds else -clock, 6) / 60
    return round(seconds + clock, 6) / 60


def write_duration(minutes: float, style: Style = "units") -> str:
    minute, microseconds = divmod(round(abs(minutes) * 6e7), 60_000_000)
    hour, minute = divmod(minute, 60)
    second = f"{microseconds / 1e6:09.6f}".rstrip("0").rstrip(".")
    if style == "units":
        parts = zip([*map(str, (*divmod(hour, 24), minute)), second.removeprefix("0")], "dhms", strict=True)
        text = " ".join(f"{amount}{unit}" for amount, unit in parts if float(amount)) or "0m"
    elif style == "m:ss" and not hour:
        text = f"{minute}:{second}"
    else:
        text = f"{hour}:{minute:02}" + f":{second}" * bool(microseconds or style == "m:ss")
    return f"-{text}" if minutes < 0 else text

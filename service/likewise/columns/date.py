"""Dates, with or without a time of day, held as days since 1970-01-01 in UTC."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, Literal

import numpy as np

from likewise.columns.base import Conventions, DateOrder, OrderedColumn, Parser, is_blank
from likewise.columns.spelling import Label, fold, text_of

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d[^Mm]*)?|(?:19|20)\d{6}(?:T\d.*)?")
_SHORT_HOUR = re.compile(r"^(\d{4}-\d\d-\d\d[T ])(?=\d:)")
DOTTED = re.compile(r"\s*\d\d?\.")
_WRITTEN_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:\2|, ) ?(\d{1,4})"
    r"(?:,? (\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?)?",
    re.ASCII,
)
_DATE_RESPELLINGS = [
    (re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "), ""),
    (re.compile(r"^(\d\d?)([a-z]{3})(\d{4})$"), r"\1 \2 \3"),
    (re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=[a-z]{3})\.(?= )"), ""),  # 3rd; Jan.
    (re.compile(r"^((?:19|20)\d\d)(?:[-/]|,? )([a-z]{3,9}|(?<=/)\d\d)$"), r"\1-\2-01"),
    (re.compile(r"^((?:19|20)\d\d)-(\d\d)$"), r"\1-\2-01"),  # a month is its first day
    (re.compile(r"^(\d\d(?=/)|[a-z]{3,9})(?:[-/]|,? )((?:19|20)\d\d)$"), r"\2-\1-01"),
]
SHORT_MONTH = re.compile(rf"({'|'.join(_MONTHS)})(?:-| ?')(\d\d)", re.IGNORECASE)  # Apr-20: a year, or a day?
_SERIAL = re.compile(r"\d{5}([.,]\d+)?", re.ASCII)
YEAR = re.compile(r"(?:19|20)\d\d")
# Spreadsheets put these two-digit years in the 1900s, and strptime in the 2000s.
_UNCLEAR_CENTURY = re.compile(r"(?:(?!\d{4})\w+[-/. ]+\w+[-/., ]+|[A-Za-z]+[- ']+)(?:[3-5]\d|6[0-8])\b(?!:)")


class Date(OrderedColumn):
    kind: Literal["date"] = "date"
    date_order: DateOrder | None = None  # of the training file
    latest_year: int | None = None  # that two digits can stand for
    serials: bool = False  # the training file had a spreadsheet's day numbers, such as 45322
    coarse: bool = False  # the training file had cells such as Apr-20 or 1992, each read as its first day

    def parser(self, conventions: Conventions | None = None) -> Parser:
        order = (conventions or Conventions()).date_order or self.date_order
        markers = self.blank_texts

        def parse(cell: Any) -> float:
            iso = (
                type(cell) is str and _ISO_DATE.fullmatch(cell) and not self.markers
            )  # most cells, in few steps
            if iso and (day := read_date(cell, "dmy")) and abs(day) < 719_000:
                return day
            if isinstance(cell, date | np.datetime64):
                cell = str(cell)
            elif isinstance(cell, float | np.number) or (type(cell) is int and abs(cell) < 1e9):  # 20240131
                cell = text_of(cell)
            if is_blank(cell) or (isinstance(cell, str) and fold(cell) in markers):
                return math.nan
            text = cell.strip() if isinstance(cell, str) else ""
            if self.serials and _SERIAL.fullmatch(text):
                return float(text.replace(",", ".")) - 25_569
            if not self.latest_year and unclear_century(text):
                raise self.refusal("a date with a four-digit year, since the century is unclear", cell)
            if not self.coarse and SHORT_MONTH.fullmatch(text):
                raise self.refusal("a date with a day, a month and a year", cell)
            days = readings(
                text + "-01" * (self.coarse and bool(YEAR.fullmatch(text))), order, self.latest_year
            )
            if not days and not conventions and DOTTED.match(text):
                days = readings(text, None, self.latest_year)
            if len(days) != 1 or not -719_000 < days[0] < 2_932_896.9:  # the years that can be shown
                clear = "a date whose day and month cannot be confused" if len(days) > 1 else "a date"
                spelling = {"dmy": " or 31/01/2024", "mdy": " or 01/31/2024", None: ""}[order]
                raise self.refusal(f"{clear}, such as 2024-01-31{spelling}", cell)
            return days[0]

        return parse

    def conventions(self, given: Conventions, texts: Callable[[], Sequence[str]]) -> Conventions:
        return given._replace(date_order=given.date_order or self.date_order or date_order_shown(texts()))

    def show(self, value: float) -> Label | None:
        if math.isnan(value):
            return None
        moment = _moment(value)
        return moment.date().isoformat() if self.whole and value % 1 == 0 else moment.isoformat()

    def brief(self, value: float) -> str:
        by_day = self.whole or (self.high or 0) - (self.low or 0) > 7
        moment = _moment(math.floor(value) if by_day else round(value * 1440) / 1440)
        return moment.isoformat(" ", "minutes").removesuffix(" 00:00")

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "null"], "description": "A date, or a date and time, in ISO 8601."}

    def margin(self, span: float, rows: int) -> float:
        """New cases come after the table, but not by many years."""
        return min(max(super().margin(span, rows), 366), 5 * 366)


def _moment(days: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(milliseconds=round(days * 86_400_000))


def date_order_shown(texts: Sequence[str]) -> DateOrder | None:
    """The order of day and month under which more of these cells are dates, if they differ."""
    texts = [text for text in texts if not text[:4].isdigit()]  # these read the same in both
    day_first, month_first = (
        sum(read_date(text, order) is not None for text in texts) for order in ("dmy", "mdy")
    )
    return None if day_first == month_first else "dmy" if day_first > month_first else "mdy"


def days_of(moment: date) -> float:
    """Days since 1970-01-01. A time without a zone counts as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY


def unclear_century(text: str) -> bool:
    return bool(_UNCLEAR_CENTURY.match(text.strip())) and bool(readings(text, None))


def readings(text: str, order: DateOrder | None, latest_year: int | None = None) -> list[float]:
    """Each day that the text could mean. Unless `order` says otherwise, 01.02.2024 has the day first."""
    plain = text[:4].isdigit() or DOTTED.match(text)
    orders: list[DateOrder] = [order] if order else ["dmy"] if plain else ["dmy", "mdy"]
    return [day for day in {read_date(text, each, latest_year) for each in orders} if day is not None]


def read_date(text: str, order: DateOrder, latest_year: int | None = None) -> float | None:
    """A date as days; None if it is not one. `order` settles spellings such as 01/02/2024."""
    text = text.strip()
    try:
        if _ISO_DATE.fullmatch(iso := text if text[12:13] != ":" else _SHORT_HOUR.sub(r"\g<1>0", text)):
            return days_of(datetime.fromisoformat(iso.removesuffix(" UTC")))
        text = text.lower()
        if month := SHORT_MONTH.fullmatch(text):
            text = f"1 {month[1]} {month[2]}"
        for pattern, respelling in _DATE_RESPELLINGS:
            text = pattern.sub(respelling, text)
        match = _WRITTEN_DATE.fullmatch(text)
        return days_of(_written_date(match, order, latest_year or 2068)) if match else None
    except (ValueError, OverflowError):
        return None


def _written_date(match: re.Match[str], order: DateOrder, latest_year: int) -> datetime:
    first, mark, second, third, hour, minute, seconds, half = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if len(year) not in (2, 4) or (mark == " " and (first + second).isdigit()):
        raise ValueError("not a date")
    full_year = int(year) if len(year) == 4 else latest_year - (latest_year - int(year)) % 100
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    if float(seconds or 0) >= 60:
        raise ValueError("not a time")
    moment = datetime(full_year, _MONTHS.get(month) or int(month), int(day), hours, int(minute or 0))
    return moment + timedelta(seconds=float(seconds or 0))

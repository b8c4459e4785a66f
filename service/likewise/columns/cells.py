"""What one cell means. Requests and files are both read by these rules."""

import math
import re
import unicodedata
from datetime import UTC, date, datetime, timedelta

from likewise.predict.manifest import Column, DateOrder, Label

LARGEST = 1e100
CATEGORY_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
NUMBER_MARKERS = CATEGORY_MARKERS | {
    *("none", "nil", "missing", "unknown", "n.a.", "nat", ".", "-", "--", "\u2013", "\u2014"),
    *("#value!", "#div/0!", "#num!", "#ref!", "#name?", "#null!"),
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_DECORATION = re.compile(r"^([+-]?)[$€£¥₹] ?| ?[$€£¥₹%]$")
_GAPS = " '\u2019\u00a0\u202f"
_NUMBER = {
    decimal: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{group}{_GAPS}]\d{{3}})+|(?:{group}\d\d)+{group}\d{{3}}))"
        rf"(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for decimal, group in [(".", ","), (",", r"\.")]
}
_TO_PLAIN = {".": str.maketrans("", "", "," + _GAPS), ",": str.maketrans(",", ".", "." + _GAPS)}
_TO_ASCII = {0x2212: "-"} | {0xFF00 + at: chr(0x20 + at) for at in range(1, 0x1A)}  # minus; full-width forms
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?")
_WRITTEN_DATE = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ]) ?(\d{1,2}|[a-z]{3,9})(?:\2|, ) ?(\d{1,4})"
    r"(?:,? (\d{1,2}):(\d\d)(?::(\d\d)(?:\.0+)?)? ?([ap]m)?)?",
    re.ASCII,
)
_DATE_RESPELLINGS = [
    (re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "), ""),
    (re.compile(r"^(\d\d?)([a-z]{3})(\d{4})$"), r"\1 \2 \3"),
    (re.compile(r"^((?:19|20)\d\d)-(\d\d)$"), r"\1-\2-01"),  # a month is its first day
    (re.compile(r"^(\d\d(?=/)|[a-z]{3,9})[-/ ]((?:19|20)\d\d)$"), r"\2-\1-01"),
]
# Spreadsheets put these two-digit years in the 1900s, and strptime in the 2000s.
UNCLEAR_CENTURY = re.compile(r"(?!\d{4})\w+[-/. ]+\w+[-/., ]+(?:[3-5]\d|6[0-8])\b(?!:)")


def text_of(label: object) -> str:
    """A label or category as text, spelt as in JSON."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float) and label.is_integer() and abs(label) < 1e16:
        return str(int(label))
    return str(label)


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.strip("\0").split()))


def fold(label: object) -> str:
    """The form in which spellings of one category or name are equal."""
    return tidy(text_of(label)).casefold()


def read_number(text: str, decimal: str = ".") -> float | None:
    """A number as people write it, such as `-$1,234.50` or `12%`; None if it is not one."""
    text = text.strip().translate(_TO_ASCII)
    if len(text) > 400:
        return None
    text = _DECORATION.sub(r"\1", text)
    if text[:1] == "(" and text[-1:] == ")":  # an accountant's negative
        text = "-" + _DECORATION.sub("", text[1:-1])
    elif text[-1:] == "-":
        text = "-" + text[:-1]
    return float(text.translate(_TO_PLAIN[decimal])) if _NUMBER[decimal].fullmatch(text) else None


def days_of(moment: date) -> float:
    """Days since 1970-01-01. A time without a zone counts as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY


def read_date(text: str, order: DateOrder) -> float | None:
    """A date as days; None if it is not one. `order` settles spellings such as 01/02/2024."""
    text = text.strip()
    try:
        if _ISO_DATE.fullmatch(text):
            return days_of(datetime.fromisoformat(text.removesuffix(" UTC")))
        text = text.lower()
        for pattern, respelling in _DATE_RESPELLINGS:
            text = pattern.sub(respelling, text)
        match = _WRITTEN_DATE.fullmatch(text)
        return days_of(_written_date(match, order)) if match else None
    except (ValueError, OverflowError):
        return None


def _written_date(match: re.Match[str], order: DateOrder) -> datetime:
    first, mark, second, third, hour, minute, seconds, half = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and second.isdigit() and mark != "."):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if len(year) not in (2, 4) or (mark == " " and (first + second).isdigit()):
        raise ValueError("not a date")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    return datetime(
        century + int(year),
        _MONTHS.get(month) or int(month),
        int(day),
        hours,
        int(minute or 0),
        int(seconds or 0),
    )


def shown_value(column: Column, value: float) -> Label | None:
    """An entry of a `values` array in the user's units; None if missing or an unseen category."""
    if math.isnan(value):
        return None
    if column.kind == "category":
        return column.categories[int(value)] if value < len(column.categories) else None
    if column.kind == "date":
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=round(value * 86_400_000))
        return moment.date().isoformat() if column.whole and value % 1 == 0 else moment.isoformat()
    return int(value) if column.whole and value % 1 == 0 and abs(value) < 2**53 else float(value)

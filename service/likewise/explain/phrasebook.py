"""Names, numbers, dates and sentences as a version's labels have them read."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.columns.date import Date
from likewise.columns.duration import Duration, write_duration
from likewise.columns.number import Number
from likewise.columns.spelling import Label, text_of
from likewise.explain.display_names import DisplayName, StoredLabels
from likewise.explain.sentences import DEFAULTS
from likewise.predict.manifest import Manifest

_LEADING_UNITS = {*"$€£¥₹₩₺₪₦₱", "US$", "R$"}
_DURATION_UNITS = {"d": "days", "h": "hours", "m": "minutes", "s": "seconds"}
_IRREGULAR = {"feet": "foot", "people": "person", "children": "child"}
_PLURAL = re.compile(r"(?<=[^aeiou])(ies)$|(?:(?<=[cs]h)|(?<=x)|(?<=ss))es$|(?<=\w{2}[^isu])s$")
_CAMEL_WORD = re.compile(r"[A-Z][a-z]+|[A-Z]+(?![a-z])|^[a-z]{2,}|\d+")


class Reading(NamedTuple):
    """How the values of a column, or of the target, are written."""

    name: str
    prefix: str
    suffix: str
    singular: str
    values: dict[str, str]
    scale: float  # 100 where 0.12 was written 12%
    grouped: bool  # years take no mark of thousands


def affixes(unit: str) -> tuple[str, str]:
    """What goes before a number of this unit, and what after."""
    unit = unit.strip()
    if unit in _LEADING_UNITS:
        return unit, ""
    return "", unit if unit in ("", "%", "°") else f" {unit}"


def capital(text: str) -> str:
    """Only a plain first word is capitalised: `pH` is a name, and stays as it is."""
    first = text.split(" ", 1)[0].replace("-", "")
    return text[0].upper() + text[1:] if first.isalpha() and first.islower() else text


def row_name(neighbor: Mapping[str, Any]) -> str:
    """The user's own id of a listed row, if it has one; else its number."""
    return text_of(neighbor["row"] if neighbor.get("id") is None else neighbor["id"])


def plain_name(name: str) -> str:
    """`monthly_charges`, `monthly.charges` and `MonthlyCharges` as words."""
    parts: list[str] = []
    for part in re.split(r"_+|(?<=[^\W\d]{2})\.(?=[^\W\d]{2})", name):
        words = _CAMEL_WORD.findall(part)
        parts += words if "".join(words) == part and any(len(word) > 3 for word in words[1:]) else [part]
    words = [word.lower() if word.istitle() and len(word) > 2 else word for word in parts if word]
    return " ".join(words) if words and " " not in name else name


def _english_singular(suffix: str) -> str:
    """Of ` years` or ` hours a week`. Symbols, such as ` m/s` and ` kbps`, stay."""
    for word in re.findall(r"(?<!\S)[a-z]*[aeiou][a-z]*(?!\S)", suffix.partition(" per ")[0]):
        if (one := _IRREGULAR.get(word) or _PLURAL.sub(lambda end: "y" * bool(end[1]), word)) != word:
            return suffix.replace(word, one, 1)
    return suffix


class Phrasebook:
    def __init__(self, manifest: Manifest, labels: StoredLabels) -> None:
        self.sentences = DEFAULTS | labels.sentences
        self._english = labels.notice.in_english
        self._marks = str.maketrans({".": self.say("decimal_mark"), ",": self.say("thousands_mark")})
        self._columns, self._target = manifest.columns, manifest.target
        self.columns = [
            self._reading(column.name, display, column)
            for column, display in zip(manifest.columns, labels.names, strict=True)
        ]
        self.target = self._reading(self._target.name, labels.target, self._target.numbers)
        self.places = {
            place.latitude: labels.place_names.get(place.name) or plain_name(place.name)
            for place in manifest.places
        }

    def _reading(self, name: str, display: DisplayName, column: Column | None) -> Reading:
        prefix, suffix, scale, years = display.prefix, display.suffix, 1, False
        if isinstance(column, Number):
            prefix, suffix = (prefix, suffix) if prefix or suffix else affixes(column.unit)
            scale = 100 if column.fraction and column.unit == suffix.strip() == "%" else 1
            years = column.whole and 1000 <= (column.low or 0) <= (column.high or 0) <= 2200
        return Reading(
            name=plain_name(name) if display.name == name and self._english else display.name,
            prefix=prefix,
            suffix=suffix,
            singular=display.singular or (_english_singular(suffix) if self._english and suffix else suffix),
            values=display.values,
            scale=scale,
            grouped=bool(prefix or suffix) or not years,
        )

    def say(self, key: str, **fields: object) -> str:
        return self.sentences[key].format_map(fields)

    def quoted(self, text: str) -> str:
        return self.say("quoted", text=text)

    def listed(self, items: Sequence[str]) -> str:
        first = self.say("list_separator").join(items[:-1])
        return self.say("and", first=first, last=items[-1]) if first else items[-1]

    def number(self, number: float, *, grouped: bool = True) -> str:
        digits = f"{number + 0.0:{',' * grouped}.12g}"
        if "e" in digits and 1e-6 <= abs(number) < 1e15:
            whole, point, rest = np.format_float_positional(
                abs(number), 12, fractional=False, trim="-"
            ).partition(".")
            digits = f"{'-' * (number < 0)}{int(whole):{',' * grouped}}{point}{rest}"
        return digits.translate(self._marks)

    def percent(self, share: float) -> str:
        if 0 < share < 0.005 or 0.995 <= share < 1 - 1e-9:
            return self.say(
                "under" if share < 0.5 else "over", percent=self.percent(0.01 if share < 0.5 else 0.99)
            )
        return self.say("percent", number=round(share * 100))

    def day(self, day: date) -> str:
        month = self.say("months").split(",")[day.month - 1].strip()
        return self.say(
            "date", day=day.day, month=month, year=day.year, dd=f"{day.day:02}", mm=f"{day.month:02}"
        )

    def label(self, reading: Reading, label: Label | None) -> str:
        """A category or a class."""
        text = text_of(label)
        return reading.values.get(text) or (self.say(text) if isinstance(label, bool) else text)

    def amount(self, number: float) -> str:
        """A value of a regression's target."""
        if isinstance(self._target.numbers, Duration) and not (self.target.prefix or self.target.suffix):
            return self._duration(write_duration(number / 60))
        return self._quantity(self.target, number)

    def cell(self, at: int, value: float) -> str:
        """A known entry of a `values` array."""
        column, reading = self._columns[at], self.columns[at]
        if column.numeric:
            return self._quantity(reading, value)
        shown = column.show(value)
        if isinstance(column, Date):
            moment = datetime.fromisoformat(str(shown))
            time = moment.time().isoformat("auto" if moment.second else "minutes")
            return (
                self.say("date_and_time", date=self.day(moment), time=time) if value % 1 else self.day(moment)
            )
        return self._duration(str(shown)) if isinstance(column, Duration) else self.label(reading, shown)

    def _quantity(self, reading: Reading, number: float) -> str:
        if reading.values and text_of(number) in reading.values:
            return reading.values[text_of(number)]
        size = abs(number) * reading.scale
        digits = self.number(size, grouped=reading.grouped)
        return (
            f"{'-' * (number < 0)}{reading.prefix}{digits}{reading.singular if size == 1 else reading.suffix}"
        )

    def _duration(self, text: str) -> str:
        def part(match: re.Match[str]) -> str:
            return self.say(_DURATION_UNITS[match[2]], number=self.number(float(match[1])))

        return re.sub(r"([\d.]+)([dhms])", part, text)

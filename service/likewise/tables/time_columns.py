"""Finding the columns that say when a row happened."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.columns.date import Date, read_date
from likewise.columns.number import read_number
from likewise.columns.spelling import text_of
from likewise.errors import OptionError, quote
from likewise.native.arrays import Floats
from likewise.tables.identifiers import words_of

_YEAR = re.compile(r"year|yr|yyyy|jahr|annee|année|ano|año|anno")
_MONTH = re.compile(r"month|mo|mon|mnth|mth|mm|monat|mois|mes|mese")
_QUARTER = re.compile(r"quarter|qtr")
_WEEK = re.compile(r"week|wk")
_DAY = re.compile(r"day|dd|dom|tag|jour|dia|día|giorno")
_TIME = re.compile(r".*(time|date|stamp).*|epoch|ts|dt|at|day|month|period|datum|fecha|ym|yyyymm(dd)?")
_EVENT = re.compile(r"sold|sales?|order(ed)?|purchased?|transaction|fiscal|report(ed)?|observed|survey|visit")
# These describe the row's subject. New cases bring old values of them as well as recent ones.
_ATTRIBUTE = re.compile(
    r".*birth.*|dob|yob|bday|born|geb(urt.*)?|naissance|nacimiento|nascita|.*built|build|bau.*|construct.*"
    r"|remod.*|renovat.*|founded|established|manufactur.*|model|vintage|expir.*|graduat.*"
)
_LIFETIME = 25 * 365  # days; dates that span more are birth dates, unless their name says otherwise
_EPOCH_SECONDS = (6e8, 2.6e9)  # 1989 to 2052
_KNOWN = 0.8  # the share of rows that must have a time

Cells = tuple[Column, Floats]


class Time(NamedTuple):
    columns: list[str]
    days: Floats  # since 1970, or any other rising number if the user named it; NaN where missing


def find_times(table: Sequence[Cells]) -> list[Time]:
    """The table's times, the latest first."""
    events = [each for each in table if not _has_word(each[0].name, _ATTRIBUTE)]
    found = [
        time
        for time in _times(events)
        if np.mean(~np.isnan(time.days)) >= _KNOWN and _span(time) > 0 and not _spans_a_lifetime(time)
    ]
    found.sort(key=lambda time: -np.nanmedian(time.days))
    # A date that mostly precedes the whole of another, as signing up precedes ordering, is an attribute.
    starts = [np.nanmin(time.days) for time in found if _span(time) > 90 and _named_as_event(time)]
    return [time for time in found if np.nanmedian(time.days) >= max(starts, default=-np.inf)]


def named_time(name: str, table: Sequence[Cells]) -> Time:
    """The time for `--time`: a year brings its month and day, and any number will do."""
    times = [time for time in _times(table) if name in time.columns]
    times += [Time([name], _numbers(each)) for each in table if each[0].name == name]
    if not times or np.isnan(times[0].days).all() or not _span(times[0]):
        raise OptionError(
            f"--time needs a column of dates or numbers that differ, which {quote(name)} is not."
        )
    return times[0]


def _times(table: Sequence[Cells]) -> Iterator[Time]:
    for cells in table:
        column = cells[0]
        if (days := _days(cells)) is not None:
            yield Time([column.name], days)
        elif _has_word(column.name, _YEAR) and (time := _from_parts(cells, table)):
            yield time


def _days(cells: Cells) -> Floats | None:
    """One column as days: dates, 2022-01, 20220101, 202201, or seconds (or their thousandths) since 1970."""
    column, values = cells
    if isinstance(column, Date):
        return values
    if column.categories and all(re.fullmatch(r"\d{4}[-/]\d\d?", text_of(c)) for c in column.categories):
        return _by_category(cells, [read_date(f"{c}{text_of(c)[4]}01", "dmy") for c in column.categories])
    numbers = _numbers(cells)
    if not (numbers[:1000] > 190_000).any() and not np.isnan(numbers[:1000]).all():
        return None
    known = numbers[numbers > 0]  # 0 and -1 stand for no time
    if not len(known):
        return None
    numbers, low, high = np.where(numbers > 0, numbers, np.nan), known.min(), known.max()
    whole = not (known % 1).any()
    for scale in (1, 100, 10**6, 10**8) if whole else ():  # up to months, days, minutes and seconds
        year, month, rest = numbers // (100 * scale), numbers // scale % 100, numbers % scale
        if _within(year, 1900, 2100) and _within(month, 1, 12) and _within(rest, 0, 0.32 * scale):
            return _calendar(year, month, rest * 100 / scale)
    for scale in (1, 10**3, 10**6, 10**9):
        if _EPOCH_SECONDS[0] < low / scale and high / scale < _EPOCH_SECONDS[1]:
            return numbers / scale / 86_400 if whole or _has_word(column.name, _TIME) else None
    return None


def _from_parts(year: Cells, table: Sequence[Cells]) -> Time | None:
    """A year with the month and day, the week or the quarter that are named like it."""
    name, years = year[0].name, _numbers(year)
    if _within(years, 0, 99):
        years = years + np.where(years < 69, 2000, 1900)
    elif not _within(years, 1800, 2200):
        return None

    def part(unit: re.Pattern[str], most: int) -> tuple[str, Floats] | None:
        for cells in table:
            alike = _has_word(cells[0].name, unit) and _stem(cells[0].name, unit) == _stem(name, _YEAR)
            if alike and _within(numbers := _numbers(cells), 0, most):
                return cells[0].name, numbers
        return None

    if month := part(_MONTH, 12):
        if day := part(_DAY, 31):
            return Time([name, month[0], day[0]], _calendar(years, month[1], day[1]))
        return Time([name, month[0]], _calendar(years, month[1], 1))
    for unit, most in ((_WEEK, 53), (_QUARTER, 4)):
        if within := part(unit, most):
            return Time([name, within[0]], _calendar(years, 1 + (within[1] - 1) * 12 / most, 1))
    # A year by itself is as often a car's or a film's as the row's.
    return Time([name], _calendar(years, 1, 1)) if _has_word(name, _EVENT) else None


def _calendar(year: Floats, month: Floats | int, day: Floats | int) -> Floats:
    """Roughly days since 1970, and in exactly the right order."""
    return (year - 1970 + (month - 1 + day / 32) / 12) * 365.25


def _numbers(cells: Cells) -> Floats:
    """Categories count as the numbers, or the months, that they spell."""
    column, values = cells
    if column.ordered:
        return values
    texts = [text_of(category) for category in column.categories]
    if texts and read_number(texts[0], ".") is not None:
        return _by_category(cells, [read_number(text, ".") for text in texts])
    days = [read_date(f"15 {text} 1970", "dmy") for text in texts[:24]]
    return _by_category(cells, [None if day is None else day // 30.5 + 1 for day in days])


def _by_category(cells: Cells, numbers: Sequence[float | None]) -> Floats:
    lookup = np.array([*numbers, None], np.float64)
    return lookup[np.fmin(cells[1], len(numbers)).astype(np.int64)]


def _within(numbers: Floats, low: float, high: float) -> bool:
    known = numbers[~np.isnan(numbers)]
    return bool(len(known) and low <= known.min() and known.max() <= high)


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, words_of(name)))


def _stem(name: str, unit: re.Pattern[str]) -> set[str]:
    """What Year_Sold shares with Mo_Sold, and arrival_year with arrival_day_of_month."""
    filler = ("of", "the", "number", "num", "no", "name", *(("month",) if unit is _DAY else ()))
    return {word for word in words_of(name) if not unit.fullmatch(word) and word not in filler}


def _span(time: Time) -> float:
    return float(np.nanmax(time.days) - np.nanmin(time.days))


def _named_as_event(time: Time) -> bool:
    name = time.columns[0]
    bare = all(_TIME.fullmatch(word) or _YEAR.fullmatch(word) for word in words_of(name))
    return bare or _has_word(name, _EVENT)


def _spans_a_lifetime(time: Time) -> bool:
    return _span(time) > _LIFETIME and not _named_as_event(time)

"""Telling whether a column holds dates, times of day or durations, and how it writes them."""

import re

import polars as pl

from likewise.columns.base import Column
from likewise.columns.clock import Clock, read_clock
from likewise.columns.date import DOTTED, SHORT_MONTH, YEAR, Date, date_order_shown, readings, unclear_century
from likewise.columns.duration import Duration, Style, read_duration
from likewise.columns.number import read_quantity
from likewise.columns.units import unit_key
from likewise.errors import TableError, quote
from likewise.tables.context import Context
from likewise.tables.identifiers import words_of

_ELAPSED = re.compile(r"duration|elapsed|length|runtime|pace|lap|dauer|durée|duración")
_DATED = re.compile(r"(birth|start|end)?date|.*datum|fecha|dob|born|joined|created|hired|opened")
_IN_SECONDS = re.compile(r"sec(ond)?s?|mmss|ss|pace|lap|song|track")


def compact_dates(numbers: pl.Series) -> bool:
    """Whether these numbers are all dates such as 20240131."""
    if any(number is not None and number < 19_000_101 for number in numbers.head(5).to_list()):
        return False
    known = numbers.drop_nulls().cast(pl.Float64).drop_nans().unique()
    if len(known) < 3 or not (known.is_between(19_000_101, 20_991_231) & (known % 1 == 0)).all():
        return False
    return not known.cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False).has_nulls()


def serial_dates(name: str, numbers: pl.Series) -> bool:
    """Whether these are a spreadsheet's day numbers, from 1954 to 2064, under a name that says so."""
    words = words_of(name)
    if "to" in words or not (_DATED.fullmatch(words[-1]) or words[0] == "date"):  # not "sales to date"
        return False
    known = numbers.drop_nulls().cast(pl.Float64).drop_nans()
    return len(known) > 0 and known.is_between(20_000, 60_000).all()


def clock_or_duration(column: Column, texts: list[str]) -> tuple[Column, list[str]]:
    """The type that reads more of the texts, and those that it reads."""
    clocks = [text for text in texts if read_clock(text) is not None]
    if sum("." in text and bool(readings(text, None)) for text in clocks) > len(clocks) / 2:  # 10.03.04
        clocks = []
    lengths = [text for text in texts if read_duration(text) is not None]
    words = words_of(column.name)
    if clocks and len(clocks) >= len(lengths) and not (lengths and any(map(_ELAPSED.fullmatch, words))):
        twelve_hour = 2 * sum("m" in text.lower() for text in clocks) > len(clocks)
        return Clock(name=column.name, markers=column.markers, twelve_hour=twelve_hour), clocks
    # With one unit throughout, as in 90 min, they are numbers. So are the magnitudes of 5M and 19M.
    units = {each and unit_key(each.unit) for each in map(read_quantity, lengths)}
    if len(units) == 1 and None not in units:
        lengths = []
    # 2S and 4D are codes, and 3m beside days and weeks alone may be months.
    if all(re.fullmatch(r"\d+[A-Z]", text) for text in lengths) or (
        "m" in units and units <= {"m", "d", "w"}
    ):
        lengths = []
    parts = [text.count(":") for text in lengths if not re.search("[A-Za-z]", text)]
    style: Style = "units" if 2 * len(parts) <= len(lengths) else "h:mm"
    seconds = 2 in parts or any("." in text for text in lengths) or any(map(_IN_SECONDS.fullmatch, words))
    if style == "h:mm" and 1 in parts and seconds:
        style = "m:ss"
    return Duration(name=column.name, markers=column.markers, style=style), lengths


def date_type(column: Column, series: pl.Series, dates: list[str], context: Context) -> Date:
    """`dates` are some of the series' texts. Raises TableError if they can be read in two ways."""
    distinct = series.drop_nulls().unique().to_list()
    order = context.date_order or date_order_shown(distinct)

    def unclear(text: str, how: str) -> TableError:
        row = context.row_numbers[series.index_of(text) or 0]
        return TableError(f"Row {row}: the date {quote(text)} in {quote(series.name)} {how}")

    for text in dates if not order else ():
        if readings(text, "dmy") != readings(text, "mdy") and not DOTTED.match(text):
            settle = "Say which with --date-order dmy or --date-order mdy"
            raise unclear(text, f"could have the day or the month first. {settle}.")
    months = [match for text in dates if (match := SHORT_MONTH.fullmatch(text.strip()))]
    if not context.latest_year:
        settle = "--latest-year, such as 2030, gives the last year that two digits can stand for"
        for text in filter(unclear_century, dates):
            raise unclear(text, f"needs a four-digit year, since its century is unclear. Or else {settle}.")
        if months and not _are_years([int(match[2]) for match in months]):
            how = f"could end in a day or a year. If a year, {settle}; if a day, give --categorical."
            raise unclear(months[0][0], how)
    coarse = bool(months) or any(map(YEAR.fullmatch, distinct))
    written = {"date_order": order, "latest_year": context.latest_year, "coarse": coarse}
    return Date(name=column.name, markers=column.markers).model_copy(update=written)


def _are_years(numbers: list[int]) -> bool:
    """Many different days would spread over the month."""
    low, high = min(numbers), max(numbers)
    return low == 0 or high > 31 or (len(numbers) >= 24 and high - low < 20)

"""What a column of a training table is: numbers, dates, categories, or nothing to learn from."""

import re

import numpy as np
import polars as pl

from likewise.columns.base import Column, Conventions
from likewise.columns.category import Category
from likewise.columns.date import Date, readings
from likewise.columns.duration import Duration
from likewise.columns.number import Number, read_quantity
from likewise.columns.spelling import fold
from likewise.columns.units import is_currency
from likewise.errors import InputError, TableError, quote
from likewise.native.arrays import Floats
from likewise.tables.categories import holds_codes, present_texts, tally, with_categories
from likewise.tables.context import Context
from likewise.tables.identifiers import number_identifier, text_identifier
from likewise.tables.quantities import FEW, number_type
from likewise.tables.temporal import clock_or_duration, compact_dates, date_type, serial_dates
from likewise.tables.values import as_text, column_values, plain_numbers

Kind = type[Number] | type[Category]

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_SAMPLE = 5000  # distinct cells that are enough to tell a column's kind


class LeftOut(Exception):
    """The column is of no use to the model; the message says why."""


def read_column(
    series: pl.Series, context: Context, *, markers: list[str], kind: Kind | None, keep: bool, first: bool
) -> tuple[Column, Floats]:
    """Describe a column and give its values. `kind` is the user's, if they gave one. Raises LeftOut."""
    column: Column = (kind or Category)(name=series.name, markers=markers)
    if _PANDAS_INDEX.fullmatch(series.name) and not keep:
        raise LeftOut("the index of a pandas frame")
    if kind is not Category:
        column = guess_kind(column, series, context, keep=keep)
    if isinstance(column, Category):
        column = _with_categories(column, series, context, keep=keep)
    try:
        values = column_values(column, series, context.row_numbers, Conventions(context.decimal))
    except InputError as error:
        raise TableError(f"{error} If the column holds categories, name it with --categorical.") from None
    known = values[~np.isnan(values)]
    if not len(known):
        raise LeftOut("empty in every row")
    if kind is None and column.numeric and len(known) < len(values) and (known == 1).all():
        return read_column(series, context, markers=markers, kind=Category, keep=keep, first=first)
    # A blank beside one category is a second state, such as ticked and not ticked.
    if known.min() == known.max() and (column.ordered or len(known) == len(values)) and not keep:
        raise LeftOut("the same in every row")
    if column.numeric and not keep and (why := number_identifier(column.name, known, first_column=first)):
        raise LeftOut(why)
    return column.fitted(values), values


def guess_kind(column: Column, series: pl.Series, context: Context, *, keep: bool) -> Column:
    """`column` is the answer if no other type fits. It is a Number if the user declared one."""
    name, declared = column.name, column.numeric
    as_number = Number(name=name, markers=column.markers, decimal=context.decimal)
    if series.dtype == pl.Duration:
        return Duration(name=name, markers=column.markers)
    if series.dtype.is_numeric():
        return _date_or_number(as_number, series, declared=declared)
    if series.dtype.is_nested():
        raise LeftOut("lists or nested records")
    markers = as_number.blank_texts
    series = as_text(series)
    cast = plain_numbers(series, context.decimal)
    plain = cast.drop_nulls()
    distinct, counts = tally(series.filter(cast.is_null()))
    sample = zip(distinct.head(_SAMPLE), counts, strict=False)
    rest = {text: count for text, count in sample if fold(text) not in markers}
    if not rest and not len(plain):
        return column
    if not declared and holds_codes(series, cast):
        if not rest and (plain.n_unique() > FEW or (plain % 1 > 0).any()):
            example = quote(series.filter(cast.is_not_null()).sort()[0])
            context.notices.append(
                f"{quote(name)} has values such as {example}: read as codes; see --numeric."
            )
        return column
    if not rest:
        return _date_or_number(as_number, plain, declared=declared)
    total, different = len(plain) + sum(rest.values()), plain.n_unique() + len(rest)

    def fit(texts: list[str], *, with_plain: bool = False, strictly: bool = False) -> bool:
        fitting = sum(rest[text] for text in texts) + with_plain * len(plain)
        kinds = len(texts) + with_plain * plain.n_unique()
        if strictly and kinds <= FEW:  # such as "2 years" beside "10+ years", which do well as categories
            return fitting == total
        return _mostly(fitting, total, kinds, different - kinds)

    timed, times = clock_or_duration(column, list(rest))
    if fit(times, strictly=True):
        return timed
    number, written = number_type(as_number, rest, plain, context, declared=declared)
    worded = number.unit not in ("", "%") and not is_currency(number.unit)
    if declared or fit(written, with_plain=True, strictly=worded):
        return number
    other_mark = "," if context.decimal == "." else "."
    foreign = [text for text in rest if read_quantity(text, other_mark)]
    unread = [text for text in foreign if not read_quantity(text, context.decimal)]
    if unread and len(foreign) > FEW and len(plain) + sum(rest[text] for text in foreign) >= 0.9 * total:
        raise TableError(
            f"{quote(name)} has numbers such as {quote(unread[0])}, but the table's decimal mark is "
            f"{quote(context.decimal)}. Give --decimal, or name the column with --categorical or --drop."
        )
    if fit(dates := [text for text in rest if readings(text, "dmy") or readings(text, "mdy")]):
        return date_type(column, series, dates, context)
    numbers = len(plain) + sum(rest[text] for text in written)
    if total > numbers > total / 2 and not keep and plain.n_unique() <= total / 2:
        example = min(rest.keys() - set(written))
        context.notices.append(
            f"{quote(name)} mixes numbers with text such as {quote(example)}: read as categories. "
            f"If that means missing, give --na {quote(f'{name}={example}')}."
        )
    return column


def _date_or_number(column: Number, numbers: pl.Series, *, declared: bool) -> Column:
    if column.markers:
        numbers = numbers.filter(~numbers.cast(pl.Float64).is_in(column.blank_numbers))
    if declared or not ((serials := serial_dates(column.name, numbers)) or compact_dates(numbers)):
        return column
    return Date(name=column.name, markers=column.markers, serials=serials)


def _with_categories(column: Category, series: pl.Series, context: Context, *, keep: bool) -> Column:
    column = column.model_copy(update={"exact": column.name in context.exact})
    distinct, counts = present_texts(column, series)
    if len(distinct) and not keep and (why := text_identifier(column.name, distinct, int(counts.sum()))):
        raise LeftOut(why)
    return with_categories(column, series, dict(zip(distinct, counts, strict=True)), context)


def _mostly(fitting: int, total: int, distinct_fitting: int, distinct_others: int) -> bool:
    """Whether the cells that do not fit are slips, rather than categories beside numeric-looking ones."""
    others = total - fitting
    if fitting <= others:
        return False
    few = others <= max(1, total // 100) or (others == distinct_others and others <= total // 5)
    return few or (distinct_fitting > FEW and (distinct_others <= 5 or others <= total // 6))

"""What a column of a training table is: numbers, dates, categories, or nothing to learn from."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from likewise.columns.base import CATEGORY_MARKERS, Column, Conventions, DateOrder
from likewise.columns.category import Category
from likewise.columns.date import Date, date_order_shown, read_date
from likewise.columns.number import Number, read_number
from likewise.columns.spelling import Label, fold, tidy
from likewise.errors import InputError, TableError, quote
from likewise.native.arrays import Floats, Ints
from likewise.tables.identifiers import number_identifier, text_identifier
from likewise.tables.values import as_text, column_values, plain_numbers

Kind = type[Number] | type[Category]

_WITH_UNIT = re.compile(r"([A-Z]{3}) [\d.,-]+|[\d.,-]+ ?([^\W\d][\w/]{0,7}|°[CF]?)")
_SAMPLE = 5000  # distinct cells that are enough to tell a column's kind


class LeftOut(Exception):
    """The column is of no use to the model; the message says why."""


@dataclass
class Context:
    """What is known about the table that a column is in."""

    row_numbers: Ints
    decimal: str
    date_order: DateOrder | None
    notices: list[str] = field(default_factory=list)


def read_column(
    series: pl.Series, context: Context, *, markers: list[str], kind: Kind | None, keep: bool, first: bool
) -> tuple[Column, Floats]:
    """Describe a column and give its values. `kind` is the user's, if they gave one. Raises LeftOut."""
    column: Column = (kind or Category)(name=series.name, markers=markers)
    if kind is None:
        column = _guess_kind(column, series, context, keep=keep)
    if not column.ordered:
        column = _with_categories(column, series, context, keep=keep)
    try:
        values = column_values(column, series, context.row_numbers, Conventions(context.decimal))
    except InputError as error:
        raise TableError(f"{error} If the column holds categories, name it with --categorical.") from None
    known = values[~np.isnan(values)]
    if not len(known):
        raise LeftOut("empty in every row")
    if markers and len(known) == len(values):
        context.notices.append(f"No cell of {quote(column.name)} matches its --na value.")
    if kind is None and column.numeric and len(known) < len(values) and (known == 1).all():
        return read_column(series, context, markers=markers, kind=Category, keep=keep, first=first)
    # A blank beside one category is a second state, such as ticked and not ticked.
    if known.min() == known.max() and (column.ordered or len(known) == len(values)) and not keep:
        raise LeftOut("the same in every row")
    if column.numeric and not keep and (why := number_identifier(column.name, known, first_column=first)):
        raise LeftOut(why)
    return column.fitted(values), values


def tally(series: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's distinct texts in order of appearance, and how often each occurs."""
    texts = as_text(series).drop_nulls()
    return texts.unique(maintain_order=True), texts.unique_counts()


def holds_codes(texts: pl.Series, numbers: pl.Series, few: int = 12) -> bool:
    """Whether these are codes such as 00501, whose leading zeros count.

    Fractions, hours such as 07, and one padded cell among numbers of any width are not.
    """
    padded = texts.filter(texts.str.contains(r"^\s*0\d+\s*$")).str.strip_chars().str.len_bytes()
    if not len(padded) or (numbers % 1 > 0).any():
        return False
    widths = texts.str.strip_chars().str.len_bytes()
    usual = len(padded) >= 0.05 * numbers.count() or (widths == padded[0]).sum() >= 0.9 * numbers.count()
    return numbers.n_unique() <= few or (usual and bool((padded > 2).any()))


def spellings(counts: dict[str, int]) -> dict[str, str]:
    """For each text, the commonest spelling of its category."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        groups[fold(text)][tidy(text)] += count
    if all(len(key) == 1 for key in groups) and sum(len(group) > 1 for group in groups.values()) >= 10:
        return {text: tidy(text) for text in counts}  # an alphabet, in which case is the point
    commonest = {key: group.most_common(1)[0][0] for key, group in groups.items()}
    return {text: commonest[fold(text)] for text in counts}


def _guess_kind(column: Column, series: pl.Series, context: Context, *, keep: bool) -> Column:
    as_number = Number(name=column.name, markers=column.markers)
    if series.dtype.is_numeric():
        return as_number
    if series.dtype.is_nested():
        raise LeftOut("lists or nested records")
    markers = as_number.blank_texts
    series = as_text(series)
    cast = plain_numbers(series, context.decimal)
    plain, others = cast.drop_nulls(), series.filter(cast.is_null())
    distinct, counts = tally(others)
    sample = zip(distinct.head(_SAMPLE), counts, strict=False)
    rest = {text: count for text, count in sample if fold(text) not in markers}
    if not rest and not len(plain):
        return column
    if holds_codes(series, plain):
        if not rest and plain.n_unique() > 12:
            context.notices.append(
                f"{quote(column.name)} has leading zeros, so it is read as codes; see --numeric."
            )
        return column
    written = [text for text in rest if read_number(text, context.decimal) is not None]
    numbers = len(plain) + sum(rest[text] for text in written)
    total = len(plain) + sum(rest.values())
    if _mostly(numbers, total, plain.n_unique() + len(written), len(rest) - len(written)):
        return as_number
    units = [match[1] or match[2] for text in rest if (match := _WITH_UNIT.fullmatch(text.strip()))]
    if len(units) > 12 and len(units) >= len(rest) - 3 and len(set(units)) == 1:
        return as_number.model_copy(update={"unit": units[0]})
    other_mark = "," if context.decimal == "." else "."
    foreign = [text for text in rest if read_number(text, other_mark) is not None]
    if len(foreign) > 12 and len(plain) + sum(rest[text] for text in foreign) >= 0.9 * total:
        raise TableError(
            f"{quote(column.name)} has numbers such as {quote(foreign[0])}, but the table's decimal mark is "
            f"{quote(context.decimal)}. Give --decimal, or name the column with --categorical or --drop."
        )
    order = context.date_order or date_order_shown(distinct.to_list() if len(plain) < total / 2 else [])
    dates = [text for text in rest if (read_date(text, "dmy") or read_date(text, "mdy")) is not None]
    dated = sum(rest[text] for text in dates)
    if _mostly(dated, total, len(dates), len(rest) - len(dates) + plain.n_unique()):
        if not order:
            _refuse_unclear_dates(series, dates, context)
        return Date(name=column.name, markers=column.markers, date_order=order)
    if 2 * numbers > total and not keep and plain.n_unique() <= total / 2:
        example = quote(next(text for text in rest if text not in set(written)))
        context.notices.append(
            f"{quote(column.name)} mixes numbers with text such as {example}: read as categories."
        )
    return column


def _mostly(fitting: int, total: int, distinct_fitting: int, distinct_others: int) -> bool:
    """Whether the cells that do not fit are slips, rather than categories beside numeric-looking ones."""
    others = total - fitting
    if fitting <= others:
        return False
    few = others <= max(1, total // 100) or (others == distinct_others and others <= total // 5)
    return few or (distinct_fitting > 12 and (distinct_others <= 5 or others <= total // 6))


def _refuse_unclear_dates(series: pl.Series, dates: list[str], context: Context) -> None:
    for text in dates:
        if read_date(text, "dmy") != read_date(text, "mdy"):
            row = context.row_numbers[series.index_of(text) or 0]
            raise TableError(
                f"Row {row}: the date {quote(text)} in {quote(series.name)} could have the day or the month "
                "first. Say which with --date-order dmy or --date-order mdy."
            )


def _with_categories(column: Column, series: pl.Series, context: Context, *, keep: bool) -> Column:
    distinct, counts = tally(series)
    markers = CATEGORY_MARKERS | set(map(fold, column.markers))
    if len(distinct) > 2 and all(re.fullmatch(r"\s*([A-Z]{2,5})?\s*", text) for text in distinct):
        markers -= {"na"} - set(map(fold, column.markers))  # beside EU and APAC, NA is a place
    present = ~distinct.str.strip_chars().str.to_lowercase().is_in(list(markers))
    distinct, counts = distinct.filter(present), counts.filter(present)
    if len(distinct) and not keep and (why := text_identifier(column.name, distinct, int(counts.sum()))):
        raise LeftOut(why)
    names = sorted(set(spellings(dict(zip(distinct, counts, strict=True))).values()))
    categories: list[Label] = [*names]
    if {name.lower() for name in names} <= {"true", "false"}:
        categories = [*sorted(name.lower() == "true" for name in names)]
    return column.model_copy(update={"categories": categories})

"""The column to predict: classes or a number, with labels that keep their type."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from likewise.columns.base import NUMBER_MARKERS, Conventions, Parser
from likewise.columns.duration import Duration
from likewise.columns.number import Number, read_number
from likewise.columns.spelling import Label, fold, text_of, tidy
from likewise.columns.target import Target, Task
from likewise.errors import InputError, TableError, quote
from likewise.native.arrays import Floats, Ints
from likewise.tables.categories import holds_codes, spellings, tally
from likewise.tables.context import Context
from likewise.tables.quantities import number_type
from likewise.tables.temporal import clock_or_duration
from likewise.tables.values import as_text, column_values, plain_numbers

MOST_WHOLE_CLASSES = 20
MOST_CLASSES = 1000


def read_target(
    series: pl.Series, context: Context, task: Task | None, markers: list[str], *, typed: bool
) -> tuple[Target, Floats]:
    """The target and each row's entry in `targets`; NaN where a row has no label."""
    if task != "classification" and (lengths := _duration_reader(series, markers, task)):
        context.notices.append(f"{quote(series.name)} holds durations, and is predicted in seconds.")
        seconds = _numbers(lengths, series, context.row_numbers, context.decimal)
        return Target(name=series.name, task="regression", markers=markers, numbers=lengths), seconds
    reader = _number_reader(series, context, markers, task, typed=typed)
    written = reader if reader and (reader.unit or reader.fraction or reader.abbreviated) else None
    if reader:
        numbers = _numbers(reader, series, context.row_numbers, context.decimal)
        distinct = np.unique(numbers[~np.isnan(numbers)])
        whole = not ((distinct % 1).any() or (np.abs(distinct) > 2**53).any())
        # Scattered numbers that never repeat are amounts, and as classes each would be one person's.
        amounts = 8 <= len(distinct) == np.isfinite(numbers).sum() < np.ptp(distinct) / 10
        amounts |= reader.abbreviated
        few_whole = whole and len(distinct) <= MOST_WHOLE_CLASSES and not amounts
        if task == "regression" or (task is None and not few_whole):
            return Target(name=series.name, task="regression", markers=markers, numbers=written), numbers
        classes: list[Label] = [int(x) if whole else float(x) for x in distinct]
        targets = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
    else:
        blanks = {"", *map(fold, markers)}
        counts = {text: count for text, count in zip(*tally(series), strict=True) if fold(text) not in blanks}
        names = sorted(set(spellings(counts).values()))
        classes = [*names]
        written_as_text = typed and series.dtype == pl.String
        if {name.lower() for name in names} == {"true", "false"} and not written_as_text:
            classes = [False, True]
        targets = _class_positions(series, classes, blanks, unknown=math.nan)
    if len(classes) > MOST_CLASSES:
        raise TableError(
            f"{quote(series.name)} has {len(classes):,} different labels; the limit is {MOST_CLASSES:,}. "
            "Check --target, or give --task regression if it holds numbers."
        )
    return Target(
        name=series.name, task="classification", classes=classes, markers=markers, numbers=written
    ), targets


def known_targets(series: pl.Series, target: Target, row_numbers: Ints, decimal: str) -> Floats:
    """Labels of a file to be scored: NaN if missing, one past the last class if never seen."""
    reader = target.numbers or Number(name=series.name, markers=target.markers, unit_unknown=True)
    if target.task == "regression":
        return _numbers(reader, series, row_numbers, decimal)
    blanks = {""} if isinstance(target.classes[0], str) else set(NUMBER_MARKERS)
    blanks |= set(map(fold, target.markers))
    parse = None if isinstance(target.classes[0], str | bool) else reader.parser(Conventions(decimal))
    return _class_positions(series, target.classes, blanks, unknown=float(len(target.classes)), parse=parse)


def _duration_reader(series: pl.Series, markers: list[str], task: Task | None) -> Duration | None:
    column = Duration(name=series.name, markers=markers)
    if series.dtype != pl.String:
        return column if series.dtype == pl.Duration else None
    sample = series.head(1000).drop_nulls().unique()
    texts = [text for text in sample if fold(text) not in column.blank_texts]
    found, read = clock_or_duration(column, texts)
    many = task == "regression" or len(texts) > MOST_WHOLE_CLASSES
    return found if isinstance(found, Duration) and many and 0 < len(read) == len(texts) else None


def _number_reader(
    series: pl.Series, context: Context, markers: list[str], task: Task | None, *, typed: bool
) -> Number | None:
    """The type that reads the labels, if they are numbers."""
    column, declared = Number(name=series.name, markers=markers), task == "regression"
    if series.dtype.is_integer() and not declared and series.n_unique() <= MOST_WHOLE_CLASSES:
        return None if (series.cast(pl.Float64).abs() >= 2**53).any() else column
    if series.dtype.is_numeric():
        return column
    texts = as_text(series)
    cast = plain_numbers(texts, context.decimal)
    few = texts.n_unique() <= MOST_WHOLE_CLASSES
    repeated = few or (texts.n_unique() <= len(texts) / 5 and not (cast % 1 > 0).any())
    # A typed table itself says that its labels are text.
    if not declared and ((typed and repeated) or holds_codes(texts, cast, few=MOST_WHOLE_CLASSES)):
        return None
    counted = zip(*tally(texts.filter(cast.is_null())), strict=True)
    rest = {text: count for text, count in counted if fold(text) not in column.blank_texts}
    if not declared and few and not all(map(_is_amount, rest)):  # such as "6 months", which names a class
        read = [text for text in rest if _is_amount(text)]
    else:
        column, read = number_type(column, rest, cast.drop_nulls(), context, declared=declared)
    words, numbers = len(rest) - len(read), cast.drop_nulls().n_unique() + len(read)
    # Among many different numbers, a few words are slips, which reading the column then names.
    lone_slip = words == 1 and len(texts) >= 50 and sum(rest.values()) == 1
    slips = task is None and (lone_slip or numbers > max(MOST_WHOLE_CLASSES, 4 * words))
    return column if declared or (numbers > 0 and (not words or slips)) else None


def _is_amount(text: str) -> bool:
    return any(read_number(text, decimal) is not None for decimal in ".,")


def _numbers(reader: Number | Duration, series: pl.Series, row_numbers: Ints, decimal: str) -> Floats:
    try:
        values = column_values(reader, series, row_numbers, Conventions(decimal))
        return values if reader.numeric else (values * 60).round(6)
    except InputError as error:
        raise TableError(str(error)) from None


def _class_positions(
    series: pl.Series,
    classes: Sequence[Label],
    blanks: set[str],
    *,
    unknown: float,
    parse: Parser | None = None,
) -> Floats:
    exact = {text_of(label): float(position) for position, label in enumerate(classes)}
    folded = {fold(text): position for text, position in exact.items()} | dict.fromkeys(blanks, math.nan)

    def position_of(text: str) -> float:
        key = tidy(text)
        with suppress(InputError):
            key = text_of(parse(text)) if parse else key
        return exact.get(key, folded.get(fold(key), unknown))

    texts = as_text(series).fill_null("")
    positions = {text: position_of(text) for text in texts.unique()}
    return texts.replace_strict(positions, return_dtype=pl.Float64).to_numpy().astype(np.float64)

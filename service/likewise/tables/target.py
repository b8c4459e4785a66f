"""The column to predict: classes or a number, with labels that keep their type."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from likewise.columns.base import NUMBER_MARKERS, Conventions
from likewise.columns.number import Number, read_number
from likewise.columns.spelling import Label, fold, text_of, tidy
from likewise.columns.target import Target, Task
from likewise.errors import InputError, TableError, quote
from likewise.native.arrays import Floats, Ints
from likewise.tables.sources.base import Source
from likewise.tables.type_inference import holds_codes, spellings, tally
from likewise.tables.values import as_text, column_values, plain_numbers

MOST_WHOLE_CLASSES = 20
MOST_CLASSES = 1000


def read_target(
    series: pl.Series, source: Source, task: Task | None, markers: list[str]
) -> tuple[Target, Floats]:
    """The target and each row's entry in `targets`; NaN where a row has no label."""
    rows = np.arange(len(series)) + 1
    if task == "regression" or _holds_numbers(series, source, markers, task):
        numbers = _numbers(series, rows, source.decimal, markers)
        distinct = np.unique(numbers[~np.isnan(numbers)])
        whole = not ((distinct % 1).any() or (np.abs(distinct) > 2**53).any())
        # Scattered numbers that never repeat are amounts, and as classes each would be one person's.
        amounts = 8 <= len(distinct) == np.isfinite(numbers).sum() < np.ptp(distinct) / 10
        few_whole = whole and len(distinct) <= MOST_WHOLE_CLASSES and not amounts
        if task == "regression" or (task is None and not few_whole):
            return Target(name=series.name, task="regression", markers=markers), numbers
        classes: list[Label] = [int(x) if whole else float(x) for x in distinct]
        targets = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
    else:
        blanks = {"", *map(fold, markers)}
        counts = {text: count for text, count in zip(*tally(series), strict=True) if fold(text) not in blanks}
        names = sorted(set(spellings(counts).values()))
        classes = [*names]
        written_as_text = source.typed and series.dtype == pl.String
        if {name.lower() for name in names} == {"true", "false"} and not written_as_text:
            classes = [False, True]
        targets = _class_positions(series, classes, source.decimal, blanks, unknown=math.nan)
    if len(classes) > MOST_CLASSES:
        raise TableError(
            f"{quote(series.name)} has {len(classes):,} different labels; the limit is {MOST_CLASSES:,}. "
            "Check --target, or give --task regression if it holds numbers."
        )
    return Target(name=series.name, task="classification", classes=classes, markers=markers), targets


def known_targets(series: pl.Series, target: Target, row_numbers: Ints, decimal: str) -> Floats:
    """Labels of a file to be scored: NaN if missing, one past the last class if never seen."""
    if target.task == "regression":
        return _numbers(series, row_numbers, decimal, target.markers)
    blanks = {""} if isinstance(target.classes[0], str) else set(NUMBER_MARKERS)
    blanks |= set(map(fold, target.markers))
    return _class_positions(series, target.classes, decimal, blanks, unknown=float(len(target.classes)))


def _holds_numbers(series: pl.Series, source: Source, markers: list[str], task: Task | None) -> bool:
    if series.dtype.is_numeric():
        return True
    texts = as_text(series)
    plain = plain_numbers(texts, source.decimal)
    few = texts.n_unique() <= MOST_WHOLE_CLASSES
    if source.typed and (few or (texts.n_unique() <= len(texts) / 5 and not (plain % 1 > 0).any())):
        return False  # the data itself says that these labels are text
    if holds_codes(texts, plain, few=MOST_WHOLE_CLASSES):
        return False
    blanks = NUMBER_MARKERS | set(map(fold, markers))
    rest = [text for text in tally(texts.filter(plain.is_null()))[0] if fold(text) not in blanks]
    words = sum(read_number(text, source.decimal) is None for text in rest)
    numbers = plain.drop_nulls().n_unique() + len(rest) - words
    # Among many different numbers, a few words are slips, which reading the column then names.
    lone_slip = words == 1 and len(texts) >= 50 and texts.is_in(rest).sum() == 1
    slips = task is None and (lone_slip or numbers > max(MOST_WHOLE_CLASSES, 4 * words))
    return numbers > 0 and (not words or slips)


def _numbers(series: pl.Series, row_numbers: Ints, decimal: str, markers: list[str]) -> Floats:
    try:
        column = Number(name=series.name, markers=markers)
        return column_values(column, series, row_numbers, Conventions(decimal))
    except InputError as error:
        raise TableError(str(error)) from None


def _class_positions(
    series: pl.Series, classes: Sequence[Label], decimal: str, blanks: set[str], *, unknown: float
) -> Floats:
    exact = {text_of(label): float(position) for position, label in enumerate(classes)}
    folded = {fold(text): position for text, position in exact.items()} | dict.fromkeys(blanks, math.nan)
    numeric = bool(classes) and not isinstance(classes[0], str | bool)

    def position_of(text: str) -> float:
        number = read_number(text, decimal) if numeric else None
        key = tidy(text) if number is None else text_of(number)
        return exact.get(key, folded.get(fold(key), unknown))

    texts = as_text(series).fill_null("")
    positions = {text: position_of(text) for text in texts.unique()}
    return texts.replace_strict(positions, return_dtype=pl.Float64).to_numpy().astype(np.float64)

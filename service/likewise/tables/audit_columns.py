"""Sorting a training table's rows into the groups that are compared: categories, or bands of a scale."""

import math
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.columns.category import Category
from likewise.columns.date import Date, days_of
from likewise.columns.grouping import FEWEST_IN_GROUP, MISSING, OTHER, Grouping, large_groups
from likewise.columns.number import Number
from likewise.columns.protected import looks_protected, names_postcode
from likewise.columns.spelling import Label, text_of
from likewise.errors import quote
from likewise.native.arrays import Bytes, Floats

AUDIT_ONLY = "used only to compare groups (--audit)"

_MOST_GROUPS = 12
_MIDDLE = (0.1, 0.9)  # is cut evenly; the rows beyond, such as the young and the old, get a band each
_EPOCH = date(1970, 1, 1)


class Audited(NamedTuple):
    grouping: Grouping
    codes: Bytes | None  # each row's group; None where only an earlier training saw the column


def found_by_name(columns: Iterable[tuple[Column, Floats]]) -> list[Audited]:
    """The columns that look like protected traits, and have groups to compare."""
    traits = (cells for cells in columns if not cells[0].wide and looks_protected(cells[0].name))
    found = (audited(*cells, stored=False) for cells in traits)
    return [each for each in found if each.codes is not None and large_groups(each.codes) > 1]


def sameness_notices(named: Iterable[Audited]) -> list[str]:
    return [
        f"{quote(grouping.name)} has no two groups of {FEWEST_IN_GROUP} rows, so nothing is compared by it."
        for grouping, codes in named
        if codes is not None and large_groups(codes) < 2
    ]


def audited(column: Column, values: Floats, *, stored: bool) -> Audited:
    known = ~np.isnan(values)
    if isinstance(column, Number) and column.whole and not column.unit:
        distinct, codes = np.unique(values[known], return_inverse=True)
        if len(distinct) <= _MOST_GROUPS or names_postcode(column.name):  # numbers that are names
            labels: list[Label] = [text_of(value) for value in distinct.tolist()]
            column = Category(name=column.name, markers=column.markers, categories=labels)
            values = values.copy()
            values[known] = codes
    if column.ordered:
        grouping = _banded(column, values[known], stored=stored)
        return Audited(grouping, grouping.codes(values))
    counts = np.bincount(values[known].astype(np.int64), minlength=len(column.categories))
    counts[[text_of(label) in (OTHER, MISSING) for label in column.categories]] = 0
    kept = np.sort(np.argsort(-counts, kind="stable")[:_MOST_GROUPS])
    kept = kept[counts[kept] >= FEWEST_IN_GROUP]
    lookup = np.append(np.full(len(counts), float(len(kept))), np.nan)
    lookup[kept] = np.arange(len(kept))
    pooled = {"categories": [column.categories[at] for at in kept], "typical": 0.0, "missing": 0}
    grouping = Grouping(column=column.model_copy(update=pooled), stored=stored)
    return Audited(grouping, grouping.codes(lookup[np.nan_to_num(values, nan=-1).astype(np.int64)]))


def _banded(column: Column, known: Floats, *, stored: bool) -> Grouping:
    known, edges = np.sort(known), list[float]()
    start, stop = np.quantile(known, _MIDDLE, method="nearest").tolist()
    if start == stop:  # nearly all rows hold one value
        start, stop = np.quantile(np.unique(known), _MIDDLE, method="nearest").tolist()
    rounded, before = _rounding(column, (stop - start) / 3 or 1.0), 0
    for edge in sorted(set(map(rounded, np.linspace(start, stop, 50).tolist()))):
        below = int(known.searchsorted(edge))
        if min(below - before, len(known) - below) >= FEWEST_IN_GROUP:
            edges.append(edge)
            before = below
    # The least, greatest and median cells are some person's own, so round figures stand in for them.
    low, high = (edges[0], edges[-1]) if edges else (None, None)
    column = column.model_copy(update={"low": low, "high": high, "typical": low or 0.0, "missing": 0})
    return Grouping(column=column, edges=edges, bands=_band_names(column, edges), stored=stored)


def _rounding(column: Column, widest: float) -> Callable[[float], float]:
    """To the roundest step that is no wider than `widest`."""
    if isinstance(column, Date) and widest >= 28:
        within_a_year = max(each for each in (1, 3, 6) if each * 28 <= widest)
        months = int(_round_step(widest / 365) * 12) if widest >= 365 else within_a_year

        def first_of_month(days: float) -> float:
            day = _EPOCH + timedelta(days)
            year, month = divmod(round((day.year * 12 + day.month - 1) / months) * months, 12)
            return days_of(date(min(max(year, 1), 9999), month + 1, 1))

        return first_of_month
    step = max(_round_step(widest), float(column.whole or isinstance(column, Date)))
    return lambda value: float(f"{round(value / step) * step:.15g}")


def _round_step(widest: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(widest, 1e-300)))
    return power * max(each for each in (1, 2, 5) if each == 1 or each * power <= widest)


def _band_names(column: Column, edges: list[float]) -> list[str]:
    if not edges:
        return ["all"]
    if not isinstance(column, Date):
        names, below, above = [text_of(column.brief(edge)) for edge in edges], "under", "over"
        ends = (
            [text_of(column.brief(edge - 1)) for edge in edges] if column.numeric and column.whole else None
        )
    else:
        days, below, above = [_EPOCH + timedelta(edge) for edge in edges], "before", "later"
        size = (
            4
            if all(day.month == day.day == 1 for day in days)
            else 7
            if all(day.day == 1 for day in days)
            else 10
        )
        names, ends = ([(day - timedelta(back)).isoformat()[:size] for day in days] for back in (0, 1))
    spans = zip(names, ends[1:], strict=False) if ends else ((a, f"under {b}") for a, b in pairwise(names))
    inner = [" to ".join(dict.fromkeys(span)) for span in spans]
    return [f"{below} {names[0]}", *inner, f"{names[-1]} and {above}"]

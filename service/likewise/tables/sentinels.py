"""Numbers such as -200 and 9999, which instruments and surveys write for a missing value."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from likewise.columns.base import Column
from likewise.columns.spelling import text_of
from likewise.errors import quote
from likewise.native.arrays import Floats

_CODE = re.compile(r"-\d0+|-[19]|-?(?:9{2,}(?:\.9+)?|9{2,}[78])|-([1-8])\1+")


def sentinel_notices(table: Iterable[tuple[Column, Floats]]) -> list[str]:
    found = defaultdict(list)
    for column, values in table:
        for end in {column.low, column.high} if column.numeric else ():
            if end is not None and _CODE.fullmatch(text_of(end)) and _stands_apart(end, values):
                found[text_of(end)].append(column.name)
    return [_notice(code, names) for code, names in sorted(found.items())]


def _notice(code: str, names: list[str]) -> str:
    listed = ", ".join(map(quote, names[:8])) + ", ..." * (len(names) > 8)
    option = quote(f"{names[0] if len(names) == 1 else '*'}={code}")
    return f"{code} recurs in {listed}, far from the other values. If it means missing, give --na {option}."


def _stands_apart(code: float, values: Floats) -> bool:
    rest = values[(values != code) & ~np.isnan(values)]
    if np.count_nonzero(values == code) < 2 or len(np.unique(rest[:10_000])) < 3:
        return False
    low, high = rest.min(), rest.max()
    gap = low - code if code < low else code - high
    return bool(gap > high - low or (code <= -9 and low >= 0))

"""Telling columns that name a row from columns that describe it."""

import re

import numpy as np
import polars as pl

from likewise.search.arrays import Floats

_ID_WORD = re.compile(
    r"id|uuid|guid|ssn|iban|mrn|(row|cust|customer|user|patient|order|client|account)(id|no|nr|nbr|num|number)"
)
_NUMBERING = re.compile(r"no|nr|nbr|num|number|key|code|ref|row|#|.*nummer|.*phone|mobile|passport")
_OWNER = re.compile(
    r"cust|customer|client|user|patient|member|employee|student|person|order|invoice|account|card|policy"
)
_PERSONAL_NAME = re.compile(
    r"\b(first|last|full|given|family|sur|user|customer|patient|client) ?name$|^name$"
)
_TIME = re.compile(r"time|date|stamp|epoch|\b(ts|at|day)\b")
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#", name)] or [""]


def _named_as_id(name: str) -> bool:
    words = _words(name)
    if words[-1] in ("index", "idx"):  # "uv index" is a measurement
        return len(words) == 1 or words[0] == "row"
    return bool(_ID_WORD.fullmatch(words[-1])) or words[0] == "unnamed"


def number_identifier(name: str, numbers: Floats, *, first_column: bool) -> str | None:
    """Why these numbers, none missing, are not a measurement; None if they may be one."""
    count = len(numbers)
    if (numbers % 1).any():
        return None
    distinct, words = len(np.unique(numbers)), _words(name)
    low, high = numbers.min(), numbers.max()
    unique = distinct == count
    if (_named_as_id(name) and (unique or distinct > max(20, min(count / 10, 200)))) or (
        unique and words[0] == "id"
    ):
        return "an identifier"
    gapless = unique and high - low == count - 1
    rising = unique and bool((np.diff(numbers) > 0).all())
    if gapless and (count >= 100 or (count >= 20 and rising and (first_column or low in (0, 1)))):
        return "a running number"
    if count >= 100 and rising and high - low < 1.25 * count:
        return "a running number"
    # Numbers that are handed out have one width, or fill their range; measurements seldom do either.
    digits = len(f"{high:.0f}") if len(f"{low:.0f}") == len(f"{high:.0f}") else 0
    issued = distinct >= 0.95 * count and (digits >= 4 or (count >= 20 and high - low < 20 * count))
    numbering = _NUMBERING.fullmatch(words[-1])
    if (issued and (numbering or _OWNER.fullmatch(words[-1]))) or (
        numbering and unique and _OWNER.match(words[0])
    ):
        return "an identifier"
    if unique and count >= 20 and digits >= (8 if first_column else 10) and not _TIME.search(" ".join(words)):
        return "an identifier"
    return None


def text_identifier(name: str, distinct: pl.Series, count: int) -> str | None:
    """Why a column with `count` filled cells and these `distinct` texts is not a category."""
    share = len(distinct) / count
    sample = distinct.head(1000)
    if 2 * sample.str.contains(_EMAIL).sum() > len(sample):
        return "e-mail addresses"
    if (len(distinct) > 20 or share == 1) and sample.str.count_matches(r"\s+").sum() >= 6 * len(sample):
        return "free text"
    words = _words(name)
    named = _named_as_id(name) or _PERSONAL_NAME.search(" ".join(words)) or _OWNER.fullmatch(words[-1])
    nearly_unique = share >= 0.8 and count >= 4 if named else share == 1 and count >= 8
    if nearly_unique or (len(distinct) > 20 and share > (0.1 if named else 0.6)):
        return "names or identifiers: most values occur once" if share > 0.6 else "names or identifiers"
    return None

"""Telling columns that name a row from columns that describe it."""

import re

import numpy as np
import polars as pl

from likewise.search.arrays import Floats

_ID_WORDS = {"id", "uuid", "guid", "ssn", "iban", "rowid", "customerid", "userid", "index", "idx", "unnamed"}
_ID_ENDINGS = {"no", "nr", "num", "number", "key", "code", "ref", "account", "phone", "row", "nummer", "#"}
_OWNERS = {
    "customer",
    "cust",
    "client",
    "user",
    "patient",
    "member",
    "employee",
    "student",
    "order",
    "invoice",
}
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#", name)] or [""]


def _named_as_id(name: str) -> bool:
    words = _words(name)
    if words[-1] in ("index", "idx"):  # "uv index" is a measurement
        return len(words) == 1 or words[0] == "row"
    return words[-1] in _ID_WORDS or words[0] in ("id", "unnamed")


def number_identifier(name: str, numbers: Floats, *, first_column: bool) -> str | None:
    """Why these numbers, none missing, are not a measurement; None if they may be one."""
    count = len(numbers)
    if (numbers % 1).any():
        return None
    distinct = len(np.unique(numbers))
    low, high = numbers.min(), numbers.max()
    unique = distinct == count
    if _named_as_id(name) and (unique or distinct > max(20, min(count / 10, 200))):
        return "an identifier"
    if _words(name)[-1] in _ID_ENDINGS and distinct >= 0.95 * count and (count >= 20 or low >= 1000):
        return "an identifier"
    gapless = unique and high - low == count - 1
    rising = unique and bool((np.diff(numbers) > 0).all())
    if gapless and (count >= 100 or (count >= 20 and rising and (first_column or low in (0, 1)))):
        return "a running number"
    if count >= 100 and rising and high - low < 1.25 * count:
        return "a running number"
    one_width = unique and count >= 20 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if one_width and ((first_column and low >= 1e6) or (_words(name)[-1] in _OWNERS and low >= 1000)):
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
    named = _named_as_id(name) or _words(name)[-1] in ("name", "surname", "firstname", "lastname")
    if (share == 1 and (count >= 8 or named)) or (len(distinct) > 20 and share > (0.1 if named else 0.6)):
        return "names or identifiers: most values occur once" if share > 0.6 else "names or identifiers"
    return None

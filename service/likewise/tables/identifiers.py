"""Telling columns that name a row from columns that describe it."""

import re
from typing import Literal

import numpy as np
import polars as pl

from likewise.columns.base import Column
from likewise.columns.date import Date
from likewise.native.arrays import Floats

_ID_WORD = re.compile(
    r"id|uuid|guid|ssn|iban|mrn|(row|cust|customer|user|patient|order|client|account)(id|no|nr|nbr|num|number)"
)
_NUMBERING = re.compile(r"no|nr|nbr|num|number|key|code|ref|row|#|.*nummer|.*phone|mobile|passport")
_OWNER = re.compile(
    r"cust|customer|client|user|patient|member|employee|student|person|order|invoice|account|card|policy"
)
_HOLDER = (
    r"cust(omer)?|client|patient|member|employee|student|kunden?|klienten|patienten|mitglieds?|personal|konto"
    r"|auftrags?|rechnungs?|bestell|vertrags?|klant(en)?|cliente|paciente|kund|asiakas"
)
_HOLDERS_NUMBER = re.compile(
    rf"({_HOLDER})(id|no|nr|nbr|num|number|nummer|numero)|(id|nro|n[uú]m[eé]ro|cod(e|ice|igo)?)(de)?({_HOLDER})"
)
_PERSONAL_NAME = re.compile(
    r"\b(first|last|full|given|family|sur|user|customer|patient|client) ?name$|^name$"
)
_TIME = re.compile(r"time|date|stamp|epoch|\b(ts|at|day)\b")
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
_SUFFIX = re.compile(r"id|uuid|guid|no|nr|nbr|num|number|key|code|ref|name|hash|#|")
_SUBJECT = re.compile(rf"({_OWNER.pattern}|subject|participant|respondent|household|device|acct)(id|name)?")
_CATEGORY = re.compile(
    r".*(type|class|category|zip|zipcode|postcode|postal|postalcode)(id|code)?|post|plz|neighbou?rhood|district"
    r"|region|area|zone|city|town|village|suburb|borough|ward|tract|county|state|province|country|municipality"
    r"|location|kind|segment|brand|make|model|status|grade|level|department|occupation|job|industry|species"
)
_MEASUREMENT = re.compile(
    r"age|year|yr|month|week|day|hour|date|time|built|price|cost|amount|income|salary|balance|total|count"
    r"|size|weight|height|length|duration|score|value|sf|sqft"
)
_SERIAL = re.compile(r"[a-z]+[-_ ]?\d{4,}|(?=.*\d)(?=.*[a-f])[\da-f-]{8,}|" + _EMAIL, re.IGNORECASE)
_FEWEST_GROUPS = 5


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#", name)] or [""]


def _named_as_id(name: str) -> bool:
    words = words_of(name)
    if words[-1] in ("index", "idx"):  # "uv index" is a measurement
        return len(words) == 1 or words[0] == "row"
    return (
        bool(_ID_WORD.fullmatch(words[-1]) or _HOLDERS_NUMBER.fullmatch("".join(words)))
        or words[0] == "unnamed"
    )


def number_identifier(name: str, numbers: Floats, *, first_column: bool) -> str | None:
    """Why these numbers, none missing, are not a measurement; None if they may be one."""
    count = len(numbers)
    if (numbers % 1).any():
        return None
    distinct, words = len(np.unique(numbers)), words_of(name)
    low, high = numbers.min(), numbers.max()
    unique = distinct == count
    many = unique or distinct > max(20, min(count / 10, 200))
    if (_named_as_id(name) and many) or (unique and words[0] == "id"):
        return "an identifier"
    gapless = unique and high - low == count - 1
    rising = unique and bool((np.diff(numbers) > 0).all())
    counts_up = gapless and count >= 20 and rising and (first_column or low in (0, 1))
    if counts_up or (count >= 100 and (gapless or (rising and high - low < 1.25 * count))):
        return "a running number"
    # Numbers that are handed out have one width, or fill their range; measurements seldom do either.
    digits = len(f"{high:.0f}") if len(f"{low:.0f}") == len(f"{high:.0f}") else 0
    issued = distinct >= 0.95 * count and (digits >= 4 or (count >= 20 and high - low < 20 * count))
    numbering = _NUMBERING.fullmatch(words[-1])
    owned = numbering and unique and _OWNER.match(words[0])
    if owned or (issued and (numbering or _OWNER.fullmatch(words[-1]))):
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
    words = words_of(name)
    named = _named_as_id(name) or _PERSONAL_NAME.search(" ".join(words)) or _OWNER.fullmatch(words[-1])
    nearly_unique = share >= 0.8 and count >= 4 if named else share == 1 and count >= 8
    if nearly_unique or (len(distinct) > 20 and share > (0.1 if named else 0.6)):
        return "names or identifiers: most values occur once" if share > 0.6 else "names or identifiers"
    return None


def group_evidence(
    column: Column, values: Floats, *, is_input: bool
) -> Literal["certain", "possible"] | None:
    """How far a column's name and values say that it names a customer, patient or the like."""
    if isinstance(column, Date) or (values[:1000] % 1 > 0).any():
        return None
    distinct = np.unique(values[~np.isnan(values)])
    count, many = len(distinct), np.sqrt(len(values))
    words = words_of(column.name)
    noun = next((word for word in reversed(words) if not _SUFFIX.fullmatch(word)), "")
    if count < _FEWEST_GROUPS or (distinct % 1).any() or _CATEGORY.fullmatch(noun):
        return None
    named = _named_as_id(column.name) or (noun != words[-1] and _SUBJECT.fullmatch(noun))
    # A shop's or a channel's number that the model takes as an input is a category by another name.
    if named and (_SUBJECT.fullmatch(noun) or not noun or (not is_input and count > 20)):
        return "certain"
    if not column.ordered:
        texts = [str(category) for category in column.categories[:200]]
        serial = count >= many and all(map(_SERIAL.fullmatch, texts))
        if count > 20 and (serial or _SUBJECT.fullmatch(noun)):
            return "certain"
        coded = all(re.search(r"\d", text) for text in texts)
        return "possible" if count >= (10 if coded or named else max(30, many)) else None
    if named or _SUBJECT.fullmatch(noun):
        return "possible"
    years = distinct[0] >= 1800 and distinct[-1] <= 2100
    if count < max(20, many / 2) or years or any(map(_MEASUREMENT.fullmatch, words)):
        return None
    # Numbers that are handed out are long, or spread evenly; measurements thin out towards their ends.
    low, lower, upper, high = np.quantile(distinct, [0, 0.25, 0.75, 1])
    return "possible" if low >= 100_000 or (low >= 0 and upper - lower > 0.4 * (high - low)) else None

"""A case's `id` and its `decision`: reading the one from a request, and adding both to an answer."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.json import encode

from likewise.columns.base import is_blank
from likewise.columns.cases import read_each
from likewise.columns.spelling import LONGEST_ID, SURROGATE, text_of
from likewise.errors import InputError

Id = int | str | None

NEWLINE = ord("\n")  # which JSON text never holds


def checked_id(given: Any, name: str = "id") -> Id:
    given = given.item() if isinstance(given, np.number) else given
    if is_blank(given):
        return None
    if type(given) is int and abs(given) < 2**63:
        return given
    if type(given) is float and not math.isinf(given):  # as a data frame holds whole numbers beside blanks
        return None if math.isnan(given) else text_of(given)
    if type(given) is str and len(given) <= LONGEST_ID and (given.isascii() or not SURROGATE.search(given)):
        return given if given.strip() else None
    raise InputError(f"An id is a whole number, or text of at most {LONGEST_ID} characters.", name)


def ids_in(cases: Sequence[Mapping[str, Any]], column: str | None, count: int) -> list[Id]:
    """Those of a batch are in the model's --id column."""
    if not (column and cases):
        return [None] * count
    return read_each(lambda case: checked_id(case.get(column), column), cases, 0)


def with_references(text: bytes, ids: Sequence[Id], names: Sequence[str] = ()) -> list[bytes]:
    """The answers in `text`, one a line, with their ids and the names of their decisions."""
    answers, stop = [], -1
    for at, id in enumerate(ids):
        start, stop = stop + 1, text.find(NEWLINE, stop + 1)  # several times as quick as `split`
        if id is None and not names:
            answers.append(text[start:stop])
            continue
        echo = b"" if id is None else b',"id":' + encode(id)
        decision = b',"decision":"%b"' % names[at].encode() if names else b""
        answers.append(b"".join((text[start : stop - 1], echo, decision, b"}")))
    return answers

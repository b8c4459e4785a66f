"""What the database records of a decision."""

import re
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from likewise.columns.spelling import text_of
from likewise.predict.manifest import Manifest

DECISIONS = "decisions.db"
TOKEN_LENGTH = 24  # hexadecimal digits that cannot be guessed
NAME = re.compile(rf"([0-9a-f]{{14}})([0-9a-f]{{{TOKEN_LENGTH}}})")  # a decision's number and token

_EPOCH = datetime.fromtimestamp(0, UTC)


class Layout(NamedTuple):
    """What is needed to read the decisions of a version, which may itself be gone."""

    version: str
    target: str
    inputs: list[str]
    shown: list[str]  # whose cells follow those of the inputs

    @classmethod
    def of(cls, manifest: Manifest) -> "Layout":
        inputs = [column.name for column in manifest.columns]
        return cls(manifest.version, manifest.target.name, inputs, manifest.shown)


class Entry(NamedTuple):
    """A decision that is yet to be stored."""

    layout: Layout
    review: int
    id_hash: bytes | None
    request: bytes  # JSON: the id, the cells in the layout's order, audit groups, where and k
    answer: bytes  # JSON: as it is sent, but without neighbours
    neighbors: bytes  # their row numbers, distances and weights


class Decision(NamedTuple):
    """One that was stored."""

    number: int
    name: str
    layout: Layout
    id: int | str | None
    cells: list[Any]
    groups: dict[str, str]  # in the audit columns that are not among the cells
    where: Any
    k: int | None
    answer: dict[str, Any]
    neighbors: bytes
    outcome: dict[str, Any] | None

    @property
    def time(self) -> datetime:
        return time_of(self.number)

    @property
    def features(self) -> dict[str, Any]:
        return dict(zip(self.layout.inputs, self.cells, strict=False))

    @property
    def case(self) -> dict[str, Any]:
        """With the --show columns, which a filter or a learnt row needs."""
        return dict(zip(self.layout.inputs + self.layout.shown, self.cells, strict=True))


def name_of(number: int, token: str) -> str:
    return f"{number:014x}{token}"


def time_of(number: int) -> datetime:
    return _EPOCH + timedelta(microseconds=number)


def number_at(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)


def id_hash(id: object) -> bytes:
    """The index holds this, so that no page of it holds an id.

    17, "17" and "17.0" are one id. A data frame writes the last, once the column has a blank.
    """
    text = text_of(id).strip()
    if text.endswith(".0") and text[:-2].isdigit():
        text = text[:-2]
    return blake2b(text.encode(errors="replace"), digest_size=16).digest()


# Unlike orjson, msgspec takes whole numbers of any size, and sizes its output.
encode, decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode

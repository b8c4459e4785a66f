"""Free text."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from likewise.columns.base import CATEGORY_MARKERS, is_blank
from likewise.columns.spelling import SURROGATE, fold, text_of, tidy
from likewise.columns.text_encoder import TextEncoder
from likewise.columns.wide import WideColumn
from likewise.errors import InputError, quote
from likewise.native.arrays import Floats

LONGEST_TEXT = 20_000  # characters


class Text(WideColumn):
    kind: Literal["text"] = "text"
    # The encoder's; they have files of their own.
    arrays: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)

    @cached_property
    def encoder(self) -> TextEncoder:
        return TextEncoder(self.arrays)

    @property
    def width(self) -> int:
        return int(self.arrays["projection"].shape[1])

    def clean(self, cell: Any) -> str | None:
        if is_blank(cell):
            return None
        if not isinstance(cell, str | int | float):
            raise self.refusal("text", cell)
        if len(text := text_of(cell)) > LONGEST_TEXT:
            message = f"{quote(self.name)} has {len(text):,} characters; the limit is {LONGEST_TEXT:,}."
            raise InputError(message, self.name)
        if SURROGATE.search(text):
            raise self.refusal("text without half characters", cell)
        text = tidy(text)
        return None if text.casefold() in CATEGORY_MARKERS.union(map(fold, self.markers)) else text

    def encode(self, cleaned: Sequence[str | None]) -> Floats:
        return self.encoder.encode([text or "" for text in cleaned])

    def example(self) -> str:
        return "string"

    def json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "null"], "maxLength": LONGEST_TEXT, "description": "Free text."}

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"max_length": LONGEST_TEXT}

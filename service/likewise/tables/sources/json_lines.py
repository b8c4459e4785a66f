"""JSON Lines: one object a line."""

import re
from collections.abc import Iterator

import polars as pl

from likewise.errors import TableError
from likewise.tables.sources.base import Source

_BARE_NAN = re.compile(r'("(?:[^"\\]|\\.)*+")|NaN')


class JsonLinesSource(Source):
    magic, suffixes = (b'{"',), (".jsonl", ".ndjson", ".json")

    def read(self) -> Iterator[pl.DataFrame]:
        # The first pass finds every key, and a type that suits all of its values.
        shapes = [pl.read_ndjson(block, infer_schema_length=None).clear() for block in self._blocks()]
        if not shapes:
            raise TableError("The table is empty: it has no rows.")
        schema = pl.concat(shapes, how="diagonal_relaxed").schema
        for done, block in enumerate(self._blocks(), 1):
            self.progress = done / len(shapes)
            yield pl.read_ndjson(block, schema=schema)

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as file, self.text(file) as stream:
            while text := stream.read(self.block) + stream.readline():
                if text.lstrip()[:1] not in ("{", ""):
                    raise TableError("JSON Lines must have one {...} object on each line, and nothing else.")
                if "NaN" in text:  # Python's json writes a missing number so
                    text = _BARE_NAN.sub(lambda match: match[1] or "null", text)
                if text.strip():
                    yield text.replace("\r", "\n").encode()

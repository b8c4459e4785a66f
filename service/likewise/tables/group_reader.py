"""The groups of a file's rows, in those of a model's audit columns that the file has."""

from collections.abc import Iterable

import polars as pl

from likewise.columns.grouping import Grouping
from likewise.columns.spelling import find_name
from likewise.errors import InputError, quote
from likewise.native.arrays import Bytes
from likewise.tables.sources.base import Source
from likewise.tables.values import ValueReader


class GroupReader:
    """Make it before the reader of the inputs, since the last reader tells the source what to expect."""

    def __init__(self, audit: Iterable[Grouping], source: Source) -> None:
        self._readers = [(grouping, ValueReader([grouping.column], source)) for grouping in audit]
        self._source = source
        self._given_up: set[str] = set()

    def read(self, frame: pl.DataFrame) -> dict[str, Bytes]:
        """A column that nobody asked to compare is given up at a cell that cannot be read."""
        codes = {}
        for grouping, reader in self._readers:
            if grouping.name not in self._given_up and find_name(grouping.name, frame.columns):
                try:
                    codes[grouping.name] = grouping.codes(reader.read(frame)[0][:, 0])
                except InputError as error:
                    if grouping.stored:
                        raise
                    self._given_up.add(grouping.name)
                    self._source.notices.append(f"Groups are not compared by {quote(grouping.name)}. {error}")
        return codes

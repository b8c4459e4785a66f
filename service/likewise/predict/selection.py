"""A request's `where` and `k`: which rows may vote on each of its cases, and how many do."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import orjson

from likewise.errors import InputError, quote
from likewise.native.arrays import Floats
from likewise.predict.manifest import Manifest
from likewise.rows.filters import Condition, Filter

MOST_K = 1000


class Selection:
    def __init__(self, manifest: Manifest, where: Any, k: Any) -> None:
        most = max(MOST_K, manifest.settings.k)
        if k is not None and not (isinstance(k, int | np.integer) and k is not True and 1 <= k <= most):
            raise InputError(f"k must be a whole number from 1 to {most:,}, not {quote(k)}.", "k")
        self.k = None if k is None else int(k)
        self._filter = Filter(
            {} if where is None else where, manifest.columns, manifest.places, manifest.shown
        )
        self.follows, self.where = self._filter.follows, where

    @classmethod
    def of(cls, manifest: Manifest, where: Any, k: Any) -> "Selection | None":
        return None if where is None and k is None else cls(manifest, where, k)

    def runs(
        self, values: Floats, cases: Sequence[Mapping[str, Any]]
    ) -> Iterator[tuple[tuple[Condition, ...], slice]]:
        """Neighbouring cases that have the same conditions. `cases` are as sent, or empty."""
        if not self.follows and len(values):
            yield self._filter.for_case(values[0], {}), slice(0, len(values))
            return
        each = (self._filter.for_case(own, cases[at] if cases else {}) for at, own in enumerate(values))
        stop = 0
        for conditions, members in groupby(each):
            yield conditions, slice(stop, stop := stop + len(list(members)))


def read_where(text: str) -> Any:
    """A filter from a command line or a URL."""
    try:
        return orjson.loads(text)
    except ValueError:
        raise InputError('where must be JSON, such as {"city": "Ames"}.', "where") from None

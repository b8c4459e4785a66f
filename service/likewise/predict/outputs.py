"""Decisions as an array for each field, which V2's tensors and scored files are made of."""

from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise.predict.snapshot import Decisions, Snapshot
from likewise.results import Answer, Field, Neighbor, Value, fields_of


def output_arrays(snapshot: Snapshot, decisions: Decisions) -> Iterator[tuple[Field, NDArray[Any]]]:
    target = snapshot.manifest.target
    for kind, field in _exported(target.task):
        array = attrgetter(field.source)(decisions)
        if field.source == "positions":
            array = snapshot.row_numbers.take(array)
        elif kind is Value and target.classes:
            array = np.array(target.classes)[array.astype(np.int64)]
        if array is not None:
            yield field, array


@cache
def _exported(task: str) -> list[tuple[Any, Field]]:
    fields = []
    for own in fields_of(Answer, task):
        fields += fields_of(Neighbor, task) if own[0] == "neighbors" else [own]
    exported = [(kind, field) for _, kind, field in fields if field.tensor or field.column]
    return sorted(exported, key=lambda each: each[1].appended)

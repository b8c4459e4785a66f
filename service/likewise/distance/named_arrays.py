"""Tuples of arrays, under the names that their files have in a model folder."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

Arrays = TypeVar("Arrays", bound=NamedTuple)


def to_arrays(parts: Arrays | None, prefix: str) -> dict[str, NDArray[Any]]:
    return {prefix + name: array for name, array in parts._asdict().items()} if parts else {}


def from_arrays(kind: type[Arrays], arrays: Mapping[str, NDArray[Any]], prefix: str) -> Arrays | None:
    names = [prefix + name for name in kind._fields]
    return kind._make(arrays[name] for name in names) if names[0] in arrays else None

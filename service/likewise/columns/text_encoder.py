"""Text to coordinates: word and character TF-IDF, as scikit-learn computes it, times a projection."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numpy.typing import NDArray

from likewise.native.arrays import Bytes, Floats, Ints
from likewise.native.jit import kernel, reads

WORD = re.compile(r"\w+")
LONGEST_GRAM = 4  # characters; they start at one, for scripts without spaces
_CACHED_WORDS, _LONGEST_CACHED = 50_000, 30


class SparseRows(NamedTuple):
    """In the order that SciPy's CSR matrices take."""

    data: Floats
    indices: Ints
    indptr: Ints


class TextEncoder:
    """`arrays` are `words` and `grams` (UTF-8, one a line), their `idf`, and the `projection` of both."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.words, self.grams = (_lines(arrays[name]) for name in ("words", "grams"))
        self._word_ids = {word: at for at, word in enumerate(self.words)}
        self._gram_ids = {gram: at for at, gram in enumerate(self.grams, len(self.words))}
        self._arrays = arrays
        self._cached_grams = lru_cache(_CACHED_WORDS)(self._grams_of)

    def encode(self, texts: Sequence[str]) -> Floats:
        return project(*self.tfidf(texts), self._arrays["projection"])

    def tfidf(self, texts: Sequence[str]) -> SparseRows:
        found = [np.array(self._ids(text.lower()), np.int64) for text in texts]
        ids, edges = np.concatenate([np.empty(0, np.int64), *found]), np.cumsum([0, *map(len, found)])
        return SparseRows(*_weigh(ids, edges, self._arrays["idf"], len(self.words)))

    def _ids(self, text: str) -> list[int]:
        words = WORD.findall(text)
        ids = [
            at
            for at in map(self._word_ids.get, chain(words, map(" ".join, pairwise(words))))
            if at is not None
        ]
        for word in text.split():
            ids += self._cached_grams(word) if len(word) <= _LONGEST_CACHED else self._grams_of(word)
        return ids

    def _grams_of(self, word: str) -> list[int]:
        word = f" {word} "
        grams = (
            word[at : at + size] for size in range(1, LONGEST_GRAM + 1) for at in range(len(word) - size + 1)
        )
        return [at for at in map(self._gram_ids.get, grams) if at is not None]


def _lines(text: Bytes) -> list[str]:
    return text.tobytes().decode().split("\n")


@kernel(reads("int64"), reads("int64"), reads("float64"), int64)
def _weigh(ids: Ints, edges: Ints, idf: Floats, words: int) -> tuple[Floats, Ints, Ints]:
    """Each text's distinct ids in order of appearance. Its words have length 1, and so have its grams."""
    data, indices, indptr = np.empty(len(ids)), np.empty(len(ids), np.int64), np.zeros(len(edges), np.int64)
    counts, end = np.zeros(len(idf), np.int32), 0
    for text in range(len(edges) - 1):
        for feature in ids[edges[text] : edges[text + 1]]:
            indices[end] = feature
            end += counts[feature] == 0
            counts[feature] += 1
        squares = np.zeros(2)
        for at in range(indptr[text], end):
            data[at] = (1 + np.log(counts[indices[at]])) * idf[indices[at]]
            squares[int(indices[at] >= words)] += data[at] ** 2
            counts[indices[at]] = 0
        for at in range(indptr[text], end):
            data[at] /= np.sqrt(squares[int(indices[at] >= words)])
        indptr[text + 1] = end
    return data[:end], indices[:end], indptr


@kernel(reads("float64"), reads("int64"), reads("int64"), reads("float32", 2))
def project(data: Floats, indices: Ints, indptr: Ints, projection: NDArray[np.float32]) -> Floats:
    """Sparse rows times a matrix, summed in an order that does not depend on the other rows."""
    points = np.zeros((len(indptr) - 1, projection.shape[1]))
    for text in range(len(points)):
        for at in range(indptr[text], indptr[text + 1]):
            point, weight, row = points[text], data[at], projection[indices[at]]
            for axis in range(len(row)):
                point[axis] += weight * row[axis]
    return points

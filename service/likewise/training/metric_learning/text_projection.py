"""Learning the coordinates of a text: what a linear model makes of it, and what it is about.

The first brings texts of one outcome together. The second, by latent semantic analysis, makes the
nearest of those the ones with like words.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd

from likewise.columns.text_encoder import TextEncoder, project
from likewise.interop.export_blocks import vectorizers
from likewise.native.arrays import Bytes, Floats, Ints

_MOST_TEXTS, _MOST_CHARACTERS = 50_000, 10_000_000  # that choose the vocabulary and the topics
_MOST_FEATURES = 40_000  # of each kind
_SEED_TEXT = "a"  # so that no vocabulary is empty
_TOPICS, _MOST_SCORES = 32, 128
_TOPIC_SPREAD = 0.3  # of that of the scores


class TextFeatures:
    """All that needs no target, for a column's different `texts` and then an empty one."""

    def __init__(self, texts: Sequence[str]) -> None:
        step = 1 + max(len(texts) // _MOST_TEXTS, sum(map(len, texts)) // _MOST_CHARACTERS)
        sample = [*texts[::step], _SEED_TEXT, _SEED_TEXT]
        # A word of one text alone tells nothing of another, and may be somebody's name.
        words, grams = (
            _vocabulary(each, sample) for each in vectorizers(min_df=2, max_features=_MOST_FEATURES)
        )
        self.arrays = {"words": words[0], "grams": grams[0], "idf": np.concatenate([words[1], grams[1]])}
        shape = (len(texts) + 1, len(self.arrays["idf"]))
        self._matrix = csr_array(tuple(TextEncoder(self.arrays).tfidf([*texts, ""])), shape)
        # The first direction is only a text's likeness to all others.
        self._topics = randomized_svd(
            self._matrix[::step].astype(np.float32), _TOPICS + 1, n_iter=2, random_state=0
        )[2][1:].T

    def projection(
        self, texts: Ints, targets: Floats, *, classes: bool, balanced: bool
    ) -> NDArray[np.float32]:
        """Learnt from the rows that hold these texts."""
        features = self._matrix[texts]
        features.indices = features.indices.astype(np.int32)  # liblinear takes no other
        features.indptr = features.indptr.astype(np.int32)
        parts = [(self._topics, _TOPIC_SPREAD)]
        if targets.min() < targets.max():
            parts.insert(0, (_scores(features, targets, classes=classes, balanced=balanced), 1.0))
        scaled = [
            part * spread / (np.sqrt((features @ part).var(axis=0).sum()) or 1.0) for part, spread in parts
        ]
        return np.ascontiguousarray(np.hstack(scaled), np.float32)

    def encode(self, texts: Ints, projection: NDArray[np.float32]) -> Floats:
        rows = self._matrix[texts]
        return project(rows.data, rows.indices.astype(np.int64), rows.indptr.astype(np.int64), projection)


def _vocabulary(vectorizer: Any, texts: Sequence[str]) -> tuple[Bytes, Floats]:
    vectorizer.fit(texts)
    return np.frombuffer("\n".join(vectorizer.get_feature_names_out()).encode(), np.uint8), vectorizer.idf_


def _scores(features: Any, targets: Floats, *, classes: bool, balanced: bool) -> Floats:
    """The coefficients of a linear model, as (features, outputs)."""
    model = (
        LinearSVC(C=0.3, tol=0.1, dual=True, class_weight="balanced" if balanced else None, random_state=0)
        if classes
        else Ridge(2.0)
    )
    # It need not converge, and classes may be many.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        weights: Floats = np.atleast_2d(model.fit(features, targets).coef_).T
    if weights.shape[1] > _MOST_SCORES:
        weights = weights @ randomized_svd(features @ weights, _MOST_SCORES, random_state=0)[2].T
    return weights

"""Places, vectors and texts as stock scikit-learn parts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.extmath import safe_sparse_dot

from likewise.columns.base import Column
from likewise.columns.text import Text
from likewise.columns.text_encoder import LONGEST_GRAM, WORD
from likewise.distance.axes import Axes, BlockAxes, PlaceAxes

# With a = latitude and b = longitude, a point on the sphere is a sum of cosines and sines of a-b, a+b and a.
_ANGLES = np.radians([[1, 1, 1], [-1, 1, 0]])
_ON_SPHERE = np.array([[0.5, 0, 0], [0.5, 0, 0], [0, 0, 0], [0, -0.5, 0], [0, 0.5, 0], [0, 0, 1]])


def joint_parts(columns: Sequence[Column], axes: Sequence[Axes]) -> list[tuple[str, Any, Any]]:
    """ColumnTransformer entries for those of `axes` that are not one number's or one category's."""
    parts: list[tuple[str, Any, Any]] = []
    for each in axes:
        name, column = f"joint_{each.column}", columns[each.column]
        if isinstance(each, PlaceAxes):
            parts.append((name, _place_part(each), [each.column, each.longitude]))
        elif isinstance(each, BlockAxes) and isinstance(column, Text):
            parts.append((name, _text_part(column, each.weight), [each.column]))
        elif isinstance(each, BlockAxes):
            steps = [_apply(np.vstack), _apply(partial(np.multiply, each.weight)), _blanks(each.blank)]
            parts.append((name, make_pipeline(*steps), each.column))
    return parts


def _apply(function: Any, **arguments: Any) -> Any:
    return FunctionTransformer(function, kw_args=arguments)


def _blanks(blank: list[float]) -> Any:
    return _apply(np.nan_to_num, nan=np.array(blank))


def _place_part(axes: PlaceAxes) -> Any:
    return make_pipeline(
        _apply(np.asarray, dtype=float),
        _apply(safe_sparse_dot, b=_ANGLES),
        make_union(_apply(np.cos), _apply(np.sin)),
        _apply(safe_sparse_dot, b=_ON_SPHERE @ axes.matrix),
        _blanks(axes.blank),
    )


def _text_part(column: Text, weight: float) -> Any:
    encoder, idf, parts = column.encoder, column.arrays["idf"], []
    words = len(encoder.words)
    for vectorizer, known, own in zip(
        vectorizers(), (encoder.words, encoder.grams), (idf[:words], idf[words:]), strict=True
    ):
        vectorizer.set_params(vocabulary=known).idf_ = own
        parts.append(FrozenEstimator(vectorizer))
    return make_pipeline(
        _apply(np.asarray, dtype=object),
        SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True),
        _apply(np.ravel),
        make_union(*parts),
        _apply(safe_sparse_dot, b=column.arrays["projection"]),
        _apply(partial(np.multiply, weight)),
    )


def vectorizers(**options: Any) -> list[Any]:
    """For words and pairs of them, and for runs of characters within a word."""
    return [
        TfidfVectorizer(token_pattern=WORD.pattern, ngram_range=(1, 2), sublinear_tf=True, **options),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, LONGEST_GRAM), sublinear_tf=True, **options),
    ]

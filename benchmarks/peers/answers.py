"""The scikit-learn code behind every peer: what one would write to give Likewise's answer.

The usual app runs the pipeline's transformer, then predict, predict_proba and kneighbors. With
`one_search` it transforms by hand (`coordinates.py`), calls kneighbors alone, and counts the vote in
NumPy. Either way it checks no key, keeps no metrics, and gives no probabilities or warnings.
`harness/peer_model.py` writes the file that it opens, with the fastest search algorithm for the table.
"""

import gc
import io
import os
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import joblib
import numpy as np
import orjson
import pandas as pd
import sklearn

FEW = 16  # up to so many rows go to the algorithm that is fastest for few
Case = dict[str, Any]


class Decisions(NamedTuple):
    predictions: Any
    shares: Any
    distances: Any
    positions: Any
    weights: Any


class Answerer:
    def __init__(self, path: str | os.PathLike[str], *, one_search: bool = False) -> None:
        saved = joblib.load(path, mmap_mode="r")
        self.names, self.categories = saved["names"], saved["categories"]
        self.unusual_beyond = saved["unusual_beyond"]
        self._prepare, self._for_few, self._for_many = saved["prepare"], saved["for_few"], saved["for_many"]
        self._cells, self._codes = np.asarray(saved["cells"]), np.asarray(saved["codes"])
        self.classes = np.asarray(self._for_few.classes_)
        self._keys = [str(label) for label in self.classes.tolist()]
        self._one_search, self._coordinates = one_search, saved["coordinates"]
        self._bandwidth = saved["bandwidth"]
        self._stored = cache(self._read_stored)

    def decide(self, columns: Mapping[str, Any]) -> Decisions:
        if self._one_search:
            points = self._coordinates.transform(columns)
        else:
            points = self._prepare.transform(model_input(columns, self.names, self.categories))
        knn = self._for_few if len(points) <= FEW else self._for_many
        distances, positions = knn.kneighbors(points)
        weights = np.ones_like(distances)
        if callable(knn.weights):
            weights = np.exp(
                -0.5 * (distances / np.maximum(distances[:, -1:], 1e-300) / self._bandwidth) ** 2
            )
        elif knn.weights == "distance":
            exact = distances == 0
            weights = np.where(exact.any(axis=1, keepdims=True), exact, 1 / np.where(exact, 1, distances))
        weights /= weights.sum(axis=1, keepdims=True)
        if not self._one_search:
            return Decisions(knn.predict(points), knn.predict_proba(points), distances, positions, weights)
        shares = np.zeros((len(points), len(self.classes)))
        np.add.at(shares, (np.arange(len(points))[:, None], self._codes[positions]), weights)
        return Decisions(self.classes[shares.argmax(axis=1)], shares, distances, positions, weights)

    def for_rows(self, rows: list[Case]) -> list[Case]:
        return self._answers(self.decide({name: [row[name] for row in rows] for name in self.names}))

    def for_body(self, body: bytes, content_type: str) -> list[Case]:
        if content_type == "text/csv":
            return self._answers(self.decide(pd.read_csv(io.BytesIO(body))))
        return self.for_rows(orjson.loads(body)["rows"])

    def for_tensors(self, columns: Mapping[str, Any]) -> list[Case]:
        """The output tensors of the Open Inference Protocol, for one input tensor a column."""
        decided = self.decide(columns)
        outputs = [
            ("prediction", "INT64" if self.classes.dtype.kind == "i" else "BYTES", decided.predictions),
            ("votes", "FP64", decided.shares),
            ("neighbor_rows", "INT64", decided.positions + 1),
            ("neighbor_distances", "FP64", decided.distances),
        ]
        return [
            {"name": name, "datatype": datatype, "shape": list(array.shape), "data": array.ravel().tolist()}
            for name, datatype, array in outputs
        ]

    def _answers(self, decided: Decisions) -> list[Case]:
        return [
            {
                "prediction": prediction,
                "votes": dict(zip(self._keys, shares, strict=True)),
                "neighbors": [
                    {**self._stored(position), "distance": distance, "weight": weight}
                    for distance, position, weight in zip(*neighbors, strict=True)
                ],
            }
            for prediction, shares, *neighbors in zip(*(array.tolist() for array in decided), strict=True)
        ]

    def _read_stored(self, position: int) -> Case:
        return {
            "row": position + 1,
            "label": self.classes.item(self._codes[position]),
            "features": dict(zip(self.names, self._cells[position].tolist(), strict=True)),
        }


def model_input(columns: Mapping[str, Any], names: list[str], categories: list[str]) -> Any:
    """An array for an all-number table, since scikit-learn checks one faster than a frame."""
    if not categories:
        return np.array([columns[name] for name in names], float).T
    return pd.DataFrame(
        {
            name: pd.array(columns[name], "str") if name in categories else np.asarray(columns[name], float)
            for name in names
        }
    )


def from_environment(*, one_search: bool = True) -> Answerer:
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    answerer = Answerer(os.environ["PEER_MODEL"], one_search=one_search)
    gc.freeze()  # as Likewise does: full collections would otherwise lengthen the peers' p99
    return answerer

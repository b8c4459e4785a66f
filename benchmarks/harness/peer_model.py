"""A version's pipeline.joblib, rearranged in whatever way is fastest for scikit-learn.

Peers get the same distance, rows and k. Our pipeline has a branch for each category column, and may
pin a search algorithm for exactness; neither is held against them. A standard-scaled model becomes
a bare StandardScaler, or one beside a single OneHotEncoder. An all-number table goes in as an array.
Brute force, kd-tree and ball tree are all timed on one thread, and the peer gets the fastest for a
few rows and the fastest for many.
"""

import time
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from likewise.predict.manifest import Manifest
from peers.answers import FEW, model_input


def write_peer_model(
    path: Path, version: Path, manifest: Manifest, table: pd.DataFrame, probe: pd.DataFrame
) -> None:
    pipeline = joblib.load(version / "pipeline.joblib")
    names = [column.name for column in manifest.columns]
    categories = [column.name for column in manifest.columns if not column.ordered]
    numbers = [name for name in names if name not in categories]
    prepare = clone(pipeline[0])
    if manifest.settings.scaler == "standard" and table[numbers].notna().all(axis=None):
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        prepare = StandardScaler()
        if categories:
            prepare = make_column_transformer((prepare, numbers), (encoder, categories))
    points = np.ascontiguousarray(prepare.fit_transform(model_input(table, names, categories)))
    queries = prepare.transform(model_input(probe, names, categories))
    searches = [
        clone(pipeline[-1]).set_params(algorithm=algorithm).fit(points, table["target"].to_numpy())
        for algorithm in ("brute", "kd_tree", "ball_tree")
    ]
    few = [*queries[:FEW, None], queries[:FEW]]  # each alone, and as one batch of requests
    cells = table[names]
    saved = {
        "names": names,
        "categories": categories,
        "unusual_beyond": manifest.unusual_beyond,
        "prepare": prepare,
        "for_few": min(searches, key=lambda knn: _seconds(knn, few)),
        "for_many": min(searches, key=lambda knn: _seconds(knn, [queries])),
        "cells": (cells.astype(object).where(cells.notna(), None) if categories else cells).to_numpy(),
        "codes": np.searchsorted(searches[0].classes_, table["target"].to_numpy()),
    }
    joblib.dump(saved, path)


def _seconds(knn: Any, batches: list[Any]) -> float:
    timings: list[float] = []
    with threadpool_limits(1):
        while len(timings) < 5 and sum(timings) < 0.5:
            started = time.process_time()
            for batch in batches:
                knn.kneighbors(batch)
            timings.append(time.process_time() - started)
    return min(timings)

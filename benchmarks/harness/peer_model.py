"""A version's pipeline.joblib, rearranged in whatever way is fastest for scikit-learn.

Peers get the same distance, rows and k. Our pipeline has a branch for each category column, and may
pin a search algorithm for exactness; neither is held against them. A standard-scaled model becomes
a bare StandardScaler, or one beside a single OneHotEncoder. An all-number table goes in as an array.
Peers that search once get the same coordinates without scikit-learn (peers/coordinates.py).
Brute force, kd-tree and ball tree are all timed on one thread, and the peer gets the fastest for a
few rows and the fastest for many.
"""

import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import likewise
from likewise.distance.axes import Affine, CategoryAxes
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from peers.answers import FEW, model_input
from peers.coordinates import Coordinates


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
    coordinates = _coordinates(likewise.load(version).snapshot)
    if not np.allclose(coordinates.transform(table), points):
        raise SystemExit("The coordinates written by hand are not the pipeline's.")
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
        "coordinates": coordinates,
        "bandwidth": manifest.settings.bandwidth,
        "for_few": min(searches, key=lambda knn: _seconds(knn, few)),
        "for_many": min(searches, key=lambda knn: _seconds(knn, [queries])),
        "cells": (cells.astype(object).where(cells.notna(), None) if categories else cells).to_numpy(),
        "codes": np.searchsorted(searches[0].classes_, table["target"].to_numpy()),
    }
    joblib.dump(saved, path)


def _coordinates(snapshot: Snapshot) -> Coordinates:
    columns, space = snapshot.manifest.columns, snapshot.space
    numbers = [column.name for column in columns if column.ordered]
    codes = {
        each.name: {name: at for at, name in enumerate(each.categories)}
        for each in columns
        if not each.ordered
    }
    made, scaled, place = Coordinates(space.width, numbers, codes), [], 0
    for axes in space.axes:
        name, size = columns[axes.column].name, 1
        if isinstance(axes, CategoryAxes):
            size = len(axes.table[0])
            made.tables.append((name, slice(place, place + size), np.array(axes.table)))
        elif isinstance(step := axes.steps[0], Affine):
            scaled.append((numbers.index(name), place, step.subtract, step.divide, axes.blank))
        else:
            made.curves.append(
                (numbers.index(name), place, np.array(step.knots), np.array(step.values), axes.blank)
            )
        place += size
    made.scaled = tuple(map(np.array, zip(*scaled, strict=True)))
    if space.score:
        model = space.score.additive
        for at, (start, stop), blanks in zip(model.columns, pairwise(model.edges), model.blanks, strict=True):
            name, knots, values = (
                columns[at].name,
                np.array(model.knots[start:stop]),
                model.values[start:stop],
            )
            if name in codes:
                made.tables.append((name, slice(place, None), np.vstack([values, blanks])))
            else:
                made.curves += [
                    (numbers.index(name), place + output, knots, np.array(own), blanks[output])
                    for output, own in enumerate(values.T)
                ]
        made.trees = tuple(map(np.array, space.score.trees or ()))
    return made


def _seconds(knn: Any, batches: list[Any]) -> float:
    timings: list[float] = []
    with threadpool_limits(1):
        while len(timings) < 5 and sum(timings) < 0.5:
            started = time.process_time()
            for batch in batches:
                knn.kneighbors(batch)
            timings.append(time.process_time() - started)
    return min(timings)

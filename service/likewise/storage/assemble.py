"""From a dataset and a space to a model version. Training and importing both end here."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise.distance.space import Space
from likewise.native.arrays import Floats
from likewise.predict.manifest import Manifest, Scores
from likewise.predict.settings import Settings
from likewise.predict.snapshot import INDEX_PREFIX, Snapshot
from likewise.predict.vote import class_weights_for
from likewise.rows.records import write_records
from likewise.search.index import Index
from likewise.storage.folder import content_checksum
from likewise.tables.dataset import Dataset

_ROWS_FOR_UNUSUAL = 10_000


def assemble(
    dataset: Dataset,
    space: Space,
    points: Floats,
    settings: Settings,
    *,
    name: str,
    scores: Scores | None,
    options: dict[str, Any],
    notices: list[str],
) -> Snapshot:
    """A snapshot whose version is not yet named; see `sealed`."""
    index = Index.build(points, settings.metric)
    records, record_edges = write_records(dataset)
    arrays: dict[str, NDArray[Any]] = {
        "values": dataset.values,
        "targets": dataset.targets,
        "row_numbers": dataset.row_numbers,
        "records": records,
        "record_edges": record_edges,
    }
    balanced = settings.class_weight == "balanced"
    manifest = Manifest(
        name=name,
        created=datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        rows=len(points),
        fingerprint=_fingerprint(arrays),
        columns=dataset.columns,
        shown=list(dataset.shown),
        left_out=dataset.left_out,
        target=dataset.target,
        space=space.axes,
        settings=settings,
        unusual_beyond=_unusual_beyond(index, points, settings.k),
        class_weights=class_weights_for(
            dataset.targets, len(dataset.target.classes), balanced=balanced
        ).tolist(),
        scores=scores,
        options=options,
        notices=notices,
    )
    return Snapshot(manifest, arrays | {INDEX_PREFIX + name: array for name, array in index.arrays.items()})


def sealed(snapshot: Snapshot, **changes: Any) -> Snapshot:
    """The snapshot with last `changes` to its manifest, and a version named by its content."""
    snapshot = snapshot.annotated(**changes)
    content = snapshot.manifest.model_dump(exclude={"version", "name", "created", "files"})
    return snapshot.annotated(version=content_checksum(content)[:12])


def _fingerprint(arrays: Mapping[str, NDArray[Any]]) -> str:
    """The records spell out every stored cell, so they stand for the data."""
    return hashlib.sha256(arrays["records"].data).hexdigest()


def _unusual_beyond(index: Index, points: Floats, k: int) -> float:
    """The mean distance to k other rows that 99% of training rows stay within."""
    sample = np.random.default_rng(0).permutation(len(points))[:_ROWS_FOR_UNUSUAL]
    distances, _ = index.query(points[sample], min(k + 1, len(points)))
    reach = distances[:, 1:].mean(axis=1)
    return float(np.quantile(reach, 0.99, method="higher") * (1 + 1e-12))  # room for the order of summing

"""From a dataset and a space to a model version. Training and importing both end here."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from likewise.columns.grouping import AUDIT
from likewise.distance.space import Space
from likewise.native.arrays import Floats
from likewise.predict.adjustments import Adjustments
from likewise.predict.manifest import Manifest, timestamp
from likewise.predict.settings import Settings
from likewise.predict.snapshot import INDEX_PREFIX, Snapshot
from likewise.predict.vote import class_weights_for, unusual_threshold
from likewise.rows.json_records import write_records
from likewise.rows.records import fingerprint
from likewise.search.index import Index
from likewise.storage.folder import TEXT_PREFIX, checksum_of, content_checksum
from likewise.tables.dataset import Dataset

_ROWS_FOR_UNUSUAL = 10_000


def assemble(
    dataset: Dataset,
    space: Space,
    points: Floats,
    settings: Settings,
    *,
    adjustments: Adjustments | None = None,
    **about: Any,
) -> Snapshot:
    """A snapshot without a version; see `with_version`. `about` holds further fields of the manifest."""
    index = Index.build(points, settings.metric)
    records, record_edges = write_records(dataset)
    arrays: dict[str, NDArray[Any]] = {
        "values": dataset.values,
        "targets": dataset.targets,
        "row_numbers": dataset.row_numbers,
        "records": records,
        "record_edges": record_edges,
    }
    for at, column in enumerate(dataset.columns):
        arrays |= {
            f"{TEXT_PREFIX}{at}_{name}": array for name, array in getattr(column, "arrays", {}).items()
        }
    arrays |= _learnt_arrays(space, adjustments)
    if adjustments:
        arrays["offsets"] = adjustments.offsets(dataset.values)
    if stored := [codes for grouping, codes in dataset.audit if grouping.stored and codes is not None]:
        arrays[AUDIT] = np.column_stack(stored)
    weights = class_weights_for(dataset.targets, len(dataset.target.classes), balanced=settings.balanced)
    manifest = Manifest(
        created=timestamp(),
        rows=len(points),
        last_row=int(dataset.row_numbers[-1]),
        fingerprint=fingerprint(records),
        id_column=None if dataset.ids is None else dataset.ids.name,
        columns=dataset.columns,
        places=dataset.places,
        shown=list(dataset.shown),
        left_out=dataset.left_out,
        audit=[each.grouping for each in dataset.audit],
        target=dataset.target,
        space=space.axes,
        settings=settings,
        unusual_beyond=_unusual_beyond(index, points, settings.k),
        class_weights=weights.tolist(),
        **about,
    )
    return Snapshot(manifest, arrays | {INDEX_PREFIX + name: array for name, array in index.arrays.items()})


def with_version(snapshot: Snapshot, **changes: Any) -> Snapshot:
    """The snapshot with last `changes` to its manifest, and a version named by its content."""
    snapshot = snapshot.with_manifest(**changes)
    content = snapshot.manifest.model_dump(exclude={"version", "name", "created", "files"})
    learnt = _learnt_arrays(snapshot.space, snapshot.adjustments)
    learnt |= {name: array for name, array in snapshot.arrays.items() if name == AUDIT}
    content |= {name: checksum_of(array.tobytes()) for name, array in learnt.items()}
    return snapshot.with_manifest(version=content_checksum(content)[:12])


def _learnt_arrays(space: Space, adjustments: Adjustments | None) -> dict[str, NDArray[Any]]:
    return (space.score.arrays if space.score else {}) | (adjustments.arrays if adjustments else {})


def _unusual_beyond(index: Index, points: Floats, k: int) -> float:
    sample = np.random.default_rng(0).permutation(len(points))[:_ROWS_FOR_UNUSUAL]
    distances, _ = index.query(points[sample], min(k + 1, len(points)))
    return unusual_threshold(distances[:, 1:].mean(axis=1)) * (1 + 1e-12)  # room for the order of summing

"""The training job: table to model version."""

from typing import Any

import numpy as np

from likewise.errors import TableError
from likewise.interop.export_pipeline import finish_pipeline, fit_preprocessing
from likewise.predict.describe import baseline_warning
from likewise.predict.holdout_search import HoldoutSearch
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import unusual_threshold
from likewise.storage.build_snapshot import assemble
from likewise.tables.dataset import Dataset
from likewise.tables.options import ReadOptions
from likewise.training.options import TrainOptions
from likewise.training.tuning.fit_blocks import with_encoded_blocks
from likewise.training.tuning.nested_search import tune
from likewise.training.tuning.tuning_result import Progress, TuningResult

_ROWS_FOR_UNUSUAL = 4000


def fit(
    dataset: Dataset, options: TrainOptions, name: str, progress: Progress
) -> tuple[Snapshot, Any, TuningResult]:
    """The snapshot (as yet without a version), its scikit-learn pipeline, and what tuning found."""
    rows = len(dataset.values)
    if options.k and options.k > rows:
        raise TableError(f"--k {options.k} needs at least {options.k} rows, but the table has {rows}.")
    tuning = tune(dataset, options, progress)
    progress("Building the index", 0.8)
    dataset = with_encoded_blocks(dataset, tuning.space)
    preprocessing, space = fit_preprocessing(dataset, tuning.settings.scaler, tuning.space)
    points = space.transform(dataset.values)
    warning = baseline_warning(tuning.scores)
    notices = ([warning] if warning else []) + dataset.notices + tuning.notices
    if options.class_weight:
        notices.append(
            "scikit-learn's KNN has no class weights, so pipeline.joblib on its own votes without them."
        )
    snapshot = assemble(
        dataset,
        space,
        points,
        tuning.settings,
        name=name,
        scores=tuning.scores,
        # How the file was spelt does not change the model; the labels are stored by content.
        options=options.model_dump(mode="json", exclude={*ReadOptions.model_fields, "labels", "target"}),
        notices=notices,
    )
    if tuning.blocked_folds:
        # The limit is on the served distance's scale.
        folds = [fold._replace(space=space) for fold in tuning.blocked_folds]
        snapshot = snapshot.with_manifest(unusual_beyond=_unusual_beyond(HoldoutSearch(snapshot, folds)))
    pipeline = finish_pipeline(preprocessing, points, dataset, tuning.settings)
    return snapshot, pipeline, tuning


def _unusual_beyond(search: HoldoutSearch) -> float:
    """Rows lie so near their own group or period that, by that measure, any new case would be unusual."""
    rows = np.random.default_rng(0).permutation(search.rows)[:_ROWS_FOR_UNUSUAL]
    mean_distance = search.snapshot.vote(*search.query(rows, search.snapshot.k)).mean_distance
    return max(unusual_threshold(mean_distance), search.snapshot.manifest.unusual_beyond)

"""The training job: table to model version."""

from typing import Any

from likewise.errors import TableError
from likewise.explain.review import as_served, with_review
from likewise.fairness.training import audit_notices
from likewise.interop.export_pipeline import finish_pipeline, fit_preprocessing
from likewise.predict.describe import baseline_warning
from likewise.predict.fit_calibration import calibrated
from likewise.predict.settings import UNBOUNDED
from likewise.predict.snapshot import Snapshot
from likewise.storage.build_snapshot import assemble
from likewise.tables.dataset import Dataset
from likewise.tables.options import ReadOptions
from likewise.training.evaluation.saved_answers import HELD_OUT, SavedAnswers
from likewise.training.evaluation.saved_split import split_arrays
from likewise.training.evaluation.unusual import unusual_beyond
from likewise.training.options import TrainOptions
from likewise.training.target_range import natural_range
from likewise.training.tuning.fit_blocks import with_encoded_blocks
from likewise.training.tuning.tune import tune
from likewise.training.tuning.tuning_result import Progress, TuningResult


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
    space = space.with_score(tuning.space.score)
    points = space.transform(dataset.values)
    warning = baseline_warning(tuning.scores)
    notices = ([warning] if warning else []) + dataset.notices + tuning.notices
    if options.class_weight:
        notices.append(
            "scikit-learn's KNN has no class weights, so pipeline.joblib on its own votes without them."
        )
    method = tuning.scores.split.method if tuning.scores and tuning.scores.split else "shuffled"
    limits = (
        UNBOUNDED if dataset.target.classes else natural_range(dataset.targets, trending=method == "time")
    )
    snapshot = assemble(
        dataset,
        space,
        points,
        tuning.settings,
        adjustments=tuning.adjustments,
        policy=tuning.policy,
        temperature=tuning.temperature,
        coverage=options.coverage,
        target_range=limits,
        name=name,
        scores=tuning.scores,
        # How the file was spelt does not change the model; the labels are stored by content.
        options=options.model_dump(mode="json", exclude={*ReadOptions.model_fields, "labels", "target"}),
        notices=notices,
    )
    if not tuning.temperature:
        snapshot = calibrated(snapshot, tuning.predictions)
    if tuning.blocked_folds:
        limit = unusual_beyond(snapshot, tuning.blocked_folds, shuffled=method == "shuffled")
        snapshot = snapshot.with_manifest(unusual_beyond=limit)
    if (held := tuning.held_out) and (served := tuning.predictions):
        folds = [] if method == "shuffled" else tuning.blocked_folds
        served, distances = as_served(snapshot, served, folds)
        saved = SavedAnswers(held.predictions, served, held.clusters, distances)
        arrays = {
            **snapshot.arrays,
            **split_arrays(dataset, tuning),
            HELD_OUT: saved.to_array(dataset.row_numbers),
        }
        snapshot = with_review(Snapshot(snapshot.manifest, arrays), (served, distances))
    else:
        snapshot = with_review(snapshot)
    gaps = audit_notices(dataset, snapshot.manifest, held.predictions if held else None)
    snapshot = snapshot.with_manifest(notices=snapshot.manifest.notices + gaps)
    pipeline = finish_pipeline(preprocessing, points, dataset, snapshot)
    return snapshot, pipeline, tuning

"""The training job: table to model version."""

from typing import Any

import numpy as np

from likewise.core.describe import baseline_warning
from likewise.core.engine import Engine
from likewise.core.holdout import HoldoutSearch
from likewise.core.options import ReadOptions, TrainOptions
from likewise.core.space import Space
from likewise.errors import OptionError, TableError
from likewise.table.dataset import Dataset
from likewise.training.assemble import assemble
from likewise.training.pipelines import finish_pipeline, fit_preparation
from likewise.training.reading import read_preparation
from likewise.training.study import Progress, Study
from likewise.training.tune import tune

_ROWS_FOR_UNUSUAL = 4000


def fit(dataset: Dataset, options: TrainOptions, name: str, progress: Progress) -> tuple[Engine, Any, Study]:
    """The engine (not yet sealed), its scikit-learn pipeline, and what tuning found."""
    rows = len(dataset.values)
    if options.k and options.k > rows:
        raise TableError(f"--k {options.k} needs at least {options.k} rows, but the table has {rows}.")
    if options.class_weight and not dataset.target.classes:
        raise OptionError("--class-weight applies to classes, but this target is a number.")
    study = tune(dataset, options, progress)
    progress("Building the index", 0.8)
    preparation = fit_preparation(dataset.columns, dataset.values, study.settings.scaler, study.space)
    space = Space(read_preparation(preparation, len(dataset.columns)).axes)
    points = space.transform(dataset.values)
    warning = baseline_warning(study.scores)
    notices = ([warning] if warning else []) + dataset.notices + study.notices
    if options.class_weight:
        notices.append(
            "scikit-learn's KNN has no class weights, so pipeline.joblib on its own votes without them."
        )
    engine = assemble(
        dataset,
        space,
        points,
        study.settings,
        name=name,
        scores=study.scores,
        # How the file was spelt does not change the model; the labels are stored by content.
        options=options.model_dump(mode="json", exclude={*ReadOptions.model_fields, "labels", "target"}),
        notices=notices,
    )
    if study.strict_folds:
        folds = [fold._replace(space=space) for fold in study.strict_folds]  # the limit is in served units
        beyond = _unusual_beyond(HoldoutSearch(engine, folds))
        engine.manifest = engine.manifest.model_copy(update={"unusual_beyond": beyond})
    return (
        engine,
        finish_pipeline(preparation, points, dataset.targets, dataset.target, study.settings),
        study,
    )


def _unusual_beyond(search: HoldoutSearch) -> float:
    """Rows lie so near their own group or period that, by that measure, any new case would be unusual."""
    rows = np.random.default_rng(0).permutation(search.rows)[:_ROWS_FOR_UNUSUAL]
    remoteness = search.engine.vote(*search.query(rows, search.engine.k)).remoteness
    return max(float(np.quantile(remoteness, 0.99, method="higher")), search.engine.manifest.unusual_beyond)

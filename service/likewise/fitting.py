"""From a table to a Model: train and sweep. Training's libraries are imported only when it runs."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likewise.model import Model, finished
from likewise.predict.manifest import Manifest
from likewise.predict.vote import Predictions
from likewise.storage import folder
from likewise.storage.row_log import RowLog
from likewise.tables.options import default_name
from likewise.training.options import TrainOptions

if TYPE_CHECKING:
    from likewise.tables.dataset import Dataset
    from likewise.training.tuning.tuning_result import Progress


def train(
    data: Any,
    target: str,
    *,
    out: str | PathLike[str] | None = None,
    name: str | None = None,
    promote: bool = False,
    no_report: bool = False,
    progress: "Progress | None" = None,
    **options: Any,
) -> Model:
    """Train on a file, a database URL or a data frame. `options` are those of `likewise train`.

    With `out`, the model is also saved there; a saved model takes its folder's `name`.
    `progress` is called with a stage and the share done.
    """
    checked = TrainOptions.checked(target=target, **{"report": not no_report, **options})
    model = train_for(None if out is None else Path(out), data, checked, name, progress)
    if out is not None:
        model.save(out, promote=promote)
    return model


def train_for(
    root: Path | None, data: Any, options: TrainOptions, name: str | None, progress: "Progress | None"
) -> Model:
    """A model that is not yet saved, and has learnt nothing from rows that were erased from `root`."""
    from likewise.storage.publish import check_destination
    from likewise.storage.stale_tables import Erasures
    from likewise.tables.dataset import read_dataset
    from likewise.training.read_table import read_without_erased

    progress = progress or (lambda stage, done: None)
    progress("Reading the table", 0.0)
    if root is None:
        name = default_name(data, options.table) if name is None else name
        return train_dataset(read_dataset(data, options), options, name, progress)
    check_destination(root)
    erasures, name = Erasures(RowLog(root)), root.resolve().name if name is None else name
    dataset = read_without_erased(data, options, erasures)
    return train_dataset(dataset, options, name, progress, amend=lambda _: {"revision": erasures.revision})


def train_dataset(
    dataset: "Dataset",
    options: TrainOptions,
    name: str,
    progress: "Progress",
    *,
    amend: Callable[[Manifest], dict[str, Any]] | None = None,
) -> Model:
    """`amend` gives changes to the manifest. They rename the version, so they come before the report."""
    from likewise.explain.statistics import check_explanation_options
    from likewise.storage.build_snapshot import with_version
    from likewise.training.choose_texts import choose_texts
    from likewise.training.fit import fit

    dataset = choose_texts(dataset, options)
    explaining: dict[str, Any] = {"changeable": options.changeable, "labels": options.labels}
    check_explanation_options(dataset, **explaining)
    snapshot, pipeline, tuning = fit(dataset, options, name, progress)
    held = tuning.held_out
    predictions = Predictions(held.positions, held.outcomes, held.shares) if held else None
    model = finished(snapshot, pipeline, predictions=predictions, folds=tuning.blocked_folds, **explaining)
    if amend:
        model = Model(with_version(model.snapshot, **amend(model.manifest)), model.attachments)
    if options.report:
        from likewise.report.page import write_report

        progress("Writing the report", 0.9)
        page = write_report(dataset, model.snapshot, tuning, options.seed).encode()
        model.attachments = {**model.attachments, folder.REPORT: lambda file: file.write(page)}
    return model


def sweep(data: Any, target: str, **options: Any) -> list[dict[str, Any]]:
    """Cross-validated `mean` and `sd` for each setting. `options` are those of `likewise sweep`."""
    from likewise.tables.dataset import read_dataset
    from likewise.training.tuning.sweep import SweepOptions, run_sweep

    checked = SweepOptions.checked(target=target, **options)
    return run_sweep(read_dataset(data, checked), checked)

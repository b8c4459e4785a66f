"""A new version from a model's rows as they are now."""

from collections.abc import Set
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from likewise.columns.spelling import find_name
from likewise.errors import ModelError, OptionError
from likewise.explain.display_names import match_name
from likewise.explain.statistics import restated, restated_notices, split_direction, with_saved_labels
from likewise.fitting import train_dataset
from likewise.maintenance.change_policy import POLICY_OPTIONS, under_policy, with_policy
from likewise.maintenance.live_dataset import live_dataset
from likewise.model import Model, load
from likewise.predict.describe import quoted
from likewise.predict.manifest import Manifest, Split, timestamp
from likewise.predict.policy import NONE
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.rewrite import new_pipeline, rewritten
from likewise.storage import folder
from likewise.storage.build_snapshot import with_version
from likewise.tables.context import Context
from likewise.tables.dataset import Dataset, read_aside
from likewise.tables.options import DataOptions
from likewise.tables.time_columns import named_time
from likewise.training.evaluation.saved_answers import SavedAnswers
from likewise.training.evaluation.saved_split import SPLIT, with_saved_groups, with_saved_time
from likewise.training.options import TrainOptions

if TYPE_CHECKING:
    from likewise.training.tuning.tuning_result import Progress

# The rest say how to read a file, and stored rows have been read already.
_READING = DataOptions.model_fields.keys() - {"audit", "drop", "group", "time", "shuffle"}
_WORDING = {"labels", "changeable"}
_CLASS_OPTIONS = {"cost", "threshold", "class_weight"}


def retrain(
    path: str | PathLike[str],
    *,
    keep_distance: bool = False,
    promote: bool = False,
    progress: "Progress | None" = None,
    **options: Any,
) -> Model:
    """Add a version to a model folder, from its rows as they are now, and put it in service.

    `options` are those of `likewise retrain`, and replace the saved ones. Raises NotPromoted as `save` does.
    """
    model = retrained(Path(path), options, keep_distance=keep_distance, progress=progress)
    model.save(path, promote=promote)
    return model


def retrained(
    root: Path, given: dict[str, Any], *, keep_distance: bool, progress: "Progress | None"
) -> Model:
    """The new version, not yet saved."""
    if not folder.current_version(root):
        raise ModelError(f"{root} is not a model folder: it has no `{folder.CURRENT}`.")
    given = {name: value for name, value in given.items() if value is not None}
    if keep_distance and (learning := given.keys() - POLICY_OPTIONS - _WORDING):
        raise OptionError(
            f"--keep-distance learns nothing anew, so it cannot go with {_flag(min(learning))}."
        )
    if reading := given.keys() & _READING:
        raise OptionError(f"{_flag(min(reading))} says how to read a file. Give it to `likewise train`.")
    live = load(root).snapshot
    old, options = live.manifest, _options(live.manifest, given)
    if keep_distance:
        return _with_kept_distance(live, options, given.keys())
    dataset = live_dataset(live, drop=options.drop, audit=options.audit)
    dataset, split = _with_split(dataset, live, options, given)

    def amend(new: Manifest) -> dict[str, Any]:
        changes: dict[str, Any] = {
            "revision": live.revision,
            "last_row": max(old.last_row, int(live.row_numbers.max())),
        }
        if split and new.scores and new.scores.split and _same_columns(split, new.scores.split):
            changes["scores"] = new.scores.model_copy(update={"split": split})  # with the reason that it had
        if not options.labels:
            changes["statistics"] = with_saved_labels(new, old)
        return changes

    return train_dataset(dataset, options, old.name, progress or (lambda stage, done: None), amend=amend)


def _with_kept_distance(live: Snapshot, options: TrainOptions, given: Set[str]) -> Model:
    snapshot = rewritten(Snapshot(live.manifest, live.arrays), live.compacted())
    if given & POLICY_OPTIONS:
        snapshot = with_policy(snapshot, options)
    changeable = options.changeable if "changeable" in given else None
    statistics = restated(snapshot.manifest, labels=options.labels, changeable=changeable)
    if given & _WORDING:
        snapshot = snapshot.with_manifest(notices=restated_notices(snapshot.manifest, statistics))
    snapshot = with_version(
        snapshot,
        created=timestamp(),
        statistics=statistics,
        options=snapshot.manifest.options | ({} if changeable is None else {"changeable": changeable}),
    )
    if folder.REPORT not in live.manifest.files:
        return Model(snapshot, new_pipeline(snapshot))
    from likewise.report.page import write_kept_report

    saved = SavedAnswers.of(snapshot)
    answers = under_policy(snapshot, saved.scored) if saved else None
    audit = live_dataset(snapshot, audit=options.audit).audit if snapshot.manifest.audit else []
    page = write_kept_report(snapshot, audit, answers, options.seed).encode()
    return Model(snapshot, {**new_pipeline(snapshot), folder.REPORT: lambda file: file.write(page)})


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _options(manifest: Manifest, given: dict[str, Any]) -> TrainOptions:
    saved = {name: value for name, value in manifest.options.items() if name in TrainOptions.model_fields}
    if given.get("shuffle"):
        saved |= {"group": None, "time": None}
    if given.keys() & _CLASS_OPTIONS:  # a new one replaces whichever was saved
        saved = {name: value for name, value in saved.items() if name not in _CLASS_OPTIONS}
        given = given | {name: [NONE] for name in ("cost", "threshold") if given.get(name) == []}
    if "no_report" in given:
        given = {name: value for name, value in given.items() if name != "no_report"} | {
            "report": not given["no_report"]
        }
    options = TrainOptions.checked(**saved | given, target=manifest.target.name)
    inputs = [column.name for column in manifest.columns]
    dropped = [match_name(name, inputs, "--drop") for name in options.drop] if "drop" in given else []
    changeable = options.changeable
    gone = {*dropped, *(find_name(name, inputs) for name in options.audit)} - {None}
    if gone and "changeable" not in given:
        changeable = [entry for entry in changeable if split_direction(entry, inputs)[0] not in gone]
    return options.model_copy(update={"drop": [*saved.get("drop", []), *dropped], "changeable": changeable})


def _with_split(
    dataset: Dataset, live: Snapshot, options: TrainOptions, given: dict[str, Any]
) -> tuple[Dataset, Split | None]:
    """The groups and the time, from the stored columns where possible and otherwise as they were saved."""
    context = Context(row_numbers=dataset.row_numbers, decimal=".", date_order=None, notices=[])
    inputs = [column.name for column in dataset.columns]
    shown = (read_aside(series, context, []) for name, series in dataset.shown.items() if name not in inputs)
    dataset.aside = [cells for cells in shown if cells]
    stored = {column.name: (column, values) for column, values in dataset.all_columns()}
    scores, saved = live.manifest.scores, live.arrays.get(SPLIT)
    split = scores.split if scores and not given.get("shuffle") else None

    def named(option: str, before: list[str]) -> str | None:
        name = getattr(options, option)
        if option in given or (name and before and {*before} <= stored.keys()):
            return match_name(name, list(stored), f"--{option}", "an input or a --show column")
        return None

    if group := named("group", split.groups if split else []):
        cells = stored[group][1]  # a row without a group is a group of its own
        groups = np.where(
            np.isnan(cells), -1 - np.arange(len(cells)), np.unique(cells, return_inverse=True)[1]
        )
        dataset = replace(dataset, groups=groups, group_columns=[group])
    elif split and split.groups and saved is not None and not {*split.groups} <= stored.keys():
        dataset = with_saved_groups(dataset, split, saved)
    if time := named("time", split.time if split else []):
        dataset = replace(dataset, time=named_time(time, dataset.all_columns()))
    elif split and split.time and saved is not None and not {*split.time} <= stored.keys():
        dataset = with_saved_time(dataset, split, saved)
    lost = {*split.groups, *split.time} - stored.keys() if split else {options.group} - {None, *stored}
    if lost and saved is None and not given.keys() & {"group", "time", "shuffle"}:
        raise OptionError(
            f"Rows were held out by {quoted(sorted(map(str, lost)))}, which this version does not store. "
            "Train from the file, or give --shuffle, which may flatter the score."
        )
    return dataset, split


def _same_columns(one: Split, other: Split) -> bool:
    return bool(one.time or one.groups) and (one.time, one.groups) == (other.time, other.groups)

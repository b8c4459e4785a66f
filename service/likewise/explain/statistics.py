"""What training works out in advance for explanations; stored in the manifest."""

import re
from collections.abc import Sequence
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from likewise.explain.attribution import Attribution
from likewise.explain.column_profiles import Profile, profile_columns
from likewise.explain.conformal import Conformal, calibrate, left_out
from likewise.explain.display_names import (
    DisplayName,
    Labels,
    display_names,
    match_name,
    name_classes,
    read_labels,
)
from likewise.explain.joint_columns import explained_names, joint_slots
from likewise.explain.rounding import Rounding
from likewise.native.arrays import Floats, Ints
from likewise.predict.describe import quoted
from likewise.predict.holdout_search import FittedFold, HoldoutSearch
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import USUAL_SHARE, Predictions
from likewise.rows.sampling import even_sample
from likewise.validation import Record

if TYPE_CHECKING:
    from likewise.tables.dataset import Dataset

MOST_COLUMNS = 32  # varied in one search; a wider table's are picked for each case

_ROWS_FOR_REVIEW = 1000
_ROWS_FOR_IMPORTANCE = 64
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PROTECTED = re.compile(
    r"sex|gender|(fe)?male|race|racial|ethnic\w*|religio\w*|faith|caste|age|aged|dob|birth\w*|born|marital\w*"
    r"|married|marriage|spouse|relationship|pregnan\w*|disab\w*|handicap\w*|nationality|native\w*|citizen\w*"
    r"|immigra\w*|foreign\w*|sexual\w*|veteran|genetic|politic\w*|zip|zipcode|postcode|postal\w*"
)


class Statistics(Record):
    changeable: list[str]
    names: list[DisplayName]
    target: DisplayName
    profiles: list[Profile]
    active_columns: list[int]  # the columns that move a case at all
    influential_columns: list[int]  # those that move the vote at least half as much as any does
    conformal: Conformal
    target_rounding: Rounding
    review_share: float
    place_names: dict[str, str] = {}  # from --labels


def check_explanation_options(
    dataset: "Dataset", *, changeable: Sequence[str], labels: str | PathLike[str] | None
) -> None:
    """Raise OptionError for a `--changeable` name or a `--labels` file that does not fit the table.

    The file may also name columns that the model does not use, so that it outlives a `--drop`.
    """
    names = [column.name for column in dataset.columns]
    _changeable(changeable, names)
    names += [place.name for place in dataset.places]
    content = read_labels(labels, [*names, *dataset.left_out, *dataset.shown], dataset.target.name)
    name_classes(content, dataset.target.classes)


def make_statistics(
    snapshot: Snapshot,
    predictions: Predictions | None = None,
    *,
    changeable: Sequence[str] = (),
    labels: str | PathLike[str] | None = None,
    folds: Sequence[FittedFold] = (),
) -> tuple[dict[str, Any], list[str]]:
    """The statistics and notices for the trainer.

    With `folds`, a stored row is only ever answered by the rows that its fold learnt from.
    """
    manifest, columns = snapshot.manifest, snapshot.cases.names
    places = [place.name for place in manifest.places]
    content = read_labels(
        labels, [*columns, *places, *manifest.left_out, *manifest.shown], manifest.target.name
    )
    names, target = display_names(content, manifest)
    joint = joint_slots(manifest)
    profiles = profile_columns(manifest.columns, snapshot.values, joint)
    active_columns = [
        at
        for at in explained_names(manifest)
        if (at in snapshot.space.source_columns if at in joint else _moves_a_case(snapshot, at, profiles[at]))
    ]
    influential_columns = _influential_columns(snapshot, active_columns)
    search = HoldoutSearch(snapshot, folds)
    conformal = calibrate(search, predictions)
    statistics = Statistics(
        changeable=_changeable(changeable, columns),
        names=names,
        target=target,
        profiles=profiles,
        active_columns=active_columns,
        influential_columns=influential_columns,
        conformal=conformal,
        target_rounding=Rounding.of_target(snapshot.targets),
        place_names={name: content.columns[name].name for name in places if name in content.columns},
        review_share=_review_share(search, conformal, influential_columns),
    )
    return statistics.model_dump(mode="json", exclude_defaults=True), _notices(statistics, manifest)


def readable_names(manifest: Manifest) -> dict[str, Any]:
    """How the columns and the target read, and which columns a person may be advised to change."""
    if manifest.statistics:
        columns = [DisplayName(**each) for each in manifest.statistics["names"]]
        target = DisplayName(**manifest.statistics["target"])
    else:
        columns, target = display_names(Labels(), manifest)
    return {
        "columns": {own.name: each.model_dump() for own, each in zip(manifest.columns, columns, strict=True)},
        "target": target.model_dump(),
        "changeable": manifest.statistics.get("changeable", []),
    }


def _changeable(given: Sequence[str], names: Sequence[str]) -> list[str]:
    chosen = {match_name(name, names, "--changeable") for name in given}
    return [name for name in names if name in chosen]


def _moves_a_case(snapshot: Snapshot, column: int, profile: Profile) -> bool:
    cases = np.repeat(snapshot.values[:1], len(profile.grid) + 2, axis=0)
    cases[1:, column] = [*profile.grid, np.nan]
    points = snapshot.space.transform(cases)
    offsets = snapshot.adjustments.offsets(cases) if snapshot.adjustments else [0.0]
    return bool((points != points[0]).any() or np.ptp(offsets))


def _influential_columns(snapshot: Snapshot, active_columns: list[int]) -> list[int]:
    rows = even_sample(len(snapshot.values), _ROWS_FOR_IMPORTANCE)
    cases = snapshot.values[rows]
    if len(active_columns) > MOST_COLUMNS:
        attribution, points = Attribution(snapshot), snapshot.space.transform(cases[::4].copy())
        guess = sum(map(partial(attribution.contrast, near=rows), points, snapshot.targets[rows[::4]]))
        active_columns = sorted(active_columns, key=(-np.asarray(guess)).__getitem__)[:MOST_COLUMNS]
    without: Ints | None = rows if snapshot.k < len(snapshot.values) else None

    def answers(values: Floats) -> Floats:
        result = snapshot.decide(values, without=without).vote
        return result.shares if result.shares.shape[1] else result.outcomes

    before = answers(cases)
    importance, joint = {}, joint_slots(snapshot.manifest)
    for column in active_columns:
        swapped, slots = cases.copy(), joint.get(column, [column])
        swapped[:, slots] = np.random.default_rng(0).permutation(cases[:, slots])
        importance[column] = np.abs(answers(swapped) - before).sum()
    return sorted(column for column in active_columns if importance[column] >= max(importance.values()) / 2)


def _review_share(search: HoldoutSearch, conformal: Conformal, influential_columns: list[int]) -> float:
    snapshot, rows = search.snapshot, search.rows[even_sample(len(search.rows), _ROWS_FOR_REVIEW)]
    result, extended = left_out(search, rows)
    # A fold's distances have their own scale, so there the limit is taken as training takes it.
    remote = result.mean_distance > np.quantile(result.mean_distance, USUAL_SHARE)
    unusual = remote if search.folds else snapshot.unusual(result)
    review = result.ties | unusual | np.isnan(snapshot.values[rows][:, influential_columns]).any(axis=1)
    if snapshot.manifest.target.classes:
        winners = result.outcomes[:, None] == np.arange(extended.shape[1])
        review |= (conformal.classes(result.shares, extended) != winners).any(axis=1)
    return round(float(review.mean()), 3)


def _notices(statistics: Statistics, manifest: Manifest) -> list[str]:
    review = f"About {statistics.review_share:.0%} of cases like these will be sent to review by /explain."
    conformal = statistics.conformal
    both = zip(manifest.target.classes, conformal.thresholds, conformal.extended_thresholds, strict=False)
    if elusive := [label for label, *thresholds in both if not any(thresholds)]:
        review += f" No vote can rule out {quoted(elusive[:5])}: too rare, or too like the other classes."
    words = {column.name: _WORDS.findall(column.name) for column in manifest.columns}
    protected = [name for name in words if any(_PROTECTED.fullmatch(word.lower()) for word in words[name])]
    if not protected:
        return [review]
    traits = (
        f"By name, these columns may hold protected traits or stand in for them: {quoted(protected)}. "
        "Leave one out with --drop if decisions must not rest on it."
    )
    if advised := [name for name in protected if name in statistics.changeable]:
        traits += f" With --changeable, people may be told to change {quoted(advised)}."
    return [review, traits]

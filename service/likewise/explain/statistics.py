"""What training works out in advance for explanations; stored in the manifest."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import numpy as np

from likewise.columns.base import Column
from likewise.columns.protected import looks_protected
from likewise.columns.spelling import find_name, text_of
from likewise.distance.space import Space
from likewise.errors import OptionError, quote
from likewise.explain.column_profiles import Profile, profile_columns
from likewise.explain.conformal import Conformal, calibrate
from likewise.explain.display_names import StoredLabels, match_name, stored_labels, with_labels
from likewise.explain.joint_columns import explained_names, joint_slots
from likewise.explain.labels_file import read_labels
from likewise.explain.phrasebook import Phrasebook
from likewise.explain.rounding import Rounding
from likewise.explain.sentences import untranslated
from likewise.explain.trends import with_trends
from likewise.predict.describe import listed, quoted
from likewise.predict.holdout_search import FittedFold, HoldoutSearch
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions

if TYPE_CHECKING:
    from likewise.tables.dataset import Dataset

MOST_COLUMNS = 32  # varied in one search; a wider table's are picked for each case

Direction = Literal["up", "down"]
LabelsPath = str | PathLike[str] | None

_older_profiles: WeakKeyDictionary[Space, list[Profile]] = WeakKeyDictionary()  # a version has one space


class Statistics(StoredLabels):
    changeable: list[str]
    directions: dict[str, Direction] = {}  # for the changeable columns that may go one way only
    profiles: list[Profile]
    has_trends: bool = False
    active_columns: list[int]  # the columns that move a case at all
    conformal: Conformal
    target_rounding: Rounding
    # Only older versions have these:
    influential_columns: list[int] = []
    review_share: float = 0.0


def check_explanation_options(dataset: "Dataset", *, changeable: Sequence[str], labels: LabelsPath) -> None:
    """Raise OptionError for a `--changeable` name or a `--labels` file that does not fit the table."""
    _changeable(changeable, dataset.columns)
    read_labels(labels, dataset)


def make_statistics(
    snapshot: Snapshot,
    predictions: Predictions | None = None,
    *,
    changeable: Sequence[str] = (),
    labels: LabelsPath = None,
    folds: Sequence[FittedFold] = (),
) -> tuple[dict[str, Any], list[str]]:
    """The statistics and notices for the trainer.

    With `folds`, a stored row is only ever answered by the rows that its fold learnt from.
    """
    manifest, joint = snapshot.manifest, joint_slots(snapshot.manifest)
    profiles = profile_columns(manifest.columns, snapshot.values, joint)
    active_columns = [
        at
        for at in explained_names(manifest)
        if (at in snapshot.space.source_columns if at in joint else _moves_a_case(snapshot, at, profiles[at]))
    ]
    advice = _changeable(changeable, manifest.columns)
    statistics = Statistics(
        **dict(read_labels(labels, manifest)),
        **advice,
        profiles=with_trends(snapshot, profiles, active_columns, advice["changeable"]),
        has_trends=True,
        active_columns=active_columns,
        conformal=calibrate(HoldoutSearch(snapshot, folds), predictions),
        target_rounding=Rounding.of_target(snapshot.targets),
    )
    return statistics.model_dump(mode="json", exclude_defaults=True), _notices(statistics, manifest)


def trended_profiles(snapshot: Snapshot, statistics: Statistics) -> list[Profile]:
    """A version that was saved without trends gets them from its own rows, once."""
    if statistics.has_trends:
        return statistics.profiles
    if snapshot.space not in _older_profiles:
        version = Snapshot(snapshot.manifest, snapshot.arrays)
        profiles = with_trends(version, statistics.profiles, statistics.active_columns, statistics.changeable)
        _older_profiles[snapshot.space] = profiles
    return _older_profiles[snapshot.space]


def restated(
    manifest: Manifest, *, labels: LabelsPath = None, changeable: Sequence[str] | None = None
) -> dict[str, Any]:
    """A version's statistics with other labels or changeable columns. None keeps what is saved."""
    statistics = manifest.statistics
    if labels is not None:
        statistics = with_labels(statistics, read_labels(labels, manifest))
    return statistics if changeable is None else statistics | _changeable(changeable, manifest.columns)


def restated_notices(manifest: Manifest, statistics: dict[str, Any]) -> list[str]:
    """The version's notices for the trainer, were these its statistics."""
    stale, fresh = (
        _notices(Statistics.model_validate(each), manifest) for each in (manifest.statistics, statistics)
    )
    return [*(notice for notice in manifest.notices if notice not in stale), *fresh]


def with_saved_labels(new: Manifest, old: Manifest) -> dict[str, Any]:
    """The new version's statistics with the old one's labels, less those of categories that are gone."""
    labels = stored_labels(old)
    saved = dict(zip((column.name for column in old.columns), labels.names, strict=True))
    names = []
    for column, plain in zip(new.columns, stored_labels(new).names, strict=True):
        name, known = saved.get(column.name, plain), set(map(text_of, column.categories))
        values = {key: text for key, text in name.values.items() if column.ordered or key in known}
        names.append(name.model_copy(update={"values": values}))
    return with_labels(new.statistics, labels.model_copy(update={"names": names}))


def readable_names(manifest: Manifest) -> dict[str, Any]:
    """How the columns and the target read, and which columns a person may be advised to change."""
    labels = stored_labels(manifest)
    names = zip(manifest.columns, labels.names, Phrasebook(manifest, labels).columns, strict=True)
    return {
        "columns": {
            column.name: display.model_dump() | {"singular": reading.singular * bool(display.suffix)}
            for column, display, reading in names
        },
        "target": labels.target.model_dump(),
        "changeable": manifest.statistics.get("changeable", []),
        "directions": manifest.statistics.get("directions", {}),
    }


def split_direction(entry: str, names: Sequence[str]) -> tuple[str, Direction | None]:
    """The column that an entry of `--changeable` names, and which way it may go if only one."""
    name, equals, way = entry.rpartition("=")
    if not equals or find_name(entry, names):
        return match_name(entry, names, "--changeable"), None
    name, way = match_name(name, names, "--changeable"), way.strip().lower()
    if way not in ("up", "down"):
        raise OptionError(f"--changeable {quote(entry)} must end in =up or =down, or be the name alone.")
    return name, "up" if way == "up" else "down"


def _changeable(given: Sequence[str], columns: Sequence[Column]) -> dict[str, Any]:
    """The `changeable` and `directions` of Statistics."""
    entries = {split_direction(entry, [column.name for column in columns]) for entry in given}
    ways = {column.name: [way for name, way in entries if name == column.name] for column in columns}
    for column in columns:
        if any(ways[column.name]) and not column.ordered:
            raise OptionError(f"--changeable: {quote(column.name)} has no order, so it cannot go up or down.")
    return {
        "changeable": [name for name, own in ways.items() if own],
        "directions": {name: own[0] for name, own in ways.items() if len(own) == 1 and own[0]},
    }


def _moves_a_case(snapshot: Snapshot, column: int, profile: Profile) -> bool:
    cases = np.repeat(snapshot.values[:1], len(profile.grid) + 2, axis=0)
    cases[1:, column] = [*profile.grid, np.nan]
    points = snapshot.space.transform(cases)
    offsets = snapshot.adjustments.offsets(cases) if snapshot.adjustments else [0.0]
    return bool((points != points[0]).any() or np.ptp(offsets))


def _notices(statistics: Statistics, manifest: Manifest) -> list[str]:
    notices = []
    if protected := [column.name for column in manifest.columns if looks_protected(column.name)]:
        traits = (
            f"By name, these columns may hold protected traits or stand in for them: {quoted(protected)}. "
            "Leave one out with --drop if decisions must not rest on it."
        )
        if advised := [name for name in protected if name in statistics.changeable]:
            traits += f" With --changeable, people may be told to change {quoted(advised)}."
        notices.append(traits)
    trendless = [
        column.name
        for column, profile in zip(manifest.columns, statistics.profiles, strict=True)
        if column.name in statistics.changeable and not profile.trend and not profile.levels
    ]
    if trendless:
        notices.append(f"No change will be suggested to {quoted(trendless)}, for want of a clear trend.")
    english = untranslated(statistics.sentences)
    if english and not statistics.notice.in_english:
        notices.append(
            f"The labels leave these sentences in English: {listed(english)}. See `likewise labels`."
        )
    return notices

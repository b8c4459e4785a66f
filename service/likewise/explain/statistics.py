"""What training works out in advance for explanations; stored as the manifest's `guide`."""

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from likewise.columns.target import Target
from likewise.errors import quote
from likewise.explain.attribution import Attribution
from likewise.explain.column_profiles import Profile, Scale, profile_columns, spaced
from likewise.explain.conformal import Answered, Conformal, calibrate, left_out
from likewise.explain.labels import Labels, Naming, match_name, name_classes, namings, read_labels
from likewise.native.arrays import Floats, Ints
from likewise.predict.holdout import FittedFold, HoldoutSearch
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Vote
from likewise.validation import Record

MOST_COLUMNS = 32  # varied in one search; a wider table's are picked for each case

_ROWS_FOR_REVIEW = 1000
_ROWS_FOR_SWAY = 64
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PROTECTED = re.compile(
    r"sex|gender|(fe)?male|race|racial|ethnic\w*|religio\w*|faith|caste|age|aged|dob|birth\w*|born|marital\w*"
    r"|married|marriage|spouse|relationship|pregnan\w*|disab\w*|handicap\w*|nationality|native\w*|citizen\w*"
    r"|immigra\w*|foreign\w*|sexual\w*|veteran|genetic|politic\w*|zip|zipcode|postcode|postal\w*"
)


class Statistics(Record):
    changeable: list[str]
    names: list[Naming]
    target: Naming
    profiles: list[Profile]
    live: list[int]  # the columns that move a case at all
    weighty: list[int]  # those that sway the vote at least half as much as any does
    calibration: Conformal
    target_scale: Scale
    review_share: float


def check_wording(
    column_names: Sequence[str],
    target: Target | str,
    *,
    changeable: Sequence[str],
    labels: str | PathLike[str] | None,
    unused: Sequence[str] = (),
) -> None:
    """Raise OptionError for a `--changeable` name or a `--labels` file that does not fit the table.

    The file may also name the table's `unused` columns, so that it outlives a `--drop`.
    """
    _changeable(changeable, column_names)
    content = read_labels(
        labels, [*column_names, *unused], target if isinstance(target, str) else target.name
    )
    if isinstance(target, Target):
        name_classes(content, target.classes)


def make_statistics(
    snapshot: Snapshot,
    answered: Answered | None,
    *,
    changeable: Sequence[str],
    labels: str | PathLike[str] | None,
    folds: Sequence[FittedFold] = (),
) -> tuple[dict[str, Any], list[str]]:
    """The guide and notices for the trainer. `answered` is held-out positions, outcomes and shares.

    With `folds`, a stored row is only ever answered by the rows that its fold learnt from.
    """
    manifest, columns = snapshot.manifest, snapshot.cases.names
    content = read_labels(labels, [*columns, *manifest.left_out, *manifest.shown], manifest.target.name)
    names, target = namings(content, manifest)
    profiles = profile_columns(manifest.columns, snapshot.values)
    live = [at for at, profile in enumerate(profiles) if _moves_a_case(snapshot, at, profile)]
    weighty = _weighty(snapshot, live)
    search = HoldoutSearch(snapshot, folds)
    calibration = calibrate(search, answered)
    guide = Statistics(
        changeable=_changeable(changeable, columns),
        names=names,
        target=target,
        profiles=profiles,
        live=live,
        weighty=weighty,
        calibration=calibration,
        target_scale=Scale.of_target(snapshot.targets),
        review_share=_review_share(search, calibration, weighty),
    )
    return guide.model_dump(mode="json", exclude_defaults=True), _notices(guide, manifest)


def readable_names(manifest: Manifest) -> dict[str, Any]:
    """How the columns and the target read, and which columns a person may be advised to change."""
    if manifest.statistics:
        columns = [Naming(**each) for each in manifest.statistics["names"]]
        target = Naming(**manifest.statistics["target"])
    else:
        columns, target = namings(Labels(), manifest)
    return {
        "columns": {own.name: each.model_dump() for own, each in zip(manifest.columns, columns, strict=True)},
        "target": target.model_dump(),
        "changeable": manifest.statistics.get("changeable", []),
    }


def _changeable(given: Sequence[str], names: Sequence[str]) -> list[str]:
    chosen = {match_name(name, names, "--changeable") for name in given}
    return [name for name in names if name in chosen]


def _moves_a_case(snapshot: Snapshot, column: int, profile: Profile) -> bool:
    cases = np.repeat(snapshot.values[:1], len(profile.stops) + 2, axis=0)
    cases[1:, column] = [*profile.stops, np.nan]
    points = snapshot.space.transform(cases)
    return bool((points != points[0]).any())


def _weighty(snapshot: Snapshot, live: list[int]) -> list[int]:
    rows = spaced(len(snapshot.values), _ROWS_FOR_SWAY)
    cases = snapshot.values[rows]
    if len(live) > MOST_COLUMNS:
        gaps, points = Attribution(snapshot), snapshot.space.transform(cases[::4].copy())
        guess = sum(
            gaps.contrast(point, snapshot.targets[row], rows)
            for point, row in zip(points, rows[::4], strict=True)
        )
        live = sorted(live, key=(-np.asarray(guess)).__getitem__)[:MOST_COLUMNS]
    without: Ints | None = rows if snapshot.k < len(snapshot.values) else None
    before = _tally(snapshot.decide(cases, without=without).vote)
    sway = {}
    for column in live:
        swapped = cases.copy()
        swapped[:, column] = np.random.default_rng(0).permutation(cases[:, column])
        sway[column] = np.abs(_tally(snapshot.decide(swapped, without=without).vote) - before).sum()
    return sorted(column for column in live if sway[column] >= max(sway.values()) / 2)


def _tally(result: Vote) -> Floats:
    return result.shares if result.shares.shape[1] else result.outcomes


def _review_share(search: HoldoutSearch, calibration: Conformal, weighty: list[int]) -> float:
    snapshot, rows = search.snapshot, search.rows[spaced(len(search.rows), _ROWS_FOR_REVIEW)]
    result, wide = left_out(search, rows)
    # A fold's distances have their own scale, so there the limit is taken as training takes it.
    remote = result.mean_distance > np.quantile(result.mean_distance, 0.99)
    unusual = remote if search.folds else snapshot.unusual(result)
    review = result.ties | unusual | np.isnan(snapshot.values[rows][:, weighty]).any(axis=1)
    if snapshot.manifest.target.classes:
        winners = result.outcomes[:, None] == np.arange(wide.shape[1])
        review |= (calibration.classes(result.shares, wide) != winners).any(axis=1)
    return round(float(review.mean()), 3)


def _notices(guide: Statistics, manifest: Manifest) -> list[str]:
    review = f"About {guide.review_share:.0%} of cases like these will be sent to review by /explain."
    floors = zip(
        manifest.target.classes, guide.calibration.floors, guide.calibration.wide_floors, strict=False
    )
    if elusive := [quote(label) for label, floor, wide in floors if not floor and not wide]:
        review += f" No vote can rule out {', '.join(elusive[:5])}: too rare, or too like the other classes."
    protected = [
        column.name
        for column in manifest.columns
        if any(_PROTECTED.fullmatch(word.lower()) for word in _WORDS.findall(column.name))
    ]
    if not protected:
        return [review]
    traits = (
        f"By name, these columns may hold protected traits or stand in for them: "
        f"{', '.join(map(quote, protected))}. Leave one out with --drop if decisions must not rest on it."
    )
    if advised := [quote(name) for name in protected if name in guide.changeable]:
        traits += f" With --changeable, people may be told to change {', '.join(advised)}."
    return [review, traits]

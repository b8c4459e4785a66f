"""Review: fitting its limits to held-out answers, and what an explanation says of one case's doubt."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from likewise.explain.attribution import Attribution
from likewise.explain.conformal import Conformal, plausible_classes
from likewise.explain.joint_columns import explained_names, joint_slots
from likewise.native.arrays import Floats, Ints
from likewise.predict.holdout_search import FittedFold, HoldoutSearch
from likewise.predict.manifest import ReviewLimits
from likewise.predict.review import LEVEL, Margins
from likewise.predict.settings import UNBOUNDED
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.vote import Predictions
from likewise.rows.sampling import even_sample

_ROWS_FOR_IMPORTANCE = 64
_MOST_COLUMNS = 32
_MATTERS = 0.15  # of the effect that the strongest column has
_SWING = 0.1  # in the outcome's share, at which a column matters to a case of format 1


class Doubt(NamedTuple):
    review: bool
    close: bool  # near the cut-off or, for regression, among the widest intervals
    columns: list[int]  # those whose missing, unseen or impossible value calls for review
    classes: list[int]  # the plausible ones; none for regression


def doubt_of(
    snapshot: Snapshot,
    conformal: Conformal,
    decision: Decisions,
    *,
    values: Floats,
    influential: Collection[int],
    swings: Mapping[int, float],
    notable: float,
) -> Doubt:
    """For one case. Only format 1 needs the keywords."""
    result = decision.vote
    flagged = {at: flag for at, flag in enumerate(decision.flags[0].tolist()) if flag}
    classes = plausible_classes(snapshot, conformal, decision, values) if result.shares.shape[1] else []
    if review := snapshot.review:
        close = bool(decision.review and review.close(result, decision.probabilities)[0])
        columns = [at for at, flag in flagged.items() if review.alarms[at, flag]]
    else:
        close = bool(result.ties[0] or (result.shares.shape[1] and classes != [result.outcomes[0]]))
        enough = _SWING if result.shares.shape[1] else notable
        leads = {*influential, *(at for at, swing in swings.items() if swing >= enough)}
        leads |= {place.longitude for place in snapshot.manifest.places if place.latitude in leads}
        columns = [at for at in flagged if at in leads]
    return Doubt(close or bool(columns) or bool(decision.unusual[0]), close, columns, classes)


def as_served(
    snapshot: Snapshot, held: Predictions, folds: Sequence[FittedFold] = ()
) -> tuple[Predictions, Floats]:
    """Held-out answers with the served model's spreads, and its mean distances to their neighbours.

    Both shrink as rows are added, so a fold's would not do. `folds` keep a row from its own group or period.
    """
    search = HoldoutSearch(snapshot, [fold._replace(space=snapshot.space) for fold in folds])
    result = snapshot.vote(snapshot.values[held.positions], *search.query(held.positions, snapshot.k))
    return held._replace(spreads=result.spreads), result.mean_distance


def with_review(snapshot: Snapshot, held_out: tuple[Predictions, Floats] | None = None) -> Snapshot:
    """With limits that send the policy's share of ordinary cases to review.

    Without `held_out` answers from `as_served`, stored rows are answered by all the others.
    """
    held_out = held_out or as_served(snapshot, HoldoutSearch(snapshot).predictions())
    return snapshot.with_manifest(review=_limits(snapshot, *held_out))


def _limits(snapshot: Snapshot, held: Predictions, distances: Floats) -> ReviewLimits:
    manifest, (lowest, highest) = snapshot.manifest, UNBOUNDED
    limits = partial(ReviewLimits, columns=_columns_that_matter(snapshot))
    ordinary = distances <= max(manifest.unusual_beyond, distances.min())
    margins = Margins(manifest)(held, snapshot.probabilities(held.shares))[ordinary]
    rate, distances = manifest.policy.review_rate, distances[ordinary]
    if rate in (0, 1):
        return limits(margin=highest if rate else lowest, distance=highest)
    wanted = min(round(rate * len(margins)), len(margins) - 1)
    margin = float(np.sort(margins)[wanted])
    # A coarse vote leaves many cases level. Of those, the farthest from their neighbours go.
    level = np.abs(margins - margin) <= LEVEL * abs(margin)
    left = wanted - np.count_nonzero((margins < margin) & ~level)
    return limits(margin=margin, distance=float(np.sort(distances[level])[-1 - left]) if left else highest)


def _columns_that_matter(snapshot: Snapshot) -> list[int]:
    """By how far shuffling each moves the answers."""
    rows = even_sample(len(snapshot.values), _ROWS_FOR_IMPORTANCE)
    cases, columns = snapshot.values[rows], list(explained_names(snapshot.manifest))
    if len(columns) > _MOST_COLUMNS:
        contrast = partial(Attribution(snapshot).contrast, near=rows)
        guess = sum(map(contrast, cases[::4, None], snapshot.targets[rows[::4]]))
        columns = sorted(columns, key=(-np.asarray(guess)).__getitem__)[:_MOST_COLUMNS]
    without: Ints | None = rows if snapshot.k < len(snapshot.values) else None

    def answers(values: Floats) -> Floats:
        result = snapshot.decide(values, without=without).vote
        return result.shares if result.shares.shape[1] else result.outcomes

    before, joint, effects = answers(cases), joint_slots(snapshot.manifest), {}
    for column in columns:
        swapped, slots = cases.copy(), joint.get(column, [column])
        swapped[:, slots] = np.random.default_rng(0).permutation(cases[:, slots])
        effects[column] = np.abs(answers(swapped) - before).sum()
    found = {column for column in columns if effects[column] >= _MATTERS * max(effects.values())}
    return sorted(found | {place.longitude for place in snapshot.manifest.places if place.latitude in found})

"""A version under another policy. Its scores, review and notices follow, and nothing is learnt anew."""

from dataclasses import replace
from typing import Any

import numpy as np

from likewise.explain.review import with_review
from likewise.fairness.training import audit_notices
from likewise.maintenance.live_dataset import live_dataset
from likewise.predict.describe import baseline_warning
from likewise.predict.fit_calibration import calibrated
from likewise.predict.manifest import Scores
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions
from likewise.training.choose_policy import choose_policy
from likewise.training.evaluation.notices import weak_classes, without_policy_notices
from likewise.training.evaluation.saved_answers import HELD_OUT, SavedAnswers
from likewise.training.evaluation.scores import summarise
from likewise.training.options import TrainOptions

POLICY_OPTIONS = {"cost", "threshold", "review_rate", "favourable"}
_UNSCORED = (
    "This version keeps no held-out answers, so the new policy has no score. "
    "Retrain without --keep-distance to get one."
)


def with_policy(snapshot: Snapshot, options: TrainOptions) -> Snapshot:
    """`snapshot` has no changes beside its arrays."""
    if unbalanced := snapshot.manifest.settings.balanced and not options.class_weight:
        snapshot = _without_class_weights(snapshot)
    old, saved = snapshot.manifest, SavedAnswers.of(snapshot)
    policy = choose_policy(options, old.target)
    chosen = options.model_dump(mode="json", include={*POLICY_OPTIONS, "class_weight"})
    snapshot = snapshot.with_manifest(policy=policy, options=old.options | chosen)
    if not (old.temperature or old.margin):
        snapshot = calibrated(snapshot)
    snapshot = with_review(snapshot, (saved.served, saved.distances) if saved else None)
    if not old.scores or not (policy.costs or old.policy.costs or unbalanced):
        return snapshot
    notices = without_policy_notices(old.notices)
    if not saved:
        return snapshot.with_manifest(scores=None, notices=[*notices, _UNSCORED])
    scores = _rescored(snapshot, saved, old.scores)
    notices += weak_classes(old.target, snapshot.targets, scores, weighted=bool(policy.costs))
    if old.audit:  # the table numbers only the classes that are left, so the targets are the version's
        dataset = replace(live_dataset(snapshot, audit=options.audit), targets=snapshot.targets)
        notices += [
            each for each in audit_notices(dataset, snapshot.manifest, saved.scored) if each not in notices
        ]
    return snapshot.with_manifest(
        scores=scores, notices=[*filter(None, [baseline_warning(scores)]), *notices]
    )


def under_policy(snapshot: Snapshot, held: Predictions) -> Predictions:
    """Answers of the plain vote, with the policy's outcomes."""
    policy = snapshot.manifest.policy
    return (
        held._replace(outcomes=policy.predict(snapshot.probabilities(held.shares))) if policy.costs else held
    )


def _rescored(snapshot: Snapshot, saved: SavedAnswers, old: Scores) -> Scores:
    manifest, held = snapshot.manifest, under_policy(snapshot, saved.scored)
    truth = snapshot.targets[held.positions]
    scores = summarise(
        manifest.target,
        old.measure,
        truth,
        held.outcomes,
        held.shares,
        saved.clusters,
        policy=manifest.policy,
    )
    return scores.model_copy(update={"baseline": old.baseline, "split": old.split})


def _without_class_weights(snapshot: Snapshot) -> Snapshot:
    """Costs take their place. The probabilities stay, since they never held the weights."""
    manifest, arrays = snapshot.manifest, dict(snapshot.arrays)
    if saved := SavedAnswers.of(snapshot):

        def unweighted(held: Predictions) -> Predictions:
            shares = held.shares / manifest.class_weights
            return held._replace(shares=shares / shares.sum(axis=1, keepdims=True))

        saved = saved._replace(scored=unweighted(saved.scored), served=unweighted(saved.served))
        arrays[HELD_OUT] = saved.to_array(snapshot.row_numbers)
    changes: dict[str, Any] = {
        "settings": manifest.settings.model_copy(update={"class_weight": None}),
        "class_weights": np.ones(len(manifest.class_weights)).tolist(),
    }
    return Snapshot(manifest.model_copy(update=changes), arrays)

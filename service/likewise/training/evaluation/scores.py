"""Measures of how good a set of answers is."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from likewise.columns.spelling import text_of
from likewise.columns.target import Target
from likewise.errors import OptionError
from likewise.native.arrays import Bools, Floats, Ints
from likewise.predict.manifest import ERROR_MEASURES, MeanCost, Measure, Scores
from likewise.predict.policy import Policy

CLASS_MEASURES: tuple[Measure, ...] = ("accuracy", "balanced_accuracy", "f1_macro", "roc_auc")


def choose_measure(asked: Measure | None, target: Target, class_weight: str | None = None) -> Measure:
    """The measure to tune for. Refuses options that do not suit the target."""
    if class_weight and not target.classes:
        raise OptionError("--class-weight applies to classes, but this target is a number.")
    allowed = _measures(target)
    if asked and asked not in allowed:
        raise OptionError(f"--score {asked} does not suit {target.task}. Choose from {', '.join(allowed)}.")
    return asked or allowed[0]


def measure_of(measure: Measure, truth: Floats, outcomes: Floats, shares: Floats) -> float:
    """One measure, as scikit-learn defines it; roc_auc is the mean over classes, each against the rest."""
    if measure == "accuracy":
        return float(np.mean(truth == outcomes))
    if measure == "rmse":
        return float(np.sqrt(np.mean((truth - outcomes) ** 2)))
    if measure == "mae":
        return float(np.mean(np.abs(truth - outcomes)))
    if measure == "roc_auc":
        areas = [_area(truth == label, shares[:, label]) for label in range(shares.shape[1])]
        return float(np.mean([area for area in areas if area is not None] or [0.5]))
    matrix = _confusion(truth, outcomes, shares.shape[1])
    actual, predicted, right = matrix.sum(axis=1), matrix.sum(axis=0), matrix.diagonal()
    if measure == "balanced_accuracy":
        return float(np.mean(right[actual > 0] / actual[actual > 0]))
    either = actual + predicted
    return float(np.mean(2 * right[either > 0] / either[either > 0]))


def summarise(
    target: Target,
    measure: Measure,
    truth: Floats,
    outcomes: Floats,
    shares: Floats,
    groups: Ints | None = None,
    *,
    constants: Floats | None = None,
    policy: Policy | None = None,
) -> Scores:
    """`truth` may hold one past the last class, for labels that the model never saw.

    `groups` numbers the rows that belong together; by default none do. `constants` is the baseline's
    answer for each row; by default the best single answer to `truth`. A `policy` with costs adds the
    mean cost of the `outcomes`.
    """
    measures = {name: measure_of(name, truth, outcomes, shares) for name in _measures(target)}
    recall: dict[str, float | None] = {}
    confusion = []
    if target.classes:
        size = len(target.classes)
        matrix = _confusion(truth, outcomes, size)[:size, :size]
        confusion = matrix.tolist()
        for at, label in enumerate(target.classes):
            recall[text_of(label)] = float(matrix[at, at] / matrix[at].sum()) if matrix[at].any() else None
    if constants is None:
        constants = np.full(len(truth), constant_answer(measure, truth))
    groups = np.arange(len(truth)) if groups is None else groups
    return Scores(
        measure=measure,
        value=measures[measure],
        error=standard_error(
            lambda rest: measure_of(measure, truth[rest], outcomes[rest], shares[rest]), groups
        ),
        baseline=measure_of(measure, truth, constants, np.zeros_like(shares)),
        rows=len(truth),
        measures={str(name): value for name, value in measures.items()},
        recall=recall,
        confusion=confusion,
        cost=_mean_cost(policy, truth, outcomes, shares, groups) if policy and policy.costs else None,
    )


def _mean_cost(policy: Policy, truth: Floats, outcomes: Floats, shares: Floats, groups: Ints) -> MeanCost:
    return MeanCost(
        value=policy.mean_cost(truth, outcomes),
        error=standard_error(lambda rest: policy.mean_cost(truth[rest], outcomes[rest]), groups),
        plain=policy.mean_cost(truth, shares.argmax(axis=1)),
        baseline=min(policy.mean_cost(truth, np.full(1, label)) for label in range(shares.shape[1])),
    )


def constant_answer(measure: Measure, targets: Floats) -> float:
    """The baseline: the commonest class, the mean, or for `mae` the median."""
    if measure in CLASS_MEASURES:
        return float(np.bincount(targets.astype(np.int64)).argmax())
    return float(np.median(targets) if measure == "mae" else targets.mean())


def _measures(target: Target) -> tuple[Measure, ...]:
    return CLASS_MEASURES if target.classes else ERROR_MEASURES


def _confusion(truth: Floats, outcomes: Floats, classes: int) -> Ints:
    size = classes + 1
    return np.bincount((truth * size + outcomes).astype(np.int64), minlength=size * size).reshape(size, size)


def _area(positive: np.ndarray, shares: Floats) -> float | None:
    hits, misses = int(positive.sum()), int((~positive).sum())
    if not hits or not misses:
        return None
    return float((rankdata(shares)[positive].sum() - hits * (hits + 1) / 2) / (hits * misses))


def standard_error(score_of: Callable[[Bools], float], groups: Ints) -> float:
    """By the jackknife over up to 20 parts. A group's rows rise and fall together, so they share a part."""
    distinct, members = np.unique(groups, return_inverse=True)
    parts = min(20, len(distinct))
    if parts < 2:
        return 0.0
    part = np.random.default_rng(0).permutation(len(distinct))[members] % parts
    return float(np.std([score_of(rest) for rest in part != np.c_[:parts]]) * np.sqrt(parts - 1))

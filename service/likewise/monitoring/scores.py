"""The real score, cost and calibration of logged decisions, by month, version and audit group."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from likewise.fairness import Answered, compare_groups
from likewise.monitoring.sample import Sample
from likewise.native.arrays import Floats
from likewise.predict.manifest import ERROR_MEASURES, Manifest, Measure
from likewise.storage.decision_log import DecisionLog
from likewise.training.evaluation.scores import choose_measure, measure_of, standard_error

RECENT = 500  # outcomes in which a fall is looked for
FEWEST = 30  # that can show one
_CLEAR_FALL = 3  # standard errors
_MOST_COMPARED = 100_000
_BINS = 10

RealScores = dict[str, Any]


def monitor(log: DecisionLog, manifest: Manifest) -> dict[str, Any]:
    """What `likewise monitor --json` and `GET /monitor` give. It reads every outcome."""
    sample, counts = Sample(manifest, log.all(has_outcome=True)), log.counts()
    decisions = {"version": Counter[str](), "month": Counter[str]()}
    for (version, month), count in sorted(counts.items(), key=lambda each: each[0][1]):
        decisions["version"][version] += count
        decisions["month"][month] += count
    scored = {(by, name): scores for by, name, scores in breakdown(manifest, sample)}
    nothing, total = real_scores(manifest, sample.answered(slice(0))), sum(counts.values())
    lists = {
        f"{by}s": [
            {by: name} | scored.get((by, name), nothing) | {"decisions": count} for name, count in own.items()
        ]
        for by, own in decisions.items()
    }
    comparisons = _comparisons(log, manifest, whole=total <= _MOST_COMPARED)
    for comparison in comparisons:
        for group in comparison["groups"]:
            own = scored.get((f"group:{comparison['column']}", group["group"]), nothing)
            group["scores"] = {name: each for name, each in own.items() if name != "decisions"}
    return {
        "measure": headline_measure(manifest),
        "expected": expected_scores(manifest),
        "overall": scored["all", ""] | {"decisions": total},
        "recent": scored["recent", ""],
        "fallen": has_fallen(manifest, sample),
        **lists,
        "groups": comparisons,
    }


def breakdown(manifest: Manifest, sample: Sample) -> Iterator[tuple[str, str, RealScores]]:
    """What each part is chosen by, its name, and its scores. The sample is of outcomes, newest first."""
    parts: list[tuple[str, str, Any]] = [("all", "", slice(None)), ("recent", "", slice(RECENT))]
    parts += [("month", str(month), sample.months == month) for month in np.unique(sample.months)]
    parts += [("version", name, sample.versions == code) for name, code in sample.version_codes.items()]
    for grouping in manifest.audit:
        codes = sample.groups[grouping.name]
        parts += [
            (f"group:{grouping.name}", grouping.groups[code], codes == code) for code in np.unique(codes)
        ]
    return ((by, name, real_scores(manifest, sample.answered(chosen))) for by, name, chosen in parts)


def headline_measure(manifest: Manifest) -> Measure:
    return choose_measure(manifest.scores.measure if manifest.scores else None, manifest.target)


def expected_scores(manifest: Manifest) -> dict[str, float | None]:
    """Those of the held-out rows. Without costs, every mistake costs 1."""
    if not (scores := manifest.scores):
        return dict.fromkeys(("score", "error", "cost"))
    plain = 1 - scores.measures["accuracy"] if manifest.target.classes else None
    return {"score": scores.value, "error": scores.error, "cost": scores.cost.value if scores.cost else plain}


def real_scores(manifest: Manifest, answers: Answered) -> RealScores:
    truth, predictions, count = answers.truth, answers.predictions, len(answers.truth)
    counts = {"decisions": count, "outcomes": count}
    if not count:
        return counts | dict.fromkeys(("score", "error", "cost", "calibration"))
    measure = headline_measure(manifest)
    shares = np.empty((count, 0)) if answers.probabilities is None else answers.probabilities
    return counts | {
        "score": measure_of(measure, truth, predictions, shares),
        "error": _error_of(measure, truth, predictions, shares),
        "cost": manifest.policy.mean_cost(truth, predictions) if manifest.target.classes else None,
        "calibration": _calibration(answers, manifest.coverage),
    }


def has_fallen(manifest: Manifest, sample: Sample) -> bool:
    """Whether the recent outcomes are worse than the held-out rows, beyond the noise of both."""
    expected, answers = manifest.scores, sample.answered(slice(RECENT))
    if not expected or len(answers.truth) < FEWEST:
        return False
    if expected.cost and manifest.policy.costs:  # costs trade the score away on purpose
        costs = np.array(manifest.policy.costs)[answers.truth.astype(int)] * (
            answers.truth != answers.predictions
        )
        noise = math.hypot(_error_of_mean(costs), expected.cost.error)
        return bool(costs.mean() - expected.cost.value > _CLEAR_FALL * noise)
    real = real_scores(manifest, answers)
    fall = (real["score"] - expected.value) * (1 if expected.measure in ERROR_MEASURES else -1)
    return bool(fall > _CLEAR_FALL * math.hypot(real["error"], expected.error))


def _error_of(measure: Measure, truth: Floats, predictions: Floats, shares: Floats) -> float:
    """By formula where there is one. A jackknife is itself noisy, so a small sample gets several."""
    if measure == "accuracy":
        return _error_of_mean((truth == predictions).astype(np.float64))
    if measure == "mae":
        return _error_of_mean(np.abs(truth - predictions))
    if measure == "rmse":
        squares = (truth - predictions) ** 2
        return _error_of_mean(squares) / (2 * math.sqrt(squares.mean()) or 1.0)
    random = np.random.default_rng(0)
    errors = [
        standard_error(
            lambda rest: measure_of(measure, truth[rest], predictions[rest], shares[rest]),
            random.permutation(len(truth)),
        )
        for _ in range(min(10, 1 + 10 * RECENT // len(truth)))
    ]
    return math.sqrt(np.mean(np.square(errors)))


def _error_of_mean(each: Floats) -> float:
    return float(each.std() / math.sqrt(max(len(each) - 1, 1)))


def _calibration(answers: Answered, coverage: float) -> float | None:
    """The expected calibration error; for regression, how far the intervals' coverage is from its aim."""
    truth, probabilities = answers.truth, answers.probabilities
    if probabilities is None:
        if answers.intervals is None:
            return None
        low, high = answers.intervals.T
        return abs(float(np.mean((low <= truth) & (truth <= high))) - coverage)
    watched = np.ones(len(truth), int) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    chances = probabilities[np.arange(len(truth)), watched]
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, chances - (truth == watched))).sum() / len(truth))


def _comparisons(log: DecisionLog, manifest: Manifest, *, whole: bool) -> list[dict[str, Any]]:
    """Decisions without an outcome count too, for the rate: someone who is declined may never have one."""
    if not manifest.audit:
        return []
    # In a long log, the very latest decisions would have no outcome yet.
    last = [] if whole else log.page(1, has_outcome=True)
    span = list(islice(log.all(before=last[0].number + 1 if last else None), _MOST_COMPARED))
    sample = Sample(manifest, sorted(span, key=lambda decision: decision.outcome is None))
    return compare_groups(manifest, sample.groups, sample.answered()) if len(sample) else []

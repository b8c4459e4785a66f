"""What is compared between groups. Each measure is a mean, over some of the rows, of one number a row."""

from typing import Literal, NamedTuple

import numpy as np

from likewise.errors import quote
from likewise.native.arrays import Bools, Floats
from likewise.predict.manifest import Manifest

Unit = Literal["share", "points", "target"]

_SHARE_MATTERS = 0.05
_RATE_MATTERS = 0.1
_FOUR_FIFTHS = 0.8
_RATIO_FLOOR = 0.02  # between rare outcomes, a ratio says little
_SPREAD_MATTERS = 0.25  # of the predictions' standard deviation, or of the overall error


class Answered(NamedTuple):
    """A class is its position among the model's classes."""

    truth: Floats  # NaN where it is not yet known
    predictions: Floats
    probabilities: Floats | None = None  # (rows, classes)
    intervals: Floats | None = None  # (rows, 2)


class Measure(NamedTuple):
    name: str
    title: str
    meaning: str
    unit: Unit
    cells: Floats  # NaN for a row that does not count
    least_gap: float  # that matters
    root: bool = False  # the figure is the square root of the mean

    def figure(self, mean: float) -> float:
        return max(mean, 0.0) ** 0.5 if self.root else max(mean, 0.0) if self.name == "error" else mean

    def matters(self, one: float, other: float) -> bool:
        low, high = sorted((one, other))
        uneven = self.name == "rate" and low < _FOUR_FIFTHS * high and high - low >= _RATIO_FLOOR
        return uneven or (high > low and high - low >= self.least_gap)


def watched_class(manifest: Manifest) -> int:
    """The favourable class. Failing that, the event: the cut-off's class, or the rarer of two.

    Of many classes it is the commonest, about which most can be told.
    """
    classes, policy = manifest.target.classes, manifest.policy
    if policy.favourable is not None:
        return policy.favourable
    if policy.cutoff:
        return policy.cutoff.label
    counts = np.sum(manifest.scores.confusion, axis=1) if manifest.scores else np.ones(len(classes))
    return int(counts[1] <= counts[0]) if len(classes) == 2 else int(counts.argmax())


def measures_of(manifest: Manifest, answers: Answered) -> list[Measure]:
    return (_for_classes if manifest.target.classes else _for_numbers)(manifest, answers)


def format_figure(value: float, unit: Unit) -> str:
    if unit == "share":
        return f"{value:.1%}" if 0 < value < 0.01 or 0.99 < value < 1 else f"{value:.0%}"
    if unit == "points":
        return f"{100 * value:+z.1f} pts"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _for_classes(manifest: Manifest, answers: Answered) -> list[Measure]:
    at, known = watched_class(manifest), ~np.isnan(answers.truth)
    name = quote(manifest.target.classes[at])
    given, true = answers.predictions == at, answers.truth == at
    measures = [
        Measure(
            "rate",
            "Rate",
            f"The share of cases that are predicted {name}.",
            "share",
            1.0 * given,
            _RATE_MATTERS,
        ),
        _share("misses", f"Of cases that are truly {name}, the share predicted otherwise.", ~given, true),
        _share("false_alarms", f"Of cases that are not, the share predicted {name}.", given, known & ~true),
    ]
    if len(manifest.target.classes) > 2:
        wrong = answers.predictions != answers.truth
        measures.append(
            _share("errors", "The share of cases that get a wrong class, of any kind.", wrong, known)
        )
    if answers.probabilities is not None:
        meaning = f"The mean probability of {name}, less the share of cases that truly are."
        excess = np.where(known, answers.probabilities[:, at] - true, np.nan)
        measures.append(Measure("calibration", "Calibration", meaning, "points", excess, _SHARE_MATTERS))
    return measures


def _for_numbers(manifest: Manifest, answers: Answered) -> list[Measure]:
    truth, predictions = answers.truth, answers.predictions
    known, errors = ~np.isnan(truth), predictions - truth
    squared = not manifest.scores or manifest.scores.measure == "rmse"
    losses = errors**2 if squared else np.abs(errors)
    overall = float(losses[known].mean() ** (0.5 if squared else 1)) if known.any() else 0.0
    least, spread = _SPREAD_MATTERS * overall, _SPREAD_MATTERS * float(predictions.std())
    title, meaning = (
        ("RMSE", "The root mean squared error.") if squared else ("MAE", "The mean absolute error.")
    )
    measures = [
        Measure("prediction", "Mean prediction", "The mean prediction.", "target", predictions, spread),
        Measure("bias", "Bias", "The mean prediction, less the mean true value.", "target", errors, least),
        Measure("error", title, meaning, "target", losses, least, root=squared),
    ]
    if answers.intervals is not None:
        low, high = answers.intervals.T
        inside, meaning = (low <= truth) & (truth <= high), "The share of true values within the interval."
        measures.append(_share("coverage", meaning, inside, known & ~np.isnan(low)))
    return measures


def _share(name: str, meaning: str, hits: Bools, among: Bools) -> Measure:
    title = name.replace("_", " ").capitalize()
    return Measure(name, title, meaning, "share", np.where(among, hits, np.nan), _SHARE_MATTERS)

"""Other kinds of model, on the same rows and split as the neighbours."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from likewise.interop.standard_scalers import plain_space
from likewise.native.arrays import Bools, Floats, Ints
from likewise.report.subject import Split, Subject
from likewise.training.evaluation.scores import constant_answer, measure_of, standard_error, summarise

Answers = tuple[Floats, Floats]  # outcomes and shares, as in Vote

# Work is estimated, never timed, so that the report is the same on every machine. A unit is about a second.
_WORK_FOR_ONE_FOLD = 6.0
_WORK_FOR_ALL_FOLDS = 1.2
_MOST_LEARNT = 50_000
_FEWEST_LEARNT = 1000
_MOST_CATEGORIES = 250  # the trees take no more as categories
_FARTHEST = 1e6  # standard deviations; keeps a linear model's answer to a wild cell finite


class Entry(NamedTuple):
    name: str
    score: float
    error: float


class Baselines(NamedTuple):
    entries: list[Entry]  # this model first, and the constant answer last
    ahead: Entry | None  # the best baseline, if it beats this model by more than the noise
    boosted: bool
    learnt: int
    tested: int
    sampled: bool


def compare_baselines(subject: Subject) -> Baselines:
    subject.need_rows()
    splits, boosted = _affordable_splits(subject)
    models: dict[str, Callable[[Subject, Split], Answers]] = {"This model": _neighbours}
    if boosted:
        models["Gradient boosting"] = _boosting
    models["Logistic regression" if subject.classes else "Ridge regression"] = _linear
    usual = (
        "commonest class" if subject.classes else "middle value" if subject.measure == "mae" else "average"
    )
    models[f"Always the {usual}"] = _constant
    tested = np.concatenate([split.test for split in splits])
    truth, units = subject.dataset.targets[tested], subject.held_out.units[tested]
    entries, answers = [], {}
    for name, answer in models.items():
        outcomes, shares = map(np.concatenate, zip(*(answer(subject, each) for each in splits), strict=True))
        scores = summarise(subject.dataset.target, subject.measure, truth, outcomes, shares, units)
        entries.append(Entry(name, scores.value, scores.error))
        answers[name] = outcomes, shares
    own, best = entries[0], max(entries, key=lambda entry: subject.sign * entry.score)
    clear = abs(best.score - own.score) > 2 * _gap_error(
        subject, truth, units, answers[own.name], answers[best.name]
    )
    learnt = min(len(split.learn) for split in splits)
    sampled = not all(split.whole for split in splits)
    return Baselines(entries, best if clear else None, boosted, learnt, len(truth), sampled)


def _gap_error(subject: Subject, truth: Floats, units: Ints, first: Answers, second: Answers) -> float:
    """The standard error of the gap between two scores.

    Both answer the same rows and find much the same ones hard, so it is less than their own errors suggest.
    """

    def gap(rest: Bools) -> float:
        one, other = (
            measure_of(subject.measure, truth[rest], *(each[rest] for each in both))
            for both in (first, second)
        )
        return one - other

    return standard_error(gap, units) if np.ptp(units) else np.inf


def _affordable_splits(subject: Subject) -> tuple[list[Split], bool]:
    """Splits to compare on, and whether boosting takes part.

    Boosting with fewer rounds would flatter the neighbours, so every model gets fewer rows instead.
    """
    columns, width = subject.dataset.columns, subject.width
    learning, testing = subject.held_out.folds[0]
    rows = min(len(learning), _MOST_LEARNT, max(200, 4_000_000 // width))
    trees = 100 * (subject.classes if subject.classes > 2 else 1)

    def boosting_work(rows: int) -> float:
        leaves = min(31, 1 + rows / 25)
        return trees * (leaves * (1.2e-5 + 1.3e-6 * len(columns)) + 4.5e-9 * rows * len(columns))

    fewer = rows
    while boosting_work(fewer) > _WORK_FOR_ONE_FOLD and fewer > _FEWEST_LEARNT:
        fewer = max(_FEWEST_LEARNT, fewer * 3 // 4)
    boosted = boosting_work(fewer) <= _WORK_FOR_ONE_FOLD
    linear_work = 2e-8 * trees / 100 * (width + 50)  # for each row
    rows = min(fewer if boosted else rows, max(200, int(2 / linear_work)))
    folds = max(1, int(_WORK_FOR_ALL_FOLDS / (boosted * boosting_work(rows) + linear_work * rows)))
    test = min(10_000, max(200, 2_000_000 // max(width, subject.classes)))
    # Folds differ in size by a few rows, which is no reason to sample.
    return subject.splits(learn=rows if rows < len(learning) else rows + len(testing), test=test)[
        :folds
    ], boosted


def _neighbours(subject: Subject, split: Split) -> Answers:
    if split.whole:
        return subject.held_out.outcomes[split.answers], subject.held_out.shares[split.answers]
    settings = subject.settings
    found = subject.search((split.learn, split.test), split.space, settings.metric, settings.k)
    return found.vote(settings.rule)[:2]


def _constant(subject: Subject, split: Split) -> Answers:
    targets = subject.dataset.targets[split.learn]
    answer = constant_answer(subject.measure, targets)
    return np.full(len(split.test), answer), np.zeros((len(split.test), subject.classes))


def _linear(subject: Subject, split: Split) -> Answers:
    values = subject.dataset.values
    space = plain_space(subject.dataset.columns, values[split.learn], "standard")
    model = LogisticRegression(class_weight=subject.settings.class_weight) if subject.classes else Ridge()
    learn, test = (space.transform(values[rows]).clip(-_FARTHEST, _FARTHEST) for rows in split[:2])
    return _fit_and_answer(subject, split, model, learn, test)


def _boosting(subject: Subject, split: Split) -> Answers:
    learn, test = subject.dataset.values[split.learn], subject.dataset.values[split.test]
    usable = ~np.isnan(learn).all(axis=0)
    if not usable.any():
        return _constant(subject, split)
    categorical = np.array([0 < len(each.categories) <= _MOST_CATEGORIES for each in subject.dataset.columns])
    # Stopping early would keep rows back from the trees, and fails on a class of one row.
    options = {"categorical_features": categorical[usable], "early_stopping": False, "random_state": 0}
    model = (
        HistGradientBoostingClassifier(class_weight=subject.settings.class_weight, **options)
        if subject.classes
        else HistGradientBoostingRegressor(**options)
    )
    return _fit_and_answer(subject, split, model, learn[:, usable], test[:, usable])


def _fit_and_answer(subject: Subject, split: Split, model: Any, learn: Floats, test: Floats) -> Answers:
    targets = subject.dataset.targets[split.learn]
    if targets.min() == targets.max():
        return _constant(subject, split)
    shares = np.zeros((len(test), subject.classes))
    if not subject.classes:
        centre, size = targets.mean(), np.ptp(targets)  # the trees work in float32
        return model.fit(learn, (targets - centre) / size).predict(test) * size + centre, shares
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(learn, targets.astype(np.int64))
    shares[:, model.classes_] = model.predict_proba(test)
    return shares.argmax(axis=1).astype(np.float64), shares

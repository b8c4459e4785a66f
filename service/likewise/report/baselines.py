"""Other kinds of model, on the same rows and split as the neighbours."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from likewise.interop.standard_scalers import scaler_space
from likewise.native.arrays import Bools, Floats
from likewise.report.context import Answers, FoldSample, ReportContext
from likewise.training.evaluation.scores import constant_answer, standard_error
from likewise.training.tuning.fit_blocks import BlockSpace

# Work is estimated, never timed, so that the report is the same on every machine. 1 is about a second.
_WORK_FOR_ONE_FOLD = 6.0
_WORK_FOR_ALL_FOLDS = 1.2
_MOST_LEARNT = 50_000
_FEWEST_LEARNT = 1000
_MOST_CATEGORIES = 250  # the trees take no more as categories
_FARTHEST = 1e6  # standard deviations; keeps a linear model's answer to a wild cell finite


class Baseline(NamedTuple):
    name: str
    score: float
    error: float


class Baselines(NamedTuple):
    entries: list[Baseline]  # this model first, and the constant answer last
    ahead: Baseline | None  # the best baseline, if it beats this model by more than the noise
    boosted: bool
    learnt: int
    tested: int
    sampled: bool


def compare_baselines(context: ReportContext) -> Baselines:
    context.need_rows()
    splits, boosted = _affordable_splits(context)
    models: dict[str, Callable[[ReportContext, FoldSample], Answers]] = {"This model": _neighbours}
    if boosted:
        models["Gradient boosting"] = _boosting
    models["Logistic regression" if context.classes else "Ridge regression"] = _linear
    tested = np.concatenate([split.test for split in splits])
    truth, groups = context.dataset.targets[tested], context.folds.groups[tested]
    answers: dict[str, Answers] = {}
    for name, answer in models.items():
        outcomes, shares = map(np.concatenate, zip(*(answer(context, each) for each in splits), strict=True))
        answers[name] = outcomes, shares
    # As the headline's baseline is chosen, so that on the same rows the two are one figure.
    scores = context.snapshot.manifest.scores
    later = scores and scores.split and scores.split.method == "time" and not context.policy.costs
    constant = _constant_answer(context, context.dataset.targets[splits[0].train] if later else truth)
    answers[f"Always {constant_name(context)}"] = _always(context, constant, len(truth))

    def scorer(name: str) -> Callable[[Bools], float]:
        outcomes, shares = answers[name]
        return lambda rest: context.score(truth[rest], outcomes[rest], shares[rest])

    entries = [
        Baseline(name, context.score(truth, *answers[name]), standard_error(scorer(name), groups))
        for name in answers
    ]
    own, best = entries[0], max(entries, key=lambda entry: context.sign * entry.score)
    # Both find much the same rows hard, so their gap is surer than their own errors suggest.
    noise = standard_error(lambda rest: scorer(own.name)(rest) - scorer(best.name)(rest), groups)
    clear = np.ptp(groups) and abs(best.score - own.score) > 2 * noise
    learnt = min(len(split.train) for split in splits)
    sampled = not all(split.whole for split in splits)
    return Baselines(entries, best if clear else None, boosted, learnt, len(truth), sampled)


def constant_name(context: ReportContext) -> str:
    if context.classes:
        return "the cheapest single answer" if context.policy.costs else "the commonest class"
    return "the middle value" if context.measure == "mae" else "the average"


def _constant_answer(context: ReportContext, targets: Floats) -> float:
    if (measure := context.measure) != "cost":
        return constant_answer(measure, targets)
    counts = np.bincount(targets.astype(np.int64), minlength=context.classes)
    return float((counts * context.policy.costs).argmax())


def _always(context: ReportContext, answer: float, rows: int) -> Answers:
    return np.full(rows, answer), np.zeros((rows, context.classes))


def _affordable_splits(context: ReportContext) -> tuple[list[FoldSample], bool]:
    """Splits to compare on, and whether boosting takes part.

    Boosting with fewer rounds would flatter the neighbours, so every model gets fewer rows instead.
    """
    inputs, width = len(context.snapshot.values[0]), context.width
    train_rows, test_rows = context.folds.folds[0]
    rows = min(len(train_rows), _MOST_LEARNT, max(200, 4_000_000 // width))
    trees = 100 * (context.classes if context.classes > 2 else 1)

    def boosting_work(rows: int) -> float:
        leaves = min(31, 1 + rows / 25)
        return trees * (leaves * (1.2e-5 + 1.3e-6 * inputs) + 4.5e-9 * rows * inputs)

    fewer = rows
    while boosting_work(fewer) > _WORK_FOR_ONE_FOLD and fewer > _FEWEST_LEARNT:
        fewer = max(_FEWEST_LEARNT, fewer * 3 // 4)
    boosted = boosting_work(fewer) <= _WORK_FOR_ONE_FOLD
    linear_work = 2e-8 * trees / 100 * (width + 50)  # for each row
    rows = min(fewer if boosted else rows, max(200, int(2 / linear_work)))
    folds = max(1, int(_WORK_FOR_ALL_FOLDS / (boosted * boosting_work(rows) + linear_work * rows)))
    test = min(10_000, max(200, 2_000_000 // max(width, context.classes)))
    # Folds differ in size by a few rows, which is no reason to sample.
    splits = context.splits(train=rows if rows < len(train_rows) else rows + len(test_rows), test=test)
    return splits[:folds], boosted


def _neighbours(context: ReportContext, split: FoldSample) -> Answers:
    if split.whole:
        return context.held_out.outcomes[split.answers], context.held_out.shares[split.answers]
    settings = context.settings
    found = context.search(split, split.space, settings.metric, settings.k)
    return context.under_policy(found.vote(settings.rule))


def _constant(context: ReportContext, split: FoldSample) -> Answers:
    return _always(context, _constant_answer(context, context.dataset.targets[split.train]), len(split.test))


def _linear(context: ReportContext, split: FoldSample) -> Answers:
    values = context.dataset.values
    space = scaler_space(context.dataset.columns, values[split.train], "standard")
    model = LogisticRegression(class_weight=context.settings.class_weight) if context.classes else Ridge()
    train, test = (
        np.hstack([space.transform(values[rows]), _blocks(split, values[rows])]).clip(-_FARTHEST, _FARTHEST)
        for rows in split[:2]
    )
    return _fit_and_answer(context, split, model, train, test)


def _blocks(split: FoldSample, values: Floats) -> Floats:
    """Texts and vectors, as this fold encodes them."""
    return split.space.block_points(values) if isinstance(split.space, BlockSpace) else values[:, :0]


def _boosting(context: ReportContext, split: FoldSample) -> Answers:
    dataset = context.dataset
    train, test = (
        np.hstack([values[:, dataset.ordinary], _blocks(split, values)])
        for values in (dataset.values[split.train], dataset.values[split.test])
    )
    usable = ~np.isnan(train).all(axis=0)
    if not usable.any():
        return _constant(context, split)
    categorical = np.zeros(train.shape[1], np.bool_)
    for position, at in enumerate(dataset.ordinary):
        categorical[position] = 0 < len(dataset.columns[at].categories) <= _MOST_CATEGORIES
    # Stopping early would keep rows back from the trees, and fails on a class of one row.
    options = {"categorical_features": categorical[usable], "early_stopping": False, "random_state": 0}
    if context.classes:
        model = HistGradientBoostingClassifier(class_weight=context.settings.class_weight, **options)
    else:
        model = HistGradientBoostingRegressor(**options)
    return _fit_and_answer(context, split, model, train[:, usable], test[:, usable])


def _fit_and_answer(
    context: ReportContext, split: FoldSample, model: Any, train: Floats, test: Floats
) -> Answers:
    targets = context.dataset.targets[split.train]
    if targets.min() == targets.max():
        return _constant(context, split)
    shares = np.zeros((len(test), context.classes))
    if not context.classes:
        centre, size = targets.mean(), np.ptp(targets)  # the trees work in float32
        return model.fit(train, (targets - centre) / size).predict(test) * size + centre, shares
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model.fit(train, targets.astype(np.int64))
    shares[:, model.classes_] = model.predict_proba(test)
    return context.policy.predict(shares), shares

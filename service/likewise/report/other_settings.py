"""Other settings, tried on training's own folds: k, scaling and metric."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise.distance.space import Space
from likewise.interop.standard_scalers import scaler_space
from likewise.native.arrays import Floats
from likewise.predict.settings import VoteRule
from likewise.report import formatting
from likewise.report.charts import Axis, Plot, Tick, line
from likewise.report.context import FoldSample, ReportContext
from likewise.search.metric import Metric
from likewise.training.evaluation.cross_validation import FoldNeighbors

_KS = (1, 3, 5, 11, 25, 51, 101)
_METRICS: tuple[Metric, ...] = ("euclidean", "manhattan", "chebyshev")
_PARTS = 5
_MOST_SEEN = 400  # of a fold's own rows, for the score on what it learnt from
_WORK = 4_000_000_000  # pairs of rows times coordinates, for each curve


class ScoreCurve(NamedTuple):
    """Scores against k."""

    name: str
    scores: Floats
    spreads: Floats


class Better(NamedTuple):
    name: str
    k: int
    score: float
    own: float  # the model's own settings, on the same rows


class SettingsComparison(NamedTuple):
    ks: list[int]
    curves: dict[str, list[ScoreCurve]]  # under "k", "scaling" and "metric"; the model's own comes first
    plots: dict[str, Plot]
    better: Better | None
    learnt: int
    tested: int
    sampled: bool


def compare_settings(context: ReportContext) -> SettingsComparison:
    context.need_rows()
    settings, dataset = context.settings, context.dataset
    train = min(context.rows, 40_000, max(200, 3_000_000 // context.width))
    test = max(500, _WORK // (train * context.width))
    splits = context.splits(train=train, test=min(test, 5000, max(200, 1_000_000 // (context.classes + 1))))
    fewest = min(len(split.train) for split in splits)
    ks = sorted({k for k in (*_KS, settings.k) if k <= fewest})

    def curve(name: str, spaces: list[Space], metric: Metric, on: list[FoldSample] = splits) -> ScoreCurve:
        # One fold at a time, since each holds an index.
        folds = [
            _answers(context, context.search(split, space, metric, ks[-1]), ks)
            for split, space in zip(on, spaces, strict=True)
        ]
        return ScoreCurve(name, *np.array([_score(context, each) for each in zip(*folds, strict=True)]).T)

    def scaled(scaler: str) -> list[Space]:
        return [scaler_space(dataset.columns, dataset.values[each.train], scaler) for each in splits]

    # A fold may have chosen another scaler than the served model's; a stock one is cheap to fit again.
    refit = settings.scaler != "learned" and not (dataset.wide or dataset.places)
    own = scaled(settings.scaler) if refit else [split.space for split in splits]
    chosen = curve("Rows kept aside", own, settings.metric)
    seen = [
        each._replace(test=each.train[context.pick(len(each.train), min(len(each.test), _MOST_SEEN))])
        for each in splits
    ]
    curves = {
        "k": [chosen, curve("Rows it learnt from", own, settings.metric, seen)],
        "metric": [chosen._replace(name=settings.metric.capitalize())]
        + [curve(metric.capitalize(), own, metric) for metric in _METRICS if metric != settings.metric],
    }
    if dataset.wide:  # no scaler weighs a text or a vector
        scalers = []
    elif any(column.ordered for column in dataset.columns):
        scalers = [scaler for scaler in ("standard", "none") if scaler != settings.scaler]
    else:  # the stock scalers leave categories alone
        scalers = ["none"] if settings.scaler == "learned" else []
    for scaler in scalers:
        scaling = curves.setdefault("scaling", [chosen._replace(name=formatting.SCALERS[settings.scaler])])
        scaling.append(curve(formatting.SCALERS[scaler], scaled(scaler), settings.metric))
    rivals = curves["metric"] + curves.get("scaling", [])
    return SettingsComparison(
        ks,
        curves,
        {name: _plot(context, ks, each) for name, each in curves.items()},
        _better(context, rivals, ks),
        learnt=fewest,
        tested=sum(len(split.test) for split in splits),
        sampled=not all(split.whole for split in splits),
    )


def _answers(context: ReportContext, found: FoldNeighbors, ks: list[int]) -> list[tuple[Floats, ...]]:
    """For each k, the truth, the outcomes and the shares."""
    # With equal votes, the curve could pass far below the model's own score at its own k.
    rules = (VoteRule(k, context.settings.weights, context.settings.bandwidth) for k in ks)
    return [(found.truth, *context.under_policy(found.vote(rule))) for rule in rules]


def _score(context: ReportContext, answers: Sequence[tuple[Floats, ...]]) -> tuple[float, float]:
    """The score over all folds' answers, and its standard deviation over five parts of them."""
    truth, outcomes, shares = map(np.concatenate, zip(*answers, strict=True))
    parts = [
        context.score(truth[part], outcomes[part], shares[part]) for part in context.parts(len(truth), _PARTS)
    ]
    return context.score(truth, outcomes, shares), float(np.std(parts))


def _better(context: ReportContext, rivals: list[ScoreCurve], ks: list[int]) -> Better | None:
    """The best point of any curve, if it beats the model's own, on the first, by more than their spread."""
    chosen = ks.index(context.settings.k) if context.settings.k in ks else -1
    own, spread = rivals[0].scores[chosen], rivals[0].spreads[chosen]
    best = max(rivals, key=lambda curve: (context.sign * curve.scores).max())
    at = int((context.sign * best.scores).argmax())
    gain = context.sign * (best.scores[at] - own)
    return Better(best.name, ks[at], best.scores[at], own) if gain > max(spread, abs(own) / 100) else None


def _plot(context: ReportContext, ks: list[int], curves: list[ScoreCurve]) -> Plot:
    first = curves[0]
    edges = [first.scores - first.spreads, first.scores + first.spreads]
    edges = [edge.clip(0, 1 if context.sign > 0 else None) for edge in edges]
    up = Axis.around(np.concatenate([*edges, *(curve.scores for curve in curves)]))
    across = Axis.around(np.log(ks), 0.04)
    positions = across.position(np.log(ks))
    band = tuple(up.position(edge) for edge in edges)
    lines = [
        line(each.name, positions, up.position(each.scores), band if each is first else ()) for each in curves
    ]
    as_share = context.measure in ("accuracy", "balanced_accuracy")
    ticks = [Tick(positions[at], str(k)) for at, k in enumerate(ks) if k in _KS]
    k = context.settings.k
    mark = Tick(positions[ks.index(k)], f"k = {k}") if k in ks else None
    return Plot(ticks, up.ticks((lambda share: f"{share * 100:.4g}%") if as_share else None), lines, mark)

"""Other settings, tried on training's own folds: k, scaling and metric."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likewise.core.space import Space
from likewise.report import wording
from likewise.report.charts import Plot, Scale, Tick, line
from likewise.report.subject import Split, Subject
from likewise.search.arrays import Floats, Metric
from likewise.training.plain import plain_space

_KS = (1, 3, 5, 7, 11, 15, 25, 35, 51, 75, 101)
_METRICS: tuple[Metric, ...] = ("euclidean", "manhattan", "chebyshev")
_PARTS = 5


class Curve(NamedTuple):
    """Scores against k."""

    name: str
    scores: Floats
    spreads: Floats
    chosen: bool


class Trials(NamedTuple):
    ks: list[int]
    curves: dict[str, list[Curve]]  # under "k", "scaling" and "metric"
    plots: dict[str, Plot]
    learnt: int
    tested: int
    sampled: bool


def try_settings(subject: Subject) -> Trials:
    subject.need_rows()
    settings, dataset = subject.settings, subject.dataset
    width = subject.width
    learn = min(subject.rows, 30_000, max(200, 1_500_000 // width))
    test = min(2500, max(500, 600_000_000 // (learn * width)), 2_000_000 // (subject.classes + 1))
    splits = subject.splits(learn=learn, test=test)
    fewest = min(len(split.learn) for split in splits)
    ks = sorted({k for k in (*_KS, settings.k) if k <= fewest})

    def curve(name: str, spaces: Sequence[Space], metric: Metric, on: Sequence[Split] = splits) -> Curve:
        return Curve(name, *_scores(subject, on, spaces, metric, ks), chosen=False)

    own = [split.space for split in splits]
    chosen = curve("Rows kept aside", own, settings.metric)._replace(chosen=True)
    seen = [
        split._replace(test=split.learn[subject.pick(len(split.learn), len(split.test))]) for split in splits
    ]
    curves = {
        "k": [chosen, curve("Rows it learnt from", own, settings.metric, seen)],
        "metric": [chosen._replace(name=settings.metric.capitalize())]
        + [curve(metric.capitalize(), own, metric) for metric in _METRICS if metric != settings.metric],
    }
    if settings.scaler == "learned" or any(column.kind != "category" for column in dataset.columns):
        curves["scaling"] = [chosen._replace(name=wording.SCALERS[settings.scaler])]
        numbers = any(column.kind != "category" for column in dataset.columns)
        for scaler in ("standard", "none") if numbers else ("none",):
            if scaler != settings.scaler:
                spaces = [plain_space(dataset.columns, dataset.values[each.learn], scaler) for each in splits]
                curves["scaling"].append(curve(wording.SCALERS[scaler], spaces, settings.metric))
    return Trials(
        ks,
        curves,
        {name: _plot(subject, ks, each) for name, each in curves.items()},
        learnt=fewest,
        tested=sum(len(split.test) for split in splits),
        sampled=not all(split.whole for split in splits),
    )


def _scores(
    subject: Subject, splits: Sequence[Split], spaces: Sequence[Space], metric: Metric, ks: list[int]
) -> tuple[Floats, Floats]:
    """For each k, the score over all answers, and its standard deviation over five parts of them."""
    found = [
        subject.search((split.learn, split.test), space, metric, ks[-1])
        for split, space in zip(splits, spaces, strict=True)
    ]
    tested = np.concatenate([split.test for split in splits])
    order = np.random.default_rng(subject.seed).permutation(len(tested))
    parts = np.array_split(order, min(_PARTS, len(order)))
    scores, spreads = [], []
    for k in ks:
        votes = [each.vote(k, "uniform") for each in found]
        outcomes = np.concatenate([each.outcomes for each in votes])
        shares = np.concatenate([each.shares for each in votes])
        scores.append(subject.score(tested, outcomes, shares))
        spreads.append(np.std([subject.score(tested[part], outcomes[part], shares[part]) for part in parts]))
    return np.array(scores), np.array(spreads)


def _plot(subject: Subject, ks: list[int], curves: list[Curve]) -> Plot:
    first = curves[0]
    edges = [first.scores - first.spreads, first.scores + first.spreads]
    edges = [edge.clip(0, 1 if subject.classes else None) for edge in edges]
    up = Scale.around(np.concatenate([*edges, *(curve.scores for curve in curves)]))
    across = Scale.around(np.log(ks), 0.04)
    places = across.place(np.log(ks))
    band = tuple(up.place(edge) for edge in edges)
    lines = [line(each.name, places, up.place(each.scores), band if each.chosen else ()) for each in curves]
    as_share = subject.measure in ("accuracy", "balanced_accuracy")
    ticks = [
        Tick(place, str(k)) for place, k in zip(places, ks, strict=True) if k in (1, 3, 5, 11, 25, 51, 101)
    ]
    k = subject.settings.k
    mark = Tick(places[ks.index(k)], f"k = {k}") if k in ks else None
    return Plot(ticks, up.ticks((lambda share: f"{share * 100:.4g}%") if as_share else None), lines, mark)

"""Other settings, tried on training's own folds: k, scaling and metric."""

from typing import NamedTuple

import numpy as np

from likewise.distance.space import Space
from likewise.interop.standard_scalers import plain_space
from likewise.native.arrays import Floats
from likewise.predict.settings import VoteRule
from likewise.report import wording
from likewise.report.charts import Plot, Scale, Tick, line
from likewise.report.subject import Split, Subject
from likewise.search.metric import Metric
from likewise.training.evaluation.cross_validation import Neighbours
from likewise.training.evaluation.scores import measure_of

_KS = (1, 3, 5, 7, 11, 15, 25, 35, 51, 75, 101)
_METRICS: tuple[Metric, ...] = ("euclidean", "manhattan", "chebyshev")
_PARTS = 5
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


class Trials(NamedTuple):
    ks: list[int]
    curves: dict[
        str, list[ScoreCurve]
    ]  # under "k", "scaling" and "metric"; the model's own comes first in each
    plots: dict[str, Plot]
    better: Better | None
    learnt: int
    tested: int
    sampled: bool


def try_settings(subject: Subject) -> Trials:
    subject.need_rows()
    settings, dataset = subject.settings, subject.dataset
    learn = min(subject.rows, 40_000, max(200, 3_000_000 // subject.width))
    test = max(500, _WORK // (learn * subject.width))
    splits = subject.splits(learn=learn, test=min(test, 5000, max(200, 1_000_000 // (subject.classes + 1))))
    fewest = min(len(split.learn) for split in splits)
    ks = sorted({k for k in (*_KS, settings.k) if k <= fewest})

    def curve(name: str, spaces: list[Space], metric: Metric, on: list[Split] = splits) -> ScoreCurve:
        return _curve(subject, name, _search(subject, on, spaces, metric, ks[-1]), ks)

    def plain(scaler: str) -> list[Space]:
        return [plain_space(dataset.columns, dataset.values[each.learn], scaler) for each in splits]

    # A fold may have chosen another scaler than the served model's; a plain one is cheap to fit again.
    own = [split.space for split in splits] if settings.scaler == "learned" else plain(settings.scaler)
    found = _search(subject, splits, own, settings.metric, ks[-1])
    chosen = _curve(subject, "Rows kept aside", found, ks)
    seen = [each._replace(test=each.learn[subject.pick(len(each.learn), len(each.test))]) for each in splits]
    curves = {
        "k": [chosen, curve("Rows it learnt from", own, settings.metric, seen)],
        "metric": [chosen._replace(name=settings.metric.capitalize())]
        + [curve(metric.capitalize(), own, metric) for metric in _METRICS if metric != settings.metric],
    }
    if any(column.ordered for column in dataset.columns):
        scalers = [scaler for scaler in ("standard", "none") if scaler != settings.scaler]
    else:  # the plain scalers leave categories alone
        scalers = ["none"] if settings.scaler == "learned" else []
    for scaler in scalers:
        scaling = curves.setdefault("scaling", [chosen._replace(name=wording.SCALERS[settings.scaler])])
        scaling.append(curve(wording.SCALERS[scaler], plain(scaler), settings.metric))
    rivals = curves["metric"] + curves.get("scaling", [])
    return Trials(
        ks,
        curves,
        {name: _plot(subject, ks, each) for name, each in curves.items()},
        _better(subject, found, rivals, ks),
        learnt=fewest,
        tested=sum(len(split.test) for split in splits),
        sampled=not all(split.whole for split in splits),
    )


def _search(
    subject: Subject, splits: list[Split], spaces: list[Space], metric: Metric, k: int
) -> list[Neighbours]:
    return [
        subject.search((split.learn, split.test), space, metric, k)
        for split, space in zip(splits, spaces, strict=True)
    ]


def _curve(subject: Subject, name: str, found: list[Neighbours], ks: list[int]) -> ScoreCurve:
    return ScoreCurve(name, *np.array([_score(subject, found, VoteRule(k)) for k in ks]).T)


def _score(subject: Subject, found: list[Neighbours], rule: VoteRule) -> tuple[float, float]:
    """The score over all answers, and its standard deviation over five parts of them."""
    answers = [(each.truth, *each.vote(rule)[:2]) for each in found]
    truth, outcomes, shares = map(np.concatenate, zip(*answers, strict=True))
    parts = [
        measure_of(subject.measure, truth[part], outcomes[part], shares[part])
        for part in subject.parts(len(truth), _PARTS)
    ]
    return measure_of(subject.measure, truth, outcomes, shares), float(np.std(parts))


def _better(
    subject: Subject, found: list[Neighbours], rivals: list[ScoreCurve], ks: list[int]
) -> Better | None:
    """The best point of any curve, if it beats the model's own settings by more than their spread."""
    own, spread = _score(subject, found, subject.settings.rule)
    best = max(rivals, key=lambda curve: (subject.sign * curve.scores).max())
    at = int((subject.sign * best.scores).argmax())
    gain = subject.sign * (best.scores[at] - own)
    return Better(best.name, ks[at], best.scores[at], own) if gain > max(spread, abs(own) / 100) else None


def _plot(subject: Subject, ks: list[int], curves: list[ScoreCurve]) -> Plot:
    first = curves[0]
    edges = [first.scores - first.spreads, first.scores + first.spreads]
    edges = [edge.clip(0, 1 if subject.classes else None) for edge in edges]
    up = Scale.around(np.concatenate([*edges, *(curve.scores for curve in curves)]))
    across = Scale.around(np.log(ks), 0.04)
    places = across.place(np.log(ks))
    band = tuple(up.place(edge) for edge in edges)
    lines = [line(each.name, places, up.place(each.scores), band if each is first else ()) for each in curves]
    as_share = subject.measure in ("accuracy", "balanced_accuracy")
    ticks = [
        Tick(place, str(k)) for place, k in zip(places, ks, strict=True) if k in (1, 3, 5, 11, 25, 51, 101)
    ]
    k = subject.settings.k
    mark = Tick(places[ks.index(k)], f"k = {k}") if k in ks else None
    return Plot(ticks, up.ticks((lambda share: f"{share * 100:.4g}%") if as_share else None), lines, mark)

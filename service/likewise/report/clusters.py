"""Where the model is weak: its score within clusters of similar rows."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from likewise.columns.base import Column
from likewise.columns.spelling import Label
from likewise.native.arrays import Bools, Floats
from likewise.report import formatting
from likewise.report.column_summaries import Importances
from likewise.report.context import FEWEST_SHOWN, NotShown, ReportContext

_MOST_CLUSTERS = 6
_FEWEST_IN_CLUSTER = 10
_TRAITS = 3
_NOTABLE = 0.15  # the least gap, in share or in rank, that makes a trait
_CLEARLY = 3  # standard errors; many groups are compared, so two would raise false alarms
_MARKEDLY = 1.1  # times the overall error


class Trait(NamedTuple):
    column: str
    typical: str  # the category, or the middle half of the values
    here: str
    overall: str


class Cluster(NamedTuple):
    rows: int
    score: float  # in the context's group measure
    weak: bool  # worse than all rows by more than chance, and by enough to matter
    share: float
    traits: list[Trait]
    mix: list[tuple[Label, float]]  # the commonest classes
    mean: float  # of a regression's target


class Clusters(NamedTuple):
    listed: list[Cluster]  # weakest first
    rows: int
    overall: float  # the same score over all of those rows


def find_clusters(context: ReportContext, importances: Importances) -> Clusters:
    held, space = context.held_out, context.snapshot.space
    answers = context.pick(len(held.positions), min(8000, max(300, 600_000 // context.width)))
    count = min(_MOST_CLUSTERS, len(answers) // 30)
    if count < 2:
        raise NotShown(f"it takes at least 60 tested rows, and there are {len(answers)}")
    rows = held.positions[answers]
    values, targets = context.dataset.values[rows], context.dataset.targets[rows]
    points = space.transform(context.snapshot.values[rows])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few distinct rows
        members = KMeans(count, n_init=3, random_state=context.seed).fit_predict(points)
    losses, clusters = context.losses[answers], []
    for inside in members == np.c_[:count]:
        if _FEWEST_IN_CLUSTER <= (size := int(inside.sum())) < len(answers):
            cluster = Cluster(
                rows=size,
                score=context.group_score(losses[inside]),
                weak=_is_weak(losses, inside),
                share=inside.mean(),
                traits=_traits(context, importances, values, inside),
                mix=_mix(context, targets[inside]),
                mean=targets[inside].mean(),
            )
            clusters.append(cluster)
    if len(clusters) < 2:
        raise NotShown("the rows do not fall into two or more groups of any size")
    clusters.sort(key=lambda each: context.sign * each.score)
    return Clusters(clusters, len(answers), context.group_score(losses))


def _is_weak(losses: Floats, inside: Bools) -> bool:
    losses = losses / (losses.max() or 1.0)  # squares of squared errors could overflow
    own, overall = losses[inside], losses.mean()
    # The standard error of the cluster's mean, were its rows drawn at random from all rows.
    error = losses.std() * np.sqrt((1 - inside.mean()) / len(own))
    several = np.count_nonzero(own) > 2  # where mistakes are rare, one or two would otherwise stand out
    return bool(several and own.mean() > max(overall + _CLEARLY * error, _MARKEDLY * overall))


def _mix(context: ReportContext, targets: Floats) -> list[tuple[Label, float]]:
    if not context.classes:
        return []
    counts = np.bincount(targets.astype(np.int64))
    commonest = [at for at in np.argsort(-counts, kind="stable")[:3] if counts[at]]
    return [(context.dataset.target.classes[at], counts[at] / len(targets)) for at in commonest]


def _traits(context: ReportContext, importances: Importances, values: Floats, inside: Bools) -> list[Trait]:
    """The columns that set a cluster apart most, among those that count in the distance."""
    found = []
    for at in importances.order[:40]:
        column, known = context.dataset.columns[at], ~np.isnan(values[:, at])
        here, overall = values[known & inside, at], values[known, at]
        if len(here) >= _FEWEST_IN_CLUSTER and importances.shares[at] and not column.wide:
            gap, trait = (_category_trait if not column.ordered else _number_trait)(column, here, overall)
            if gap >= _NOTABLE:
                found.append((gap * importances.shares[at] ** 0.25, trait))
    return [trait for _, trait in sorted(found, key=lambda each: -each[0])[:_TRAITS]]


def _category_trait(column: Column, here: Floats, overall: Floats) -> tuple[float, Trait]:
    counts, everywhere = (
        np.bincount(each.astype(np.int64), minlength=len(column.categories)) for each in (here, overall)
    )
    gaps = (counts / len(here) - everywhere / len(overall)) * (counts >= FEWEST_SHOWN)
    at = int(gaps.argmax())
    name, overall_share = formatting.cell(at, column), formatting.percent(everywhere[at] / len(overall))
    text = f"{name} in {formatting.percent(counts[at] / len(here))}"
    return float(gaps[at]), Trait(column.name, name, text, overall_share)


def _number_trait(column: Column, here: Floats, overall: Floats) -> tuple[float, Trait]:
    """The gap is in ranks, on the same footing as a gap between two shares."""
    ordered = np.sort(overall)
    ranks = (np.searchsorted(ordered, here, "left") + np.searchsorted(ordered, here, "right")) / len(ordered)
    texts = []
    for cells in (here, overall):
        ends = [formatting.cell(end, column) for end in np.quantile(cells, [0.25, 0.75], method="nearest")]
        texts.append(" to ".join(dict.fromkeys(ends)))
    return abs(float(ranks.mean()) - 1) * (texts[0] != texts[1]), Trait(column.name, texts[0], *texts)

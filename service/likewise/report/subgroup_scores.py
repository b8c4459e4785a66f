"""The score within groups of rows: clusters of similar rows, and the table's own categories."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from likewise.columns.base import Column
from likewise.columns.spelling import Label
from likewise.native.arrays import Bools, Floats, Ints
from likewise.report import formatting
from likewise.report.column_summaries import Importances, is_categorical
from likewise.report.context import FEWEST_DESCRIBED, FEWEST_SHOWN, NotShown, ReportContext

_MOST_CLUSTERS = 6
_FEWEST_IN_CLUSTER = 10
_TRAITS = 3
_NOTABLE = 0.15  # the least gap, in share or in rank, that makes a trait
_MOST_COLUMNS = 24
_MOST_GROUPS = 12
_CLEARLY = 3  # standard errors; many groups are compared, so two would raise false alarms
_MARKEDLY = 1.1  # times the overall error


class GroupScore(NamedTuple):
    rows: int
    score: float  # the share right, or the mean error
    excess: float  # standard errors by which it does worse than the other rows
    weak: bool  # worse by more than chance, and by enough to matter


class Trait(NamedTuple):
    column: str
    here: str
    overall: str


class Cluster(NamedTuple):
    result: GroupScore
    share: float
    traits: list[Trait]
    mix: list[tuple[Label, float]]  # the commonest classes
    mean: float  # of a regression's target


class Clusters(NamedTuple):
    listed: list[Cluster]  # weakest first
    rows: int


class Group(NamedTuple):
    name: str
    result: GroupScore
    actual: float  # the watched class's share, or the mean target
    answered: float  # the same for the model's answers
    found: float | None  # the watched class's recall


class Breakdown(NamedTuple):
    column: str
    groups: list[Group]
    unlisted: int  # rows

    @property
    def unequal(self) -> bool:
        return any(group.result.weak for group in self.groups)


class Breakdowns(NamedTuple):
    listed: list[Breakdown]  # the most unequal first
    unlisted: int
    watched: Label | None  # the rarer of two classes


def find_clusters(context: ReportContext, importances: Importances) -> Clusters:
    held, space = context.held_out, context.snapshot.space
    answers = context.pick(len(held.positions), min(8000, max(300, 600_000 // context.width)))
    count = min(_MOST_CLUSTERS, len(answers) // 30)
    if count < 2:
        raise NotShown(f"it takes at least 60 tested rows, and there are {len(answers)}")
    rows = held.positions[answers]
    values, targets = context.snapshot.values[rows], context.snapshot.targets[rows]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few distinct rows
        members = KMeans(count, n_init=3, random_state=context.seed).fit_predict(space.transform(values))
    results = _results(context, members, context.losses[answers])
    clusters = []
    for at, result in enumerate(results):
        if _FEWEST_IN_CLUSTER <= result.rows < len(answers):
            inside = members == at
            traits = _traits(context, importances, values, inside)
            own = targets[inside]
            clusters.append(Cluster(result, inside.mean(), traits, _mix(context, own), own.mean()))
    if len(clusters) < 2:
        raise NotShown("the rows do not fall into two or more groups of any size")
    return Clusters(sorted(clusters, key=lambda each: context.sign * each.result.score), len(answers))


def break_down(context: ReportContext) -> Breakdowns:
    held, dataset = context.held_out, context.dataset
    grouping = [at for at, column in enumerate(dataset.columns) if is_categorical(column)]
    if not grouping:
        raise NotShown("the model uses no category columns")
    truth, answers = dataset.targets[held.positions], held.outcomes
    watched = None
    if context.classes == 2:
        rarer = int(dataset.targets.mean() <= 0.5)
        watched = dataset.target.classes[rarer]
        truth, answers = 1.0 * (truth == rarer), 1.0 * (answers == rarer)
    breakdowns = []
    for at in grouping:
        column = dataset.columns[at]
        codes, members = np.unique(dataset.values[held.positions, at], return_inverse=True)
        results = _results(context, members, context.losses)
        actual, answered, both = (np.bincount(members, each) for each in (truth, answers, truth * answers))
        large = [code for code, result in enumerate(results) if result.rows >= FEWEST_DESCRIBED]
        listed = sorted(large, key=lambda code: (not results[code].weak, -results[code].rows))[:_MOST_GROUPS]
        groups = [
            Group(
                formatting.cell(codes[code], column),
                results[code],
                actual[code] / results[code].rows,
                answered[code] / results[code].rows,
                both[code] / actual[code] if watched is not None and actual[code] >= FEWEST_SHOWN else None,
            )
            for code in listed
        ]
        if len(groups) > 1:
            unlisted = len(members) - sum(group.result.rows for group in groups)
            breakdowns.append(Breakdown(column.name, groups, unlisted))
    if not breakdowns:
        raise NotShown(f"no category column has two groups of {FEWEST_DESCRIBED} tested rows")
    breakdowns.sort(key=lambda each: (not each.unequal, -max(group.result.excess for group in each.groups)))
    return Breakdowns(breakdowns[:_MOST_COLUMNS], len(breakdowns[_MOST_COLUMNS:]), watched)


def _results(context: ReportContext, members: Ints, losses: Floats) -> list[GroupScore]:
    sizes = np.bincount(members)
    means = np.bincount(members, losses) / sizes.clip(min=1)
    # The standard error of a group's mean, were its rows drawn at random from all rows.
    errors = losses.std() * np.sqrt((1 - sizes / len(losses)) / sizes.clip(min=1))
    excess = (means - losses.mean()) / np.where(errors > 0, errors, np.inf)
    weak = (excess > _CLEARLY) & (means > _MARKEDLY * losses.mean())
    if context.classes:  # where mistakes are rare, one or two would otherwise stand out
        weak &= means * sizes > 2.5
    fields = (sizes, 1 - means if context.classes else means, excess, weak)
    return [GroupScore(*each) for each in zip(*(field.tolist() for field in fields), strict=True)]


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
    text = f"{formatting.cell(at, column)} in {formatting.percent(counts[at] / len(here))}"
    return float(gaps[at]), Trait(column.name, text, formatting.percent(everywhere[at] / len(overall)))


def _number_trait(column: Column, here: Floats, overall: Floats) -> tuple[float, Trait]:
    """The gap is in ranks, on the same footing as a gap between two shares."""
    ordered = np.sort(overall)
    ranks = (np.searchsorted(ordered, here, "left") + np.searchsorted(ordered, here, "right")) / len(ordered)
    texts = []
    for cells in (here, overall):
        ends = [formatting.cell(end, column) for end in np.quantile(cells, [0.25, 0.75], method="nearest")]
        texts.append(" to ".join(dict.fromkeys(ends)))
    return abs(float(ranks.mean()) - 1) * (texts[0] != texts[1]), Trait(column.name, *texts)

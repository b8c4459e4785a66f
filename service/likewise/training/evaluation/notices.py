"""What a user should know about a trained model, in plain words."""

import re

import numpy as np

from likewise.columns.spelling import text_of
from likewise.columns.target import Target
from likewise.errors import quote
from likewise.native.arrays import Floats, Ints
from likewise.predict.describe import listed
from likewise.predict.manifest import Scores
from likewise.tables.dataset import Dataset
from likewise.training.metric_learning import binning
from likewise.training.metric_learning.additive_model import fit_additive_model
from likewise.training.tuning.fit_distance import enough_rows, stratified_sample
from likewise.training.tuning.tuning_result import TuningResult

_ON_THE_POLICY = re.compile(
    "The model is no better|Class.* (mostly missed|could not be scored):"
    "|About .* sent to review|.* no class weights|Answers differ by "
)
_MOST_NAMED = 8
_FEWEST_TO_SCORE = 2  # one row to answer, and one to answer it
_FEWEST_TO_SUSPECT = 20
_GIVES_AWAY = 0.95  # of the target's variance
_MOST_REGRESSED, _MOST_SUMMANDS = 50, 3
_UNEXPLAINED = 1e-4  # of the target's variance, by a sum of columns
_DWARFS = 3.0  # times the spread of the next column's effect
_LARGE_EFFECT = 0.5  # in log odds, or in standard deviations of the target


def notices_for(dataset: Dataset, tuning: TuningResult) -> list[str]:
    notices, settings, space, scores = _suspect_columns(dataset), tuning.settings, tuning.space, tuning.scores
    used = set(space.source_columns.tolist())
    used |= {place.longitude for place in dataset.places if place.latitude in used}
    used.update(space.score.additive.columns if space.score else ())
    used.update(tuning.adjustments.model.columns if tuning.adjustments else ())
    if unused := [column.name for at, column in enumerate(dataset.columns) if at not in used]:
        notices.append(
            f"The learned distance gives no weight to {_listed(unused)}. Such columns stay inputs, so that "
            "training again does not change the API; --drop removes them."
        )
    if scores is None:
        need = "separate groups" if dataset.groups is not None else "earlier rows" if dataset.time else "rows"
        notices.append(
            f"The table has too few {need} to hold any out at k={settings.k}, so there is no score."
        )
        return notices
    if dataset.target.classes:
        weighted = settings.balanced or bool(tuning.policy.costs)
        notices += weak_classes(dataset.target, dataset.targets, scores, weighted=weighted)
    return notices


def without_policy_notices(notices: list[str]) -> list[str]:
    """Without those that another policy may make untrue."""
    return [notice for notice in notices if not _ON_THE_POLICY.match(notice)]


def _suspect_columns(dataset: Dataset) -> list[str]:
    """Columns so good that they may have been written down after the outcome."""
    rows = stratified_sample(dataset, np.arange(len(dataset.values)), min(10_000, enough_rows(dataset)), 0)
    if len(rows) < _FEWEST_TO_SUSPECT or len(dataset.columns) < 2:
        return []
    classes = len(dataset.target.classes)
    outputs = binning.encode_target(dataset.targets[rows], classes)
    bins = list(map(binning.bin_column, dataset.columns, dataset.values[rows].T))
    effects = fit_additive_model(bins, outputs, np.arange(len(rows)), classes=bool(classes))
    spreads = [np.sqrt(effect[own.rows].var(axis=0).sum()) for own, effect in zip(bins, effects, strict=True)]
    leaks = [
        column.name for column, own in zip(dataset.columns, bins, strict=True) if _gives_away(own, outputs)
    ]
    target = quote(dataset.target.name)
    second, first = np.argsort(spreads)[-2:]
    if leaks:
        finding = f"{'Each of ' * (len(leaks) > 1)}{_listed(leaks)} alone all but gives away {target}."
    elif not classes and (parts := _summands(dataset, rows, np.argsort(spreads)[::-1].tolist())):
        finding = f"{_listed(parts)} together all but give away {target}."
    elif len(spreads) > 2 and spreads[first] > max(_DWARFS * spreads[second], _LARGE_EFFECT):
        finding = f"{quote(dataset.columns[first].name)} says far more about {target} than any other column."
    else:
        return []
    return [
        f"{finding} Is it known at the time of the decision? If not, the score is too good to be true: "
        "leave it out with --drop."
    ]


def _summands(dataset: Dataset, rows: Ints, ranked: list[int]) -> list[str]:
    """The two or three columns of which the target is a weighted sum, if there are such."""
    numbers = [at for at in ranked if dataset.columns[at].numeric][: min(_MOST_REGRESSED, len(rows) // 10)]
    table = np.column_stack([dataset.values[rows][:, numbers], dataset.targets[rows]])
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < _FEWEST_TO_SUSPECT + 2 * len(numbers):
        return []
    table -= table.mean(axis=0)
    inputs, left, chosen = table[:, :-1], table[:, -1], []
    for _ in range(min(_MOST_SUMMANDS, len(numbers))):  # each time, the column that explains most of the rest
        sizes = np.linalg.norm(inputs, axis=0)
        units = inputs / np.where(sizes > 1e-9 * np.linalg.norm(table[:, :-1], axis=0), sizes, np.inf)
        chosen.append(at := int(np.abs(left @ units).argmax()))
        best = units[:, at]
        inputs, left = inputs - np.outer(best, best @ inputs), left - best * (best @ left)
        if left @ left < _UNEXPLAINED * table[:, -1] @ table[:, -1]:
            return [dataset.columns[numbers[at]].name for at in chosen] if len(chosen) > 1 else []
    return []


def _gives_away(bins: binning.Bins, outputs: Floats) -> bool:
    groups = binning.coarse_bins(bins, min(len(outputs) // 4, 128))
    return len(np.unique(groups)) <= len(outputs) / 2 and binning.adjusted_r2(groups, outputs) >= _GIVES_AWAY


def weak_classes(target: Target, targets: Floats, scores: Scores, *, weighted: bool) -> list[str]:
    """Classes too small to score, whose recall becomes None, and classes that are mostly missed."""
    labels = [text_of(label) for label in target.classes]
    sizes = np.bincount(targets.astype(np.int64), minlength=len(labels))
    counts = dict(zip(labels, sizes, strict=True))
    notices = []
    if small := [each for each in labels if counts[each] < _FEWEST_TO_SCORE or scores.recall[each] is None]:
        scores.recall.update(dict.fromkeys(small))
        notices.append(
            f"{_classes(small)} could not be scored: too few rows to hold some out and still learn from the "
            "rest. Add examples, or merge rare classes."
        )
    missed = {label: recall for label, recall in scores.recall.items() if recall is not None and recall < 0.5}
    if missed:
        low, high = f"{min(missed.values()):.0%}", f"{max(missed.values()):.0%}"
        found = low if low == high else f"{low} to {high}"
        rare = min(counts[label] for label in missed) < max(counts.values()) / 1.5
        advice = (
            "If finding them matters more than false alarms, say by how much with --cost CLASS=N, or train "
            "with --class-weight balanced --score balanced_accuracy."
            if rare and not weighted
            else "More examples, or columns that set them apart, would help."
        )
        verb, whose = ("is", "its") if len(missed) == 1 else ("are", "their")
        notices.append(
            f"{_classes(list(missed))} {verb} mostly missed: the model finds {found} of {whose} rows. "
            + advice
        )
    return notices


def _classes(labels: list[str]) -> str:
    return f"{'Class' if len(labels) == 1 else 'Classes'} {_listed(labels)}"


def _listed(names: list[str]) -> str:
    return listed(list(map(quote, names)), most=_MOST_NAMED, shown=_MOST_NAMED)

"""The inputs from which a row's group can be told, so that leaving the audit column out does not hide it.

Each half of the rows is told by what the other half shows. Strength is the area under the ROC curve for
telling one group from the other rows, or for bands, the rows below an edge from those above.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from likewise.columns.base import Column
from likewise.columns.grouping import MISSING, Grouping
from likewise.errors import quote
from likewise.native.arrays import Bools, Bytes, Floats, Ints
from likewise.predict.describe import listed
from likewise.rows.sampling import random_sample

if TYPE_CHECKING:
    from likewise.tables.dataset import Dataset

_MOST_ROWS, _MOST_CELLS = 6000, 600_000
_FEWEST_ON_A_SIDE = 20
_BINS, _MOST_CATEGORIES = 10, 60
_MOST_TOGETHER = 25
_PRIOR_ROWS = 5.0  # pulls a small bin towards the overall share
_STANDS_IN = 0.65
_BEYOND_CHANCE = 4.0  # standard errors; many inputs and groups are tried


class _Recovery(NamedTuple):
    sure: float  # how far the area is above what chance could give
    auc: float
    group: str

    @property
    def notable(self) -> bool:
        return self.sure > 0 and self.auc >= _STANDS_IN

    def as_json(self) -> dict[str, Any]:
        return {"group": self.group, "auc": round(self.auc, 3)}


def proxies(dataset: "Dataset") -> list[dict[str, Any]]:
    """For each audit column, the other inputs that stand in for it, and how well all together recover it."""
    known = [(grouping, codes) for grouping, codes in dataset.audit if codes is not None]
    if not known:
        return []
    most = min(_MOST_ROWS, max(1000, _MOST_CELLS // len(dataset.columns)))
    rows = np.random.default_rng(0).permutation(random_sample(len(dataset.values), most, 0))
    bins = {
        dataset.columns[at].name: _bins(dataset.columns[at], dataset.values[rows, at])
        for at in dataset.ordinary
    }
    return [_stand_ins(grouping, codes[rows], bins) for grouping, codes in known]


def _stand_ins(grouping: Grouping, codes: Bytes, bins: dict[str, Ints]) -> dict[str, Any]:
    present = codes != grouping.groups.index(MISSING)
    sides = _sides(grouping, codes[present])
    bins = {name: own[present] for name, own in bins.items() if name != grouping.name}
    if not sides or not bins:
        return {"column": grouping.name, "inputs": [], "together": None, "summary": None}
    members = np.column_stack(list(sides.values())).astype(np.float64)
    alone = {name: _best(sides, _told_by_one(own, members)) for name, own in bins.items()}
    ranked = sorted(alone, key=lambda name: -alone[name].sure)
    jointly = _best(sides, _told_by_all([bins[name] for name in ranked[:_MOST_TOGETHER]], members))
    together = max(jointly, alone[ranked[0]])
    named = sorted((name for name in ranked if alone[name].notable), key=lambda name: -alone[name].auc)
    summary = None
    if together.notable or named:
        singly = listed([f"{quote(name)} ({alone[name].auc:.2f})" for name in named] or ["no single input"])
        summary = (
            f"Other inputs stand in for {quote(grouping.name)}: together they tell {quote(together.group)} "
            f"from the rest with an AUC of {together.auc:.2f}, where 0.5 is chance. Alone: {singly}."
        )
    return {
        "column": grouping.name,
        "inputs": [{"input": name, **alone[name].as_json()} for name in named],
        "together": together.as_json(),
        "summary": summary,
    }


def _sides(grouping: Grouping, codes: Bytes) -> dict[str, Bools]:
    """The sets of rows that are to be told from the rest."""
    if bands := grouping.bands:
        names = [bands[0], *(f"{band} or below" for band in bands[1:-2]), bands[-1]][: len(bands) - 1]
        sides = {name: codes <= at if name != bands[-1] else codes > at for at, name in enumerate(names)}
    else:
        sides = {name: codes == at for at, name in enumerate(grouping.groups)}
    return {name: own for name, own in sides.items() if min(own.sum(), (~own).sum()) >= _FEWEST_ON_A_SIDE}


def _bins(column: Column, cells: Floats) -> Ints:
    distinct, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if column.ordered and len(distinct) > 2 * _BINS:
        edges = np.unique(np.nanquantile(cells, np.arange(1, _BINS) / _BINS, method="nearest"))
        # A value on an edge gets a bin of its own, since it may be a common one, such as 0.
        return np.where(
            np.isnan(cells), 2 * _BINS, edges.searchsorted(cells) + edges.searchsorted(cells, "right")
        )
    return np.argsort(np.argsort(-counts, kind="stable"))[codes]  # the commonest first


def _halves(rows: int) -> list[tuple[slice, slice]]:
    first, second = slice(rows // 2), slice(rows // 2, None)
    return [(first, second), (second, first)]


def _told_by_one(bins: Ints, members: Floats) -> Floats:
    scores, size = np.empty_like(members), int(bins.max()) + 1
    for seen, told in _halves(len(bins)):
        excess = members[seen] - members[seen].mean(axis=0)
        sums = np.column_stack([np.bincount(bins[seen], each, size) for each in excess.T])
        scores[told] = (sums / (np.bincount(bins[seen], minlength=size) + _PRIOR_ROWS)[:, None])[bins[told]]
    return scores


def _told_by_all(bins: list[Ints], members: Floats) -> Floats:
    """By ridge regression on every input's bins."""
    pooled = [own.clip(max=_MOST_CATEGORIES) for own in bins]
    design = np.hstack([own[:, None] == np.unique(own) for own in pooled], dtype=np.float32)
    design -= design.mean(axis=0)
    scores = np.empty_like(members)
    for seen, told in _halves(len(design)):
        gram = design[seen].T @ design[seen] + 4 * _PRIOR_ROWS * np.eye(design.shape[1])
        scores[told] = design[told] @ np.linalg.solve(gram, design[seen].T @ members[seen])
    return scores


def _best(sides: dict[str, Bools], scores: Floats) -> _Recovery:
    found = []
    for (name, inside), own in zip(sides.items(), scores.T, strict=True):
        within, rest = own[inside], np.sort(own[~inside])
        pairs = len(within) * len(rest)
        auc = float((rest.searchsorted(within) + rest.searchsorted(within, "right")).sum() / 2 / pairs)
        error = ((len(own) + 1) / 12 / pairs) ** 0.5
        found.append(_Recovery(auc - 0.5 - _BEYOND_CHANCE * error, auc, name))
    return max(found)

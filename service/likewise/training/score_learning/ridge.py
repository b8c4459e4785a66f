"""Learning an additive model by ridge regression, with each column's penalties set by the evidence.

A number has a straight line and cosine waves over its ranks, each with a penalty of its own, so a
curve bends only as far as the rows bear out. The penalties follow MacKay's updates.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from likewise.distance.additive_model import AdditiveModel
from likewise.native.arrays import Floats, Ints
from likewise.training.metric_learning.binning import spread_knots

_LINE, _WAVE, _LEVEL = _KINDS = range(3)
_MOST_KNOTS, _FEWEST_KNOTS = 13, 5
_ENOUGH_FEATURES = 500  # wide tables get fewer knots
_MOST_CATEGORIES = 100  # of one column
_CATEGORIES_IN_ALL = 800
_UPDATES = 6
_POOLING = 2.0  # how many coefficients' worth a penalty is drawn towards the others of its kind
_REACH = 0.25  # of a column's range: how far beyond it a trend is followed


class _Basis(NamedTuple):
    knots: Floats
    features: Floats  # at each knot, and last for a missing cell
    kinds: Ints

    def at(self, cells: Floats) -> Floats:
        last = len(self.knots)
        places = np.nan_to_num(np.interp(cells, self.knots, np.arange(last)), nan=last)
        whole = places.astype(np.int64)
        rises = np.diff(self.features, axis=0, append=0)
        return np.asarray(self.features[whole] + (places - whole)[:, None] * rises[whole])


class Design:
    """Some rows as features, from which additive models with the same knots are fitted.

    `sizes` maps each column to use to its number of categories, or to 0 for a number. Each must
    vary. Outputs are (rows, 1) for a standardised number or two classes, and else one-hot.
    """

    def __init__(self, values: Floats, sizes: dict[int, int]) -> None:
        most = int(np.clip(_ENOUGH_FEATURES // len(sizes), _FEWEST_KNOTS, _MOST_KNOTS))
        levels = max(
            n
            for n in range(_MOST_CATEGORIES + 1)
            if np.minimum([*sizes.values()], n).sum() <= _CATEGORIES_IN_ALL
        )
        self._bases = bases = {
            column: _category_basis(values[:, column], size, levels)
            if size
            else _number_basis(values[:, column], most)
            for column, size in sizes.items()
        }
        self._features = np.hstack([basis.at(values[:, column]) for column, basis in bases.items()])
        self._features -= self._features.mean(axis=0)
        self._groups = np.concatenate([len(_KINDS) * column + each.kinds for column, each in bases.items()])

    def fit(self, outputs: Floats, *, classes: bool) -> AdditiveModel:
        """For classes the model gives logits."""
        weights, priors, noise = _ridge(self._features, outputs - outputs.mean(axis=0), self._groups)
        if classes:  # as in discriminant analysis, a logit is about a least-squares fit over its noise
            weights = _logistic(self._features, outputs, np.sqrt(priors) / noise)
        return self._model(weights)

    def fit_differences(self, outputs: Floats, neighbours: Ints) -> AdditiveModel:
        """From how each row differs from the mean of its `neighbours`, as a valuer pairs sales."""
        rows, k = neighbours.shape
        mean = csr_array(
            (np.full(rows * k, 1 / k), neighbours.ravel(), k * np.arange(rows + 1)), (rows, rows)
        )
        features = self._features - mean @ self._features
        return self._model(_ridge(features, outputs - mean @ outputs, self._groups)[0])

    def _model(self, weights: Floats) -> AdditiveModel:
        bases = self._bases.values()
        parts = np.split(weights, np.cumsum([len(basis.kinds) for basis in bases])[:-1])
        tables = [basis.features @ part for basis, part in zip(bases, parts, strict=True)]
        return AdditiveModel(
            columns=np.array(list(self._bases)),
            edges=np.cumsum([0, *(len(basis.knots) for basis in bases)]),
            knots=np.concatenate([basis.knots for basis in bases]),
            values=np.vstack([table[:-1] for table in tables]),
            blanks=np.vstack([table[-1] for table in tables]),
        )


def with_trends(model: AdditiveModel, trends: AdditiveModel, sizes: dict[int, int]) -> AdditiveModel:
    """A one-output model whose numbers go on a little past the rows, at the slopes of `trends`."""
    knots, values = [], []
    for column, (start, stop) in zip(model.columns, pairwise(model.edges), strict=True):
        x, y, whole = model.knots[start:stop], model.values[start:stop, 0], trends.values[start:stop, 0]
        if not sizes[column]:
            # A whole number goes on by one at least, or next year would count as a part of a year.
            reach = max(_REACH * (x[-1] - x[0]), 0.0 if (x % 1).any() else 1.0)
            y = np.r_[y[0] - reach * _trend(x[::-1], whole[::-1]), y, y[-1] + reach * _trend(x, whole)]
            x = np.r_[np.nextafter(x[0] - reach, -np.inf), x, np.nextafter(x[-1] + reach, np.inf)]
        knots.append(x)
        values.append(y)
    edges = np.cumsum([0, *map(len, knots)])
    return model._replace(edges=edges, knots=np.concatenate(knots), values=np.concatenate(values)[:, None])


def _trend(x: Floats, y: Floats) -> float:
    """The lesser of the whole curve's slope and its last third's, or 0 if they disagree."""
    whole, recent = ((y[-1] - y[at]) / (x[-1] - x[at]) for at in (0, 2 * (len(x) - 1) // 3))
    return float(np.median([0, whole, recent]))


def _category_basis(cells: Floats, size: int, most: int) -> _Basis:
    counts = np.bincount(np.nan_to_num(cells, nan=size + 1).astype(np.int64), minlength=size + 2)
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), most)]
    features = 1.0 * (np.arange(size + 2)[:, None] == common)
    return _Basis(np.arange(size + 1.0), features, np.full(len(common), _LEVEL))


def _number_basis(cells: Floats, most: int) -> _Basis:
    known = cells[~np.isnan(cells)]
    knots = spread_knots(known, most)
    if len(knots) > most - 3:  # a few wild values get pieces of their own, and bend no other
        knots = np.union1d(knots, np.quantile(known, [0.005, 0.995], method="nearest"))
    elif len(knots) == 1:  # it is only there or missing
        knots = np.append(knots, knots + 1 + np.abs(knots))
    orders = np.arange(1, len(knots) if len(knots) > 2 else 1)
    waves = np.cos(np.pi * np.outer(np.linspace(0, 1, len(knots)), orders)) / orders
    features = np.column_stack([(knots - known.mean()) / (known.std() or np.inf), waves])
    features = np.vstack([features, [np.interp(np.median(known), knots, each) for each in features.T]])
    kinds = [_LINE] + [_WAVE] * len(orders)
    if len(known) < len(cells):
        features = np.column_stack([features, np.arange(len(features)) == len(knots)])
        kinds.append(_LEVEL)
    return _Basis(knots, features, np.array(kinds))


def _ridge(design: Floats, outputs: Floats, groups: Ints) -> tuple[Floats, Floats, float]:
    """The weights, each one's prior variance (the same within a group), and the noise's variance."""
    names, members = np.unique(groups, return_inverse=True)
    kinds = names % len(_KINDS)
    gram, moments, total = design.T @ design, design.T @ outputs, float(np.mean(outputs**2)) or 1.0
    priors, noise = np.full(len(groups), total / len(names)), total / 2
    for _ in range(_UPDATES):
        penalties = noise / priors
        root = solve_triangular(cholesky(gram + np.diag(penalties)), np.eye(len(gram)), check_finite=False)
        weights = root @ (root.T @ moments)
        freedom = np.bincount(members, np.maximum(1 - penalties * np.sum(root**2, axis=1), 0))
        squares = np.bincount(members, np.mean(weights**2, axis=1))
        errors = np.sum((outputs - design @ weights) ** 2) / outputs.shape[1]
        noise = max(errors / max(len(design) - 1 - freedom.sum(), 1), 1e-4 * total)
        pooled = np.bincount(kinds, squares) / (np.bincount(kinds, freedom) + 1e-9)
        priors = ((squares + _POOLING * pooled[kinds]) / (freedom + _POOLING))[members] + 1e-12 * noise
    return weights, priors, noise


def _logistic(design: Floats, outputs: Floats, scales: Floats) -> Floats:
    """A class that these rows lack keeps weights of 0."""
    labels = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0].astype(np.int64)
    present, weights = np.unique(labels), np.zeros((len(scales), max(outputs.shape[1], 2)))
    if len(present) > 1:
        model = LogisticRegression(max_iter=40, tol=1e-3).fit((design * scales).astype(np.float32), labels)
        weights[:, present[-len(model.coef_) :]] = model.coef_.T * scales[:, None]
    return weights[:, -outputs.shape[1] :]

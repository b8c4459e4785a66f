"""Learning a distance under which near rows have like targets."""

import numpy as np

from likewise.distance.axes import Axes, CategoryAxes, Curve, NumberAxis
from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.vote import class_weights_for
from likewise.search.metric import Metric
from likewise.training.metric_learning import nca
from likewise.training.metric_learning.distance_terms import (
    PARTS,
    SEGMENTS,
    OneHot,
    Spline,
    TargetEncoding,
    Terms,
)

_FEWEST_STEPS, _MOST_STEPS = 150, 450
_ROWS_A_STEP = 30  # more rows can tell finer differences, which take more steps to reach
_MOST_TERM_STEPS = 20_000
_QUERIES = 96
_REFERENCES = 2048
_RATE = 0.12
_START = 4.0  # the length of the first vector of weights
# The priors, each as the number of rows that it is worth.
_SHAPE_PRIOR = 3.0  # curves stay halfway between the values and their ranks; categories stay alike
_EVEN_WEIGHTS = 4.0  # relevant columns count alike
_SPARSITY = 0.03  # times 1/sqrt(rows): what a weight of 1 must gain
_NOISE_SPARSITY = 30.0  # how many times more a fully suspect column must gain
_ROWS_A_NOISE_COLUMN = 10  # with fewer, suspicion is at its fullest
_SLIGHT = 0.01  # of the greatest weight: not worth a coordinate
_SLIGHT_IF_SUSPECT = 0.08  # the same for a column that looks like noise, of which many add up


class _AdamArray:
    """An array that Adam moves downhill."""

    def __init__(self, value: Floats) -> None:
        self.value = value
        self._mean, self._square, self._steps = np.zeros_like(value), np.zeros_like(value), 0

    def descend(self, gradient: Floats, rate: float | Floats) -> None:
        self._steps += 1
        self._mean += 0.2 * (gradient - self._mean)
        self._square += 0.05 * (gradient**2 - self._square)
        spread = np.sqrt(self._square / (1 - 0.95**self._steps)) + 1e-9
        self.value -= rate / (1 - 0.8**self._steps) * self._mean / spread


class _Lengths:
    """The length of each segment of each spline, scaled so that two rows are typically 1 apart.

    Its logarithm is the segment's share of the rows, plus a tilt towards the column's own scale, plus
    a stretch for the segment's quarter of the rows and one for the segment.
    """

    def __init__(self, splines: list[Spline]) -> None:
        self._ranks, self._tilt, self._crossed = np.zeros((3, len(splines), SEGMENTS))
        self._quarters = np.repeat(4 * np.arange(len(splines)), SEGMENTS).reshape(-1, SEGMENTS)
        for at, spline in enumerate(splines):
            size, whole = len(spline.knots), spline.lookups.astype(np.int64)
            along = spline.lookups - whole
            mass = np.bincount(whole, 1 - along, size) + np.bincount(whole + 1, along, size)[:size]
            mass = mass / len(whole)
            below = np.cumsum(mass)[:-1]
            self._ranks[at, : size - 1] = mass[:-1] + mass[1:]
            tilt = np.log(np.diff(spline.knots)) - np.log(self._ranks[at, : size - 1])
            self._tilt[at, : size - 1] = np.clip(tilt - np.median(tilt), -20, 20)
            self._crossed[at, : size - 1] = 2 * below * (1 - below)
            self._quarters[at, : size - 1] += np.minimum(4 * below, 3).astype(np.int64)
        self._straight = _AdamArray(np.full(len(splines), 0.5))
        self._coarse = _AdamArray(np.zeros(4 * len(splines)))
        self._fine = _AdamArray(np.zeros_like(self._tilt))
        self._refresh()

    def descend(self, by_knot: Floats, prior: float, rate: float) -> None:
        """`by_knot` is the gradient along the far end of each segment."""
        by_length = np.cumsum(by_knot[:, ::-1], axis=1)[:, ::-1]
        total = (by_length * self.value).sum(axis=1, keepdims=True)
        by_log = self.value * (by_length - self._crossed * total)
        straight, coarse, fine = self._straight, self._coarse, self._fine
        straight.descend((by_log * self._tilt).sum(axis=1) + prior / 2 * (straight.value - 0.5), rate / 2)
        np.clip(straight.value, 0, 1, out=straight.value)
        by_quarter = np.bincount(self._quarters.ravel(), by_log.ravel(), len(coarse.value))
        coarse.descend(by_quarter + prior * coarse.value, rate)
        fine.descend(by_log + prior * fine.value, rate)
        self._refresh()

    def _refresh(self) -> None:
        logs = self._straight.value[:, None] * self._tilt + self._coarse.value[self._quarters]
        lengths = self._ranks * np.exp(logs + self._fine.value)
        # The floor is for a column with a single rare value, which would otherwise be flung far away.
        self.value: Floats = lengths / (lengths * (self._crossed + 1e-3)).sum(axis=1, keepdims=True)


class _Learner:
    def __init__(self, terms: Terms, *, squared: bool, balanced: bool) -> None:
        self.terms, self.squared = terms, squared
        splines, effects, one_hots = terms.splines, terms.effects, terms.one_hots
        lookups = [spline.lookups for spline in splines] + [effect.bins.rows for effect in effects]
        self.lookups = np.array(lookups + [each.lookups for each in one_hots], np.float32).T.copy()
        # Each table ends with a spare cell, which interpolation reads and gives no weight.
        widest = max((len(each.common) for each in one_hots), default=0)
        sizes = [SEGMENTS + 2] * len(splines) + [each.tables.shape[1] + 1 for each in effects]
        starts = np.cumsum([0, *sizes, *[widest + 2] * len(one_hots)])
        forms = [nca.SQUARED if squared else nca.ABSOLUTE] * len(sizes) + [nca.MISMATCH] * len(one_hots)
        self.layout: Ints = np.column_stack([np.arange(len(forms)), starts[:-1], forms])
        self.spline_cells, self.one_hot_cells = slice(starts[len(splines)]), slice(starts[len(sizes)], None)
        self.tables = np.zeros((PARTS, starts[-1]), np.float32)
        for start, effect in zip(starts[len(splines) :], effects, strict=False):
            self.tables[:, start : start + effect.tables.shape[1]] = effect.tables

        self.lengths = _Lengths(splines)
        self.has_size = np.arange(widest + 2) < np.c_[[len(each.common) for each in one_hots]]
        self.log_sizes = _AdamArray(np.zeros(self.has_size.shape))
        every: list[Spline | TargetEncoding | OneHot] = [*splines, *effects, *one_hots]
        self.relevance = terms.relevance[[term.column for term in every]]
        first = np.array(
            [1.0] * len(splines) + [each.strength / 2 for each in effects] + [1.0] * len(one_hots)
        )
        # A column that looks like noise may matter together with others. With many rows for each such
        # column that can be found out; with few, chance patterns would be found instead.
        crowding = min(1.0, float(np.sum(1 - terms.relevance)) / len(terms.groups) * _ROWS_A_NOISE_COLUMN)
        self.suspicion = crowding * (1 - self.relevance)
        first *= np.maximum(1 - crowding**0.25 * (1 - self.relevance), 0.05)
        self.first = first * _START / np.sqrt(np.sum(first**2)) / (2 if squared else 1)
        self.weights = _AdamArray(self.first.copy())
        self.usual_weight = np.sum(self.first**2) / self.first.sum()

        self.targets, self.groups = terms.targets.astype(np.float32), terms.groups.astype(np.int32)
        self.sample_weight = np.ones(len(self.groups), np.float32)
        if balanced:
            by_class = class_weights_for(terms.targets, terms.classes, balanced=True)
            self.sample_weight *= by_class[terms.targets.astype(int)]
        self.error = 0.0

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.has_size * np.exp(self.log_sizes.value) / 2)

    def step(self, part: int, queries: Ints, references: Ints, done: float) -> None:
        tables, sizes, weights = self.tables[part], self.sizes, self.weights.value
        tables[self.spline_cells].reshape(-1, SEGMENTS + 2)[:, 1:-1] = np.cumsum(self.lengths.value, axis=1)
        tables[self.one_hot_cells] = sizes.ravel()
        alive = (weights > 0) | (done < 1 / 3)  # early on, a term that fell to zero may come back
        rows = np.concatenate([references, queries])
        classes = bool(self.terms.classes)
        about = self.targets[rows], self.sample_weight[rows], self.groups[rows]
        batch = nca.Batch(rows, len(references), *about, classes)
        parameters = nca.TermValues(self.layout[alive], tables, weights)
        error, by_weight, by_table = nca.loss_gradient(self.lookups, batch, parameters)
        if not classes:  # the log of the error, which is on the same scale as a log loss
            self.error += (error - self.error) * (0.1 if done else 1)
            by_weight /= 2 * self.error + 0.002
            by_table /= 2 * self.error + 0.002
        rate, prior = _RATE * min(1, 2.05 - 2 * done), _SHAPE_PRIOR / len(self.groups)
        rates = rate * (weights + self.usual_weight / 10) * alive
        self.weights.descend(by_weight + self._weight_prior(), rates)
        np.maximum(weights, 0, out=weights)
        if self.terms.splines:
            by_knot = by_table[self.spline_cells].reshape(-1, SEGMENTS + 2)[:, 1:-1]
            self.lengths.descend(by_knot, prior, 0.6 * rate)
        if self.terms.one_hots:
            by_log = by_table[self.one_hot_cells].reshape(sizes.shape) * sizes
            self.log_sizes.descend(by_log + prior * self.log_sizes.value, 0.6 * rate)

    def _weight_prior(self) -> Floats:
        rows, raised = len(self.groups), self.weights.value + self.first / 5
        logs = np.log(raised / self.first)
        uneven = self.relevance * (logs - np.sum(logs * self.relevance) / self.relevance.sum()) / raised
        sparsity = _SPARSITY / np.sqrt(rows) * (1 + _NOISE_SPARSITY * self.suspicion)
        return np.asarray(sparsity + _EVEN_WEIGHTS / rows * uneven)

    def axes(self) -> list[Axes]:
        terms, weights = self.terms, self.weights.value if self.weights.value.any() else self.first
        least = _SLIGHT * (0.3 if self.squared else 1) + _SLIGHT_IF_SUSPECT * self.suspicion
        weights = weights * (weights >= weights.max() * least)
        # Scaled to the greatest, distances read as multiples of a typical gap in the heaviest column.
        weights /= weights.max()
        scales = np.sqrt(weights) if self.squared else weights
        axes = [
            spline.axis(lengths * scale)
            for spline, lengths, scale in zip(terms.splines, self.lengths.value, scales, strict=False)
            if scale
        ]
        with_spline = {axis.column for axis in axes}
        axes += [
            effect.axis(scale, terms.columns[effect.column], alone=effect.column not in with_spline)
            for effect, scale in zip(terms.effects, scales[len(terms.splines) :], strict=False)
            if scale
        ]
        own = weights[len(terms.splines) + len(terms.effects) :]
        axes += [
            one_hot.axes(sizes * weight, terms.columns[one_hot.column], squared=self.squared)
            for one_hot, sizes, weight in zip(terms.one_hots, self.sizes, own, strict=True)
            if weight
        ]
        return sorted(axes, key=lambda axis: axis.column)


def learn_space(terms: Terms, metric: Metric, seed: int, *, balanced: bool) -> Space:
    """Chebyshev and Hamming distances have no useful gradient, so they borrow a near relative's."""
    if not (terms.splines or terms.effects or terms.one_hots):  # all rows are alike
        at, column = next((at, column) for at, column in enumerate(terms.columns) if not column.wide)
        if column.categories:
            return Space([CategoryAxes(column=at, table=[[0.0]] * (len(column.categories) + 2))])
        return Space([NumberAxis(column=at, steps=[Curve(knots=[0.0], values=[0.0])], blank=0.0)])
    learner = _Learner(terms, squared=metric in ("euclidean", "chebyshev"), balanced=balanced)
    random, everyone = np.random.default_rng(seed), np.arange(len(terms.groups))

    def some(rows: Ints, most: int) -> Ints:
        return random.choice(rows, most, replace=False, shuffle=False) if len(rows) > most else rows

    steps = min(_FEWEST_STEPS + len(everyone) // _ROWS_A_STEP, _MOST_STEPS)
    steps = max(_FEWEST_STEPS, min(steps, _MOST_TERM_STEPS // len(learner.layout)))
    # With fewer groups than parts there is nothing to learn from, and the first weights stand.
    for step in range(steps if all(map(len, terms.parts)) else 0):
        part = step % PARTS
        learner.step(part, some(terms.parts[part], _QUERIES), some(everyone, _REFERENCES), step / steps)
    return Space(learner.axes())

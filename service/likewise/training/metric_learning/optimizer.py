"""Learning a distance under which near rows have like targets."""

import numpy as np

from likewise.distance.axes import Axes, CategoryAxes, Curve, NumberAxis
from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.vote import class_weights_for
from likewise.search.metric import Metric
from likewise.training.metric_learning.nca import add_gradient
from likewise.training.metric_learning.terms import PARTS, PIECES, Effect, Identity, Terms, Warp

_FEWEST_STEPS, _MOST_STEPS = 150, 450
_ROWS_A_STEP = 30  # more rows can tell finer differences, which take more steps to reach
_MOST_TERM_STEPS = 20_000
_ASKERS = 96
_VOTERS = 2048
_RATE = 0.12
_START = 4.0  # the length of the first vector of weights
# The priors, each as the number of rows that it is worth.
_PLAIN_SHAPES = 3.0  # curves stay halfway between the values and their ranks; categories stay alike
_EVEN_WEIGHTS = 4.0  # relevant columns count alike
_SPARSITY = 0.03  # times 1/sqrt(rows): what a unit of weight must gain
_NOISE_SPARSITY = 30.0  # how many times more a fully suspect column must gain
_ROWS_A_NOISE_COLUMN = 10  # with fewer, suspicion is at its fullest
_SLIGHT = 0.01  # of the greatest weight: not worth a coordinate
_SLIGHT_IF_SUSPECT = 0.08  # the same for a column that looks like noise, of which many add up


class _Parameter:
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
    """The length of each piece of each warp, scaled so that two rows are typically 1 apart.

    Its logarithm is the piece's share of the rows, plus a pull towards the column's own scale, plus
    a stretch for the piece's quarter of the rows and one for the piece.
    """

    def __init__(self, warps: list[Warp]) -> None:
        self._ranks, self._tilt, self._crossed = np.zeros((3, len(warps), PIECES))
        self._quarters = np.repeat(4 * np.arange(len(warps)), PIECES).reshape(-1, PIECES)
        for at, warp in enumerate(warps):
            size, whole = len(warp.knots), warp.places.astype(np.int64)
            along = warp.places - whole
            mass = (np.bincount(whole, 1 - along, size) + np.bincount(whole + 1, along, size)[:size]) / len(
                whole
            )
            below = np.cumsum(mass)[:-1]
            self._ranks[at, : size - 1] = mass[:-1] + mass[1:]
            tilt = np.log(np.diff(warp.knots)) - np.log(self._ranks[at, : size - 1])
            self._tilt[at, : size - 1] = np.clip(tilt - np.median(tilt), -20, 20)
            self._crossed[at, : size - 1] = 2 * below * (1 - below)
            self._quarters[at, : size - 1] += np.minimum(4 * below, 3).astype(np.int64)
        self._straight = _Parameter(np.full(len(warps), 0.5))
        self._coarse, self._fine = _Parameter(np.zeros(4 * len(warps))), _Parameter(np.zeros_like(self._tilt))
        self._refresh()

    def descend(self, by_knot: Floats, prior: float, rate: float) -> None:
        """`by_knot` is the gradient along the far end of each piece."""
        by_length = np.cumsum(by_knot[:, ::-1], axis=1)[:, ::-1]
        by_log = self.value * (
            by_length - self._crossed * (by_length * self.value).sum(axis=1, keepdims=True)
        )
        straight, coarse, fine = self._straight, self._coarse, self._fine
        straight.descend((by_log * self._tilt).sum(axis=1) + prior / 2 * (straight.value - 0.5), rate / 2)
        np.clip(straight.value, 0, 1, out=straight.value)
        coarse.descend(
            np.bincount(self._quarters.ravel(), by_log.ravel(), len(coarse.value)) + prior * coarse.value,
            rate,
        )
        fine.descend(by_log + prior * fine.value, rate)
        self._refresh()

    def _refresh(self) -> None:
        logs = (
            self._straight.value[:, None] * self._tilt + self._coarse.value[self._quarters] + self._fine.value
        )
        lengths = self._ranks * np.exp(logs)
        # The floor is for a column with a single rare value, which would otherwise be flung far away.
        self.value: Floats = lengths / (lengths * (self._crossed + 1e-3)).sum(axis=1, keepdims=True)


class _Learner:
    def __init__(self, terms: Terms, *, squared: bool, balanced: bool) -> None:
        self.terms, self.squared = terms, squared
        warps, effects, identities = terms.warps, terms.effects, terms.identities
        places = [warp.places for warp in warps] + [effect.levels.rows for effect in effects]
        self.places = np.array(places + [each.places for each in identities], np.float32).T.copy()
        # Each table ends with a spare cell, which interpolation reads and gives no weight.
        widest = max((len(each.common) for each in identities), default=0)
        sizes = [PIECES + 2] * len(warps) + [each.tables.shape[1] + 1 for each in effects]
        starts = np.cumsum([0, *sizes, *[widest + 2] * len(identities)])
        forms = [int(squared)] * len(sizes) + [2] * len(identities)
        self.layout: Ints = np.column_stack([np.arange(len(forms)), starts[:-1], forms])
        self.warp_cells, self.identity_cells = slice(starts[len(warps)]), slice(starts[len(sizes)], None)
        self.tables = np.zeros((PARTS, starts[-1]), np.float32)
        for start, effect in zip(starts[len(warps) :], effects, strict=False):
            self.tables[:, start : start + effect.tables.shape[1]] = effect.tables

        self.lengths = _Lengths(warps)
        self.has_size = np.arange(widest + 2) < np.c_[[len(each.common) for each in identities]]
        self.log_sizes = _Parameter(np.zeros(self.has_size.shape))
        every: list[Warp | Effect | Identity] = [*warps, *effects, *identities]
        self.relevance = terms.relevance[[term.column for term in every]]
        first = np.array(
            [1.0] * len(warps) + [each.strength / 2 for each in effects] + [1.0] * len(identities)
        )
        # A column that looks like noise may matter together with others. With many rows for each such
        # column that can be found out; with few, chance patterns would be found instead.
        crowding = min(1.0, float(np.sum(1 - terms.relevance)) / len(terms.units) * _ROWS_A_NOISE_COLUMN)
        self.suspicion = crowding * (1 - self.relevance)
        first *= np.maximum(1 - crowding**0.25 * (1 - self.relevance), 0.05)
        self.first = first * _START / np.sqrt(np.sum(first**2)) / (2 if squared else 1)
        self.weights = _Parameter(self.first.copy())
        self.usual_weight = np.sum(self.first**2) / self.first.sum()

        self.targets, self.units = terms.targets.astype(np.float32), terms.units.astype(np.int32)
        self.says = np.ones(len(self.units), np.float32)
        if balanced:
            self.says *= class_weights_for(terms.targets, terms.classes, balanced=True)[
                terms.targets.astype(int)
            ]
        self.error = 0.0

    @property
    def sizes(self) -> Floats:
        return np.asarray(self.has_size * np.exp(self.log_sizes.value) / 2)

    def step(self, part: int, askers: Ints, voters: Ints, done: float) -> None:
        tables, sizes, weights = self.tables[part], self.sizes, self.weights.value
        tables[self.warp_cells].reshape(-1, PIECES + 2)[:, 1:-1] = np.cumsum(self.lengths.value, axis=1)
        tables[self.identity_cells] = sizes.ravel()
        alive = (weights > 0) | (done < 1 / 3)  # early on, a term that fell to zero may come back
        rows = np.concatenate([voters, askers])
        by_weight, by_table = np.zeros(len(weights)), np.zeros(len(tables))
        error = add_gradient(
            *(self.places, rows, len(voters), self.layout[alive], tables, weights),
            *(self.targets[rows], self.says[rows], self.units[rows], bool(self.terms.classes)),
            *(by_weight, by_table),
        )
        if not self.terms.classes:  # the log of the error, which is on the same scale as a log loss
            self.error += (error - self.error) * (0.1 if done else 1)
            by_weight /= 2 * self.error + 0.002
            by_table /= 2 * self.error + 0.002
        rate, prior = _RATE * min(1, 2.05 - 2 * done), _PLAIN_SHAPES / len(self.units)
        self.weights.descend(
            by_weight + self._weight_prior(), rate * (weights + self.usual_weight / 10) * alive
        )
        np.maximum(weights, 0, out=weights)
        if self.terms.warps:
            self.lengths.descend(
                by_table[self.warp_cells].reshape(-1, PIECES + 2)[:, 1:-1], prior, 0.6 * rate
            )
        if self.terms.identities:
            by_log = by_table[self.identity_cells].reshape(sizes.shape) * sizes
            self.log_sizes.descend(by_log + prior * self.log_sizes.value, 0.6 * rate)

    def _weight_prior(self) -> Floats:
        rows, raised = len(self.units), self.weights.value + self.first / 5
        logs = np.log(raised / self.first)
        uneven = self.relevance * (logs - np.sum(logs * self.relevance) / self.relevance.sum()) / raised
        sparsity = _SPARSITY / np.sqrt(rows) * (1 + _NOISE_SPARSITY * self.suspicion)
        return np.asarray(sparsity + _EVEN_WEIGHTS / rows * uneven)

    def axes(self) -> list[Axes]:
        terms, weights = self.terms, self.weights.value if self.weights.value.any() else self.first
        least = _SLIGHT * (0.3 if self.squared else 1) + _SLIGHT_IF_SUSPECT * self.suspicion
        weights = weights * (weights >= weights.max() * least)
        # Scaled to the greatest, distances read as multiples of a typical gap in the weightiest column.
        weights /= weights.max()
        scales = np.sqrt(weights) if self.squared else weights
        axes = [
            warp.axis(lengths * scale)
            for warp, lengths, scale in zip(terms.warps, self.lengths.value, scales, strict=False)
            if scale
        ]
        warped = {axis.column for axis in axes}
        axes += [
            effect.axis(scale, terms.columns[effect.column], alone=effect.column not in warped)
            for effect, scale in zip(terms.effects, scales[len(terms.warps) :], strict=False)
            if scale
        ]
        own = weights[len(terms.warps) + len(terms.effects) :]
        axes += [
            identity.axes(sizes * weight, terms.columns[identity.column], squared=self.squared)
            for identity, sizes, weight in zip(terms.identities, self.sizes, own, strict=True)
            if weight
        ]
        return sorted(axes, key=lambda axis: axis.column)


def learn_space(terms: Terms, metric: Metric, seed: int, *, balanced: bool) -> Space:
    """Chebyshev and Hamming distances have no useful gradient, so they borrow a near relative's."""
    if not (terms.warps or terms.effects or terms.identities):  # all rows are alike
        if categories := terms.columns[0].categories:
            return Space([CategoryAxes(column=0, table=[[0.0]] * (len(categories) + 2))])
        return Space([NumberAxis(column=0, steps=[Curve(knots=[0.0], values=[0.0])], blank=0.0)])
    learner = _Learner(terms, squared=metric in ("euclidean", "chebyshev"), balanced=balanced)
    random, everyone = np.random.default_rng(seed), np.arange(len(terms.units))

    def some(rows: Ints, most: int) -> Ints:
        return random.choice(rows, most, replace=False, shuffle=False) if len(rows) > most else rows

    steps = min(_FEWEST_STEPS + len(everyone) // _ROWS_A_STEP, _MOST_STEPS)
    steps = max(_FEWEST_STEPS, min(steps, _MOST_TERM_STEPS // len(learner.layout)))
    # With fewer units than parts there is nothing to learn from, and the first weights stand.
    for step in range(steps if all(map(len, terms.parts)) else 0):
        part = step % PARTS
        learner.step(part, some(terms.parts[part], _ASKERS), some(everyone, _VOTERS), step / steps)
    return Space(learner.axes())

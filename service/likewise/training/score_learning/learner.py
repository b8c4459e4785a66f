"""Learning a score, and for regression the adjustments, from some of a dataset's rows."""

from typing import Literal

import numpy as np

from likewise.distance.axes import BlockAxes
from likewise.distance.score import Score
from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.adjustments import Adjustments
from likewise.predict.settings import UNBOUNDED
from likewise.search.index import Index
from likewise.tables.dataset import Dataset
from likewise.training.metric_learning.binning import bin_column, target_encoder, z_score
from likewise.training.metric_learning.distance_terms import relevance_of
from likewise.training.score_learning.boosting import Booster, expected
from likewise.training.score_learning.ridge import Design, with_trends

# The additive model, half of it, or one that is fitted to the differences between near rows.
AdjustmentKind = Literal["whole", "half", "paired"]

MOST_ROWS = 20_000
_MOST_COLUMNS = 80
_LEAST_RELEVANCE = 0.1
_ADDITIVE_SHARE = 0.5  # trees start from this much of the additive model, so the two average out
_PAIRED_ROWS = 10
_PAIRED_SHARE = 0.8  # adjustments learnt from neighbours do better a little damped
_MOST_COORDINATES = 8
_PAIRS = 1000
_TAIL, _FAR = 0.02, 5


class ScoreLearner:
    """Gives a score with any number of trees, and each kind of adjustments.

    A score and "paired" adjustments need `space`, the learned Manhattan space of these rows. Where no
    column varies there is nothing to learn, and both are None.
    """

    def __init__(self, dataset: Dataset, rows: Ints, space: Space | None, seed: int) -> None:
        # A text's coordinates are fitted to its own row's target. Those of wide columns come last.
        space = space and Space([axes for axes in space.axes if not isinstance(axes, BlockAxes)])
        self._dataset, self._space, self._classes = dataset, space, bool(dataset.target.classes)
        self._values, targets = dataset.values[rows], dataset.targets[rows]
        self._fences = UNBOUNDED if self._classes else _fences(targets)
        targets = targets.clip(*self._fences)
        self._encode = target_encoder(targets, len(dataset.target.classes))
        outputs = self._encode(targets)
        self.outputs: int = outputs.shape[1]
        self._unit = 1.0 if self._classes else float(targets.std())
        self._sizes = _useful_columns(dataset, self._values, outputs)
        if not self._sizes:
            return
        design = Design(self._values, self._sizes)
        self._additive = design.fit(outputs, classes=self._classes)
        if space is None:
            return
        self._points = points = space.transform(self._values)
        if not self._classes:
            k = min(_PAIRED_ROWS + 1, len(points))
            neighbors = Index.build(points, "manhattan").query(points, k, threads=1)[1][:, 1:]
            self._paired = design.fit_differences(outputs, neighbors).times(_PAIRED_SHARE)
        start = _ADDITIVE_SHARE * self._additive.predict(self._values)
        centre = start.mean(axis=0)
        self._intercept = _intercept(start - centre, outputs, classes=self._classes) - centre
        self._booster = Booster(points, outputs, start + self._intercept, classes=self._classes, seed=seed)

    def loss(self, trees: int, test: Ints) -> float:
        """The squared error on other rows of the additive model's share and the trees, with no neighbours."""
        if not self._sizes or self._space is None:
            return 0.0
        values = self._dataset.values[test]
        sums = _ADDITIVE_SHARE * self._additive.predict(values) + self._intercept
        sums += self._booster.trees(trees).predict(self._space.transform(values))
        errors = expected(sums, classes=self._classes) - self._encode(
            self._dataset.targets[test].clip(*self._fences)
        )
        return float(np.sum(errors**2))

    def adjustments(self, kind: AdjustmentKind, *, trend: bool) -> Adjustments | None:
        if not self._sizes:
            return None
        model = self._paired if kind == "paired" else self._additive.times(0.5 if kind == "half" else 1.0)
        model = with_trends(model, self._additive, self._sizes).times(self._unit)
        if (time := self._dataset.time) and not trend:
            kept = np.array([[self._dataset.columns[at].name not in time.columns] for at in model.columns])
            values = model.values * np.repeat(kept, np.diff(model.edges), axis=0)
            model = model._replace(values=values, blanks=model.blanks * kept)
        return Adjustments(model)

    def score(self, trees: int, weight: float, *, adjusted: bool) -> Score | None:
        """Scaled so that between two random rows it adds `weight` times the space's own distance.

        Beside "paired" adjustments, the score is what those do not make up for.
        """
        if not self._sizes:
            return None
        score = Score(self._additive, None)
        if trees:
            additive = self._additive.times(_ADDITIVE_SHARE)
            score = Score(additive.minus(self._paired) if adjusted else additive, self._booster.trees(trees))
        pairs = np.random.default_rng(0).integers(len(self._values), size=2 * _PAIRS)
        points, sums = self._points[pairs], np.zeros((len(pairs), self.outputs))
        score.add_to(sums, self._values[pairs], points)
        gaps, axes = sums[:_PAIRS] - sums[_PAIRS:], np.eye(self.outputs)
        if self.outputs > 1:  # a logit that all classes share says nothing
            axes -= 1 / self.outputs
        if self.outputs > _MOST_COORDINATES:
            axes = axes @ np.linalg.svd(gaps @ axes, full_matrices=False)[2][:_MOST_COORDINATES].T
        own = np.abs(points[:_PAIRS] - points[_PAIRS:]).sum()
        return score.times(axes * weight * own / (np.abs(gaps @ axes).sum() or 1.0))


def _fences(targets: Floats) -> tuple[float, float]:
    """Far beyond nearly all targets. One mistyped value would otherwise bend the curves for every case."""
    low, high = np.quantile(targets, [_TAIL, 1 - _TAIL], method="nearest").tolist()
    return (low - _FAR * (high - low), high + _FAR * (high - low)) if high > low else UNBOUNDED


def _useful_columns(dataset: Dataset, values: Floats, outputs: Floats) -> dict[int, int]:
    """The columns that vary and look like more than noise, each with its number of categories."""
    # A longitude has no ends and two spellings, so only the trees see a place, by its coordinates.
    in_places = {at for place in dataset.places for at in (place.latitude, place.longitude)}
    bins = {
        at: bin_column(dataset.columns[at], values[:, at]) for at in dataset.ordinary if at not in in_places
    }
    varying = np.array([at for at, own in bins.items() if np.count_nonzero(own.shares) > 1])
    if not len(varying):
        return {}
    relevance = relevance_of(np.array([z_score(bins[at], outputs) for at in varying]))
    ranked = np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS]
    useful = varying[ranked[relevance[ranked] >= min(_LEAST_RELEVANCE, relevance.max())]]
    return {at: len(dataset.columns[at].categories) for at in sorted(useful.tolist())}


def _intercept(scores: Floats, outputs: Floats, *, classes: bool) -> Floats:
    """What must be added to centred `scores` for their mean answer to be the outputs' mean."""
    if not classes:
        return np.asarray(outputs.mean(axis=0))
    wanted = np.clip(outputs.mean(axis=0), 1e-6, 1)  # the rows may be of one class
    intercept: Floats = np.zeros_like(wanted)
    for _ in range(10):
        intercept += np.log(wanted / expected(scores + intercept, classes=True).mean(axis=0))
    return intercept

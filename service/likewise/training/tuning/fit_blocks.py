"""Adding text and vector columns to a space, each with a weight that held-out rows choose.

Metric learning cannot set these weights: a text's coordinates are fitted to its own row's target.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from likewise.columns.text import Text
from likewise.columns.wide import WideColumn, append_blocks
from likewise.distance.axes import Axes, BlockAxes
from likewise.distance.space import Space
from likewise.native.arrays import Floats, Ints
from likewise.predict.settings import VoteRule
from likewise.predict.vote import References, vote
from likewise.rows.sampling import random_sample
from likewise.search.index import Index
from likewise.search.metric import Metric, norms
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.folds import Fold
from likewise.training.metric_learning.text_projection import TextFeatures

# Of a block's spread to the other columns'. Of equals, the first wins.
_RATIOS = (1.0, 0.5, 2.0, 0.25, 4.0, 0.1, 10.0)
_MOST_TRAIN, _MOST_TEST, _MOST_LEARNT = 8000, 1500, 50_000
_RULE = VoteRule(21, "smooth")


class Blocks:
    """The wide columns' coordinates, as `rows` alone would have them."""

    def __init__(self, dataset: Dataset, rows: Ints, *, balanced: bool) -> None:
        self._dataset = dataset
        rows = rows[random_sample(len(rows), _MOST_LEARNT, 0)]
        self.sample = dataset.values[np.random.default_rng(0).choice(rows, 1000)]
        self.projections = {
            at: features.projection(
                dataset.wide[at].positions(dataset.values[rows, at]),
                dataset.targets[rows],
                classes=bool(dataset.target.classes),
                balanced=balanced,
            )
            for at, features in dataset.text_features.items()
        }
        self.blanks = {}
        for at in dataset.wide:
            block = self.block(at, self.sample)
            known = block[~np.isnan(block[:, 0])]
            self.blanks[at] = known.mean(axis=0) if len(known) else np.zeros(block.shape[1])

    def block(self, at: int, values: Floats) -> Floats:
        cells, column = self._dataset.wide[at], self._dataset.columns[at]
        if at in self.projections:
            features: TextFeatures = self._dataset.text_features[at]
            return features.encode(cells.positions(values[:, at]), self.projections[at])
        return cast(WideColumn, column).encode(cells.at(values[:, at]))

    def filled(self, at: int, values: Floats) -> Floats:
        block = self.block(at, values)
        return np.where(np.isnan(block), self.blanks[at], block)


class BlockSpace(Space):
    """A space that encodes the blocks itself, since each fold encodes texts in its own way."""

    def __init__(self, axes: Sequence[Axes], blocks: Blocks, weights: dict[int, float]) -> None:
        self.blocks, self._columns = blocks, blocks.sample.shape[1]
        start, added = self._columns, []
        for at, blank in blocks.blanks.items():
            added.append(
                BlockAxes(column=at, start=start, weight=weights[at], blank=(weights[at] * blank).tolist())
            )
            start += len(blank)
        super().__init__([*axes, *added])

    def block_points(self, values: Floats) -> Floats:
        return np.hstack([self.blocks.filled(at, values) for at in self.blocks.blanks])

    def transform(self, values: Floats) -> Floats:
        own = values[:, : self._columns]
        return super().transform(np.hstack([own, *(self.blocks.block(at, own) for at in self.blocks.blanks)]))


class Trial:
    """Some train rows answer some others, with the blocks added one by one."""

    def __init__(self, dataset: Dataset, fold: Fold, *, balanced: bool) -> None:
        train, test = (
            rows[random_sample(len(rows), most, 0)]
            for rows, most in zip(fold, (_MOST_TRAIN, _MOST_TEST), strict=True)
        )
        self._dataset, self._train, self._test = dataset, train, test
        self._values = dataset.values[np.concatenate([train, test])]
        self._blocks = Blocks(dataset, train, balanced=balanced)

    def ratios(self, space: Space, metric: Metric) -> Iterator[tuple[int, float, Floats, Floats]]:
        """For each wide column: its best ratio, and each test row's loss before and with it."""
        points = space.transform(self._values)
        unit, before = spread(points, metric), self._losses(points, metric)
        for at in self._dataset.wide:
            block = self._blocks.filled(at, self._values)
            block *= (unit or 1.0) / (spread(block, metric) or 1.0)
            tried = {ratio: self._losses(np.hstack([points, ratio * block]), metric) for ratio in _RATIOS}
            best = min(tried, key=lambda ratio: float(tried[ratio].mean()))
            yield at, best, before, tried[best]
            points, before = np.hstack([points, best * block]), tried[best]

    def _losses(self, points: Floats, metric: Metric) -> Floats:
        """Squared errors, of the shares or of the value."""
        dataset, rows, classes = self._dataset, len(self._train), len(self._dataset.target.classes)
        targets, truth = dataset.targets[self._train], dataset.targets[self._test]
        if points.any():
            rule = _RULE._replace(k=min(_RULE.k, rows))
            found = Index.build(points[:rows], metric).query(points[rows:], rule.k, threads=1)
        else:  # with nothing to go by, every row votes
            rule = VoteRule(rows)
            found = np.zeros((1, rows)), np.arange(rows)[None]
        result = vote(*found, rule, References(targets, np.ones(classes)))
        gaps = (
            result.shares - (truth[:, None] == np.arange(classes))
            if classes
            else (result.outcomes - truth)[:, None]
        )
        return np.asarray(np.sum(gaps**2, axis=1))


def with_blocks(
    spaces: Sequence[tuple[Space, Metric]], dataset: Dataset, rows: Ints, groups: Ints, *, balanced: bool
) -> list[Space]:
    """Each of these spaces of the ordinary columns, with the wide ones after them; from `rows` alone."""
    blocks, fold = Blocks(dataset, rows, balanced=balanced), inner_fold(rows, groups)
    trial = Trial(dataset, fold, balanced=balanced) if len(dataset.columns) > 1 and fold else None
    result: list[Space] = []
    for space, metric in spaces:
        ratios = {at: ratio for at, ratio, *_ in trial.ratios(space, metric)} if trial else {}
        unit = spread(space.transform(blocks.sample), metric) or 1.0
        spreads = {at: spread(blocks.filled(at, blocks.sample), metric) or 1.0 for at in dataset.wide}
        result.append(
            BlockSpace(space.axes, blocks, {at: ratios.get(at, 1) * unit / spreads[at] for at in spreads})
        )
    return result


def inner_fold(rows: Ints, groups: Ints) -> Fold | None:
    """About a quarter of `rows` held out, in whole groups; None if there are too few groups."""
    distinct, members = np.unique(groups[rows], return_inverse=True)
    held_out = np.random.default_rng(0).permutation(len(distinct))[members] % 4 == 0
    return (rows[~held_out], rows[held_out]) if len(distinct) >= 8 else None


def spread(points: Floats, metric: Metric) -> float:
    """The mean distance between two rows."""
    others = points[np.random.default_rng(0).permutation(len(points))]
    return float(norms(points - others, metric).mean()) if points.shape[1] else 0.0


def with_encoded_blocks(dataset: Dataset, space: Space) -> Dataset:
    """The dataset as it is served: texts have the encoder of this space, and `values` have their blocks."""
    if not isinstance(space, BlockSpace):
        return dataset
    columns = list(dataset.columns)
    for at, projection in space.blocks.projections.items():
        arrays = dataset.text_features[at].arrays | {"projection": projection}
        columns[at] = Text(**columns[at].model_dump(), arrays=arrays)
    cleaned = {at: cells.at(dataset.values[:, at]) for at, cells in dataset.wide.items()}
    return replace(dataset, columns=columns, values=append_blocks(dataset.values, columns, cleaned))

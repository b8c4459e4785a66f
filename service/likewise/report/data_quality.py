"""What the training rows' own neighbours say about them and about the distance."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from likewise.native.arrays import Floats, Ints
from likewise.predict.settings import VoteRule
from likewise.predict.vote import References, vote
from likewise.report.charts import Axis, Histogram, histogram
from likewise.report.context import ReportContext
from likewise.report.formatting import percent
from likewise.rows.hashing import first_copies

LABEL_CHECK_K = 10  # neighbours that judge a row's label, whatever k is
BLURRED_BEYOND = 0.6  # columns of pure noise pass this at about 80, for 1,000 rows
_FAR_OFF = 5  # times the usual disagreement with the neighbours
_MOST_LISTED = 40
_WORK = 50_000_000_000  # pairs of rows times coordinates


class Neighbourhoods(NamedTuple):
    checked: int
    ratio: float  # nearest to farthest; the median over rows
    ratios: Histogram
    contradicted: int
    contradicted_rows: list[int]  # row numbers, the clearest cases only


class Copies(NamedTuple):
    repeats: int  # rows with the same inputs as an earlier row
    disputed: int  # rows among copies whose targets differ


def examine_neighbourhoods(context: ReportContext) -> Neighbourhoods:
    context.need_rows()
    snapshot = context.snapshot
    sample = context.sample(min(50_000, max(500, _WORK // (context.rows * snapshot.space.width))))
    points = snapshot.space.transform(snapshot.values[sample])
    distances, positions = snapshot.neighbors(snapshot.values[sample], LABEL_CHECK_K, without=sample)
    ratios = _ratios(context, points, distances)
    doubts = _doubts(context, sample, distances, positions)
    count = int(np.count_nonzero(doubts))
    clearest = sample[np.argsort(-doubts, kind="stable")[: min(count, _MOST_LISTED)]]
    scale = Axis(0, 1)
    return Neighbourhoods(
        len(sample),
        float(np.median(ratios)),
        Histogram(histogram(ratios, scale, 25), scale.ticks(percent)),
        count,
        sorted(snapshot.row_numbers[clearest].tolist()),
    )


def count_copies(context: ReportContext) -> Copies:
    firsts, targets = first_copies(context.dataset.values), context.dataset.targets
    differs = np.bincount(firsts, targets != targets[firsts]) > 0
    return Copies(int((firsts != np.arange(context.rows)).sum()), int(differs[firsts].sum()))


def _ratios(context: ReportContext, points: Floats, distances: Floats) -> Floats:
    """The nearest row is sought among all rows, the farthest among a sample."""
    asked = context.pick(len(points), 300)
    others = points[context.pick(len(points), max(100, min(1000, 300_000 // points.shape[1])))]
    metric = context.settings.metric.replace("manhattan", "cityblock")
    farthest = cdist(points[asked], others, metric).max(axis=1)
    return np.asarray(distances[asked, 0] / np.where(farthest > 0, farthest, 1.0), np.float64).clip(max=1)


def _doubts(context: ReportContext, sample: Ints, distances: Floats, positions: Ints) -> Floats:
    """Zero for a row that its neighbours do not contradict; else more, the clearer the case."""
    targets = context.dataset.targets
    own, around = targets[sample], targets[positions]
    if context.classes:
        # A class too small to fill half of the neighbours would be outvoted however right its labels are.
        judged = np.bincount(targets.astype(np.int64))[own.astype(np.int64)] > LABEL_CHECK_K // 2
        against = (around == around[:, :1]).all(axis=1) & (around[:, 0] != own)
        reach = distances.mean(axis=1)
        return np.asarray((judged & against) * (2 - reach / (reach.max() or 1.0)), np.float64)
    voted = vote(distances, positions, VoteRule(LABEL_CHECK_K), References(targets, np.empty(0)))
    gaps = np.abs(own - voted.outcomes)
    usual = np.maximum(gaps.mean(), around.std(axis=1))
    return np.where(gaps > _FAR_OFF * usual, gaps, 0.0)

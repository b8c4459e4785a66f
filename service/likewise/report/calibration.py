"""Whether probabilities come true as often as they say, and intervals hold the truth as often."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from likewise.fairness.intervals import share_interval
from likewise.native.arrays import Floats, Ints
from likewise.report import formatting
from likewise.report.charts import Axis, Plot, dots, line
from likewise.report.context import FEWEST_DESCRIBED, ReportContext

_MOST_BINS, _MOST_INTERVAL_BINS = 10, 5
_ROWS_IN_BIN = 50
_MATTERS = 0.05  # the least gap that is called off


class Bin(NamedTuple):
    low: float  # the least probability in it, or the least prediction
    high: float
    rows: int
    stated: float
    observed: float
    interval: tuple[float, float]  # around `observed`, at 95%
    off: bool  # by more than chance, and by enough to matter
    width: float  # the mean of a regression's intervals


class Calibration(NamedTuple):
    bins: list[Bin]
    overall: Bin
    gap: float  # between stated and observed, averaged over rows
    worst: Bin | None  # of those that are off
    plot: Plot


def check_calibration(context: ReportContext) -> Calibration:
    context.need_rows()
    held, manifest, truth = context.held_out, context.snapshot.manifest, context.truth
    if context.classes:
        told = (
            np.full(len(truth), context.watched) if context.classes == 2 else held.outcomes.astype(np.int64)
        )
        keys = stated = context.probabilities[np.arange(len(truth)), told]
        hits, widths = 1.0 * (truth == told), np.zeros(len(truth))
    else:
        assert manifest.margin and held.spreads is not None
        low, high = manifest.margin.intervals(held.outcomes, held.spreads, manifest.target_range).T
        keys, stated = held.outcomes, np.full(len(truth), manifest.coverage)
        hits, widths = 1.0 * ((low <= truth) & (truth <= high)), high - low
    parts = _split(keys.round(2), _MOST_BINS) if context.classes else _split(keys, _MOST_INTERVAL_BINS)
    strict = ndtri(1 - 0.025 / len(parts))  # one of many bins would stray by chance

    def measured(part: Ints) -> Bin:
        claim, rate = float(stated[part].mean()), float(hits[part].mean())
        least, most = share_interval(hits[part], z=strict)
        return Bin(
            low=float(keys[part].min()),
            high=float(keys[part].max()),
            rows=len(part),
            stated=claim,
            observed=rate,
            interval=share_interval(hits[part]),
            off=abs(rate - claim) > _MATTERS and not least <= claim <= most,
            width=float(widths[part].mean()),
        )

    bins = list(map(measured, parts))
    gap = sum(each.rows * abs(each.observed - each.stated) for each in bins) / len(truth)
    # An interval that holds the truth more often than it says misleads nobody.
    faulty = [each for each in bins if each.off and (context.classes or each.observed < each.stated)]
    worst = max(faulty, key=lambda each: abs(each.observed - each.stated), default=None)
    centres = np.array([keys[part].mean() for part in parts])
    return Calibration(bins, measured(np.arange(len(truth))), gap, worst, _plot(context, bins, centres))


def _split(keys: Floats, most: int) -> list[Ints]:
    """Bins of about equal size. Equal keys share a bin, and a small bin joins its neighbour."""
    order, count = np.argsort(keys, kind="stable"), min(most, max(2, len(keys) // _ROWS_IN_BIN))
    ordered, cuts = keys[order], [0]
    steps = np.flatnonzero(np.diff(ordered, prepend=-np.inf))  # where each distinct key begins
    for wanted in np.arange(1, count) * len(keys) // count:
        cut = int(steps[np.abs(steps - wanted).argmin()])
        if min(cut - cuts[-1], len(keys) - cut) >= FEWEST_DESCRIBED:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def _plot(context: ReportContext, bins: list[Bin], centres: Floats) -> Plot:
    lows, highs = np.array([each.interval for each in bins]).T
    if context.classes:
        across = up = Axis(0, 1)
        ideal, ticks = [0.0, 1.0], across.ticks(formatting.percent)
    else:
        ideal = [bins[0].stated] * 2
        across, up = Axis.around(centres), Axis(min(lows.min(), ideal[0]) - 0.05, 1)
        ticks = across.ticks()
    points = across.position(centres), up.position([each.observed for each in bins])
    lines = [
        line("Observed", *points, (up.position(lows), up.position(highs))),
        line("Stated", [0, 100], up.position(ideal)),
    ]
    return Plot(ticks, up.ticks(formatting.percent), lines, dots=dots(*points))

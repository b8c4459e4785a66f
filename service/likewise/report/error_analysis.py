"""What kind of mistakes the model makes on rows that were kept aside."""

from typing import NamedTuple

import numpy as np

from likewise.columns.spelling import Label
from likewise.report import formatting
from likewise.report.charts import Axis, Histogram, Plot, histogram, line
from likewise.report.context import FEWEST_SHOWN, ReportContext

_MOST_IN_MATRIX, _MOST_IN_ROOMY_MATRIX = 30, 8
_WIDEST_HEADINGS = 36  # ems
_MOST_MIX_UPS = 8


class ClassRow(NamedTuple):
    label: Label
    rows: int
    found: float | None  # recall; None if no row of the class was tested
    answers: list[int]


class Matrix(NamedTuple):
    rows: list[ClassRow]
    numbered: bool  # the labels are too long to head the columns
    dense: bool
    width: float  # in ems


class Confusion(NamedTuple):
    matrix: Matrix | None  # None if there are too many classes to draw
    missed: list[ClassRow]  # classes that are mostly missed, largest first
    mix_ups: list[tuple[Label, Label, int]]  # true class, answer, rows


class Residuals(NamedTuple):
    histogram: Histogram
    plot: Plot
    half_within: float
    most_within: float  # nine errors in ten
    bias: float


def confusion(context: ReportContext) -> Confusion:
    labels, size = context.dataset.target.classes, context.classes
    truth = context.truth.astype(np.int64)
    answers = context.held_out.outcomes.astype(np.int64)
    wrong = truth != answers
    sizes, misses = np.bincount(truth, minlength=size), np.bincount(truth[wrong], minlength=size)
    drawn = size <= _MOST_IN_MATRIX
    rows = [
        ClassRow(
            label,
            int(sizes[at]),
            1 - misses[at] / sizes[at] if sizes[at] else None,
            np.bincount(answers[truth == at], minlength=size).tolist() if drawn else [],
        )
        for at, label in enumerate(labels)
    ]
    missed = [rows[at] for at in np.argsort(-sizes, kind="stable") if 2 * misses[at] > sizes[at]]
    pairs, counts = np.unique(truth[wrong] * size + answers[wrong], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_MIX_UPS]
    mix_ups = [(labels[pairs[at] // size], labels[pairs[at] % size], int(counts[at])) for at in commonest]
    return Confusion(_lay_out(rows) if drawn else None, missed, mix_ups)


def _lay_out(rows: list[ClassRow]) -> Matrix:
    dense = len(rows) > _MOST_IN_ROOMY_MATRIX
    labels = [formatting.width(formatting.label(row.label)) for row in rows]
    numbered = sum(labels) > _WIDEST_HEADINGS or max(labels) > _WIDEST_HEADINGS / 4
    headings = [formatting.width(str(len(rows)))] * len(rows) if numbered else labels
    counts = [formatting.width(f"{most:,}") for most in np.max([row.answers for row in rows], axis=0)]
    cells = float(np.maximum(headings, counts).sum()) + len(rows) * (0.5 if dense else 2)
    first, last = 15 if numbered else max(*labels, 3) + 1, 4 if dense else 5.5
    return Matrix(rows, numbered, dense, first + cells + last)


def residuals(context: ReportContext) -> Residuals:
    context.need_rows()
    answers, truth = context.held_out.outcomes, context.truth
    errors = answers - truth
    half, most, reach = np.quantile(np.abs(errors), [0.5, 0.9, 0.99]).tolist()
    spread = Axis.around(np.array([-reach, reach]), 0.01)

    bands = np.array_split(np.argsort(answers, kind="stable"), min(12, max(1, len(truth) // FEWEST_SHOWN)))
    centres = np.array([answers[band].mean() for band in bands])
    low, middle, high = np.array([np.quantile(errors[band], [0.1, 0.5, 0.9]) for band in bands]).T
    across, up = Axis.around(centres), Axis.around(np.concatenate([low, high, [0.0]]))
    band = up.position(low), up.position(high)
    lines = [
        line("Middle error", across.position(centres), up.position(middle), band),
        line("No error", [0, 100], up.position([0, 0])),
    ]
    return Residuals(
        Histogram(histogram(errors, spread, min(31, 5 + int(len(errors) ** 0.5) | 1)), spread.ticks()),
        Plot(across.ticks(), up.ticks(), lines),
        half,
        most,
        float(errors.mean()),
    )

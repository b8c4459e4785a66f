"""Columns cut into bins, and how much each column alone says about the target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likewise.columns.base import Column
from likewise.native.arrays import Floats, Ints

_MOST_BINS = 128
_MOST_CLASSES = 32  # rarer classes are taken as one


@dataclass
class Bins:
    centres: Floats  # the value that each bin stands for; one more bin, the last, is for missing
    rows: Ints  # each row's bin
    shares: Floats  # of the rows, for each bin
    ordered: bool


def bin_column(column: Column, cells: Floats) -> Bins:
    blanks = np.isnan(cells)
    if not column.ordered:
        centres = np.arange(len(column.categories), dtype=np.float64)
        rows = np.nan_to_num(cells).astype(np.int64)
    else:
        centres = spread_knots(cells[~blanks], _MOST_BINS)
        rows = np.searchsorted(centres[1:] / 2 + centres[:-1] / 2, cells)
    rows[blanks] = len(centres)
    shares = np.bincount(rows, minlength=len(centres) + 1) / len(rows)
    return Bins(centres, rows, shares, column.ordered)


def spread_knots(known: Floats, most: int) -> Floats:
    """Up to `most` rising values that occur, among them the least and the greatest."""
    distinct = np.unique(known)
    if len(distinct) <= most:
        return distinct if len(distinct) else np.zeros(1)
    # Counting distinct values too keeps one common value, such as 0, from taking all the centres.
    pool = np.sort(np.concatenate([known[:: len(known) // len(distinct)], distinct]))
    return np.unique(pool[np.linspace(0, len(pool) - 1, most).round().astype(np.int64)])


def encode_target(targets: Floats, classes: int) -> Floats:
    """The target as columns: a standardised number, one yes-or-no, or a yes-or-no for each class."""
    return target_encoder(targets, classes)(targets)


def target_encoder(targets: Floats, classes: int) -> Callable[[Floats], Floats]:
    """The encoding that `targets` get, for other rows too. A class that they lack goes with the rarest."""
    if not classes:
        largest = np.abs(targets).max() or 1.0
        mean, deviation = (targets / largest).mean(), (targets / largest).std() or 1.0
        return lambda others: ((others / largest - mean) / deviation)[:, None]
    counts = np.bincount(targets.astype(np.int64), minlength=classes)
    size = min(int(np.count_nonzero(counts)), _MOST_CLASSES)
    ranks = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), size - 1)
    table = np.eye(size)[ranks] if size > 2 else ranks[:, None].astype(np.float64)
    return lambda others: table[others.astype(np.int64)]


def coarse_bins(bins: Bins, parts: int) -> Ints:
    """Each row's group: its category, or one of `parts` ranges with about as many rows."""
    if not bins.ordered or len(bins.centres) <= parts:
        return bins.rows
    ranks = (np.cumsum(bins.shares) - bins.shares / 2)[:-1]
    return np.append(ranks * parts, parts).astype(np.int64)[bins.rows]


def explained_variance(groups: Ints, outputs: Floats) -> tuple[float, int]:
    """The share of the outputs' variance that lies between `groups`, and the number of groups."""
    counts = np.bincount(groups)
    centred = outputs - outputs.mean(axis=0)
    between = sum(np.sum(np.bincount(groups, cells) ** 2 / np.maximum(counts, 1)) for cells in centred.T)
    return float(between / (np.sum(centred**2) or 1.0)), int(np.count_nonzero(counts))


def adjusted_r2(groups: Ints, outputs: Floats) -> float:
    """The explained variance, less what so many groups would explain by chance."""
    share, count = explained_variance(groups, outputs)
    return 1 - (1 - share) * (len(groups) - 1) / (len(groups) - count)


def z_score(bins: Bins, outputs: Floats) -> float:
    """By how many standard deviations the column alone explains the target better than chance."""
    scores = []
    for parts in (3, 8) if bins.ordered else (0,):
        groups = coarse_bins(bins, parts)
        share, count = explained_variance(groups, outputs)
        ratio = share * (len(groups) - 1) / max(1, count - 1)
        variance = 2 / 9 / (max(1, count - 1) * max(1, outputs.shape[1] - 1))
        scores.append((np.cbrt(ratio) - 1 + variance) / np.sqrt(variance))  # Wilson and Hilferty's
    return float(max(scores))

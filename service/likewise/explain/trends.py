"""Which way each column points overall. A trend is clear only where the rows and the model agree on it."""

import math
from collections.abc import Collection

import numpy as np

from likewise.explain.column_profiles import FEWEST_ROWS_TOLD, Level, Profile
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot
from likewise.rows.sampling import even_sample

_ROWS = 20_000
_CELLS = 1 << 23  # rows times classes
_WHAT_IFS = 512  # for each column
_CELLS_SEARCHED = 1 << 22  # in a table on which all of those are affordable
_MOST_COLUMNS = 64
_CLEAR = 2.5  # standard errors of a rank correlation
_APART = 1.65  # standard errors on each side of a category's mean
_CLASSES_APART = 0.2  # standard deviations of rank
_ONE_WAY = 0.5  # of the model's movement along a column, net of that the other way
_OVERALL: Level = (0.0, 0.0, 0.0)


def with_trends(
    snapshot: Snapshot, profiles: list[Profile], columns: Collection[int], wanted: Collection[str]
) -> list[Profile]:
    """Of very many `columns`, only the `wanted` ones and those most tied to the target are judged."""
    classes = len(snapshot.manifest.target.classes)
    rows = even_sample(len(snapshot.values), min(_ROWS, _CELLS // (classes or 1)))
    targets = snapshot.targets[rows]
    outputs = _standard(
        1.0 * (targets[:, None] == np.arange(classes)) if classes else _ranks(targets)[:, None]
    )
    evidence = {
        at: (_along_numbers if snapshot.manifest.columns[at].ordered else _by_category)(
            snapshot.values[rows, at], outputs, profiles[at]
        )
        for at in columns
        if profiles[at].grid
    }
    strongest = sorted(evidence, key=lambda at: -np.abs(evidence[at][0] / evidence[at][1]).max())
    profiles = list(profiles)
    for at in {
        *strongest[:_MOST_COLUMNS],
        *(at for at in evidence if snapshot.manifest.columns[at].name in wanted),
    }:
        judge = _trend if snapshot.manifest.columns[at].ordered else _levels
        profiles[at] = judge(snapshot, at, profiles[at], *evidence[at])
    return profiles


def direction(profile: Profile, aim: int, away: int | None = None) -> int:
    """1 if higher values favour the class `aim`, rather than `away`; -1 if lower ones do; else 0.

    For regression, 0 stands for a higher answer.
    """
    trend, ranks = profile.trend, profile.class_ranks
    if not trend or away is None:
        return trend[aim] if trend else 0
    way = _sign(trend[aim] - trend[away])
    # A trend sets a class against all the others together; these two must also lie that way round.
    return way if not ranks or (ranks[aim] - ranks[away]) * way >= _CLASSES_APART else 0


def advantage(profile: Profile, aim: int, category: float, other: float = math.nan) -> int:
    """1 if `category` clearly favours `aim` more than `other` or, without one, all rows do; -1 if less."""
    (low, high, model), (other_low, other_high, other_model) = (
        own[aim] if code < len(profile.levels) and (own := profile.levels[int(code)]) else _OVERALL
        for code in (category, other)
    )
    return int(low > other_high and model > other_model) - int(high < other_low and model < other_model)


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)


def _ranks(cells: Floats) -> Floats:
    _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[which])


def _standard(numbers: Floats) -> Floats:
    spread = numbers.std(axis=0)
    return np.asarray((numbers - numbers.mean(axis=0)) / np.where(spread > 0, spread, 1))


def _along_numbers(cells: Floats, outputs: Floats, profile: Profile) -> tuple[Floats, Floats]:
    """The rank correlation with each output, and its standard error."""
    known = ~np.isnan(cells)
    if (count := np.count_nonzero(known)) < 2:
        return np.zeros(outputs.shape[1]), np.ones(1)
    return _standard(_ranks(cells[known])) @ _standard(outputs[known]) / count, np.array(
        [(count - 1) ** -0.5]
    )


def _by_category(cells: Floats, outputs: Floats, profile: Profile) -> tuple[Floats, Floats]:
    """For each category of the grid, the mean of each output, and its standard error."""
    members = cells == np.array(profile.grid)[:, None]
    counts = np.maximum(members.sum(axis=1, keepdims=True), 1)
    return members @ outputs / counts, np.sqrt(np.maximum(1 / counts - 1 / len(cells), 1e-12))


def _partial_dependence(snapshot: Snapshot, at: int, points: list[float]) -> Floats:
    """The model's mean output for some stored rows, each given each of these values: (points, outputs)."""
    stored = len(snapshot.values)
    affordable = _WHAT_IFS * min(_CELLS_SEARCHED / (stored * snapshot.space.width), 1)
    rows = even_sample(stored, max(int(affordable) // len(points), 12))
    cases = np.tile(snapshot.values[rows], (len(points), 1))
    cases[:, at] = np.repeat(points, len(rows))
    result = snapshot.decide(cases, without=np.tile(rows, len(points)) if snapshot.k < stored else None).vote
    answers = result.shares if result.shares.shape[1] else result.outcomes
    return np.asarray(answers.reshape(len(points), len(rows), -1).mean(axis=1))


def _trend(snapshot: Snapshot, at: int, profile: Profile, correlation: Floats, error: Floats) -> Profile:
    clear = np.sign(correlation) * (np.abs(correlation) >= _CLEAR * error)
    if not clear.any():
        return profile
    # The ends count a little, for a column that is nearly all one value.
    ends = dict.fromkeys((profile.grid[0], profile.grid[-1]), 0.01)
    usual = zip(profile.background, profile.weights, strict=True)
    points, weights = zip(*sorted((ends | {x: w for x, w in usual if x is not None}).items()), strict=True)
    means = _partial_dependence(snapshot, at, list(points))
    rises = (means - means[:, None]) * np.triu(np.outer(weights, weights))[:, :, None]
    agreed = clear * rises.sum(axis=(0, 1)) > _ONE_WAY * np.abs(rises).sum(axis=(0, 1))
    found = {} if (agreed == (clear != 0)).all() else {"lean": clear.astype(int).tolist()}
    if agreed.any():
        found["trend"] = (clear * agreed).astype(int).tolist()
    if agreed.any() and len(clear) > 2:
        counts = np.bincount(snapshot.targets.astype(np.int64), minlength=len(clear))
        found["class_ranks"] = (
            (correlation * np.sqrt(counts.sum() / np.maximum(counts, 1) - 1)).round(1).tolist()
        )
    return profile.model_copy(update=found)


def _levels(snapshot: Snapshot, at: int, profile: Profile, means: Floats, errors: Floats) -> Profile:
    codes = [int(code) for code in profile.grid if profile.counts[int(code)] >= FEWEST_ROWS_TOLD]
    if not codes:
        return profile
    model = _partial_dependence(snapshot, at, profile.grid[: len(codes)])  # the grid has the commonest first
    model -= np.average(model, axis=0, weights=[profile.counts[code] for code in codes])
    levels: list[list[Level] | None] = [None] * len(profile.counts)
    for code, *own in zip(codes, means - _APART * errors, means + _APART * errors, model, strict=False):
        levels[code] = [
            (round(low, 3), round(high, 3), float(f"{mean:.3g}"))
            for low, high, mean in np.transpose(own).tolist()
        ]
    return profile.model_copy(update={"levels": levels})

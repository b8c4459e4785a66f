"""Geometry for the templates' SVG. Positions run from 0 to 100, rightward and upward."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from likewise.native.arrays import Bools, Floats, Ints
from likewise.report.formatting import number

MAP_SIZE = 240  # about its pixels, so that patterns keep their size; a whole number of units for every cell


class Tick(NamedTuple):
    position: float
    text: str


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Floats, margin: float = 0.06) -> "Axis":
        low, high = float(values.min()), float(values.max())
        room = (high - low) * margin if high - low > 1e-12 * abs(high) else abs(high) * 0.02 or 1.0
        return cls(low - room, high + room)

    def position(self, values: Floats | Sequence[float]) -> list[float]:
        positions = (np.asarray(values, np.float64) - self.low) / (self.high - self.low) * 100
        return [round(position, 2) for position in positions.clip(0, 100).tolist()]

    def ticks(self, spell: Callable[[float], str] | None = None, most: int = 5) -> list[Tick]:
        """Round values within the scale."""
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10, 20) if size * power >= rough)
        values = [at * step for at in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
        return self.ticks_at(values, spell or _brief)

    def ticks_at(self, values: Floats | Sequence[float], spell: Callable[[float], str]) -> list[Tick]:
        return list(map(Tick, self.position(values), map(spell, values)))


class Line(NamedTuple):
    name: str
    path: str
    band: str = ""


class Plot(NamedTuple):
    across: list[Tick]
    up: list[Tick]
    lines: list[Line]
    mark: Tick | None = None  # an upright line
    dots: str = ""


class Histogram(NamedTuple):
    path: str
    ticks: list[Tick]


def line(name: str, across: list[float], up: list[float], band: tuple[list[float], ...] = ()) -> Line:
    """`band` is the lower and the upper edge of a shaded spread."""
    if not band:
        return Line(name, _path(across, up))
    return Line(name, _path(across, up), _path(across + across[::-1], band[0] + band[1][::-1]) + "z")


def dots(across: list[float], up: list[float]) -> str:
    return "".join(f"M{x:g} {y:g}h0" for x, y in zip(across, up, strict=True))


def histogram(values: Floats, scale: Axis, bins: int) -> str:
    """A path of bars. Values beyond the scale are left out."""
    inside = values[(values >= scale.low) & (values <= scale.high)]
    slots = ((inside - scale.low) / (scale.high - scale.low) * bins).astype(np.int64).clip(max=bins - 1)
    counts = np.bincount(slots, minlength=bins)
    width = 100 / bins
    return "".join(
        f"M{(at + 0.06) * width:.1f} 0v{max(3, 100 * count / counts.max()):.0f}h{width * 0.88:.1f}V0z"
        for at, count in enumerate(counts.tolist())
        if count
    )


def area(cells: Bools) -> str:
    """A path over the true cells of a (rows, columns) grid that fills a square of MAP_SIZE."""
    high, wide = (MAP_SIZE // count for count in cells.shape)
    return "".join(
        f"M{start * wide} {row * high}h{size * wide}v{high}h-{size * wide}z"
        for row, start, size in _runs(cells)
    )


def borders(grid: Ints) -> str:
    """A path along the edges between cells that differ."""
    high, wide = (MAP_SIZE // count for count in grid.shape)
    level, upright = _runs(grid[1:] != grid[:-1]), _runs((grid[:, 1:] != grid[:, :-1]).T)
    return "".join(
        [f"M{start * wide} {(row + 1) * high}h{size * wide}" for row, start, size in level]
        + [f"M{(at + 1) * wide} {start * high}v{size * high}" for at, start, size in upright]
    )


def _runs(cells: Bools) -> list[tuple[int, int, int]]:
    """The row, start and length of each run of true cells."""
    steps = np.diff(cells.astype(np.int8), axis=1, prepend=0, append=0)
    (rows, starts), (_, stops) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    return list(zip(rows.tolist(), starts.tolist(), (stops - starts).tolist(), strict=True))


def _path(across: list[float], up: list[float]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in zip(across, up, strict=True))


def _brief(value: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < size * 1000:
            return number(value / size, 6) + suffix
    return number(value, 6)

"""Columns to coordinates. Stored rows and queries both pass through here."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from likewise.columns.number import LARGEST
from likewise.distance.axes import (
    Affine,
    Axes,
    BlockAxes,
    CategoryAxes,
    Curve,
    NumberAxis,
    PlaceAxes,
    Power,
    Step,
)
from likewise.distance.score import Score
from likewise.native.arrays import Floats, Ints
from likewise.native.jit import inline, kernel, reads, unchecked, writes

# The axes are flattened to a program of (operation, column, start in constants, size).
_READ, _AFFINE, _CURVE, _POWER, _LOG, _WRITE, _TABLE, _PLACE, _BLOCK = range(9)
_FLOAT = np.dtype(np.float64)
_FARTHEST = 1e150  # keeps squared distances finite


class Space:
    """The axes give a row its own coordinates. Those of a score, if there is one, follow them."""

    def __init__(self, axes: Sequence[Axes]) -> None:
        self.axes = list(axes)
        program: list[tuple[int, int, int, int]] = []
        constants: list[Floats] = []
        source_columns: list[int] = []
        start = 0
        for part in self.axes:
            for operation, size, numbers in _instructions(part):
                program.append((operation, part.column, start, size))
                constants.append(np.asarray(numbers, np.float64).ravel())
                start += len(constants[-1])
            source_columns += [part.column] * max(program[-1][3], 1)
        self._program = np.array(program, np.int64).reshape(-1, 4)
        self._constants = np.concatenate([[], *constants]) + 0.0  # -0.0 would hide a copy from the index
        self.source_columns: Ints = np.array(source_columns, np.int64)  # the column behind each coordinate
        self.width = len(source_columns)
        self.score: Score | None = None

    def with_score(self, score: Score | None) -> Self:
        other = copy(self)
        other.score, other.width = score, len(self.source_columns) + (score.additive.outputs if score else 0)
        return other

    def parts_of(self, column: int) -> tuple[list[NumberAxis], Floats | None]:
        """A column's number axes, and its category tables side by side."""
        own = [axes for axes in self.axes if axes.column == column]
        tables = [axes.table for axes in own if isinstance(axes, CategoryAxes)]
        return [axes for axes in own if isinstance(axes, NumberAxis)], np.hstack(tables) if tables else None

    def transform(self, values: Floats) -> Floats:
        """C-ordered `values` (rows, columns) to points (rows, width)."""
        return self._transform(values, np.inf)

    def transform_unchecked(self, values: Floats) -> Floats:
        """The same for numbers that nobody has checked."""
        return self._transform(values, LARGEST)

    def _transform(self, values: Floats, largest: float) -> Floats:
        values = np.ascontiguousarray(values, _FLOAT)
        rows, _ = values.shape
        points = (np.zeros if self.score else np.empty)((rows, self.width))
        if _run_unchecked(self._program, self._constants, values, points) > largest:
            raise OverflowError("A value is past the largest allowed.")
        if self.score:
            self.score.add_to(points, values, points, len(self.source_columns))
        return points


def _instructions(part: Axes) -> list[tuple[int, int, Sequence[float] | Floats]]:
    if isinstance(part, CategoryAxes):
        table = np.array(part.table, np.float64)
        return [(_TABLE, table.shape[1], np.append(len(table) - 1, table))]
    if isinstance(part, PlaceAxes):
        return [(_PLACE, 3, np.concatenate([[part.longitude], part.blank, np.ravel(part.matrix)]))]
    if isinstance(part, BlockAxes):
        return [(_BLOCK, len(part.blank), [part.start, part.weight, *part.blank])]
    return [(_READ, 0, []), *map(_step_instruction, part.steps), (_WRITE, 0, [part.blank])]


def _step_instruction(step: Step) -> tuple[int, int, Sequence[float]]:
    if isinstance(step, Affine):
        return _AFFINE, 0, [step.subtract, step.divide, step.multiply, step.add]
    if isinstance(step, Curve):
        sides = (step.left or step.values) + (step.right or step.values)
        return _CURVE, len(step.knots), step.knots + step.values + sides
    return (_POWER, 0, [step.exponent]) if isinstance(step, Power) else (_LOG, 0, [])


@inline
def _along_curve(x: float, constants: Floats, knots: int, size: int) -> float:
    values, left, right = size, 2 * size, 3 * size
    at, remaining = knots, size
    while remaining > 1:  # finds the last knot at or below x
        half = remaining >> 1
        at += half if constants[at + half] <= x else 0
        remaining -= half
    if x == constants[at]:
        return float(constants[at + values])
    if x < constants[at]:
        return float(constants[at + left])
    if at == knots + size - 1:
        return float(constants[at + right])
    rise = constants[at + 1 + left] - constants[at + right]
    return float(rise / (constants[at + 1] - constants[at]) * (x - constants[at]) + constants[at + right])


@inline
def _yeo_johnson(x: float, exponent: float) -> float:
    power = exponent if x >= 0 else 2 - exponent
    size = np.log1p(abs(x))
    if abs(power) > 1e-19:
        size = np.expm1(power * size) / power
    return float(size if x >= 0 else -size)


@kernel(reads("int64", 2), reads("float64"), reads("float64", 2), writes("float64", 2), _nrt=False)
def _run(program: Ints, constants: Floats, values: Floats, points: Floats) -> float:
    """Fill `points`, and give the largest size among `values`."""
    largest = 0.0
    for row in range(len(values)):
        for column in range(values.shape[1]):
            largest = abs(values[row, column]) if abs(values[row, column]) > largest else largest
        axis, x = 0, 0.0
        for line in range(len(program)):
            operation, at, size = program[line, 0], program[line, 2], program[line, 3]
            cell = values[row, program[line, 1]]
            if operation == _READ:
                x = cell
            elif operation == _AFFINE:
                x = (x - constants[at]) / constants[at + 1] * constants[at + 2] + constants[at + 3]
            elif operation == _WRITE:
                points[row, axis] = constants[at] if np.isnan(cell) else min(max(x, -_FARTHEST), _FARTHEST)
                points[row, axis] += 0.0
                axis += 1
            elif operation == _CURVE:
                x = _along_curve(x, constants, at, size)
            elif operation == _POWER:
                x = _yeo_johnson(x, constants[at])
            elif operation == _LOG:
                x = np.log1p(max(x, -1 + 2.0**-53))
            elif operation == _PLACE:
                latitude, longitude = np.radians(cell), np.radians(values[row, int(constants[at])])
                across, z = np.cos(latitude), np.sin(latitude)
                x, y = across * np.cos(longitude), across * np.sin(longitude)
                for offset in range(size):
                    own = at + 1 + offset  # its blank, then its column of the matrix
                    turned = x * constants[own + 3] + y * constants[own + 6] + z * constants[own + 9]
                    points[row, axis + offset] = constants[own] if np.isnan(turned) else turned + 0.0
                axis += size
            elif operation == _BLOCK:
                for offset in range(size):
                    x = values[row, int(constants[at]) + offset] * constants[at + 1]
                    x = constants[at + 2 + offset] if np.isnan(x) else min(max(x, -_FARTHEST), _FARTHEST)
                    points[row, axis + offset] = x + 0.0
                axis += size
            else:
                first = at + 1 + size * int(constants[at] if np.isnan(cell) else cell)
                for offset in range(size):
                    points[row, axis + offset] = constants[first + offset]
                axis += size
    return largest


_run_unchecked = unchecked(_run)

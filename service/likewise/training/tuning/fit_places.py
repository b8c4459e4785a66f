"""Giving each place one distance, alike in every direction and whole across the date line."""

from collections.abc import Sequence

import numpy as np

from likewise.columns.place import Place
from likewise.distance.axes import PlaceAxes
from likewise.distance.space import Space
from likewise.native.arrays import Floats
from likewise.search.metric import Metric, norms

_PAIRS = 2000


def with_places(space: Space, places: Sequence[Place], values: Floats, metric: Metric) -> Space:
    """The space with each place in the stead of its two numbers, counting as much as they did."""
    if not places:
        return space
    fields = {at for place in places for at in (place.latitude, place.longitude)}
    axes = [each for each in space.axes if each.column not in fields]
    rows = values[np.random.default_rng(0).integers(len(values), size=2 * _PAIRS)]
    points = space.transform(rows)
    for place in places:
        own = points[:, np.isin(space.source_columns, (place.latitude, place.longitude))]
        sphere = place.on_sphere(rows)
        known = ~np.isnan(sphere[:, 0])
        if not own.shape[1] or np.count_nonzero(known) < 2:
            continue
        centre = sphere[known].mean(axis=0)
        # The main directions, so that in a small region two coordinates run along the ground.
        directions = np.linalg.svd(sphere[known] - centre, full_matrices=False)[2].T
        matrix = (
            directions
            * _near_gap(own[known], metric)
            / (_near_gap(sphere[known] @ directions, metric) or 1.0)
        )
        axes.append(
            PlaceAxes(
                column=place.latitude,
                longitude=place.longitude,
                matrix=matrix.tolist(),
                blank=(centre @ matrix).tolist(),
            )
        )
    return Space(axes)


def _near_gap(points: Floats, metric: Metric) -> float:
    """A small gap between two rows: neighbours are near, and a curve stretches the crowded parts."""
    gaps = norms(points[1:] - points[:-1], metric)
    return float(np.quantile(gaps[gaps > 0], 0.1)) if gaps.any() else 0.0

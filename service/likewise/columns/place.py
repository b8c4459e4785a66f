"""A latitude and a longitude, which are two fields of a request but one column of the distance."""

import numpy as np

from likewise.native.arrays import Floats
from likewise.validation import Record

EARTH_RADIUS_KM = 6371.0088


class Place(Record):
    name: str
    latitude: int  # positions among the columns; the place goes by its latitude's
    longitude: int

    def on_sphere(self, values: Floats) -> Floats:
        """Each row's point on the unit sphere, (rows, 3); NaN if either field is missing."""
        latitude, longitude = np.radians(values[:, [self.latitude, self.longitude]]).T
        across = np.cos(latitude)
        return np.column_stack(
            [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude) + 0 * longitude]
        )

    def kilometres(self, case: Floats, rows: Floats) -> Floats:
        """Along the surface, from one row of `values` to each of some others."""
        chords = np.linalg.norm(self.on_sphere(rows) - self.on_sphere(case), axis=1)
        return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1)))

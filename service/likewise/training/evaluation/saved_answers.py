"""Held-out answers, kept in the version so that another policy can be scored without learning anew."""

from typing import NamedTuple

import numpy as np

from likewise.native.arrays import Floats, Ints
from likewise.predict.snapshot import Snapshot
from likewise.predict.vote import Predictions
from likewise.rows.sampling import even_sample

HELD_OUT = "held_out"  # a line for each row: its number, cluster and mean distance, then both answers
_MOST_FIGURES = 500_000  # of one set of answers


class SavedAnswers(NamedTuple):
    """Each field goes row for row with the others."""

    scored: Predictions  # by each fold's own settings
    served: Predictions  # by the settings that are served
    clusters: Ints  # as in HeldOut
    distances: Floats  # the mean, to the row's neighbours

    def to_array(self, row_numbers: Ints) -> Floats:
        figures = [
            each.shares if each.spreads is None else np.column_stack([each.outcomes, each.spreads])
            for each in (self.scored, self.served)
        ]
        lines = np.column_stack([row_numbers[self.scored.positions], self.clusters, self.distances, *figures])
        return lines[even_sample(len(lines), _MOST_FIGURES // figures[0].shape[1])]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "SavedAnswers | None":
        """For the rows that are still there. The outcomes are the plain vote's."""
        lines = snapshot.arrays.get(HELD_OUT, np.empty((0, 1)))
        lines = lines[np.isin(lines[:, 0], snapshot.row_numbers)]
        if not len(lines):
            return None
        order = np.argsort(snapshot.row_numbers)
        positions = order[np.searchsorted(snapshot.row_numbers, lines[:, 0], sorter=order)]

        def answers(figures: Floats) -> Predictions:
            if snapshot.manifest.target.classes:
                return Predictions(positions, figures.argmax(axis=1).astype(np.float64), figures.copy())
            return Predictions(positions, figures[:, 0].copy(), figures[:, :0].copy(), figures[:, 1].copy())

        scored, served = map(answers, np.hsplit(lines[:, 3:], 2))
        return cls(scored, served, lines[:, 1].astype(np.int64), lines[:, 2])

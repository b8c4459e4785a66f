"""Shuffled folds flatter a model that will be asked about later dates than it has seen."""

import numpy as np

from likewise.core.manifest import Scores, Settings
from likewise.core.space import Space
from likewise.errors import quote
from likewise.table.dataset import Dataset
from likewise.training.crossval import search_fold
from likewise.training.scores import NUMBER_MEASURES, summarise
from likewise.training.spaces import sample

_MOST_DATES = 2
_FEWEST_LATER, _MOST_LATER = 30, 2000


def later_rows_notices(dataset: Dataset, settings: Settings, space: Space, scores: Scores) -> list[str]:
    """For each date column, a notice if its latest fifth is answered markedly worse from the rest."""
    notices = []
    for at in [at for at, column in enumerate(dataset.columns) if column.kind == "date"][:_MOST_DATES]:
        days = dataset.values[:, at]
        is_later = days > np.nanquantile(days, 0.8)
        earlier, later = np.flatnonzero(~is_later), sample(dataset, np.flatnonzero(is_later), _MOST_LATER, 0)
        if len(later) < _FEWEST_LATER:
            continue
        found = search_fold(
            dataset,
            (earlier, later),
            space,
            settings.metric,
            settings.k,
            balanced=bool(settings.class_weight),
        )
        own = summarise(
            dataset.target, scores.measure, found.truth, *found.vote(settings.k, settings.weights)[:2]
        )
        if _loss(own) - _loss(scores) > max(3 * np.hypot(own.error, scores.error), _loss(scores) / 10):
            name = quote(dataset.columns[at].name)
            notices.append(
                f"The score is for dates like those in the table. The latest fifth by {name}, answered from "
                f"the earlier rows, has {scores.measure} {own.value:.4g}, against {scores.value:.4g}. "
                "If new cases come later still, expect that, and retrain often."
            )
    return notices


def _loss(scores: Scores) -> float:
    return scores.value if scores.measure in NUMBER_MEASURES else 1 - scores.value

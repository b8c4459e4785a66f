"""Which text columns a model uses. Their text is stored and shown, so it must earn its place."""

from dataclasses import replace

import numpy as np

from likewise.columns.spelling import find_name
from likewise.columns.text import Text
from likewise.predict.describe import quoted
from likewise.tables.dataset import Dataset
from likewise.training.evaluation.choose_split import choose_split
from likewise.training.evaluation.folds import fold_groups
from likewise.training.metric_learning.text_projection import TextFeatures
from likewise.training.options import ScoringOptions
from likewise.training.tuning.fit_blocks import Trial, inner_fold
from likewise.training.tuning.fit_distance import Distance, ordinary_spaces

_STANDARD_ERRORS = 2.5
_LEAST_GAIN = 0.02  # of the loss


def choose_texts(dataset: Dataset, options: ScoringOptions) -> Dataset:
    """The dataset with its texts ready to learn from, less those that are unasked for and of no clear use."""
    texts = [at for at, column in enumerate(dataset.columns) if isinstance(column, Text)]
    dataset = replace(dataset, text_features={at: TextFeatures(dataset.wide[at].cells) for at in texts})
    names = [column.name for column in dataset.columns]
    asked = {find_name(name, names) for name in [*options.text, *options.keep]}
    doubtful = [at for at in texts if names[at] not in asked]
    useless = _useless(dataset, doubtful, options) if doubtful and len(names) > 1 else []
    useless = useless[1:] if len(useless) == len(names) else useless
    if used := [names[at] for at in texts if at not in useless]:
        dataset.notices.append(
            f"The text of {quoted(used)} is stored in the model and shown with each neighbour. "
            "If it holds anything that staff must not see, leave it out with --drop."
        )
    return dataset.without(useless, "free text that did not clearly improve the score; --text uses it")


def _useless(dataset: Dataset, doubtful: list[int], options: ScoringOptions) -> list[int]:
    groups = fold_groups(choose_split(dataset, options, find=not options.shuffle)[0])
    if not (fold := inner_fold(np.arange(len(groups)), groups)):
        return doubtful
    distance = Distance("learned", "euclidean")
    (space,) = ordinary_spaces(dataset, fold[0], groups, [distance], options)
    useless = []
    for at, _, before, after in Trial(dataset, fold, balanced=False).ratios(space, distance.metric):
        gains = before - after
        noise = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        useless += [at] * bool(at in doubtful and gains.mean() <= max(noise, _LEAST_GAIN * before.mean()))
    return useless

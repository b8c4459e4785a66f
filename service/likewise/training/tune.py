"""Choosing the settings that are not pinned, and scoring the result."""

import numpy as np

from likewise.core.manifest import Settings
from likewise.core.options import TrainOptions
from likewise.core.vote import class_weights_for, vote
from likewise.search.index import Index
from likewise.table.dataset import Dataset
from likewise.training.plain import plain_space
from likewise.training.scores import choose_measure, summarise
from likewise.training.study import HeldOut, Progress, Study


def tune(dataset: Dataset, options: TrainOptions, progress: Progress) -> Study:
    rows = len(dataset.values)
    settings = Settings(
        k=options.k or min(5, rows),
        metric=options.metric or "euclidean",
        weights=options.weights or "uniform",
        scaler=options.scaler or "standard",
        class_weight=options.class_weight,
    )
    space = plain_space(dataset.columns, dataset.values, settings.scaler)
    order = np.random.default_rng(options.seed).permutation(rows)
    folds = [(np.setdiff1d(order, test), test) for test in np.array_split(order, min(5, rows))]
    if min(len(train) for train, _ in folds) < settings.k:
        return Study(settings, space, None, None)
    votes, spaces = [], []
    for train, test in folds:
        progress("Scoring", len(votes) / len(folds))
        own = plain_space(dataset.columns, dataset.values[train], settings.scaler)
        spaces.append(own)
        index = Index.build(own.transform(dataset.values[train]), settings.metric)
        found = index.query(own.transform(dataset.values[test]), settings.k)
        targets = dataset.targets[train]
        weights = class_weights_for(targets, len(dataset.target.classes), balanced=bool(options.class_weight))
        votes.append(vote(*found, settings.k, targets, weights, settings.weights == "distance"))
    outcomes, shares = (np.concatenate([each[part] for each in votes]) for part in (0, 1))
    measure = choose_measure(options.score, dataset.target)
    scores = summarise(dataset.target, measure, dataset.targets[order], outcomes, shares)
    return Study(settings, space, HeldOut(folds, order, outcomes, shares, spaces), scores)

"""What the accuracy benchmark measures, from a method's answers to the test rows of a table."""

import numpy as np

from harness.methods import classes_of
from harness.tables import TARGET, categories

_BINS = 10
_RANDOM_ROWS = 50


def calibration_error(confidences, right):
    """The mean gap between the top probability and how often it is right, over bins of equal width."""
    bins = np.minimum(confidences * _BINS, _BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidences - right)).sum() / len(right)


def likeness(training, test, nearest, importances):
    """The gap between a case and its nearest rows, over its gap to random rows. Lower is more alike.

    A number's gap is in ranks and a category's is 0 or 1. Columns count by CatBoost's importances.
    """
    random = np.random.default_rng(0).integers(len(training), size=(len(test), _RANDOM_ROWS))
    totals, named = np.zeros(2), categories(training)
    for name, importance in zip(training.columns.drop(TARGET), importances, strict=True):
        if name in named:
            stored, cases = (rows[name].fillna("").to_numpy(str) for rows in (training, test))
            gaps = [stored[rows] != cases[:, None] for rows in (nearest, random)]
        else:
            known = np.sort(training[name].dropna())
            stored, cases = (_ranks(known, rows[name].fillna(np.median(known))) for rows in (training, test))
            gaps = [np.abs(stored[rows] - cases[:, None]) for rows in (nearest, random)]
        totals += [importance * each.mean() for each in gaps]
    return totals[0] / totals[1]


def _ranks(known, cells):
    return (np.searchsorted(known, cells) + np.searchsorted(known, cells, "right")) / (2 * len(known))


def measure(splits, results, importances):
    """One method's figures for a table. Each argument has an entry for each split."""
    truth = np.concatenate([test[TARGET].to_numpy() for _, test in splits])
    predictions = np.concatenate([each["predictions"] for each in results])
    figures = {"tested": len(truth), "seconds": np.mean([each["seconds"] for each in results])}
    if "probabilities" in results[0]:
        squares, confidences, right = [], [], []
        for (training, test), each in zip(splits, results, strict=True):
            hits = test[TARGET].to_numpy()[:, None] == np.array(classes_of(training))
            # A class that training never saw has probability 0.
            squares.extend(((each["probabilities"] - hits) ** 2).sum(axis=1) + ~hits.any(axis=1))
            confidences.extend(each["probabilities"].max(axis=1))
            right.extend(hits[np.arange(len(hits)), each["probabilities"].argmax(axis=1)])
        figures["accuracy"] = 100 * np.mean(predictions == truth)
        figures["brier"] = np.mean(squares)
        figures["calibration"] = calibration_error(np.array(confidences), np.array(right))
    else:
        figures["rmse"] = np.sqrt(np.mean((predictions - truth) ** 2))
    if "intervals" in results[0]:
        low, high = np.concatenate([each["intervals"] for each in results]).T
        figures["coverage"] = 100 * np.mean((low <= truth) & (truth <= high))
        figures["width"] = np.mean(high - low)
    if "nearest" in results[0]:
        parts = zip(splits, results, importances, strict=True)
        figures["likeness"] = np.mean([likeness(*split, each["nearest"], own) for split, each, own in parts])
    return figures

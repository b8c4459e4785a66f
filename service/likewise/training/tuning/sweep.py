"""A cross-validation table over k, metric, weights and scaler."""

from itertools import product
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from likewise.errors import OptionError, TableError
from likewise.native.arrays import Ints
from likewise.predict.describe import describe_split
from likewise.predict.manifest import ERROR_MEASURES, Measure, Split
from likewise.predict.settings import Scaler, VoteRule, Weights
from likewise.search.metric import Metric
from likewise.tables.dataset import Dataset
from likewise.training.choose_texts import choose_texts
from likewise.training.evaluation.choose_split import choose_split
from likewise.training.evaluation.cross_validation import FoldIndex, parallel_map
from likewise.training.evaluation.folds import Fold, fold_groups, make_folds, time_folds
from likewise.training.evaluation.scores import choose_measure, measure_of
from likewise.training.options import ScoringOptions
from likewise.training.tuning.fit_distance import Distance, fit_spaces

_USUAL_KS = (1, 3, 5, 7, 11, 15, 25, 51)


def _split(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [each for part in value for each in _split(part)] if np.iterable(value) else [value]


Value = TypeVar("Value")
Several = Annotated[
    list[Value],
    Field(min_length=1),
    BeforeValidator(_split),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]


class SweepOptions(ScoringOptions):
    k: Several[Annotated[int, Field(ge=1)]] | None = None  # by default, the usual ones that fit the table
    metric: Several[Metric] = Field(["euclidean", "manhattan"])
    weights: Several[Weights] = Field(["uniform", "distance"])
    scaler: Several[Scaler] = Field(["standard"])
    folds: int = Field(5, ge=2)
    repeats: int = Field(1, ge=1, le=1000)
    no_shuffle: bool = False
    plain_folds: bool = False  # let copies of a row fall into different folds, as scikit-learn does

    @property
    def shuffled(self) -> bool:
        return self.shuffle is not False and not self.no_shuffle


class SweepRows(list[dict[str, Any]]):
    """A plain list that also knows what its figures measure."""

    measure: Measure
    split: Split
    folds: int  # in one repeat

    @property
    def best(self) -> dict[str, Any]:
        return (min if self.measure in ERROR_MEASURES else max)(self, key=lambda row: row["mean"])


def run_sweep(dataset: Dataset, options: SweepOptions) -> SweepRows:
    """A row for each setting, with the mean and standard deviation over all folds of all repeats."""
    dataset = choose_texts(dataset, options)
    measure = choose_measure(options.score, dataset.target, options.class_weight)
    if options.shuffle and options.no_shuffle:
        raise OptionError("--shuffle and --no-shuffle contradict each other. Give one.")
    find = options.shuffled and not options.shuffle and not options.plain_folds
    dataset, split = choose_split(dataset, options, find=find)
    groups = fold_groups(dataset, copies=options.shuffled and not options.plain_folds)
    folds = _folds(dataset, groups, options)
    fewest = min(len(train) for train, _ in folds)
    ks = options.k or [k for k in _USUAL_KS if k <= fewest]
    if max(ks) > fewest:
        raise TableError(
            f"--k {max(ks)} needs at least {max(ks)} rows to learn from, but {options.folds} folds of "
            f"{len(dataset.values)} rows leave {fewest}."
        )
    rows = SweepRows()
    rows.measure, rows.split = measure, split
    rows.folds = len(folds) // (1 if dataset.time else options.repeats)
    distances = [Distance(*pair) for pair in product(options.scaler, options.metric)]
    rules = [VoteRule(k, weights) for k, weights in product(ks, options.weights)]

    def score_fold(fold: Fold) -> list[float]:
        train, test = fold
        scores = []
        spaces = fit_spaces(dataset, train, groups, distances, options)
        for (_, metric), space in zip(distances, spaces, strict=True):
            index = FoldIndex(dataset, train, space, metric, balanced=bool(options.class_weight))
            found = index.search(test, max(ks))
            scores += [measure_of(measure, found.truth, *found.vote(rule)[:2]) for rule in rules]
        return scores

    heavy = "learned" in options.scaler
    table = np.array(list(parallel_map(score_fold, folds, cells=dataset.values.size, heavy=heavy)))
    means, sds = table.mean(axis=0).tolist(), table.std(axis=0).tolist()
    for at, ((scaler, metric), (k, weights, *_)) in enumerate(product(distances, rules)):
        setting = {"k": k, "metric": metric, "weights": weights, "scaler": scaler}
        rows.append(setting | {"mean": means[at], "sd": sds[at]})
    return rows


def split_note(rows: SweepRows, options: SweepOptions) -> str:
    if rows.split.method == "shuffled" and not options.shuffled:
        return "Held out: folds in file order."
    once = " A time split is the same in every repeat." * (bool(rows.split.time) and options.repeats > 1)
    return f"Held out: {describe_split(rows.split)}. {rows.split.reason}{once}"


def noise_note(rows: SweepRows) -> str:
    """Which differences from the best row mean nothing."""
    best = rows.best
    # Repeats reuse the same rows, so they do not shrink the error.
    error = best["sd"] / np.sqrt(max(1, rows.folds - 1))
    alike = sum(abs(row["mean"] - best["mean"]) <= error for row in rows) - 1
    if len(rows) == 1:
        return f"The mean has a standard error of {error:.2g}; a smaller difference is noise."
    if not alike:
        return f"The best setting leads all others by more than the noise (one standard error, {error:.2g})."
    return (
        f"{alike + 1} of the {len(rows)} settings lie within the noise of the best "
        f"(one standard error, {error:.2g}), so these folds cannot tell them apart."
    )


def _folds(dataset: Dataset, groups: Ints, options: SweepOptions) -> list[Fold]:
    if options.repeats > 1 and not options.shuffled:
        raise OptionError("--repeats needs shuffled folds; with --no-shuffle every repeat is the same.")
    if dataset.time:
        rows, count = np.arange(len(groups)), options.folds
        if folds := time_folds(dataset.time.days, groups, rows, periods=count + 1, count=count):
            return folds
        raise TableError("A time split leaves no earlier rows of other groups to learn from.")
    seeds = [(options.seed + at) % 2**32 if options.shuffled else None for at in range(options.repeats)]
    folds = [fold for seed in seeds for fold in make_folds(dataset, groups, options.folds, seed)]
    found_groups = dataset.groups is not None and not options.group  # these give as many folds as they can
    if len(folds) < options.folds * options.repeats and not found_groups:
        kind = "different rows" if dataset.groups is None else "groups"
        raise TableError(
            f"--folds {options.folds} needs at least {options.folds} {kind}, "
            f"but the table has {len(np.unique(groups))}."
        )
    return folds

"""The policy that the options ask for."""

import math

from likewise.columns.spelling import as_json_would, find_name, text_of
from likewise.columns.target import Target
from likewise.errors import OptionError, quote
from likewise.predict.describe import listed
from likewise.predict.policy import NONE, Cutoff, Policy
from likewise.training.options import TrainOptions

_MOST_COST = 1e9


def choose_policy(options: TrainOptions, target: Target) -> Policy:
    """Raises OptionError for options that do not suit the target or each other."""
    cost, threshold = ([each for each in own if each != NONE] for own in (options.cost, options.threshold))
    given = {"cost": cost, "threshold": threshold, "class-weight": options.class_weight}
    if len(named := [f"--{name}" for name, value in given.items() if value]) > 1:
        raise OptionError(f"{listed(named)} each say how much the classes matter. Give one of them.")
    if not target.classes and (cost or threshold or options.favourable not in (None, NONE)):
        name = named[0] if named else "--favourable"
        raise OptionError(f"{name} applies to classes, but this target is a number.")
    costs, cutoff = _from_threshold(threshold, target) if threshold else _from_costs(cost, target)
    favourable = None
    if options.favourable and (options.favourable != NONE or _position(NONE, target) is not None):
        favourable = _class_named(options.favourable, target, "--favourable")
    return Policy(costs=costs, cutoff=cutoff, favourable=favourable, review_rate=options.review_rate)


def _from_costs(entries: list[str], target: Target) -> tuple[list[float], Cutoff | None]:
    given = _by_class(entries, target, "--cost")
    for cost in given.values():
        if not 1 / _MOST_COST <= cost <= _MOST_COST:
            raise OptionError(f"--cost must be above 0, and from 1e-9 to 1e9, not {cost:g}.")
    costs = [given.get(at, 1.0) for at in range(len(target.classes))] if given else []
    if len(costs) != 2:
        return costs, None
    dearer = int(costs[1] > costs[0])
    return costs, Cutoff(label=dearer, probability=costs[1 - dearer] / sum(costs))


def _from_threshold(entries: list[str], target: Target) -> tuple[list[float], Cutoff]:
    if len(target.classes) != 2:
        raise OptionError(
            f"--threshold needs two classes, but {quote(target.name)} has {len(target.classes)}. "
            "Give --cost CLASS=N instead."
        )
    (label, probability), *others = _by_class(entries, target, "--threshold").items()
    if others:
        raise OptionError("--threshold takes one class, since the other is predicted below it.")
    if not 1 / _MOST_COST <= probability <= 1 - 1 / _MOST_COST:
        raise OptionError(f"--threshold must be above 0 and below 1, not {probability:g}.")
    costs = [(1 - probability) / probability if at == label else 1.0 for at in range(2)]
    return costs, Cutoff(label=label, probability=probability)


def _by_class(entries: list[str], target: Target, flag: str) -> dict[int, float]:
    found = {}
    for entry in entries:
        name, equals, text = entry.rpartition("=")  # a class may hold "=", as "<=50K" does
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not equals or math.isnan(number):
            example = f"{text_of(target.classes[0])}={5 if flag == '--cost' else 0.2}"
            raise OptionError(f"{flag} takes CLASS=NUMBER, such as {quote(example)}, not {quote(entry)}.")
        if (label := _class_named(name, target, flag)) in found:
            raise OptionError(f"{flag} names {quote(name)} twice.")
        found[label] = number
    return found


def _position(name: str, target: Target) -> int | None:
    known = list(map(text_of, target.classes))
    found = find_name(name, known) or find_name(as_json_would(name.strip()), known)
    return None if found is None else known.index(found)


def _class_named(name: str, target: Target, flag: str) -> int:
    if (position := _position(name, target)) is None:
        known = listed([quote(text_of(label)) for label in target.classes], most=12, shown=10)
        raise OptionError(f"{flag} names {quote(name)}, but the classes of {quote(target.name)} are {known}.")
    return position

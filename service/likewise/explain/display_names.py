"""Readable names and units: the `--labels` file, and the spelling of values in sentences."""

import tomllib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ValidationError

from likewise.columns.base import Column
from likewise.columns.spelling import Label, find_name, text_of
from likewise.errors import OptionError, quote, suggest
from likewise.predict.manifest import Manifest
from likewise.validation import Record

_LEADING_UNITS = frozenset("$€£¥₹")


class LabelEntry(Record):
    """What the file may say about one column, or about the target."""

    name: str = ""
    unit: str = ""
    prefix: str = ""
    values: dict[str, str] = {}


EntryOrName = Annotated[
    LabelEntry, BeforeValidator(lambda given: {"name": given} if type(given) is str else given)
]


class Labels(Record):
    columns: dict[str, EntryOrName] = {}
    target: EntryOrName = LabelEntry()
    classes: dict[str, str] = {}


class DisplayName(Record):
    """How one column, or the target, reads. `values` is keyed by a category's or class's text."""

    name: str
    prefix: str = ""
    suffix: str = ""
    values: dict[str, str] = {}

    def label(self, label: Label | None) -> str:
        return self.values.get(text_of(label), text_of(label))

    def amount(self, number: float, *, grouped: bool = True) -> str:
        if text_of(number) in self.values:
            return self.label(number)
        size = abs(float(number))
        if size and not 1e-6 <= size < 1e15:
            digits = f"{size:.12g}"
        else:
            text = np.format_float_positional(size, 12, fractional=False, trim="-")
            whole, point, rest = text.partition(".")
            digits = (f"{int(whole):,}" if grouped else whole) + point + rest
        return f"{'-' * (number < 0)}{self.prefix}{digits}{self.suffix}"

    def cell(self, column: Column, value: float) -> str:
        """A known entry of a `values` array, as a sentence gives it."""
        if not column.numeric:
            return self.label(column.in_words(value))
        years = column.whole and 1000 <= (column.low or 0) <= (column.high or 0) <= 2200
        return self.amount(value, grouped=bool(self.prefix or self.suffix) or not years)


def match_name(
    given: str, known: Sequence[str], where: str, what: str = "a column that the model uses"
) -> str:
    """The known name that `given` spells, whatever its case."""
    if (name := find_name(given, known)) is None:
        raise OptionError(f"{where} names {quote(given)}, which is not {what}.{suggest(given, known)}")
    return name


def read_labels(path: str | PathLike[str] | None, names: Sequence[str], target: str) -> Labels:
    """The file's content, with `columns` keyed by the table's own spelling."""
    if path is None:
        return Labels()
    try:
        labels = Labels.model_validate(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except OSError as error:
        raise OptionError(f"Cannot read --labels {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OptionError(f"--labels {path} is not TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        raise OptionError(f"--labels {path}: {_complaint(error.errors()[0])}") from None
    columns = {match_name(key, [*names, target], "--labels"): entry for key, entry in labels.columns.items()}
    about_target = columns.pop(target, labels.target)
    return Labels(columns=columns, target=about_target, classes=about_target.values | labels.classes)


def _complaint(problem: Any) -> str:
    place = [str(part) for part in problem["loc"]]
    if problem["type"] != "extra_forbidden":
        return f"{quote('.'.join(place))} is wrong. {problem['msg']}."
    keys = list(LabelEntry.model_fields if len(place) > 1 else Labels.model_fields)
    hint = ' Put quotes around a name with a dot: [columns."a.b"].' * isinstance(problem["input"], dict)
    return (
        f"{quote('.'.join(place))} is not understood; the keys there are {', '.join(keys)}."
        f"{suggest(place[-1], keys) or hint}"
    )


def name_classes(labels: Labels, classes: Sequence[Label]) -> dict[str, str]:
    known = list(map(text_of, classes))
    return {match_name(key, known, "--labels", "a class"): text for key, text in labels.classes.items()}


def display_names(labels: Labels, manifest: Manifest) -> tuple[list[DisplayName], DisplayName]:
    """How each column reads, and how the target does."""
    columns = []
    for column in manifest.columns:
        entry = labels.columns.get(column.name, LabelEntry())
        values = entry.values
        if not column.ordered and values:
            known, what = list(map(text_of, column.categories)), f"a value of {quote(column.name)}"
            values = {match_name(key, known, "--labels", what): text for key, text in values.items()}
        columns.append(_display_name(column.name, entry, values))
    target = manifest.target
    return columns, _display_name(target.name, labels.target, name_classes(labels, target.classes))


def _display_name(name: str, entry: LabelEntry, values: dict[str, str]) -> DisplayName:
    unit = entry.unit.strip()
    if unit in _LEADING_UNITS:
        prefix, suffix = entry.prefix + unit, ""
    else:
        prefix, suffix = entry.prefix, unit if unit in ("", "%", "°") else f" {unit}"
    return DisplayName(name=entry.name or name, prefix=prefix, suffix=suffix, values=values)

"""A training table, read whole and typed."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from likewise.columns.base import CATEGORY_MARKERS, Column
from likewise.columns.category import Category
from likewise.columns.number import Number, read_number
from likewise.columns.place import Place
from likewise.columns.protected import looks_protected
from likewise.columns.spelling import find_name, fold, text_of
from likewise.columns.target import Target
from likewise.columns.units import unit_key
from likewise.errors import OptionError, TableError, quote
from likewise.native.arrays import Floats, Ints
from likewise.tables.audit_columns import AUDIT_ONLY, Audited, audited, found_by_name, sameness_notices
from likewise.tables.categories import spelling_counts
from likewise.tables.context import Context
from likewise.tables.header import column_named
from likewise.tables.options import DataOptions
from likewise.tables.places import find_places
from likewise.tables.row_ids import read_ids
from likewise.tables.sentinels import sentinel_notices
from likewise.tables.sources import open_source
from likewise.tables.sources.base import Source
from likewise.tables.target import read_target
from likewise.tables.time_columns import Cells, Time, named_time
from likewise.tables.type_inference import Kind, LeftOut, read_column
from likewise.tables.values import as_text, as_type, common_type, plain_numbers
from likewise.tables.wide_columns import WideCells, read_wide, wide_type
from likewise.validation import as_list

MOST_COLUMNS = 10_000
_MOST_SPELT = 2000  # categories of a column that is left out


@dataclass
class Dataset:
    columns: list[Column]
    values: Floats  # (rows, columns)
    target: Target
    targets: Floats  # (rows,)
    row_numbers: Ints
    shown: dict[str, pl.Series] = field(default_factory=dict)
    ids: pl.Series | None = None  # from --id, as text, under the column's name
    groups: Ints | None = None  # rows of one number belong together
    left_out: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    group_columns: list[str] = field(default_factory=list)
    time: Time | None = None  # if set, rows are held out by it
    aside: list[Cells] = field(default_factory=list)  # left out, but they may hold groups or a time
    places: list[Place] = field(default_factory=list)
    wide: dict[int, WideCells] = field(default_factory=dict)  # by position among the columns
    text_features: dict[int, Any] = field(default_factory=dict)  # see training/choose_texts.py
    audit: list[Audited] = field(default_factory=list)  # the columns by which groups are compared

    @property
    def ordinary(self) -> list[int]:
        """The positions of the columns that are not wide."""
        return [at for at, column in enumerate(self.columns) if not column.wide]

    def without(self, dropped: Sequence[int], reason: str) -> "Dataset":
        """With some wide columns left out."""
        if not dropped:
            return self
        kept = [at for at in range(len(self.columns)) if at not in dropped]
        moved = kept.index
        return replace(
            self,
            columns=[self.columns[at] for at in kept],
            values=np.ascontiguousarray(self.values[:, kept]),
            left_out=self.left_out | {self.columns[at].name: reason for at in dropped},
            places=[
                Place(name=p.name, latitude=moved(p.latitude), longitude=moved(p.longitude))
                for p in self.places
            ],
            wide={moved(at): own for at, own in self.wide.items() if at in kept},
            text_features={moved(at): own for at, own in self.text_features.items() if at in kept},
        )

    def all_columns(self) -> list[Cells]:
        """The inputs, then the columns that are left out."""
        return [*zip(self.columns, self.values.T, strict=True), *self.aside]


def read_dataset(data: Any, options: DataOptions, *, skip: Sequence[int] = ()) -> Dataset:
    """`data` may be an open source. The rows whose numbers are in `skip` are as if they were not there."""
    source = data if isinstance(data, Source) else open_source(data, options)
    table = _whole_columns(source, options)
    names = list(table)

    def named(option: str) -> list[str]:
        return [column_named(name, names, f"--{option}") for name in getattr(options, option)]

    target_name = column_named(options.target, names, "--target")
    group = column_named(options.group, names, "--group") if options.group else None
    if group == target_name:
        raise OptionError("--group names the target. Name the column that says which rows belong together.")
    time = column_named(options.time, names, "--time") if options.time else None
    if time == target_name:
        raise OptionError("--time names the target. Name the column that says when each row happened.")
    dropped, kept, shown, texts, vectors = map(named, ("drop", "keep", "show", "text", "vector"))
    audit = list(dict.fromkeys(named("audit")))
    _check_audit(audit, options, names)
    kept += texts + vectors
    kinds: dict[str, Kind] = dict.fromkeys(named("categorical") + named("exact"), Category)
    if both := ({*dropped} - {*audit}) & {*kept, *kinds, *named("numeric"), target_name}:
        raise OptionError(f"{quote(both.pop())} is named by --drop and also by an option that uses it.")
    kinds |= dict.fromkeys(source.declared_categories, Category)
    kinds |= dict.fromkeys(named("numeric"), Number)
    markers = _by_column(options.na, names, "--na")
    numbers = np.arange(len(table[target_name])) + 1
    if skip:
        numbers = np.setdiff1d(numbers, skip)
        table = {name: series.gather(numbers - 1) for name, series in table.items()}
    context = Context(
        row_numbers=numbers,
        decimal=source.decimal,
        date_order=options.date_order,
        notices=list(source.notices),
        latest_year=options.latest_year,
        exact=set(named("exact")),
        factors={
            name: dict(map(_factor, own)) for name, own in _by_column(options.unit, names, "--unit").items()
        },
        fractions=source.percentages,
    )

    labels = table.pop(target_name)
    task = options.task or ("classification" if kinds.get(target_name) is Category else None)
    target, targets = read_target(labels, context, task, markers[target_name], typed=source.typed)
    labelled = np.flatnonzero(~np.isnan(targets))
    context.row_numbers, context.targets, context.has_classes = (
        numbers[labelled],
        targets[labelled],
        bool(target.classes),
    )
    _check_target(target, targets, numbers, context)
    if len(labelled) < len(targets):
        table = {name: series.gather(labelled) for name, series in table.items()}

    info = {name: table[name] for name in shown if name != target_name}
    groups = _group_numbers(table[group]) if group in table else None
    left_out = dict.fromkeys(dropped, "named by --drop")
    left_out |= {name: "shown only (--show)" for name in info if name not in kept}
    ids = None
    if options.id:
        if (name := column_named(options.id, names, "--id")) == target_name:
            raise OptionError("--id names the target. Name the column that tells the rows apart.")
        ids = read_ids(table[name], context.row_numbers)
        left_out |= {} if name in kept else {name: "names the rows (--id)"}
    if group in table and group not in kept:
        left_out[group] = "names the groups (--group)"
    left_out |= dict.fromkeys(audit, AUDIT_ONLY)
    named_audit = [_read_audit(table[name], context, markers[name], kinds.get(name)) for name in audit]
    columns: list[Column] = []
    wide: dict[int, WideCells] = {}
    values = np.empty((len(table), len(labelled)))
    unused = [table.pop(name) for name in left_out if name in table]
    for name in list(table):
        series = table.pop(name)
        named_wide = {"text": name in texts, "vector": name in vectors}
        undeclared = name not in kinds or any(named_wide.values())
        if undeclared and (wide_column := wide_type(series, markers[name], **named_wide)):
            values[len(columns)], wide[len(columns)] = read_wide(wide_column, series, context.row_numbers)
            columns.append(wide_column.fitted(values[len(columns)]))
            continue
        try:
            column, values[len(columns)] = read_column(
                series,
                context,
                markers=markers[name],
                kind=kinds.get(name),
                keep=name in kept or (name in kinds and name not in source.declared_categories),
                first=name == names[0] and len(names) > 2,
            )
            columns.append(column)
        except LeftOut as reason:
            left_out[name] = str(reason)
            unused.append(series)
    if not columns:
        reasons = "".join(f" {quote(name)}: {reason}." for name, reason in list(left_out.items())[:10])
        raise TableError(f"No column is left to learn from.{reasons} --keep uses a column all the same.")
    context.notices += _unmatched(options.na, names, columns)
    measured = [(Number(name=target.name).fitted(targets), targets)] if not target.classes else []
    context.notices += sentinel_notices([*zip(columns, values, strict=False), *measured])
    unused = [series for series in unused if series.name not in audit or series.name == time]
    aside = (read_aside(series, context, markers[series.name]) for series in unused)
    others = (series for series in unused if series.name not in audit)
    traits = [*zip(columns, values, strict=False), *read_traits(others, context, markers)]
    context.notices += sameness_notices(named_audit)
    dataset = Dataset(
        columns=columns,
        values=np.ascontiguousarray(values[: len(columns)].T),
        target=target,
        targets=targets[labelled],
        row_numbers=context.row_numbers,
        shown=info,
        ids=ids,
        groups=groups,
        left_out=left_out,
        notices=context.notices,
        group_columns=[group] if group else [],
        aside=[cells for cells in aside if cells],
        wide=wide,
        audit=named_audit + found_by_name(traits),
    )
    # A pinned stock scaler promises scikit-learn's answers, for which a place is two numbers.
    everywhere = getattr(options, "scaler", None) in (None, "learned", ["learned"])
    dataset.places = find_places(columns, dataset.values, options.location, everywhere=everywhere)
    return replace(dataset, time=named_time(time, dataset.all_columns())) if time else dataset


def read_aside(series: pl.Series, context: Context, markers: list[str]) -> Cells | None:
    """A column that is left out. Nothing in it may stop training, and only its first categories are spelt."""
    if series.dtype.is_nested():
        return None
    read = partial(_read_quietly, context=context, markers=markers)
    with suppress(TableError, LeftOut):
        # Reading a million names as categories takes seconds, so a sample tells the kind first.
        if read(series.drop_nulls().gather_every(1 + len(series) // 1000))[0].ordered:
            return read(series)
    texts = as_text(series).str.strip_chars().str.to_lowercase()
    texts = texts.set(texts.is_in([*CATEGORY_MARKERS, *map(str.lower, markers)]).fill_null(False), None)
    spelt = texts.drop_nulls().unique().bottom_k(_MOST_SPELT).sort().to_list()
    codes = texts.rank("dense").cast(pl.Float64).to_numpy() - 1
    return Category(name=series.name, categories=spelt), codes


def read_traits(
    unused: Iterable[pl.Series],
    context: Context,
    markers: Mapping[str, list[str]],
    also: Collection[str] = (),
) -> Iterator[Cells]:
    """The columns that look like protected traits, or are in `also`. Nothing in them may stop training."""
    for series in unused:
        if looks_protected(series.name) or series.name in also:
            with suppress(TableError, LeftOut):
                yield _read_quietly(series, context, markers.get(series.name, []))


def _read_quietly(series: pl.Series, context: Context, markers: list[str], kind: Kind | None = None) -> Cells:
    """Without notices, which are stored, and would quote cells of a column that is not."""
    return read_column(
        series, replace(context, notices=[]), markers=markers, kind=kind, keep=True, first=False
    )


def _read_audit(series: pl.Series, context: Context, markers: list[str], kind: Kind | None) -> Audited:
    try:
        return audited(*_read_quietly(series, context, markers, kind), stored=True)
    except LeftOut as reason:
        raise TableError(f"--audit cannot compare by {quote(series.name)}: {reason}.") from None


def _check_audit(audit: list[str], options: DataOptions, names: list[str]) -> None:
    uses = {
        option: as_list(getattr(options, option))
        for option in ("target", "keep", "show", "id", "text", "vector")
    }
    uses["location"] = [name for pair in options.location for name in pair.split(",")]
    for option, given in uses.items():
        if both := {*audit} & {find_name(name, names) for name in given}:
            raise OptionError(
                f"{quote(both.pop())} is named by --audit, which keeps it out of every answer, "
                f"and also by --{option}. Choose one."
            )


def _whole_columns(source: Source, options: DataOptions) -> dict[str, pl.Series]:
    """Every column. One of plain numbers is held as numbers, which takes a fifth of the memory."""
    as_written = {
        name.strip().casefold()
        for name in [
            *options.categorical,
            *options.exact,
            *options.text,
            *options.show,
            options.group or "",
            options.id or "",
        ]
    }
    not_numbers = {name.strip().casefold() for name in [*options.categorical, *options.exact, *options.drop]}
    source.may_hold_numbers = lambda name: name not in not_numbers
    parts: dict[str, list[pl.Series]] = {}
    for frame in source.frames():
        if frame.width > MOST_COLUMNS:
            raise TableError(f"The table has {frame.width:,} columns; the limit is {MOST_COLUMNS:,}.")
        for series in frame.get_columns():
            keep_text = source.typed or series.name.casefold() in as_written
            part = series if keep_text else _compact(series, source.decimal)
            parts.setdefault(series.name, []).append(part)
    mixed = [name for name, pieces in parts.items() if len({piece.dtype for piece in pieces}) > 1]
    if source.typed:  # a database's batches each take the type of their own cells
        for name in mixed:
            dtype = common_type([piece.dtype for piece in parts[name]])
            parts[name] = [as_type(piece, dtype) for piece in parts[name]]
    elif mixed:
        parts |= {name: [] for name in mixed}
        for frame in source.frames():
            for name in mixed:
                parts[name].append(frame.get_column(name))
    return {name: pl.concat(pieces) for name, pieces in parts.items()}


def _compact(texts: pl.Series, decimal: str) -> pl.Series:
    numbers = plain_numbers(texts, decimal)
    if spelling_counts(texts.head(1000), numbers.head(1000)):
        return texts
    lost = texts.filter(numbers.is_null() | texts.str.contains(r"^0\d+$")).drop_nulls()
    only_blanks = lost.is_empty() or lost.is_in(["", " ", "NA", "?", "NaN", "nan"]).all()
    return numbers if only_blanks and numbers.count() else texts


def _by_column(given: list[str], names: list[str], option: str) -> dict[str, list[str]]:
    """The values of a COLUMN=VALUE option, where `*` is every column."""
    values: dict[str, list[str]] = {name: [] for name in names}
    for entry in given:
        # A column's name may hold "=" itself.
        exact = max((name for name in names if entry.startswith(name + "=")), key=len, default=None)
        name = exact or entry.partition("=")[0]
        for each in names if name == "*" else [column_named(name, names, option)]:
            values[each].append(entry[len(name) + 1 :])
    return values


def _factor(given: str) -> tuple[str, float]:
    unit, _, text = given.rpartition(":")
    factor = read_number(text)
    if not unit.strip() or not factor or not 0 < factor < 1e100:
        raise OptionError(f"--unit takes COLUMN=UNIT:FACTOR, such as weight=lb:0.4536, not {quote(given)}.")
    return unit_key(unit.strip()), factor


def _unmatched(given: list[str], names: list[str], columns: list[Column]) -> list[str]:
    own = _by_column([entry for entry in given if not entry.startswith("*=")], names, "--na")
    idle = [column.name for column in columns if own.get(column.name) and not column.missing]
    return [f"No cell of {quote(name)} matches its --na value." for name in idle]


def _check_target(target: Target, targets: Floats, row_numbers: Ints, context: Context) -> None:
    name = quote(target.name)
    if not len(targets):
        raise TableError("The table has a header but 0 rows.")
    if not len(context.row_numbers):
        raise TableError(f"{name} is empty in all {len(targets):,} rows.")
    if np.nanmin(targets) == np.nanmax(targets):
        kind, only = ("class", target.classes[0]) if target.classes else ("value", float(np.nanmin(targets)))
        raise TableError(f"{name} has only one {kind}, {quote(only)}; at least 2 are needed to learn from.")
    if blanks := [text for text in map(text_of, target.classes) if fold(text) in CATEGORY_MARKERS]:
        fix = " ".join(f"--na {quote(f'{target.name}={text}')}" for text in blanks)
        listed = ", ".join(map(quote, blanks))
        context.notices.append(f"{name} has {listed} among its classes. If that means no label, give {fix}.")
    if len(unlabelled := row_numbers[np.isnan(targets)]):
        rows = ", ".join(map(str, unlabelled[:5])) + (", ..." if len(unlabelled) > 5 else "")
        count = "1 row has" if len(unlabelled) == 1 else f"{len(unlabelled):,} rows have"
        context.notices.append(f"{count} no label in {name} and took no part in training (row {rows}).")


def _group_numbers(series: pl.Series) -> Ints:
    """A row without a group is a group of its own."""
    ranks = as_text(series).str.strip_chars().str.to_lowercase().replace("", None).rank("dense")
    numbers = ranks.cast(pl.Int64).fill_null(0).to_numpy()
    return np.where(numbers > 0, numbers, -1 - np.arange(len(numbers)))

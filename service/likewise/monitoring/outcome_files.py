"""A table of outcomes, joined to the decisions that they follow."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from likewise.columns.grouping import MISSING
from likewise.columns.spelling import Label, find_name
from likewise.errors import InputError, TableError, quote
from likewise.monitoring.entries import audited
from likewise.monitoring.outcomes import WriteRows, new_outcome, store_outcome
from likewise.predict.manifest import Manifest
from likewise.storage.decision_log import DecisionLog
from likewise.storage.decisions import NAME
from likewise.tables.group_reader import GroupReader
from likewise.tables.header import column_named
from likewise.tables.sources.base import Source
from likewise.tables.target import known_targets
from likewise.tables.values import as_text

_AT_ONCE = 500


class OutcomeTable(NamedTuple):
    by_decision: bool  # the keys are names of decisions, and not ids
    outcomes: dict[str, tuple[Label, dict[str, str]]]  # the label and audit groups of each key
    blank: int  # rows without a key or a label


def read_outcomes(
    source: Source, manifest: Manifest, id_name: str | None, target_name: str | None
) -> OutcomeTable:
    """The whole table is checked before any of it is stored."""
    target, groupings = manifest.target, audited(manifest)
    groups = GroupReader(groupings, source)
    label_names = [target_name] if target_name else [target.name, "label", "outcome"]
    id_names = [id_name] if id_name else [*filter(None, [manifest.id_column]), "id"]
    numbers = {name.casefold() for name in label_names + [each.name for each in groupings]}
    source.may_hold_numbers = numbers.__contains__
    outcomes, blank, key_name, by_decision = dict[str, tuple[Label, dict[str, str]]](), 0, "", False
    for frame in source.frames():
        labels = frame[_first_of(label_names, frame.columns, "the outcomes; see --target")]
        if not key_name:
            key_name, by_decision = _key_column(frame, id_names, asked=bool(id_name))
        truth, codes = known_targets(labels, target, source.input_rows, source.decimal), groups.read(frame)
        for at, (key, row) in enumerate(
            zip(_texts(frame[key_name]), source.input_rows.tolist(), strict=True)
        ):
            if not key or np.isnan(truth[at]):
                blank += 1
                continue
            if target.classes and truth[at] == len(target.classes):
                classes = ", ".join(map(quote, target.classes[:20]))
                raise TableError(f"Row {row}: {quote(labels[at])} is not a class of this model ({classes}).")
            label = target.classes[int(truth[at])] if target.classes else float(truth[at])
            found = {each.name: each.groups[codes[each.name][at]] for each in groupings if each.name in codes}
            known = {name: group for name, group in found.items() if group != MISSING}
            if outcomes.setdefault(key, (label, known))[0] != label:
                raise TableError(f"Row {row}: {quote(key)} has another outcome further up. Keep one.")
    return OutcomeTable(by_decision, outcomes, blank)


def join_outcomes(log: DecisionLog, table: OutcomeTable, write: WriteRows, *, learn: bool) -> dict[str, Any]:
    """An id's outcome goes to its latest decision. Joining the same table again changes nothing."""
    counts, unmatched = dict.fromkeys(("recorded", "corrected", "unchanged", "rows"), 0), []
    for keys in _parts(iter(table.outcomes)):
        with log.changing_outcomes():
            found, plain = log.named(keys) if table.by_decision else log.newest_of(keys), {}
            unmatched += [key for key in keys if key not in found]
            for key, decision in found.items():
                outcome, earlier = new_outcome(decision, *table.outcomes[key]), decision.outcome
                counts["unchanged" if outcome == earlier else "corrected" if earlier else "recorded"] += 1
                if learn or (outcome != earlier and "rows_before" in outcome):
                    try:
                        counts["rows"] += bool(store_outcome(log, decision, outcome, write, learn=learn))
                    except InputError as error:
                        raise TableError(f"The case {quote(key)} cannot be learnt. {error}") from None
                elif outcome != earlier:
                    plain[decision.number] = outcome
            if plain:
                log.set_outcomes(plain)
    return counts | {"blank": table.blank, "unmatched": unmatched}


def _key_column(frame: pl.DataFrame, id_names: Sequence[str], *, asked: bool) -> tuple[str, bool]:
    """Its name, and whether it names decisions. A column `decision` may as well say "approved"."""
    name = find_name("decision", frame.columns)
    if (
        name
        and (not asked or find_name(id_names[0], [name]))
        and any(map(NAME.fullmatch, _texts(frame[name])))
    ):
        return name, True
    return _first_of(id_names, frame.columns, "the ids; see --id"), False


def _texts(series: pl.Series) -> list[str]:
    return as_text(series).fill_null("").str.strip_chars().to_list()


def _first_of(wanted: Sequence[str], names: Sequence[str], purpose: str) -> str:
    found = (find_name(name, names) for name in wanted)
    return next(filter(None, found), None) or column_named(wanted[0], names, purpose)


def _parts(keys: Iterator[str]) -> Iterator[list[str]]:
    return iter(lambda: list(islice(keys, _AT_ONCE)), [])

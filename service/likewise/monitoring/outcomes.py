"""What really happened after a decision, and the rows that are learnt from it.

A row and an outcome are two commits. So an outcome first says that a row is about to be learnt, and a
retry finds that row instead of adding another.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from likewise.columns.spelling import Label
from likewise.errors import InputError, ModelError
from likewise.explain.schema import TIME_FORMAT
from likewise.monitoring.records import in_brief
from likewise.predict.snapshot import Snapshot
from likewise.rows.records import Row
from likewise.rows.row_reader import RowReader
from likewise.storage import folder
from likewise.storage.apply_changes import last_row_of
from likewise.storage.decision_log import DecisionLog
from likewise.storage.decisions import Decision
from likewise.storage.row_digests import row_named
from likewise.storage.row_log import Receipts, RowLog

RowChange = Callable[[RowLog, Snapshot], tuple[Snapshot, Receipts]]
WriteRows = Callable[[RowChange], Receipts]  # applies a change to the rows in service


def checked_label(snapshot: Snapshot, label: Any) -> Label:
    """As the model spells it."""
    target = snapshot.manifest.target
    found = RowReader(snapshot.cases, target, snapshot.rows).target_of(label)
    return target.classes[int(found)] if target.classes else float(found)


def new_outcome(decision: Decision, label: Label, groups: dict[str, str]) -> dict[str, Any]:
    """`label` and `time`; any audit `groups`; and once a row is learnt, `rows_before` and `row`."""
    outcome = dict(decision.outcome or {})
    if outcome.get("label") != label:
        outcome |= {"label": label, "time": datetime.now(UTC).strftime(TIME_FORMAT)}
    return outcome | ({"groups": outcome.get("groups", {}) | groups} if groups else {})


def record_outcome(
    log: DecisionLog, name: str, label: Label, write: WriteRows, *, learn: bool
) -> dict[str, Any]:
    """Gives the decision as listed, and in `row` the receipt of any row that was learnt from it."""
    with log.changing_outcomes():
        decision = log.get(name)
        receipt = store_outcome(log, decision, new_outcome(decision, label, {}), write, learn=learn)
        return in_brief(log.get(name)) | {"row": receipt}


def store_outcome(
    log: DecisionLog, decision: Decision, outcome: dict[str, Any], write: WriteRows, *, learn: bool
) -> dict[str, Any] | None:
    """While `log.changing_outcomes()` is held. Gives the receipt of the decision's row, if it has one."""

    def put(rows: RowLog, snapshot: Snapshot) -> tuple[Snapshot, Receipts]:
        snapshot = rows.catch_up(snapshot)
        row = _learned_row(snapshot, decision)
        if row and row.label == outcome["label"]:
            return snapshot, [{"id": row.id, "row": row.row, "revision": snapshot.revision}]
        if not row and ("row" in outcome or not learn):  # a row that was erased does not come back
            return snapshot, []
        record = _as_record(snapshot, decision, outcome)
        if row:
            return rows.put(snapshot, [record | {"id": row.id, "info": row.info}])
        snapshot.read_rows([record])  # a case that is refused leaves no outcome either
        outcome["rows_before"] = max(last_row_of(snapshot), int(snapshot.row_numbers.max()))
        log.set_outcomes({decision.number: outcome})
        return rows.put(snapshot, [record])

    receipt = next(iter(write(put)), None) if learn or "rows_before" in outcome else None
    log.set_outcomes({decision.number: outcome | ({"row": receipt["row"]} if receipt else {})})
    return receipt


def erase_decisions(
    log: DecisionLog, find: Callable[[], Sequence[Decision]], write: WriteRows
) -> dict[str, Any]:
    """Erase the decisions that `find` gives, and first the rows learnt from them, so that a retry is safe."""

    def erase(rows: RowLog, snapshot: Snapshot) -> tuple[Snapshot, Receipts]:
        left, receipts = [_as_corrected(rows, each) for each in learned], Receipts()
        for version in _versions(rows, snapshot):  # one trained from a file may lack a row that others hold
            found = [  # under its id, the row is this person's whatever it now holds
                row_named(version, _row_id(each))
                if version.manifest.id_column
                else _learned_row(version, each)
                for each in left
            ]
            receipts += rows.erase(version, [row.id for row in found if row])[1]
            if not (left := [each for each, row in zip(left, found, strict=True) if not row]):
                break
        return rows.catch_up(snapshot), receipts

    with log.changing_outcomes():
        decisions = find()
        learned = [each for each in decisions if "rows_before" in (each.outcome or {})]
        receipts = write(erase) if learned else []
        log.erase([each.number for each in decisions])
    return {"erased": len(decisions), "rows": receipts}


def _versions(rows: RowLog, live: Snapshot) -> Iterator[Snapshot]:
    """The one in service, then the others, each with the changes up to the moment it is given."""
    yield rows.catch_up(live)
    for path in folder.version_folders(rows.root):
        if path.name != live.manifest.version:
            try:
                version = Snapshot(*folder.open_version(path))
            except ModelError:  # damaged, which a purge reports
                continue
            with suppress(InputError):  # all of its rows were erased
                yield rows.catch_up(version)


def _as_corrected(rows: RowLog, decision: Decision) -> Decision:
    """With the cells and the number that its learnt row has after any correction."""
    outcome = decision.outcome or {}
    with rows.reading() as found:
        if not found or "row" not in outcome:
            return decision
        added = [each.key for each in found[0].find("row", [outcome["row"]]) if each.replaced is None]
        latest = next((each for each in found[0].find("key", added) if each.latest and each.content), None)
    if not latest:
        return decision
    cells = latest.as_row().features
    layout = decision.layout._replace(inputs=list(cells), shown=[])
    return decision._replace(layout=layout, cells=list(cells.values()), outcome=outcome | {"row": latest.row})


def _row_id(decision: Decision) -> int | str:
    return decision.name if decision.id is None else decision.id


def _as_record(snapshot: Snapshot, decision: Decision, outcome: dict[str, Any]) -> dict[str, Any]:
    """Today's version may have other columns than the one that decided."""
    features = dict.fromkeys(snapshot.cases.names)
    features |= {name: cell for name, cell in decision.case.items() if name in snapshot.cases.allowed}
    id = _row_id(decision) if snapshot.manifest.id_column else None
    stored = {each.name for each in snapshot.manifest.audit if each.stored}
    groups = {
        name: each for name, each in (decision.groups | outcome.get("groups", {})).items() if name in stored
    }
    return {"id": id, "features": features, "label": outcome["label"], "audit": groups}


def _learned_row(snapshot: Snapshot, decision: Decision) -> Row | None:
    """The row that was learnt from a decision, if it still holds that case."""
    outcome = decision.outcome or {}
    if "rows_before" not in outcome:
        return None
    record = _as_record(snapshot, decision, outcome)
    try:
        values = snapshot.cases.one(record["features"])[0, : len(snapshot.cases.names)]
    except InputError:
        return None
    if snapshot.manifest.id_column:
        positions = snapshot.rows.find_all([record["id"]])
    elif "row" in outcome:
        positions = snapshot.rows.find_all([outcome["row"]])
    else:  # the last attempt was cut short
        positions = snapshot.rows.positions()
        positions = positions[snapshot.row_numbers[positions] > outcome["rows_before"]]
    stored = snapshot.values[positions := positions[positions >= 0], : len(values)]
    same = positions[((stored == values) | (np.isnan(stored) & np.isnan(values))).all(axis=1)]
    return snapshot.rows.get(same[:1])[0] if len(same) else None

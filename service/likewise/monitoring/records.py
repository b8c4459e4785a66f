"""Logged decisions as users read them: in a list, one by one, and as notices."""

import math
import re
from typing import Any

import numpy as np

from likewise.answering import Answerer, Cases
from likewise.errors import InputError
from likewise.explain.notice import notice_html, notice_text
from likewise.explain.schema import TIME_FORMAT
from likewise.monitoring.deleted_version import stand_in
from likewise.monitoring.entries import NEIGHBOR, neighbors_of
from likewise.predict.manifest import Manifest
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.storage import folder
from likewise.storage.decision_log import DecisionLog
from likewise.storage.decisions import Decision
from likewise.storage.row_digests import row_at
from likewise.storage.row_log import RowLog

_LISTED = ("prediction", "probabilities", "interval", "model")
_EXPLAINED = ("summary", "reasons", "reasons_note", "changes", "changes_note", "plausible", "fixed")
_CURSOR = re.compile(r"[0-9]{1,18}")


def list_decisions(log: DecisionLog, limit: int, after: str | None, **filters: Any) -> dict[str, Any]:
    """`filters` are those of `DecisionLog.page`."""
    if after and not _CURSOR.fullmatch(after):
        raise InputError("after must be the `next` of an earlier page.", "after")
    found = log.page(limit + 1, before=int(after) if after else None, **filters)
    cursor = str(found[limit - 1].number) if len(found) > limit else None
    return {"decisions": list(map(in_brief, found[:limit])), "next": cursor}


def in_brief(decision: Decision) -> dict[str, Any]:
    answer, outcome = decision.answer, decision.outcome
    return {
        "decision": decision.name,
        "id": decision.id,
        "time": decision.time.strftime(TIME_FORMAT),
        **{name: answer[name] for name in _LISTED if name in answer},
        "review": answer.get("review", False),
        "outcome": outcome
        and {"label": outcome["label"], "time": outcome["time"], "learned": "row" in outcome},
    }


def full_record(log: DecisionLog, name: str, rows: RowLog, live: Snapshot) -> dict[str, Any]:
    """A neighbour's id is looked up now, so it is None once that row, or its version, is gone."""
    decision = log.get(name)
    snapshot = live if decision.layout.version == live.manifest.version else _open(decision, rows)
    neighbors = []
    for number, distance, weight in np.frombuffer(decision.neighbors, NEIGHBOR).tolist():
        row = snapshot and row_at(snapshot, number)
        neighbors.append({"row": number, "id": row and row.id, "distance": distance, "weight": weight})
    case = {"features": decision.features, "where": decision.where, "k": decision.k, "neighbors": neighbors}
    return in_brief(decision) | decision.answer | case | dict((log.explanation(name) or {}).get("fields", {}))


def keep_notice(log: DecisionLog, explanation: dict[str, Any], manifest: Manifest) -> dict[str, Any]:
    """Store a person's explanation with its finished notice, and give `html` and `text` as stored."""
    fields = {name: explanation[name] for name in _EXPLAINED if name in explanation}
    notices = {"html": notice_html(explanation, manifest), "text": notice_text(explanation, manifest)}
    return log.keep_explanation(explanation["decision"], {"fields": fields, **notices})


def notice_of(log: DecisionLog, name: str, rows: RowLog, live: Answerer) -> dict[str, Any]:
    """`html` and `text` as issued. The first request issues those of a decision that was only predicted."""
    decision = log.get(name)
    if issued := log.explanation(name):
        return issued
    identity, now = decision.answer["model"], live.snapshot
    if (identity["version"], identity["revision"]) == (now.manifest.version, now.revision):
        then: Answerer | None = live
    else:
        snapshot = _open(decision, rows, until=identity["revision"])
        then = Answerer(snapshot) if snapshot else None
    explanation = (then and _explained_again(decision, then)) or _without_reasons(decision)
    explanation |= {"decision": name, "time": decision.time.strftime(TIME_FORMAT), "model": identity}
    explanation |= {} if decision.id is None else {"id": decision.id}
    manifest = then.snapshot.manifest if then else stand_in(decision, now.manifest)
    return keep_notice(log, explanation, manifest)


def _open(decision: Decision, rows: RowLog, until: int | None = None) -> Snapshot | None:
    """The decision's version, less every erased row. None if it was deleted."""
    version = decision.layout.version
    for path in (rows.root / version, rows.root):
        if (path / folder.MANIFEST).exists() and folder.read_manifest(path).version == version:
            try:
                return rows.catch_up(Snapshot(*folder.open_version(path)), until)
            except InputError:  # all of its rows were erased
                return None
    return None


def _explained_again(decision: Decision, answerer: Answerer) -> dict[str, Any] | None:
    """None unless the same rows, with the same weights, give the same answer."""
    snapshot, features = answerer.snapshot, decision.case
    try:
        values, selection = (
            snapshot.cases.one(features),
            Selection.of(snapshot.manifest, decision.where, decision.k),
        )
        own = next(answerer.select(Cases(values, given=[features]), selection))[0] if selection else answerer
        if not _is_same(decision, own, own.snapshot.decide(values, threads=1)):
            return None
        return answerer.explain(values, features, selection)
    except InputError:  # no row meets its filter any more
        return None


def _is_same(decision: Decision, answerer: Answerer, again: Decisions) -> bool:
    old, new = (
        np.frombuffer(each, NEIGHBOR)
        for each in (decision.neighbors, *neighbors_of(answerer.snapshot, again))
    )
    if not (np.array_equal(old["row"], new["row"]) and np.allclose(old["weight"], new["weight"])):
        return False
    given, classes = decision.answer["prediction"], answerer.snapshot.manifest.target.classes
    if classes:
        return bool(classes[int(again.vote.outcomes[0])] == given)
    exact_or_rounded = again, answerer.explainer.rounded(again)  # the restricted key gets the second
    return any(math.isclose(each.vote.outcomes[0], given, rel_tol=1e-9) for each in exact_or_rounded)


def _without_reasons(decision: Decision) -> dict[str, Any]:
    answer = {name: each for name, each in decision.answer.items() if name != "neighbors"}
    return {"review": False, **answer, "features": decision.features, "audience": "person"}

"""From decided cases to the entries of the decision log."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from likewise.columns.grouping import Grouping, groups_of_case
from likewise.errors import InputError
from likewise.predict.case_ids import Id
from likewise.predict.manifest import Manifest
from likewise.predict.selection import Selection
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.results import Answer
from likewise.storage.decisions import Entry, Layout, encode, id_hash

# Not even a row's id is stored, since that can name a person and must go when the row is erased.
NEIGHBOR = np.dtype([("row", "<u4"), ("distance", "<f8"), ("weight", "<f8")])


def audited(manifest: Manifest) -> list[Grouping]:
    """The --audit columns of which the log keeps the group, and not the cell."""
    cells = {*(column.name for column in manifest.columns), *manifest.shown}
    return [each for each in manifest.audit if each.stored and each.name not in cells]


class RequestWriter:
    """What the log keeps of a request. Columns that the model left out are not kept."""

    def __init__(self, manifest: Manifest) -> None:
        self.layout, self._audited = Layout.of(manifest), audited(manifest)
        self._cells = self.layout.inputs + self.layout.shown
        self.columns = self._cells + [each.name for each in self._audited]

    def write(self, id: Id, case: Mapping[str, Any], selection: Selection | None = None) -> bytes:
        """`case` is as sent, under the model's names for its columns."""
        groups = groups_of_case(self._audited, case) if self._audited else {}
        where, k = (selection.where, selection.k) if selection else (None, None)
        try:
            return encode((id, list(map(case.get, self._cells)), groups, where, k))
        except (UnicodeError, RecursionError):
            raise InputError("A cell has half a character, or is nested too deeply, to be stored.") from None


def neighbors_of(snapshot: Snapshot, decisions: Decisions) -> list[bytes]:
    """The rows that voted on each case, as an answer lists them."""
    packed = _packed(snapshot, decisions)
    each: list[bytes] = packed.view(f"V{packed.shape[1] * NEIGHBOR.itemsize}").ravel().tolist()
    if snapshot.manifest.settings.all_matches:
        for at in decisions.vote.matches.nonzero()[0].tolist():
            each[at] = _packed(
                snapshot, snapshot.with_all_matches(decisions.part(slice(at, at + 1)))
            ).tobytes()
    return each


def entries_of(
    layout: Layout, ids: Sequence[Id], requests: Sequence[bytes], answers: list[bytes], neighbors: list[bytes]
) -> list[Entry]:
    return [
        Entry(
            layout,
            int(b',"review":true' in answer),
            None if id is None else id_hash(id),
            request,
            answer,
            own,
        )
        for id, request, answer, own in zip(ids, requests, answers, neighbors, strict=True)
    ]


def entry_of_explanation(
    layout: Layout, id: Id, request: bytes, explanation: dict[str, Any], decided: tuple[Snapshot, Decisions]
) -> Entry:
    """Of the decision alone. Its reasons and notice follow, once it has a name for the notice to show."""
    answer = {name: each for name, each in explanation.items() if name in Answer.__annotations__}
    text = orjson.dumps(answer | {"neighbors": []})
    return entries_of(layout, [id], [request], [text], [_packed(*decided).tobytes()])[0]


def _packed(snapshot: Snapshot, decisions: Decisions) -> NDArray[Any]:
    weights = decisions.vote.weights
    packed, voting = np.empty(weights.shape, NEIGHBOR), np.s_[:, : weights.shape[1]]
    packed["row"] = snapshot.row_numbers[decisions.positions[voting]]
    packed["distance"], packed["weight"] = decisions.distances[voting], weights
    return packed

"""Logged decisions as arrays, in the terms of the version that is in service today."""

import math
from array import array
from collections.abc import Iterable

import numpy as np

from likewise.columns.grouping import groups_of_case
from likewise.columns.spelling import text_of
from likewise.fairness import Answered
from likewise.native.arrays import Bools
from likewise.predict.manifest import Manifest
from likewise.storage.decisions import Decision, id_hash


class Sample:
    """An id counts once, by the first of its decisions that is given.

    Decisions on another target, or with a class that today's version lacks, are left out.
    """

    def __init__(self, manifest: Manifest, decisions: Iterable[Decision]) -> None:
        self._manifest = manifest
        self._classes = {text_of(label): float(at) for at, label in enumerate(manifest.target.classes)}
        figures, numbers, seen = array("d"), array("q"), set[bytes]()
        codes = {each.name: bytearray() for each in manifest.audit}
        versions, names = array("q"), dict[str, int]()
        for decision in decisions:
            key = None if decision.id is None else id_hash(decision.id)
            if key in seen or not (own := self._figures(decision)):
                continue
            seen.update([key] if key else [])
            figures.extend(own)
            numbers.append(decision.number)
            versions.append(names.setdefault(decision.layout.version, len(names)))
            if codes:
                groups = groups_of_case(manifest.audit, decision.case) | decision.groups
                groups |= (decision.outcome or {}).get("groups", {})
                for each in manifest.audit:
                    codes[each.name] += each.codes_of([groups.get(each.name)]).tobytes()
        self._table = np.array(figures).reshape(-1, 2 + (len(self._classes) or 2))
        self.months = np.array(numbers, "datetime64[us]").astype("datetime64[M]")
        self.versions, self.version_codes = np.array(versions), names
        self.groups = {name: np.array(own, np.uint8) for name, own in codes.items()}

    def __len__(self) -> int:
        return len(self._table)

    def answered(self, chosen: Bools | slice = slice(None)) -> Answered:
        table = self._table[chosen]
        truth, predictions, rest = table[:, 0].copy(), table[:, 1].copy(), table[:, 2:].copy()
        if self._classes:
            return Answered(truth, predictions, probabilities=rest)
        return Answered(truth, predictions, intervals=None if np.isnan(rest).any() else rest)

    def _figures(self, decision: Decision) -> list[float] | None:
        """The truth, the prediction, and the probabilities or the interval."""
        answer, classes = decision.answer, self._classes
        label = decision.outcome["label"] if decision.outcome else math.nan
        if decision.layout.target != self._manifest.target.name or ("votes" in answer) != bool(classes):
            return None
        if not classes:
            figures = [label, answer["prediction"], *answer.get("interval", [math.nan] * 2)]
            return None if isinstance(label, str) else figures
        truth = classes.get(text_of(label)) if decision.outcome else math.nan
        prediction, chances = (
            classes.get(text_of(answer["prediction"])),
            answer.get("probabilities", answer["votes"]),
        )
        if truth is None or prediction is None:
            return None
        return [truth, prediction, *(chances.get(name, 0.0) for name in classes)]

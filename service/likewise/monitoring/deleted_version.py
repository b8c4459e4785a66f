"""The wording of a notice whose version was deleted before the notice was first asked for."""

from typing import Any

from likewise.columns.base import Column
from likewise.columns.target import Target
from likewise.columns.text import Text
from likewise.errors import InputError
from likewise.explain.display_names import DisplayName, stored_labels, with_labels
from likewise.predict.manifest import Manifest
from likewise.predict.policy import Policy
from likewise.storage.decisions import Decision


def stand_in(decision: Decision, today: Manifest) -> Manifest:
    """The decision's own inputs and target, in today's words where those fit."""
    labels = stored_labels(today)
    known = {column.name: (column, words) for column, words in zip(today.columns, labels.names, strict=True)}
    columns, names = zip(
        *(
            known[name]
            if name in known and _reads(known[name][0], cell)
            else (Text(name=name), DisplayName(name=name))  # which shows any cell as it was sent
            for name, cell in decision.features.items()
        ),
        strict=True,
    )
    changes: dict[str, Any] = {"columns": list(columns), "places": []}
    labels = labels.model_copy(update={"names": list(names)})
    name, classes = decision.layout.target, [decision.answer["prediction"]] * ("votes" in decision.answer)
    if name != today.target.name or bool(classes) != bool(today.target.classes):
        target = Target(name=name, task="classification" if classes else "regression", classes=classes)
        changes |= {"target": target, "policy": Policy()}
        labels = labels.model_copy(update={"target": DisplayName(name=name)})
    return today.model_copy(update=changes | {"statistics": with_labels({}, labels)})


def _reads(column: Column, cell: Any) -> bool:
    try:
        column.parser()(cell)
    except InputError:
        return False
    return True

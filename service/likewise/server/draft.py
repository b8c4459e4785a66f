"""Cases that are decided, but whose answers wait for the decision log."""

from collections.abc import Sequence
from functools import partial

from likewise.answering import Cases
from likewise.monitoring.entries import Id, entries_of, neighbors_of
from likewise.server.references import NEWLINE, with_references
from likewise.server.version import Version, View, write_runs


class Draft:
    """It holds the figures and not yet the text, so a whole batch can be stored before any of it is sent."""

    def __init__(
        self, version: Version, cases: Cases, view: View, ids: Sequence[Id], requests: Sequence[bytes] = ()
    ) -> None:
        """`requests` are those of `Version.request`, if they are made already."""
        requests = requests or [
            version.request(*each, view.selection) for each in zip(ids, cases.given, strict=True)
        ]
        version = version.pinned() if view.selection else version
        runs = version.decide(cases, view)
        answers = write_runs(runs, 0, NEWLINE).split(b"\n")[:-1]
        neighbors = [each for own, decisions in runs for each in neighbors_of(own.snapshot, decisions)]
        self.entries, self._ids = entries_of(version.layout, ids, requests, answers, neighbors), ids
        # A filter's runs each hold a mask over all rows. Those are let go, and the cases decided again.
        self.runs = [] if view.selection else runs
        self._text = (
            partial(version.answer, cases, view._replace(dry_run=True), end=NEWLINE)
            if view.selection
            else partial(write_runs, runs, view.neighbors, NEWLINE)
        )

    def answers(self, names: Sequence[str]) -> list[bytes]:
        return with_references(self._text(), self._ids, names)

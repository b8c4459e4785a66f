"""Cases that are decided, but whose answers are yet to be written."""

from collections.abc import Sequence

from likewise.monitoring.entries import entries_of, neighbors_of
from likewise.predict.case_ids import NEWLINE, Id, with_references
from likewise.server.version import Requests, Runs, View, write_runs


class Draft:
    """It holds figures and no text, so a whole batch can be checked and stored before any of it is sent."""

    def __init__(self, runs: Runs, view: View, ids: Sequence[Id], requests: Requests | None) -> None:
        """With `requests`, it also makes the `entries` for the decision log."""
        self._ids, self.entries = ids, []
        self._texts = [own.writer.deferred(decisions, view.neighbors) for own, decisions in runs]
        if requests:
            answers = write_runs(runs, 0, NEWLINE).split(b"\n")[:-1]
            neighbors = [each for own, decisions in runs for each in neighbors_of(own.snapshot, decisions)]
            self.entries = entries_of(requests[0], ids, requests[1], answers, neighbors)

    def answers(self, names: Sequence[str]) -> list[bytes]:
        return with_references(b"".join([text(NEWLINE) for text in self._texts]), self._ids, names)

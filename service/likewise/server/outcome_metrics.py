"""The real scores as metrics. Every worker reads the same from the database, so none are added up."""

import threading
import time
from itertools import islice

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from likewise.errors import LikewiseError
from likewise.monitoring.sample import Sample
from likewise.monitoring.scores import FEWEST, breakdown, expected_scores, has_fallen, headline_measure
from likewise.predict.manifest import Manifest
from likewise.storage.decision_log import DecisionLog

_LATEST = 10_000  # outcomes that a scrape reads, however long the log
_REST = 50  # times as long as the last reading took, during which it is given again
_FIGURES = {
    "outcomes": ("outcome_sample", "Outcomes that the real scores rest on."),
    "score": ("outcome_score", "The real score, in the measure of likewise_expected_score."),
    "error": ("outcome_score_error", "The standard error of the real score."),
    "cost": ("outcome_cost", "The real mean cost of a decision."),
    "calibration": ("outcome_calibration", "The gap between the chances given and what happened."),
}


class OutcomeMetrics:
    def __init__(self, log: DecisionLog) -> None:
        self._log, self._reading = log, threading.Lock()
        self._page, self._due = b"", 0.0

    def page(self, manifest: Manifest) -> bytes:
        """On a thread. While the database is away, the last reading stands."""
        if time.monotonic() > self._due and self._reading.acquire(blocking=False):
            started = time.thread_time()
            try:
                sample = Sample(manifest, islice(self._log.all(has_outcome=True), _LATEST))
                self._page = _page(manifest, sample)
                self._due = time.monotonic() + _REST * (time.thread_time() - started)
            except LikewiseError:
                self._due = time.monotonic() + 60  # or each scrape would wait for it
            finally:
                self._reading.release()
        return self._page


def _page(manifest: Manifest, sample: Sample) -> bytes:
    registry = CollectorRegistry()

    def gauge(name: str, text: str, *labels: str) -> Gauge:
        return Gauge(name, text, labels, namespace="likewise", registry=registry)

    fallen = gauge("score_fallen", "1 while the latest outcomes are clearly worse than the held-out rows.")
    fallen.set(has_fallen(manifest, sample))
    expected = expected_scores(manifest)
    if expected["score"] is not None:
        score = gauge("expected_score", "The score on the held-out rows.", "measure")
        score.labels(headline_measure(manifest)).set(expected["score"])
    if expected["cost"] is not None:
        gauge("expected_cost", "The mean cost of a decision on the held-out rows.").set(expected["cost"])
    gauges = {key: gauge(*about, "by", "part") for key, about in _FIGURES.items()}
    for by, part, scores in breakdown(manifest, sample):
        # The restricted key reads metrics, and the score of a few would give their outcomes away.
        for key in gauges if scores["outcomes"] >= FEWEST else ["outcomes"] * (by == "all"):
            if scores[key] is not None:
                gauges[key].labels(by, part).set(scores[key])
    return generate_latest(registry)

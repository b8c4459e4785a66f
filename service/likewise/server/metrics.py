"""Prometheus metrics. With several workers, prometheus-client adds up their files."""

import os
from bisect import bisect_left, bisect_right
from functools import cache, partial
from pathlib import Path

import numpy as np
from numba import int64
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from likewise.columns.spelling import text_of
from likewise.native.arrays import Bools, Bytes, Floats, Ints
from likewise.native.jit import kernel, reads
from likewise.predict.snapshot import Decisions, Snapshot
from likewise.predict.warnings import MISSING, UNSEEN

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        counter = partial(Counter, namespace="likewise", registry=self._registry)
        self.predictions = counter(
            "predictions", "Cases answered, by class (empty for regression).", ["class"]
        )
        self.ties = counter("ties", "Cases whose vote was tied.")
        self.unusual = counter("unusual", "Cases far from all training rows.")
        self.filled = counter("filled_values", "Missing values that were filled in.", ["column"])
        self.unseen = counter("unseen_values", "Categories never seen in training.", ["column"])
        self.swaps = counter("model_swaps", "New versions put in service, counted by each worker.")
        self.failures = counter(
            "model_load_failures", "Versions that failed to load, counted by each worker."
        )
        requests = counter("requests", "Requests answered.", ["route", "status"])
        latency = Histogram(
            "likewise_request_duration_seconds",
            "Time from a request's headers to the end of its answer.",
            ["route"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._request_series = cache(
            lambda route, status: (requests.labels(route, status), latency.labels(route))
        )
        self.in_service = Gauge(
            "likewise_model_info",
            "1 for a version in service, 0 for one that was.",
            ["name", "version"],
            multiprocess_mode="livemax",
            registry=self._registry,
        )
        gauge = partial(Gauge, namespace="likewise", multiprocess_mode="livemax", registry=self._registry)
        self._revision = gauge("revision", "The revision of the rows in service.")
        self._rows = gauge("rows", "Rows in service.")
        self._changed = gauge("rows_changed", "Rows added, corrected or erased since the version was made.")
        self._retrain_due = gauge(
            "retrain_due", "1 once so many rows have changed that it is time to retrain."
        )
        self._stale = gauge("rows_stale", "1 while row changes cannot be read from the database.")

    def count_requests(self, route: str, status: int, durations: list[float]) -> None:
        """As `observe` for each of the durations, which would cost a fifth of a quick request."""
        requests, latency = self._request_series(route, status)
        requests.inc(len(durations))
        latency._sum.inc(sum(durations))
        durations, start = sorted(durations), 0
        while start < len(durations):
            bucket = bisect_left(_BUCKETS, durations[start])
            stop = bisect_right(durations, latency._upper_bounds[bucket])
            latency._buckets[bucket].inc(stop - start)
            start = stop

    def show_rows(self, snapshot: Snapshot, *, stale: bool) -> None:
        self._revision.set(snapshot.revision)
        self._rows.set(snapshot.rows.count)
        self._changed.set(snapshot.rows.changed)
        self._retrain_due.set(snapshot.rows.retrain_due)
        self._stale.set(stale)

    def page(self) -> bytes:
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        _forget_dead_workers(Path(os.environ[SHARED_FOLDER]))
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)


class CaseCounter:
    """Counts one version's answers. Its series start at zero, so that a first rise shows as one."""

    def __init__(self, metrics: Metrics, snapshot: Snapshot) -> None:
        manifest = snapshot.manifest
        self._counters = [metrics.ties, metrics.unusual]
        for column in manifest.columns:
            unseen = metrics.unseen.labels(column.name) if not column.ordered else metrics.unseen
            self._counters += [metrics.filled.labels(column.name), unseen]
        self._counters += [
            metrics.predictions.labels(text_of(label)) for label in manifest.target.classes or [""]
        ]

    def count(self, decisions: Decisions) -> None:
        vote = decisions.vote
        found = _tally(decisions.flags, vote.outcomes, vote.shares.shape[1], vote.ties, decisions.unusual)
        for position, amount in found.tolist():
            self._counters[position].inc(amount)


@kernel(reads("uint8", 2), reads("float64"), int64, reads("boolean"), reads("boolean"))
def _tally(flags: Bytes, outcomes: Floats, classes: int, ties: Bools, unusual: Bools) -> Ints:
    """(position, amount) for each of CaseCounter's counters that has something to add."""
    first_class = 2 + 2 * flags.shape[1]
    counts = np.zeros((first_class + max(1, classes), 2), np.int64)
    for case in range(len(flags)):
        counts[0, 1] += ties[case]
        counts[1, 1] += unusual[case]
        counts[first_class + (int(outcomes[case]) if classes else 0), 1] += 1
        for column in range(flags.shape[1]):
            counts[2 + 2 * column, 1] += flags[case, column] == MISSING
            counts[3 + 2 * column, 1] += flags[case, column] == UNSEEN
    kept = 0
    for position in range(len(counts)):
        if counts[position, 1]:
            counts[kept, 0], counts[kept, 1] = position, counts[position, 1]
            kept += 1
    return counts[:kept]


def _forget_dead_workers(folder: Path) -> None:
    for path in folder.glob("gauge_live*.db") if os.name == "posix" else []:
        worker = int(path.stem.rpartition("_")[2])
        try:
            os.kill(worker, 0)  # signal 0 only asks whether the process exists
        except ProcessLookupError:
            path.unlink(missing_ok=True)

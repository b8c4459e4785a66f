"""Exact search over points that come and go, without building the whole index again.

New points get a small index of their own, and removed ones are masked. Small indexes are merged as
they catch up with the one before, as in a log-structured merge tree.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import kernel, reads, writes
from likewise.search.index import Index, Transform
from likewise.search.metric import Metric

_RATIO = 6  # each segment is at least this many times as large as the next
_SMALLEST = 64  # points in any segment but the last
_RARE, _FEW = (
    150,
    256,
)  # one point in so many, or so few, are scored one by one more quickly than under a mask
_OWN_SHARE, _OWN_MOST = (
    8,
    1 << 17,
)  # a subset's own index is worth its memory and a request's wait up to these
_SECONDS_TO_INDEX = 3e-8  # one coordinate, roughly
_PROBE = 16  # queries of a batch that show what the rest would cost


@dataclass(frozen=True)
class Segment:
    index: Index
    keys: Ints  # of its points, rising
    positions: Ints  # of its points, among those of all segments
    whole: bool = False  # whether those are 0, 1, 2 and so on

    @property
    def mask(self) -> Bools:
        return self.index.mask if len(self.index.mask) else np.ones(len(self.keys), np.bool_)

    @cached_property
    def _by_position(self) -> tuple[int, Ints]:
        """The lowest position, and the place of each from there on, or -1."""
        first = int(self.positions.min())
        places = np.full(self.positions.max() + 1 - first, -1)
        places[self.positions - first] = np.arange(len(self.positions))
        return first, places

    def masked(self, mask: Bools) -> "Segment":
        return replace(self, index=Index(self.index.arrays, self.index.metric, mask))

    def listed(self, places: Words) -> "Segment":
        """Good for queries only."""
        return replace(self, index=Index(self.index.arrays, self.index.metric, listed=places))

    def places_of(self, positions: Ints) -> Ints:
        """Of those that are in this segment and not masked."""
        if self.whole:
            places = (
                positions
                if positions.max(initial=0) < len(self.keys)
                else positions.compress(positions < len(self.keys))
            )
        else:
            first, by_position = self._by_position
            places = by_position[
                positions.compress((positions >= first) & (positions < first + len(by_position))) - first
            ]
            places = places.compress(places >= 0)
        return places.compress(self.index.mask[places]) if len(self.index.mask) else places

    def locate(self, keys: Ints) -> Ints:
        """Each key's place in this segment; -1 if it is absent or masked."""
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        present = self.keys[places] == keys
        return np.where(present & self.index.mask[places] if len(self.index.mask) else present, places, -1)


class SegmentedIndex:
    """Never changed once made. Equal distances go to the lower key; `keys` has one for each position."""

    def __init__(self, segments: Sequence[Segment], keys: Ints) -> None:
        self._segments = self._searched = [segment for segment in segments if segment.index.count]
        self._keys = keys
        self.count = sum(segment.index.count for segment in self._segments)
        self.may_have_copies = len(self._segments) > 1 or any(
            len(segment.index.arrays["next_copy"]) for segment in self._segments
        )

    @classmethod
    def of(cls, index: Index, keys: Ints | None = None) -> "SegmentedIndex":
        positions = np.arange(index.count)
        keys = positions if keys is None else keys
        return cls([Segment(index, keys, positions, whole=True)], keys)

    def query(
        self, queries: Floats, k: int, *, threads: int | None = None, transform: Transform | None = None
    ) -> tuple[Floats, Ints]:
        """As `Index.query`."""
        first, *others = self._searched
        if not others:
            distances, places = first.index.query(queries, k, threads=threads, transform=transform)
            return distances, first.positions[places]
        points = transform(queries) if transform else queries
        distances, places = first.index.query(points, min(k, first.index.count), threads=threads)
        positions = first.positions[places]
        if lacking := k - places.shape[1]:
            distances = np.pad(distances, ((0, 0), (0, lacking)), constant_values=np.inf)
            positions = np.pad(positions, ((0, 0), (0, lacking)), constant_values=-1)
        for segment in others:
            index = segment.index
            found = index.query(points, min(k, index.count), threads=threads, limits=distances[:, -1].copy())
            _merge(distances, positions, *found, segment.positions, self._keys)
        return distances, positions

    def find(self, keys: Ints) -> Ints:
        """Each key's position, or -1."""
        found = np.full(len(keys), -1)
        for segment in self._segments:
            places = segment.locate(keys)
            found = np.where(places >= 0, segment.positions[places], found)
        return found

    def points(self, positions: Ints) -> Floats:
        """NaN for a point that is removed or masked."""
        points = np.full((len(positions), self._segments[0].index.arrays["points"].shape[1]), np.nan)
        for segment in self._segments:
            places = segment.locate(self._keys[positions])
            points[places >= 0] = segment.index.arrays["points"][places[places >= 0]]
        return points

    def positions(self) -> Ints:
        """Of all points, by rising key."""
        parts = [each.positions[each.mask] for each in self._segments]
        found = np.concatenate(parts)
        return found[np.argsort(self._keys[found], kind="stable")] if len(parts) > 1 else found

    def copies(self, points: Floats) -> tuple[Ints, Ints]:
        """The positions of all that equal each of `points`, and where each one's start among them."""
        parts = []
        for segment in self._segments:
            index = segment.index
            distances, firsts = index.query(points, 1, threads=1)
            chains = _chains(
                np.where(distances == 0, firsts, -1)[:, 0], index.arrays["next_copy"], index.mask
            )
            parts.append((chains[0], segment.positions[chains[1]]))
        owners, members = map(np.concatenate, zip(*parts, strict=True))
        if len(parts) > 1:
            order = np.lexsort((self._keys[members], owners))
            owners, members = owners[order], members[order]
        return members, owners.searchsorted(np.arange(len(points) + 1))

    def changed(self, removed: Ints, points: Floats, keys: Ints) -> "SegmentedIndex":
        """Without the `removed` keys, and with `points`, whose keys end `keys`."""
        segments = []
        for segment in self._segments:
            if len(places := (places := segment.locate(removed))[places >= 0]):
                mask = segment.mask.copy()
                mask[places] = False
                segments.append(segment.masked(mask))
            else:
                segments.append(segment)
        parts, count = [(points, np.arange(len(keys) - len(points), len(keys)))], len(points)
        while count and segments and segments[-1].index.count < max(_RATIO * count, _SMALLEST):
            count += segments[-1].index.count
            parts.append(_part(last := segments.pop(), np.flatnonzero(last.mask)))
        metric = self._segments[0].index.metric
        return SegmentedIndex([*segments, _built(parts, keys, metric)] if count else segments, keys)

    def restricted(self, positions: Ints) -> "SegmentedIndex":
        """With just these `positions`, which all differ."""
        return _Subset(self, positions)


class _Subset(SegmentedIndex):
    """Costs little to make, since many are asked only once. One asked often gets its own index."""

    def __init__(self, whole: SegmentedIndex, positions: Ints) -> None:
        self._keys, self.may_have_copies = whole._keys, whole.may_have_copies
        parts = ((segment, segment.places_of(positions)) for segment in whole._segments)
        self._parts = [(segment, places.astype(np.int32)) for segment, places in parts if len(places)]
        self.count = sum(len(places) for _, places in self._parts)
        rare = self.count <= max(whole.count // _RARE, _FEW)
        self._searched = (
            [segment.listed(places) for segment, places in self._parts] if rare else self._segments
        )
        # How long its queries may still take before an index of its own would have been cheaper.
        self._patience = math.inf
        if 0 < self.count <= min(whole.count // _OWN_SHARE, _OWN_MOST):
            self._patience = _SECONDS_TO_INDEX * (self.count + _FEW) * (4 + self._searched[0].index.width)

    @cached_property
    def _segments(self) -> list[Segment]:  # type: ignore[override]
        masks = [np.zeros(len(segment.keys), np.bool_) for segment, _ in self._parts]
        for mask, (_, places) in zip(masks, self._parts, strict=True):
            mask[places] = True
        return [segment.masked(mask) for mask, (segment, _) in zip(masks, self._parts, strict=True)]

    def query(
        self, queries: Floats, k: int, *, threads: int | None = None, transform: Transform | None = None
    ) -> tuple[Floats, Ints]:
        if self._patience == math.inf:
            return super().query(queries, k, threads=threads, transform=transform)
        probe = queries[:_PROBE] if len(queries) > 4 * _PROBE else queries
        start = time.thread_time()
        found = super().query(probe, k, threads=1, transform=transform)
        self._patience -= (time.thread_time() - start) * len(queries) / max(len(probe), 1)
        if self._patience < 0:
            self._patience = math.inf
            parts = [_part(*each) for each in self._parts]
            self._searched = [_built(parts, self._keys, self._searched[0].index.metric)]
        return found if probe is queries else super().query(queries, k, threads=threads, transform=transform)


def _part(segment: Segment, places: Ints | Words) -> tuple[Floats, Ints]:
    return segment.index.arrays["points"].take(places, axis=0), segment.positions[places]


def _built(parts: list[tuple[Floats, Ints]], keys: Ints, metric: Metric) -> Segment:
    points, positions = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(keys[positions], kind="stable")
    positions = positions[order]
    return Segment(Index.build(points.take(order, axis=0), metric), keys[positions], positions)


@kernel(
    *(writes("float64", 2), writes("int64", 2), reads("float64", 2), reads("int64", 2)),
    *(reads("int64"), reads("int64")),
    _nrt=False,
)
def _merge(distances: Floats, positions: Ints, others: Floats, places: Ints, own: Ints, keys: Ints) -> None:
    """Take into each query's answer the nearer of a segment's rows. -1 is no row."""
    k = distances.shape[1]
    for query in range(len(distances)):
        new = 0
        while new < places.shape[1] and places[query, new] >= 0:
            new += 1
        old = k
        while new:  # from the far end, so that nothing is overwritten before it has moved
            distance, position = others[query, new - 1], own[places[query, new - 1]]
            rival = positions[query, old - 1]
            if old and (rival < 0 or (distance, keys[position]) < (distances[query, old - 1], keys[rival])):
                distance, position, old = distances[query, old - 1], rival, old - 1
            else:
                new -= 1
            if old + new < k:
                distances[query, old + new], positions[query, old + new] = distance, position


@kernel(reads("int64"), reads("int32"), reads("boolean"))
def _chains(firsts: Ints, next_copy: Words, mask: Bools) -> Ints:
    """Two lines: which of `firsts` each unmasked copy follows from, and the copy."""
    found = np.empty((2, 0), np.int64)
    for _ in range(2):  # once to count, once to fill
        count = 0
        for owner, first in enumerate(firsts):
            row = first
            while row >= 0:
                if not len(mask) or mask[row]:
                    if found.size:
                        found[0, count], found[1, count] = owner, row
                    count += 1
                row = next_copy[row] if len(next_copy) else -1
        found = found if found.size else np.empty((2, count), np.int64)
    return found

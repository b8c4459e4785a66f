"""Exact search over points that come and go, without building the whole index again.

New points get a small index of their own, and removed ones are masked. Small indexes are merged as
they catch up with the one before, as in a log-structured merge tree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likewise.native.arrays import Bools, Floats, Ints, Words
from likewise.native.jit import kernel, reads, writes
from likewise.search.index import Index, Transform

_RATIO = 6  # each segment is at least this many times as large as the next
_SMALLEST = 64  # points in any segment but the last
_RARE = 300  # one point in this many is indexed afresh more quickly than it is found under a mask


@dataclass(frozen=True)
class Segment:
    index: Index
    keys: Ints  # of its points, rising
    positions: Ints  # of its points, among those of all segments

    @property
    def mask(self) -> Bools:
        return self.index.mask if len(self.index.mask) else np.ones(len(self.keys), np.bool_)

    def masked(self, mask: Bools) -> "Segment":
        return replace(self, index=Index(self.index.arrays, self.index.metric, mask))

    def locate(self, keys: Ints) -> Ints:
        """Each key's place in this segment; -1 if it is absent or masked."""
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        present = self.keys[places] == keys
        return np.where(present & self.index.mask[places] if len(self.index.mask) else present, places, -1)


class SegmentedIndex:
    """Never changed once made. Equal distances go to the lower key; `keys` has one for each position."""

    def __init__(self, segments: Sequence[Segment], keys: Ints) -> None:
        self._segments = [segment for segment in segments if segment.index.count]
        self._keys = keys
        self.count = sum(segment.index.count for segment in self._segments)
        self.may_have_copies = len(self._segments) > 1 or any(
            len(segment.index.arrays["next_copy"]) for segment in self._segments
        )

    @classmethod
    def of(cls, index: Index, keys: Ints | None = None) -> "SegmentedIndex":
        positions = np.arange(index.count)
        keys = positions if keys is None else keys
        return cls([Segment(index, keys, positions)], keys)

    def query(
        self, queries: Floats, k: int, *, threads: int | None = None, transform: Transform | None = None
    ) -> tuple[Floats, Ints]:
        """As `Index.query`."""
        first, *others = self._segments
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
            parts.append(_unmasked(segments.pop()))
        return SegmentedIndex([*segments, self._built(parts, keys)] if count else segments, keys)

    def restricted(self, mask: Bools) -> "SegmentedIndex":
        """With just the positions in `mask`."""
        segments = [each.masked(each.mask & mask[each.positions]) for each in self._segments]
        if 0 < sum(each.index.count for each in segments) <= self.count // _RARE:
            segments = [self._built(list(map(_unmasked, segments)), self._keys)]
        return SegmentedIndex(segments, self._keys)

    def _built(self, parts: list[tuple[Floats, Ints]], keys: Ints) -> Segment:
        points, positions = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(keys[positions], kind="stable")
        index = Index.build(points[order], self._segments[0].index.metric)
        return Segment(index, keys[positions[order]], positions[order])


def _unmasked(segment: Segment) -> tuple[Floats, Ints]:
    places = np.flatnonzero(segment.mask)
    return segment.index.arrays["points"][places], segment.positions[places]


@kernel(
    *(writes("float64", 2), writes("int64", 2), reads("float64", 2), reads("int64", 2)),
    *(reads("int64"), reads("int64")),
)
def _merge(distances: Floats, positions: Ints, others: Floats, places: Ints, own: Ints, keys: Ints) -> None:
    """Take into each query's answer the nearer of a segment's rows. -1 is no row."""
    k = distances.shape[1]
    old_distances, old_positions = np.empty(k), np.empty(k, np.int64)
    for query in range(len(distances)):
        if places[query, 0] < 0:
            continue
        old = new = 0
        for rank in range(k):
            old_distances[rank], old_positions[rank] = distances[query, rank], positions[query, rank]
            distance, position = old_distances[old], old_positions[old]
            if new < places.shape[1] and places[query, new] >= 0:
                rival = own[places[query, new]]
                if position < 0 or (others[query, new], keys[rival]) < (distance, keys[position]):
                    distance, position, new = others[query, new], rival, new + 1
            distances[query, rank], positions[query, rank] = distance, position
            old = rank + 1 - new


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

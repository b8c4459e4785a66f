"""Reasons for columns that are several floats: a text, a vector or a place."""

import re
import string

import numpy as np

from likewise.columns.place import Place
from likewise.columns.text import Text
from likewise.columns.wide import block_slots
from likewise.explain.column_profiles import FEWEST_ROWS_TOLD
from likewise.native.arrays import Floats, Ints
from likewise.predict.manifest import Manifest
from likewise.predict.snapshot import Snapshot

_MOST_WORDS_TRIED, _MOST_WORDS_NAMED = 60, 3
# Scripts without spaces are tried a few characters at a time.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{1,4}")
_SAMPLE_ROWS = 200


def joint_slots(manifest: Manifest) -> dict[int, list[int]]:
    """For each such column, the floats of a row that change with it. A place goes by its latitude."""
    slots = {at: [at, *range(own.start, own.stop)] for at, own in block_slots(manifest.columns).items()}
    return slots | {place.latitude: [place.latitude, place.longitude] for place in manifest.places}


def explained_names(manifest: Manifest) -> dict[int, str]:
    """The columns that reasons and gaps name, by position."""
    names = {at: column.name for at, column in enumerate(manifest.columns)}
    for place in manifest.places:
        names[place.latitude] = place.name
        del names[place.longitude]
    return names


def telling_words(snapshot: Snapshot, at: int, text: str, voters: Ints) -> list[str]:
    """The words without which the text would lie farthest from the `voters`, and nearer to other rows."""
    column, slots = snapshot.manifest.columns[at], block_slots(snapshot.manifest.columns)[at]
    if not isinstance(column, Text):
        return []
    pieces = (
        _UNSPACED.findall(word) or [word.strip(string.punctuation + "“”„«»¿¡…")] for word in text.split()
    )
    words = list({word.lower(): word for own in pieces for word in own if word}.values())
    words = sorted(words, key=len, reverse=True)[:_MOST_WORDS_TRIED]
    bounds = ("{}" if _UNSPACED.match(word) else r"(?<!\w){}(?!\w)" for word in words)
    shortened = [
        re.sub(bound.format(re.escape(word)), " ", text, flags=re.I)
        for word, bound in zip(words, bounds, strict=True)
    ]
    whole, *others = column.encode([text, *shortened])
    everyone = snapshot.values[snapshot.rows.sample(_SAMPLE_ROWS), slots].mean(axis=0)
    direction = snapshot.values[voters, slots].mean(axis=0) - everyone
    effects = {word: float((whole - other) @ direction) for word, other in zip(words, others, strict=True)}
    least = max([0.0, *effects.values()]) / 4
    return [
        word
        for word in sorted(effects, key=effects.__getitem__, reverse=True)[:_MOST_WORDS_NAMED]
        if effects[word] > least
    ]


def kilometres_around(
    snapshot: Snapshot, place: Place, values: Floats, near: Ints
) -> tuple[float, float] | None:
    """How far from the case its `near` rows typically lie, and all rows; None if too few have a place."""
    both = (near, snapshot.rows.sample(_SAMPLE_ROWS))
    gaps = [own[~np.isnan(own)] for own in (place.kilometres(values, snapshot.values[rows]) for rows in both)]
    if min(map(len, gaps)) < FEWEST_ROWS_TOLD:
        return None
    return float(np.median(gaps[0][: max(snapshot.k, FEWEST_ROWS_TOLD)])), float(np.median(gaps[1]))

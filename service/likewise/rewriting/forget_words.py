"""Removing from a text's vocabulary what no stored text uses, which leaves their coordinates as they are."""

import numpy as np

from likewise.columns.text import Text
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.draft import Draft
from likewise.storage.folder import TEXT_PREFIX

_TEXTS_AT_ONCE = 10_000


def forget_words(draft: Draft, kept: Snapshot) -> None:
    rows = kept.rows
    for at, column in enumerate(draft.columns):
        if not isinstance(column, Text):
            continue
        arrays, encoder = {}, column.encoder
        used = np.zeros(len(column.arrays["idf"]), np.bool_)
        for positions in np.array_split(rows.positions(), 1 + rows.count // _TEXTS_AT_ONCE):
            texts = rows.cells(positions, rows.layout.line(column.name))
            used[encoder.tfidf([text or "" for text in texts]).indices] = True
        both = np.split(used, [len(encoder.words)])
        for name, known, stays in zip(("words", "grams"), (encoder.words, encoder.grams), both, strict=True):
            lines = [text for text, wanted in zip(known, stays, strict=True) if wanted]
            stays[0] |= not lines  # no lines read back as one empty line
            arrays[name] = np.frombuffer("\n".join(lines).encode(), np.uint8)
        arrays |= {name: column.arrays[name][used] for name in ("idf", "projection")}
        draft.columns[at] = Text(**column.model_dump(), arrays=arrays)
        draft.arrays |= {f"{TEXT_PREFIX}{at}_{name}": array for name, array in arrays.items()}

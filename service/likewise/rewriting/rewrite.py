"""A version with other rows and the same distance, which keeps nothing of the rows that have gone."""

from typing import BinaryIO

import joblib
import numpy as np

from likewise.interop.rebuild_pipeline import rebuild_pipeline
from likewise.native.arrays import Floats
from likewise.predict.snapshot import Snapshot
from likewise.rewriting.draft import Draft
from likewise.rewriting.forget_categories import forget_categories, unused_categories
from likewise.rewriting.forget_groups import forget_groups
from likewise.rewriting.forget_numbers import forget_numbers
from likewise.rewriting.forget_words import forget_words
from likewise.storage.folder import PIPELINE
from likewise.storage.publish import Attachments
from likewise.training.evaluation.saved_answers import HELD_OUT
from likewise.training.evaluation.saved_split import SPLIT


def rewritten(version: Snapshot, kept: Snapshot, *others: Floats) -> Snapshot:
    """`kept` is `version`, revised and compacted. The values of `others` keep their categories too."""
    draft = Draft(kept)
    forget_categories(draft, unused_categories(version, kept.values, *others))
    forget_numbers(draft, version)
    forget_words(draft, kept)
    forget_groups(draft, kept)
    for name in {SPLIT, HELD_OUT} & version.arrays.keys():  # each line begins with a row's number
        lines = version.arrays[name]
        draft.arrays[name] = lines[np.isin(lines[:, 0], kept.row_numbers)]
    return draft.snapshot()


def new_pipeline(snapshot: Snapshot) -> Attachments:
    """The old one is never opened, since unpickling runs code."""

    def write(file: BinaryIO) -> None:
        joblib.dump(rebuild_pipeline(snapshot), file)

    return {PIPELINE: write}

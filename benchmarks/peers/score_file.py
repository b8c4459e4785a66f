"""pandas and scikit-learn writing the CSV file that `likewise predict` writes.

    python -m peers.score_file MODEL INPUT OUTPUT [--one-search]

It reads in chunks, so its memory is bounded too.
"""

import sys

import numpy as np
import pandas as pd

from peers.answers import Answerer

if __name__ == "__main__":
    model, source, out, *flags = sys.argv[1:]
    answerer = Answerer(model, one_search="--one-search" in flags)
    for number, frame in enumerate(pd.read_csv(source, chunksize=100_000)):
        decided = answerer.decide(frame)
        frame["prediction"] = decided.predictions
        frame[[f"share_{label}" for label in answerer.classes]] = decided.shares
        frame["tie"] = np.isclose(decided.shares, decided.shares.max(axis=1, keepdims=True)).sum(axis=1) > 1
        frame["unusual"] = decided.distances.mean(axis=1) > answerer.unusual_beyond
        frame["neighbor_rows"] = [" ".join(map(str, rows)) for rows in (decided.positions + 1).tolist()]
        frame.to_csv(out, index=False, header=not number, mode="a" if number else "w")

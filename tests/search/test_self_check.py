"""The check of the compiled search against a scan."""

import tracemalloc

import numpy as np
import pytest
from test_index import KINDS, METRICS, normal, scan

import likewise
from likewise.search.index import Index
from likewise.search.self_check import check_index


def missing_every_other_row(index, queries, k, **_):
    """True distances in the right order, so that only a scan shows the fault."""
    distances, positions = scan(index.arrays["points"][::2], queries, k, "euclidean")
    return distances, 2 * positions


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_check_passes_a_sound_search(kind, metric):
    for shape in [(1, 1), (3, 2), (500, 9), (4000, 100)]:
        check_index(Index.build(kind(np.random.default_rng(7), shape), metric), metric)


def test_the_check_finds_missed_rows_in_a_large_table_without_copying_it(monkeypatch):
    points = normal(np.random.default_rng(8), (300_000, 20))
    index = Index.build(points, "euclidean")
    tracemalloc.start()
    check_index(index, "euclidean")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < points.nbytes // 4
    monkeypatch.setattr(Index, "query", missing_every_other_row)
    with pytest.raises(likewise.ModelError, match="wrong neighbours"):
        check_index(index, "euclidean")


def test_a_model_whose_search_is_wrong_does_not_open(customers_model, monkeypatch):
    query = Index.query
    monkeypatch.setattr(Index, "query", lambda index, cases, k, **_: query(index, cases + 0.5, k, threads=1))
    with pytest.raises(likewise.ModelError, match="wrong neighbours"):
        likewise.load(customers_model)

"""The index against a plain float64 scan: the same bits, and the same rows in the same order."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from likewise.search.index import Index

METRICS = ["euclidean", "manhattan", "chebyshev", "hamming"]


def scan(points, queries, k, metric):
    distances = cdist(queries, points, {"manhattan": "cityblock"}.get(metric, metric))
    positions = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, positions, axis=1), positions


def assert_exact(index, points, queries, k, metric, **options):
    distances, positions = index.query(queries, k, **options)
    expected_distances, expected_positions = scan(points, queries, k, metric)
    np.testing.assert_array_equal(positions, expected_positions, strict=True)
    np.testing.assert_array_equal(distances, expected_distances, strict=True)


def normal(rng, shape):
    return rng.normal(size=shape)


def grid(rng, shape):
    return rng.integers(-2, 3, shape) * 0.1


def one_hot(rng, shape):
    points = np.zeros(shape)
    for axes in np.array_split(np.arange(shape[1]), 1 + shape[1] // 8):
        points[np.arange(shape[0]), axes[rng.geometric(0.4, shape[0]) % len(axes)]] = 1
    return points


def duplicates(rng, shape):
    return normal(rng, shape)[rng.geometric(0.05, shape[0]) % shape[0]]


def huge_offset(rng, shape):
    return normal(rng, shape) + 1e15


def tiny_gaps(rng, shape):
    """Clusters whose rows float32 can hardly, or cannot, tell apart."""
    return duplicates(rng, shape) + normal(rng, shape) * 10.0 ** rng.integers(-15, -5)


def shell(rng, shape):
    """Rows at almost one distance from the last few, so rounding decides their order."""
    points = normal(rng, shape)
    points /= np.linalg.norm(points, rng.choice([1, 2]), axis=1, keepdims=True)
    points[-8:] *= 1e-8
    return points


def outliers(rng, shape):
    points = normal(rng, shape)
    far = rng.random(shape) < 0.1 / shape[1]
    points[far] *= 10.0 ** rng.choice([8, 14, 15, 16, 30, 149], far.sum())
    return points


def any_magnitude(rng, shape):
    return normal(rng, shape) * 10.0 ** rng.integers(-320, 149, (shape[0], 1))


def underflowing(rng, shape):
    return normal(rng, shape) * 10.0 ** rng.choice([-130, -161, -162, -320])


def constant_axes(rng, shape):
    return np.where(rng.random(shape[1]) < 0.7, 3.3, normal(rng, shape))


KINDS = [
    normal,
    grid,
    one_hot,
    duplicates,
    huge_offset,
    tiny_gaps,
    shell,
    outliers,
    any_magnitude,
    underflowing,
    constant_axes,
]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_equals_a_plain_scan(kind, metric):
    rng = np.random.default_rng([KINDS.index(kind), METRICS.index(metric)])
    for rows, width in [
        (1, 3),
        (2, 1),
        (64, 2),
        (65, 9),
        (700, 1),
        (1500, 5),
        (5000, 2),
        (3000, 47),
        (300, 600),
    ]:
        drawn = kind(rng, (rows + 30, width))
        points = drawn[:rows]
        far = normal(rng, (4, width)) * [[1e3], [1e9], [1e20], [1e149]]
        queries = np.concatenate([drawn[rows:], points[:6], far])
        index = Index.build(points, metric)
        for k in {1, min(rows, 10), int(rng.integers(1, min(rows, 200) + 1)), rows}:
            assert_exact(index, points, queries, k, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", [normal, grid, one_hot])
def test_batch_size_and_threads_change_nothing(kind, metric):
    points, queries = np.split(kind(np.random.default_rng(1), (6601, 24)), [6000])
    index = Index.build(points, metric)
    expected = scan(points, queries, 7, metric)
    one_by_one = [index.query(query[None], 7) for query in queries]
    answers = [index.query(queries, 7, threads=threads) for threads in (None, 1, 2, 5)]
    for answer in [*answers, tuple(map(np.concatenate, zip(*one_by_one, strict=True)))]:
        np.testing.assert_equal(answer, expected)


def has_sketches(index):
    return len(index.arrays["frame"]) > 2 + index.arrays["points"].shape[1]


def between_steps(rng, shape):
    """Groups of rows that differ by about a step of the sketches' grid."""
    return normal(rng, (shape[0] // 8, shape[1]))[rng.integers(shape[0] // 8, size=shape[0])] + (
        normal(rng, shape) * 0.02
    )


def heavy_tails(rng, shape):
    return normal(rng, shape) * np.where(rng.random(shape) < 0.02, 30, 1)


@pytest.mark.parametrize("metric", METRICS[:2])
@pytest.mark.parametrize("kind", [normal, grid, shell, outliers, between_steps, heavy_tails])
def test_sketches_lose_no_row(kind, metric):
    rng = np.random.default_rng(5)
    for rows, width in [(2500, 13), (9000, 90)]:
        points, queries = np.split(kind(rng, (rows + 40, width)), [rows])
        index = Index.build(points, metric)
        assert has_sketches(index)
        queries = np.concatenate([queries, points[:5], points[:5] * 3])
        for k in (1, 3, 10, 70, 1100):
            assert_exact(index, points, queries, k, metric, threads=1)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_masked_or_listed_rows_are_searched_as_if_alone(kind, metric):
    rng = np.random.default_rng(6)
    for width, share in [(3, 0.3), (16, 0.02), (21, 0.5)]:
        points, queries = np.split(kind(rng, (2020, width)), [2000])
        queries[0] = 1e149
        arrays, mask = Index.build(points, metric).arrays, rng.random(2000) < share
        kept = np.flatnonzero(mask)
        distances, places = scan(points[kept], queries, 12, metric)
        listed = rng.permutation(kept).astype(np.int32)
        for index in Index(arrays, metric, mask), Index(arrays, metric, listed=listed):
            np.testing.assert_equal(index.query(queries, 12), (distances, kept[places]))


def test_queries_of_any_order_or_type_are_read_as_numbers():
    points = grid(np.random.default_rng(7), (100, 4))
    queries = np.asfortranarray(np.arange(12).reshape(3, 4))
    assert_exact(Index.build(points, "euclidean"), points, queries, 5, "euclidean")


def test_several_threads_may_ask_at_once():
    points, queries = np.split(normal(np.random.default_rng(2), (3300, 12)), [3000])
    index = Index.build(points, "euclidean")
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(lambda k: assert_exact(index, points, queries, k, "euclidean", threads=3), range(1, 13))
        )


@pytest.mark.parametrize("kind", [normal, duplicates])
def test_reopens_from_read_only_maps_without_copying(kind, tmp_path):
    points, queries = np.split(kind(np.random.default_rng(3), (100_020, 3)), [100_000])
    built = Index.build(points, "manhattan").arrays
    np.testing.assert_equal(Index.build(points.copy(), "manhattan").arrays, built)
    for name, array in built.items():
        np.save(tmp_path / name, array)
    mapped = {name: np.asarray(np.load(tmp_path / f"{name}.npy", mmap_mode="r")) for name in built}
    tracemalloc.start()
    index = Index(mapped, "manhattan")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(points) // 4
    assert_exact(index, points, queries, 50, "manhattan")


def test_copies_of_a_row_are_indexed_once():
    points = grid(np.random.default_rng(4), (300_000, 3))
    index = Index.build(points, "euclidean")
    assert index.arrays["tree"].nbytes < 10_000
    assert_exact(index, points, points[:3] + 0.05, 9000, "euclidean")


@pytest.mark.parametrize("threads", [None, 2])
def test_no_queries(threads):
    distances, positions = Index.build(np.eye(3), "euclidean").query(np.empty((0, 3)), 2, threads=threads)
    assert distances.shape == positions.shape == (0, 2)


@pytest.mark.parametrize(("width", "k"), [(3, 0), (3, 4), (2, 1)])
def test_refuses_a_query_that_does_not_fit(width, k):
    with pytest.raises(ValueError, match="Cannot find"):
        Index.build(np.eye(3), "euclidean").query(np.zeros((1, width)), k)

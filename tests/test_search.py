"""The index against a plain float64 scan: the same bits, and the same rows in the same order."""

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

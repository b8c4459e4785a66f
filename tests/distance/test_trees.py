"""Oblivious trees against plain NumPy, for every way that rows and outputs fill the kernel's lanes."""

import numpy as np
import pytest

from likewise.distance.trees import Trees


@pytest.mark.parametrize("outputs", [1, 3, 4, 9])
@pytest.mark.parametrize("rows", [0, 1, 8, 21])
@pytest.mark.parametrize("depth", [1, 6, 8])
def test_sums_and_differences_are_those_of_the_leaves(outputs, rows, depth):
    random = np.random.default_rng(0)
    coordinates, thresholds = random.integers(5, size=(30, depth)), random.integers(4, size=(30, depth)) * 1.0
    trees = Trees(coordinates, thresholds, random.normal(size=(30, 2**depth, outputs)))
    points = random.integers(5, size=(rows + 1, 7)) * 1.0  # many lie on a threshold
    bits = points[:, coordinates] > thresholds
    values = trees.leaves[np.arange(30), bits @ 2 ** np.arange(depth)]
    np.testing.assert_array_equal(trees.predict(points[1:]), values[1:].cumsum(axis=1)[:, -1])

    parted = bits[1:] != bits[0]
    shares = parted / np.maximum(parted.sum(axis=2, keepdims=True), 1)
    expected = np.einsum("rtl,tla,rto->rao", shares, np.eye(7)[coordinates], values[0] - values[1:])
    np.testing.assert_allclose(trees.differences(points[0], points[1:]), expected, atol=1e-12)

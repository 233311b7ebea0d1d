import os
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from benchmarks.records import ROOT
from c2i_core import distance
from c2i_core.distance import nearest_distances, nearest_patches
from c2i_core.distance.stack import Stack


def brute_force(patches, bags):
    return np.array([cdist(patches, bag, "sqeuclidean").min(axis=1) for bag in bags])


@given(seed=st.integers(0, 10**6), block=st.integers(1, 40), offset=st.sampled_from([0, 1e6]))
def test_any_blocking_equals_brute_force_even_far_from_the_origin(seed, block, offset):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 20)
    patches, *bags = (offset + rng.normal(size=(rng.integers(1, 150), d)) for _ in range(5))
    with patch.object(distance, "STRIP", block):
        table = nearest_distances(patches, bags)
        forward, backward = Stack(bags).both_ways(patches)
        indices, distances = nearest_patches(patches, bags[0])
    assert_allclose(table, brute_force(patches, bags), atol=1e-4)
    assert_allclose(backward, brute_force(patches, bags), atol=1e-4)
    assert_allclose(forward, brute_force(np.vstack(bags), [patches])[0], atol=1e-4)
    assert_allclose(((patches - bags[0][indices]) ** 2).sum(axis=1), table[0], atol=1e-4)
    assert_allclose(distances, table[0], atol=1e-4)
    assert table.min() >= 0


@pytest.mark.parametrize("d", [3, 4, 128, 256])
@pytest.mark.parametrize("scale", [np.uint8(1), np.float32(1 / 512)])
def test_descriptors_on_a_grid_give_exact_distances(scale, d):
    patches, *bags = np.random.default_rng(0).integers(0, 256, (3, 70, d), np.uint8) * scale
    patches[0], bags[0][:] = 0, 255 * scale  # As far apart as bytes can be.
    expected = brute_force(patches, bags)
    assert_array_equal(nearest_distances(patches, bags), expected)
    assert_array_equal(Stack(bags).both_ways(patches)[1], expected)


@pytest.mark.parametrize("odd", [0.5, -1, 256, 1 / 512])
def test_one_value_that_is_no_byte_is_not_rounded(odd):
    whole, other = np.random.default_rng(0).integers(0, 4, (2, 9, 8)).astype(float)
    other[5, 3] = odd
    for patches, bag in (whole, other), (other, whole), (whole / 512, whole):
        assert_allclose(nearest_distances(patches, [bag]), brute_force(patches, [bag]), atol=1e-4)


def test_a_tie_goes_to_the_first_patch():
    assert nearest_patches([[1.5], [7.5]], [[9.0], [1.0], [2.0]] * 5)[0].tolist() == [1, 0]


def test_a_processor_without_wide_registers_gets_the_same_distances(tmp_path):
    """Numba can compile for a plainer processor than the one that it runs on."""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    check = (
        "from c2i_core.distance.lanes import LANES; assert LANES == 16\n"
        "from tests.test_distance import *\n"
        "test_any_blocking_equals_brute_force_even_far_from_the_origin()\n"
        "test_descriptors_on_a_grid_give_exact_distances(np.float32(1 / 512), 128)"
    )
    code = f"import tests.conftest\n{check}"
    subprocess.run([sys.executable, "-c", code], env=os.environ | settings, cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (np.empty((0, 2)), "bag 1 is empty"),
        ([[0, 0], [0, np.nan]], "bag 1 holds NaN or infinity, first in row 1"),
        ([[1, 2, 3]], "bag 1 has 3 dimensions"),
        ([1, 2], "bag 1 must be a patches × d array"),
        ([["a", "b"]], "bag 1 must hold numbers"),
        ([[1e30, 0]], "too large for float32"),
    ],
)
def test_a_bad_bag_is_named(bag, message):
    with pytest.raises(ValueError, match=message):
        nearest_distances([[0.0, 1.0]], [[[1, 1]], bag])

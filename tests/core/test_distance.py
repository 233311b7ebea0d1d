import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from c2i_core.distance import (
    c2i_distances,
    i2c_distances,
    mask_own_group,
    nearest_distances,
    nearest_patches,
    search,
)
from c2i_core.distance.definition import nearest_by_definition
from c2i_core.distance.stack import Stack


def brute_force(patches, bags):
    return np.array([cdist(patches, bag, "sqeuclidean").min(axis=1) for bag in bags])


@given(seed=st.integers(0, 10**6), block=st.integers(1, 40), offset=st.sampled_from([0, 1e6]))
def test_any_blocking_equals_brute_force_even_far_from_the_origin(seed, block, offset):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 20)
    patches, *bags = (offset + rng.normal(size=(rng.integers(1, 150), d)) for _ in range(5))
    with patch.object(search, "STRIP", block):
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


@given(seed=st.integers(0, 10**6))
def test_the_kernel_equals_the_definition(seed):
    patches, bag = np.random.default_rng(seed).integers(0, 9, (2, 90, 8)).astype(np.float32)
    assert_array_equal(nearest_patches(patches, bag), nearest_by_definition(patches, bag))
    assert_array_equal(nearest_by_definition(patches, bag)[1], brute_force(patches, [bag])[0])


@pytest.mark.parametrize(
    "setting", ["NUMBA_CPU_NAME=generic", "NUMBA_ENABLE_AVX=0", "NUMBA_DISABLE_JIT=1"]
)
def test_a_plainer_processor_or_no_compiler_gets_the_same_distances(setting, tmp_path):
    variables = dict([setting.split("=")], NUMBA_CACHE_DIR=str(tmp_path))
    code = (
        "from hypothesis import settings\n"
        f"settings.register_profile('same', max_examples={settings().max_examples}, "
        "derandomize=True, deadline=None, database=None); settings.load_profile('same')\n"
        "from c2i_core.distance.lanes import MULTIPLIES_BYTES; assert not MULTIPLIES_BYTES\n"
        "from tests.core.test_distance import *\n"
        "test_any_blocking_equals_brute_force_even_far_from_the_origin()\n"
        "test_descriptors_on_a_grid_give_exact_distances(np.float32(1 / 512), 128)\n"
        "test_a_tie_goes_to_the_first_patch()"
    )
    subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | variables,
        cwd=Path(__file__).parents[2],
        check=True,
    )


@given(seed=st.integers(0, 10**6))
def test_i2c_and_c2i_sum_the_minima_of_the_two_sides(seed):
    rng = np.random.default_rng(seed)
    pile, *bags = (rng.normal(size=(rng.integers(1, 30), 4)) for _ in range(4))
    tables, weights = [cdist(pile, bag, "sqeuclidean") for bag in bags], rng.random(len(pile))
    assert_allclose(i2c_distances(pile, bags), [t.min(axis=0).sum() for t in tables], 1e-4)
    assert_allclose(c2i_distances(pile, bags), [t.min(axis=1).sum() for t in tables], 1e-4)
    weighted = c2i_distances(pile, bags, weights=weights)
    assert_allclose(weighted, [weights @ t.min(axis=1) for t in tables], 1e-4)
    assert i2c_distances(pile, []).shape == c2i_distances(pile, []).shape == (0,)


@given(seed=st.integers(0, 10**6))
def test_masking_gives_a_patch_its_mean_distance_to_the_other_groups(seed):
    rng = np.random.default_rng(seed)
    table, images, patches = (
        rng.random((4, 9)),
        rng.choice(list("abc"), 4),
        rng.choice(list("abc"), 9),
    )
    before, masked = table.copy(), mask_own_group(table, images, patches)
    for (j, k), value in np.ndenumerate(masked):
        others = table[images != patches[k], k]
        mean = others.mean() if len(others) else 0
        assert value == pytest.approx(mean if images[j] == patches[k] else table[j, k])
    assert_array_equal(table, before)


def test_weights_and_groups_must_fit_the_patches():
    with pytest.raises(ValueError, match="each of 2 patches"):
        c2i_distances([[0], [1]], [[[2]]], weights=[1])
    with pytest.raises(ValueError, match="groups for 2 images and 3 patches"):
        mask_own_group(np.ones((3, 2)), [0, 1], [0, 1, 2])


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

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from c2i.features import DenseSIFT


def noise(*shape):
    return np.random.default_rng(0).integers(0, 128, shape, np.uint8)


def sift_pixel_by_pixel(grey, left, top, size):
    dy, dx = np.gradient(grey.astype(float))
    histogram = np.zeros((4, 4, 8))
    for y, x in product(*map(range, grey.shape)):
        v, u = (y + 0.5 - top) / size, (x + 0.5 - left) / size
        turn = np.arctan2(dy[y, x], dx[y, x]) / (np.pi / 4)
        strength = np.hypot(dx[y, x], dy[y, x]) * np.exp(-((u - 2) ** 2 + (v - 2) ** 2) / 8)
        offsets = v - 0.5 - np.arange(4), u - 0.5 - np.arange(4), (turn - np.arange(8) + 4) % 8 - 4
        histogram += strength * np.einsum("i,j,k", *(np.maximum(0, 1 - abs(o)) for o in offsets))
    clamped = np.minimum(histogram.ravel() / np.linalg.norm(histogram), 0.2)
    return clamped / np.linalg.norm(clamped)


def test_equals_the_definition_at_the_stated_positions():
    grey = noise(29, 38)
    (patches,) = DenseSIFT(step=10, bin_size=4).patches([grey])
    assert patches.boxes.tolist() == [[x, y, x + 16, y + 16] for y in (1, 11) for x in (1, 11, 21)]
    for descriptor, (left, top, _, _) in zip(patches.descriptors, patches.boxes, strict=True):
        assert_allclose(descriptor, sift_pixel_by_pixel(grey, left, top, 4), atol=1e-3)


def test_brightness_and_contrast_do_not_matter():
    plain, brighter = DenseSIFT().transform([noise(40, 40), 2 * noise(40, 40) + 1])
    assert_array_equal(plain, brighter)


@pytest.mark.parametrize("shape", [(1, 1), (5, 60), (30, 30, 3)])
def test_a_flat_image_of_any_size_gives_zeros(shape):
    (bag,) = DenseSIFT().transform([np.full(shape, 77, np.uint8)])
    assert len(bag) > 0
    assert not bag.any()


def test_positions_are_in_the_full_size_image():
    (small,), (large,) = (DenseSIFT(max_side=60).patches([noise(k * 40, k * 60)]) for k in (1, 3))
    assert large.shape == (120, 180)
    assert_allclose(large.boxes, 3 * small.boxes)


def test_an_edited_file_or_another_setting_is_not_served_from_the_cache(tmp_path):
    path = tmp_path / "a.bmp"
    for pixels, step in (noise(40, 40), 10), (noise(40, 40).T, 10), (noise(40, 40).T, 5):
        Image.fromarray(pixels).save(path)
        from_file, from_array = DenseSIFT(step=step).transform([path, pixels])
        assert_array_equal(from_file, from_array)
    assert len(from_file) == 16

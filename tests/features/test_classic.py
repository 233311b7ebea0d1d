import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage.color import rgb2lab

from c2i.features import Classic, DenseSIFT
from c2i.features.lab import lab_planes


def test_the_texture_is_the_root_of_sift(scenes):
    (classic,), (sift,) = (kind().transform(scenes[:1]) for kind in (Classic, DenseSIFT))
    assert classic[:, :128] ** 2 == pytest.approx(sift / sift.sum(axis=1, keepdims=True), abs=1e-3)


def test_the_colour_of_a_flat_patch_and_of_one_split_in_two():
    colours = np.array([[[200, 30, 40], [20, 90, 220]]], "u1")
    (first, second), scales = rgb2lab(colours)[0], np.array([200, 100, 100])
    (flat,), (split,) = Classic().transform([colours[:, :1], colours.repeat(12, 1).repeat(24, 0)])
    assert flat == pytest.approx(np.r_[[0] * 128, first / scales, 0, 0, 0], abs=2e-3)
    expected = np.r_[(first + second) / 2 / scales, np.abs(first - second) / scales]
    assert split[128:] == pytest.approx(expected, abs=2e-3)


def test_one_array_is_one_image():
    shapes = (30, 40), (30, 40, 3), (2, 30, 40), (2, 30, 40, 3)
    assert [len(Classic().transform(np.zeros(shape, "u1"))) for shape in shapes] == [1, 1, 2, 2]


@pytest.mark.parametrize("extractor", [Classic, DenseSIFT])
def test_margins_are_a_crop_of_the_upright_photo(extractor, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (200, 300, 3), "u1")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(pixels)).save(tmp_path / "turned.png", exif=exif)
    (cropped,) = extractor(max_side=135).patches([pixels[14:160, 30:]])
    with_margins = extractor(max_side=135, margins=(0.1, 0.07, 0, 0.2))
    for found in with_margins.patches([tmp_path / "turned.png", pixels]):
        assert np.array_equal(found.descriptors, cropped.descriptors)
        assert np.allclose(found.boxes, cropped.boxes + np.array([30, 14, 30, 14]))
        assert found.shape == (200, 300)


@pytest.mark.parametrize("margins", [0.1, (0, 0, 0, 30), (0.5, 0, 0.5, 0), (-0.1, 0, 0, 0), "top"])
def test_bad_margins_are_refused(scenes, margins):
    with pytest.raises(ValueError, match=r"^margins must be four shares"):
        Classic(margins=margins).transform(scenes[:1])


def test_lab_is_scikit_images():
    pixels = np.random.default_rng(0).integers(0, 256, (50, 60, 3), np.uint8)
    pixels[0, :20] = np.c_[:20]  # The dark end is linear.
    assert np.moveaxis(lab_planes(pixels), 0, 2) == pytest.approx(rgb2lab(pixels), abs=1e-3)

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from c2i_core.datasets.images import UnreadableImageError, image_shape, load_image

GREY = np.arange(240, dtype=np.uint8).reshape(12, 20)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
def test_exif_rotation_is_applied_to_pixels_and_shape(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / f"turned.{suffix}"
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)
    assert image_shape(path) == GREY.shape
    assert np.abs(load_image(path)[..., 0] - GREY.astype(int)).mean() < 5
    assert load_image(path, max_side=10).shape == (6, 10, 3)


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(GREY.astype(np.uint16) * 257),
        Image.fromarray(GREY / np.float32(255)),
        *(Image.fromarray(GREY).convert(mode) for mode in ("L", "P", "RGBA", "CMYK")),
    ],
    ids=lambda image: image.mode,
)
def test_every_mode_gives_the_same_rgb(tmp_path, image):
    image.save(tmp_path / "a.tif")
    assert_array_equal(load_image(tmp_path / "a.tif"), np.dstack([GREY] * 3))


def test_transparency_shows_white(tmp_path):
    Image.new("RGBA", (2, 2), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert (load_image(tmp_path / "a.png") == 255).all()


def test_a_truncated_file_is_named(make_photos):
    path = make_photos("a.jpg") / "a.jpg"
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(UnreadableImageError, match=r"a\.jpg: .*truncated"):
        load_image(path)

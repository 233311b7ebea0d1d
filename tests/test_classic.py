import numpy as np
import pytest
from PIL import ExifTags, Image

from c2i_core.features import Classic, DenseSIFT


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

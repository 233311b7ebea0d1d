import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from c2i import Review, Tagger
from c2i.features import Classic
from c2i.photos.decoding import load_image
from c2i.photos.identity import identify
from tests.photo_files import p3_profile, srgb_profile

pillow_heif.register_heif_opener()
# sRGB's red, green and a grey, with their published values in Display P3.
IN_SRGB = np.array([[255, 0, 0], [0, 255, 0], [128, 128, 128]], "u1")
IN_P3 = np.array([[234, 51, 35], [117, 251, 76], [128, 128, 128]], "u1")


def bands(colours):
    return Image.fromarray(np.repeat(np.repeat(colours[None], 32, 0), 32, 1))


def middles(path, **options):
    return load_image(path, **options)[16, 16::32].astype(int)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "avif", "heic"])
def test_display_p3_is_converted(tmp_path, suffix):
    bands(IN_P3).save(path := tmp_path / f"a.{suffix}", icc_profile=p3_profile(), quality=100)
    assert_allclose(middles(path), IN_SRGB, atol=25)  # Near zero, sRGB's curve is steep.
    assert_allclose(middles(path).max(axis=1), [255, 255, 128], atol=3)


def test_a_heic_may_name_display_p3_by_numbers(tmp_path):
    codes = {"color_primaries": 12, "transfer_characteristics": 13, "matrix_coefficients": 0}
    bands(IN_P3).save(path := tmp_path / "a.heic", quality=-1, chroma=444, **codes)
    assert_allclose(middles(path), IN_SRGB, atol=6)


@pytest.mark.parametrize("mode", ["P", "RGBA"])
def test_a_profile_also_holds_for_palettes_and_transparency(tmp_path, mode):
    image = bands(IN_P3).quantize(3) if mode == "P" else bands(IN_P3).convert(mode)
    image.save(path := tmp_path / "a.png", icc_profile=p3_profile())
    assert_allclose(middles(path), IN_SRGB, atol=6)


@pytest.mark.parametrize("profile", [srgb_profile(), p3_profile()[:200], b"junk"], ids=len)
def test_srgb_and_damaged_profiles_change_nothing(tmp_path, profile):
    noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), "u1")
    Image.fromarray(noise).save(path := tmp_path / "a.png", icc_profile=profile)
    assert_array_equal(load_image(path), noise)


def test_a_profile_for_another_mode_is_passed_over(tmp_path):
    Image.new("L", (96, 32), 90).save(path := tmp_path / "a.png", icc_profile=p3_profile())
    assert (load_image(path) == 90).all()


def test_a_profile_changes_the_features_but_not_the_identity(tmp_path, scenes):
    paths = [tmp_path / "plain.png", tmp_path / "p3.png", tmp_path / "converted.png"]
    with Image.open(scenes.paths[0]) as scene:
        scene.save(paths[0])
        scene.save(paths[1], icc_profile=p3_profile())
    Image.fromarray(load_image(paths[1])).save(paths[2])
    plain, p3, converted = Classic().transform(paths)
    assert_allclose(p3, converted, atol=1e-3)
    assert np.abs(p3 - plain).max() > 0.01
    assert len({identity.picture for identity in identify(paths[:2])}) == 1


def test_a_new_model_applies_profiles_after_it_is_loaded(tmp_path, scenes, tagger):
    with Image.open(scenes.paths[0]) as scene:
        scene.save(p3 := tmp_path / "p3.png", icc_profile=p3_profile())
    Image.fromarray(load_image(p3)).save(converted := tmp_path / "converted.png")
    tagger.save(tmp_path / "m.c2i")
    scores = np.asarray(Tagger.load(tmp_path / "m.c2i").scores([p3, converted, scenes.paths[0]]))
    assert_allclose(scores[0], scores[1], atol=1e-4)
    assert np.abs(scores[0] - scores[2]).max() > 0.01


def test_an_answer_on_the_stored_values_still_finds_its_photo(make_photos):
    folder = make_photos("a.png", "b.png")
    Review(folder, features="classic").answer("cat", {"a.png": True})
    with Image.open(folder / "a.png") as photo:
        photo.save(folder / "moved.png", icc_profile=p3_profile())
    (folder / "a.png").unlink()
    assert Review(folder, features="classic").answers("cat") == {folder / "moved.png": True}

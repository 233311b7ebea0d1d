import io
import os
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from itertools import permutations

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from c2i import Collection, Tagger, read_collection
from c2i.photos.collection import photo_names
from c2i.photos.decoding import UnreadableImageError, decoding, image_shape, load_image

pillow_heif.register_heif_opener()

GREY = np.arange(240, dtype=np.uint8).reshape(12, 20)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "heic"])
def test_exif_rotation_is_applied_to_pixels_and_shape(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    path = tmp_path / f"turned.{suffix}"
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif.tobytes())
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


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photo_is_scored_and_explained_like_an_upright_one(
    tagger, scenes, tmp_path, orientation
):
    turned, upright, exif = tmp_path / "turned.png", tmp_path / "upright.png", Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(load_image(scenes.paths[0])).save(turned, exif=exif)
    with Image.open(turned) as image:
        ImageOps.exif_transpose(image).save(upright)
    first, second = (tagger.explain(path, "cat") for path in (turned, upright))
    assert first.matches == second.matches
    assert first.heatmap.shape == load_image(turned).shape[:2] == second.heatmap.shape


@pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@given(st.integers(6, 70), st.binary(min_size=1, max_size=8), st.booleans())
def test_broken_exif_never_costs_the_photo(tmp_path_factory, suffix, place, noise, cut):
    exif, path = Image.Exif(), tmp_path_factory.getbasetemp() / f"exif.{suffix}"
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2020:01:02 03:04:05"
    whole = exif.tobytes()
    Image.fromarray(GREY).save(path, exif=whole[:place] + noise + whole[place + 8 :] * (not cut))
    assert load_image(path).shape[:2] == image_shape(path) in [(12, 20), (20, 12)]
    with decoding(path) as photo:
        assert photo.capture_time() is None or photo.capture_time().year > 0


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("scale", [np.float32(1 / 255), np.float64(1), np.uint16(257)])
def test_deep_colour_tiffs(tmp_path, scale, planar):
    colour = np.dstack([GREY, GREY[::-1], GREY // 2])
    values = np.moveaxis(colour, 2, 0) if planar else colour
    layout = "separate" if planar else "contig"
    tifffile.imwrite(tmp_path / "a.tif", values * scale, photometric="rgb", planarconfig=layout)
    assert_array_equal(load_image(tmp_path / "a.tif"), colour)


def test_a_highlight_does_not_darken_a_float_image(tmp_path):
    values = GREY / np.float32(255)
    values[0, :2] = 40, np.nan
    Image.fromarray(values).save(tmp_path / "a.tif")
    assert_array_equal(load_image(tmp_path / "a.tif")[1:, :, 0], GREY[1:])


def test_heic_is_known_by_its_content(tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "a.JPG", "HEIF", quality=95)
    assert_allclose(load_image(path)[..., 0], GREY, atol=8)


@pytest.mark.parametrize("size", [(8660, 5774), (30000, 2000)])
def test_a_huge_jpeg_is_decoded_small(tmp_path, monkeypatch, size):
    Image.new("L", size, 90).save(tmp_path / "a.jpg")
    decoded, load = [], JpegImagePlugin.JpegImageFile.load
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile, "load", lambda self: decoded.append(self.width) or load(self)
    )
    assert load_image(tmp_path / "a.jpg", max_side=320).shape[1] == 320
    assert max(decoded) == -(-size[0] // 8)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [21_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(buffer := io.BytesIO(), "PNG")
    small = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    (tmp_path / "a.png").write_bytes(
        small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]
    )
    with pytest.raises(UnreadableImageError, match=r"limit .* 400 megapixels"):
        load_image(tmp_path / "a.png")


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_cut_jpeg_is_read_only_if_hardly_anything_is_missing(tmp_path, scenes, mode, progressive):
    with Image.open(scenes.paths[0]) as scene:
        image = Image.merge(mode, (scene.split() * 2)[: Image.getmodebands(mode)])
    image.save(path := tmp_path / "a.jpg", quality=90, progressive=progressive)
    content, whole = path.read_bytes(), load_image(path).astype(int)
    read = []
    for missing in 1, 2, 10, 40, *range(100, len(content), len(content) // 25):
        path.write_bytes(content[:-missing])
        with suppress(UnreadableImageError):
            assert (np.abs(load_image(path) - whole) > 24).mean() < 0.03
            read.append(missing)
    assert read[:4] == [1, 2, 10, 40]
    assert max(read) < len(content) / 2


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "WEBP", "GIF", "HEIF"])
def test_a_file_cut_anywhere_is_refused_or_whole(tmp_path, kind):
    noise = np.random.default_rng(0).integers(0, 256, (40, 40, 3), "u1")
    Image.fromarray(noise).save(path := tmp_path / "a", kind)
    content, whole = path.read_bytes(), load_image(path)
    for length in np.linspace(0, len(content) - 1, 25).astype(int):
        path.write_bytes(content[:length])
        try:
            assert_array_equal(load_image(path), whole)
        except UnreadableImageError as error:
            assert error.reason


def test_tiny_and_blank_images_are_named_and_do_no_harm(scenes, make_photos):
    folder = make_photos("a.png")
    for name, size in {"dot": (1, 1), "white": (90, 60)}.items():
        Image.new("RGB", size, "white").save(folder / f"{name}.png")
    Image.fromarray(GREY[:1]).save(folder / "line.png")
    odd = read_collection(folder)
    assert [problem.split(": ")[1] for problem in odd.problems[1:]] == [
        "dot.png, white.png.",
        "line.png.",
    ]
    photos = Collection([*odd.paths, *scenes.paths[4:30]], scenes.classes, scenes.labels[:30])
    assert np.isfinite(Tagger(features="classic").fit(photos).probabilities(odd).to_numpy()).all()


def test_unreadable_files_are_listed_and_system_files_are_not(make_photos):
    folder = make_photos("a.jpg")
    for name in "broken.jpg", "notes.doc", "._a.jpg", "Thumbs.db", ".DS_Store", "~$labels.xlsx":
        (folder / name).write_bytes(b"not a picture")
    photos = read_collection(folder)
    assert [path.name for path in photos.paths] == ["a.jpg"]
    assert list(photos.skipped) == ["broken.jpg", "notes.doc"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and free-form names")
def test_links_are_followed_and_oddities_listed(make_photos):
    folder = make_photos("a.jpg", "../elsewhere/b.jpg", os.fsdecode(b"caf\xe9.jpg"))
    for name, target in {"linked": "../elsewhere", "up": "..", "dead.jpg": "nowhere"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.jpg")
    photos = read_collection(folder)
    assert [path.name for path in photos.paths] == ["a.jpg", "b.jpg"]
    assert list(photos.skipped) == ["caf\\udce9.jpg", "dead.jpg", "pipe.jpg", "up"]


def test_folders_that_link_to_each_other_are_each_listed_once(make_photos):
    names = [f"{letter}/1.png" for letter in "abcdefg"]
    folder = make_photos(*names)
    for first, second in permutations("abcdefg", 2):
        (folder / first / second).symlink_to(f"../{second}")
    (outer := folder.with_name("outer")).mkdir()
    for letter in "abcdefg":
        (outer / letter).symlink_to(folder / letter)
    for photos in map(read_collection, (folder, outer)):
        assert photo_names(photos) == names
        assert (photos.classes, photos.labels.tolist()) == (list("abcdefg"), np.eye(7).tolist())
        assert (len(photos.skipped), photos.skipped["a/b"]) == (42, "the same folder as b")


def test_a_folder_linked_into_two_classes_has_both(make_photos):
    folder = make_photos("cat/1.png", "grass/2.png", "../raw/3.png")
    for name in "cat", "grass":
        (folder / name / "day").symlink_to("../../raw")
    photos = read_collection(folder)
    assert photo_names(photos) == ["cat/1.png", "cat/day/3.png", "grass/2.png", "grass/day/3.png"]
    assert photos.labels.tolist() == [[1, 0], [1, 1], [0, 1], [1, 1]]


def test_pillows_settings_are_left_as_they_were(make_photos):
    code = """
import sys, warnings
from PIL import Image
bound = Image.MAX_IMAGE_PIXELS
from c2i.features import Classic
Classic().transform(sys.argv[1:])
assert Image.MAX_IMAGE_PIXELS == bound
assert "PIL" not in str(warnings.filters)
"""
    subprocess.run(
        [sys.executable, "-c", code, *make_photos("a.jpg", "b.jpg").iterdir()], check=True
    )


@pytest.mark.filterwarnings("error")
def test_a_photo_above_pillows_own_bound_is_read(make_photos, monkeypatch):
    photo = make_photos("a.jpg") / "a.jpg"
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert load_image(photo, margins=(0, 0, 0, 0.1)).shape == (27, 40, 3)
    assert Image.MAX_IMAGE_PIXELS == 100

"""Raw files alone and beside their JPEGs, from decoding to sidecars."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

from c2i import Review, read_collection
from c2i.photos.collection import photo_names
from c2i.photos.decoding import decoding, load_image
from tests.command_line import c2i
from tests.exiftool import keyword_lists, needs_exiftool
from tests.label_files import tags_of, write, xmp
from tests.photo_files import write_dng, write_jpeg
from tests.xmp import xmp_files

NOON, EVENING = "2020:01:01 12:00:00", "2020:01:01 19:00:00"
CORNERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 255]]], "u1")
QUARTERS = np.repeat(np.repeat(CORNERS, 48, 0), 64, 1)
GREY = np.full((48, 64, 3), 77, "u1")


def corners(pixels):
    height, width = pixels.shape[:2]
    return pixels[height // 4 :: height // 2, width // 4 :: width // 2][:2, :2]


def sidecars(folder):
    return {path.name: keyword_lists(path)[0] for path in sorted(folder.glob("*.xmp"))}


@pytest.fixture
def shoot(tmp_path, scenes):
    """A pair, a raw file alone, and two files that share a name by chance."""
    folder, pixels = tmp_path / "shoot", [load_image(path) for path in scenes.paths[:4]]
    write_jpeg(folder / "a.JPG", pixels[0], taken=NOON)
    write_dng(folder / "a.dng", pixels[0], taken=NOON)
    write_dng(folder / "b.dng", pixels[1])
    write_jpeg(folder / "c.jpg", pixels[2], taken=NOON)
    write_dng(folder / "c.dng", pixels[3], taken=EVENING)
    return folder


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("preview", [None, QUARTERS[::2, ::2]], ids=["developed", "preview"])
def test_a_raw_file_is_upright_and_in_its_colours(tmp_path, orientation, preview):
    path = write_dng(tmp_path / "a.DNG", QUARTERS, orientation=orientation, preview=preview)
    (stored := Image.fromarray(QUARTERS)).getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))
    assert load_image(path).shape == upright.shape
    assert_allclose(corners(load_image(path, max_side=64)), corners(upright), atol=20)


@pytest.mark.parametrize(
    ("preview", "side", "is_used"), [(GREY, 64, True), (GREY, 65, False), (GREY[:36], 32, False)]
)
def test_the_preview_serves_if_it_is_large_enough_and_uncropped(tmp_path, preview, side, is_used):
    path = write_dng(tmp_path / "a.dng", QUARTERS, preview=preview)
    assert (load_image(path, max_side=side) == 77).all() == is_used


def test_a_raw_file_has_its_time_and_keywords(tmp_path):
    packet = xmp(dc_subject=["heron"])
    with decoding(write_dng(tmp_path / "a.dng", QUARTERS, taken=NOON, xmp=packet)) as photo:
        assert photo.capture_time().hour == 12
    assert tags_of(read_collection(tmp_path)) == {"a.dng": {"heron"}}


def test_a_raw_suffix_on_a_jpeg_or_on_junk(tmp_path):
    write_jpeg(tmp_path / "a.dng", GREY)
    write(tmp_path / "b.nef", b"II*\0" + bytes(24))
    photos = read_collection(tmp_path)
    assert photo_names(photos) == ["a.dng"]
    assert "camera raw" in photos.skipped["b.nef"]


def test_a_pair_is_one_photo_under_either_name(shoot):
    labels = pd.Series({"a.dng": "cat", "c.dng": "dog"})
    expected = {"a.JPG": {"cat"}, "b.dng": None, "c.dng": {"dog"}, "c.jpg": None}
    assert tags_of(photos := read_collection(shoot, labels=labels)) == expected
    assert "Raw files that are one photo with another (1): a.dng = a.JPG." in photos.problems


def test_the_rows_of_a_pair_must_agree(shoot):
    assert "Duplicate" not in str(
        read_collection(shoot, labels=pd.Series({"a.JPG": "cat", "a.dng": "cat"})).problems
    )
    with pytest.raises(ValueError, match=r"line 3: this raw file has other tags than a\.JPG"):
        read_collection(shoot, labels=pd.Series({"a.JPG": "dog", "a.dng": "cat"}))


def test_a_damaged_jpeg_does_not_hide_its_raw_file(shoot):
    write(shoot / "a.JPG", "")
    assert "a.dng" in photo_names(read_collection(shoot))


@pytest.mark.parametrize("name", ["{}.xmp", "{}.dng.xmp"])
def test_a_raw_files_keywords_serve_only_its_own_jpeg(shoot, name):
    for stem in "ac":
        write(shoot / name.format(stem), xmp(dc_subject=["gull"]))
    expected = {"a.JPG": {"gull"}, "b.dng": None, "c.dng": {"gull"}, "c.jpg": None}
    assert tags_of(read_collection(shoot)) == expected
    write(shoot / "a.JPG.xmp", xmp(dc_subject=["tern"]))
    assert tags_of(read_collection(shoot))["a.JPG"] == {"tern"}


@needs_exiftool
def test_a_review_asks_once_and_tags_both(shoot):
    review = Review(shoot, features="classic")
    assert [path.name for path in review.paths] == ["a.JPG", "b.dng", "c.dng", "c.jpg"]
    review.answer("cat", {"a.dng": True, "b.dng": False, "c.dng": False, "c.jpg": True})
    review.write_tags()
    assert sidecars(shoot) == {name: ["cat"] for name in ("a.JPG.xmp", "a.dng.xmp", "c.jpg.xmp")}


@pytest.mark.parametrize(("first", "then"), [("a.JPG", "a.dng"), ("a.dng", "a.JPG")])
def test_an_answer_outlasts_the_coming_or_going_of_the_jpeg(shoot, first, then):
    jpeg, away = shoot / "a.JPG", shoot.parent / "a.JPG"
    if first == "a.dng":
        jpeg.rename(away)
    Review(shoot, features="classic").answer("cat", {first: True})
    away.rename(jpeg) if first == "a.dng" else jpeg.unlink()
    assert Review(shoot, features="classic").answers("cat") == {shoot / then: True}


@needs_exiftool
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["a.JPG.xmp", "a.dng.xmp"]),
        ({"style": "short"}, ["a.xmp"]),
        ({"style": None, "embed": True}, ["a.xmp"]),
    ],
)
def test_a_raw_file_gets_a_sidecar_and_never_changes(shoot, options, expected):
    before = (shoot / "a.dng").read_bytes()
    xmp_files.write(shoot / "a.JPG", ["cat"], **options)
    assert {name: "cat" in own for name, own in sidecars(shoot).items()} == dict.fromkeys(
        expected, True
    )
    assert c2i("untag", shoot / "a.dng", "--embed").exit_code == 0
    assert (sidecars(shoot), keyword_lists(shoot / "a.JPG")[0]) == ({}, [])
    assert (shoot / "a.dng").read_bytes() == before


@pytest.mark.parametrize("given", [["."], ["a.dng", "a.JPG"], ["a.dng"]])
def test_both_files_have_a_row_that_reads_back(shoot, tagger, tmp_path, given):
    tagger.save(tmp_path / "m.c2i")
    c2i("tag", tmp_path / "m.c2i", *(shoot / n for n in given), "--out", out := tmp_path / "p.csv")
    table = pd.read_csv(out, index_col="path").assign(checked="x")
    assert table.index[:2].tolist() == [str(shoot / "a.JPG"), str(shoot / "a.dng")]
    assert table.index.is_unique
    assert table.iloc[0].equals(table.iloc[1])
    assert tags_of(read_collection(shoot, labels=table.assign(tags="cat")))["a.JPG"] == {"cat"}

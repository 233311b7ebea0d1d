"""--embed changes the keywords and nothing else, or leaves the photo alone."""

import os
import subprocess

import pytest
from PIL import Image

from tests.command_line import c2i
from tests.exiftool import exiftool, keyword_lists, metadata, needs_exiftool
from tests.xmp.xmp_files import contents, trained_on, write

pytestmark = needs_exiftool
VIDEO = b"\0\0\0\x18ftypmp42" + bytes(range(256))


def embed(photo, *tags):
    return write(photo, tags, style=None, embed=True)


def made(make_photos, name):
    if name.endswith("heic"):
        pytest.importorskip("pillow_heif").register_heif_opener()
    return make_photos(name) / name


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "avif", "heic"])
def test_the_date_and_the_attributes_stay_and_untag_works(make_photos, suffix):
    photo = made(make_photos, f"a.{suffix}")
    photo.with_name(f"{photo.name}_exiftool_tmp").touch()  # An interrupted exiftool leaves this.
    os.utime(photo, (1e9, 1e9))
    try:
        os.setxattr(photo, "user.xdg.tags", b"mine")
    except (OSError, AttributeError):
        has_attributes = False
    else:
        has_attributes = True
    embed(photo, "dog")
    assert keyword_lists(photo)[1] == ["c2i|dog"]
    assert c2i("untag", photo, "--embed").exit_code == 0
    assert keyword_lists(photo) == [[], [], []]
    assert photo.stat().st_mtime == 1e9
    assert not has_attributes or os.getxattr(photo, "user.xdg.tags") == b"mine"
    assert len(contents(photo.parent)) == 2


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "heic"])
def test_a_video_after_the_picture_stays_at_the_end(make_photos, suffix, recwarn):
    photo = made(make_photos, f"a.{suffix}")
    box = (len(VIDEO) + 8).to_bytes(4) + b"mpvd" if suffix == "heic" else b""
    photo.write_bytes(before := photo.read_bytes() + box + VIDEO)
    if "Left 1 file alone" in embed(photo, "dog"):
        assert suffix != "jpg"
        assert photo.read_bytes() == before
        assert "left alone" in str(recwarn.pop(UserWarning).message)
    assert photo.read_bytes().endswith(VIDEO)


def test_every_frame_of_an_animation_stays(make_photos):
    folder = make_photos("a.png", "b.png")
    with Image.open(folder / "a.png") as first, Image.open(folder / "b.png") as second:
        first.save(folder / "c.gif", save_all=True, append_images=[second])
    assert embed(folder / "c.gif", "dog").startswith("Changed 1")
    with Image.open(folder / "c.gif") as tagged:
        assert tagged.n_frames == 2


def test_a_hard_link_is_not_split(make_photos):
    photo = made(make_photos, "a.jpg")
    photo.with_name("b.jpg").hardlink_to(photo)
    with pytest.warns(UserWarning, match="hard links"):
        embed(photo, "dog")
    assert photo.samefile(photo.with_name("b.jpg"))


@pytest.mark.parametrize(
    ("harm", "message"),
    [("-Artist=Another", "would change its IFD0:Artist"), ("-XMP:all=", "the right keywords")],
)
def test_a_copy_that_differs_otherwise_is_refused(make_photos, monkeypatch, harm, message):
    photo, run = made(make_photos, "a.jpg"), subprocess.run
    exiftool("-overwrite_original", "-Artist=Owner", photo)

    def careless(command, *, input, **options):
        writing, reading = input.split("-execute\n")
        harming = f"-q\n-overwrite_original\n{harm}\n{writing.splitlines()[-1]}\n"
        return run(command, input="-execute\n".join([writing, harming, reading]), **options)

    monkeypatch.setattr(subprocess, "run", careless)
    before = contents(photo.parent)
    with pytest.warns(UserWarning, match=message):
        embed(photo, "dog")
    assert contents(photo.parent) == before


def test_an_edit_that_is_saved_meanwhile_is_kept(make_photos, monkeypatch):
    photo, run, edits = made(make_photos, "a.png"), subprocess.run, ["-Rating=5"]

    def interrupted(command, **options):
        if edits:
            exiftool("-overwrite_original", edits.pop(), photo)
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", interrupted)
    embed(photo, "dog")
    assert (metadata(photo)["XMP-xmp:Rating"], keyword_lists(photo)[0]) == (5, ["dog"])


def test_the_owners_iptc_keyword_is_never_taken_for_a_copy(make_photos):
    photo = made(make_photos, "a.jpg")
    exiftool("-overwrite_original", "-XMP:Subject=beach", "-IPTC:Keywords=dog", photo)
    embed(photo, "dog", "cat")
    c2i("untag", photo, "--embed")
    assert exiftool("-s3", "-IPTC:Keywords", photo).strip() == "dog"


def test_notes_that_a_manager_carries_into_the_photo_claim_no_keyword(make_photos):
    photo = made(make_photos, "a.jpg")
    exiftool("-overwrite_original", "-Subject=Paris", "-HierarchicalSubject=Places|Paris", photo)
    write(photo, ["dog"])
    exiftool("-overwrite_original", f"-XMP<={photo}.xmp", photo)
    c2i("untag", photo, "--embed")
    assert keyword_lists(photo)[:2] == [["Paris"], ["Places|Paris"]]
    assert trained_on(photo) == ["Paris"]


def test_exiftools_refusal_is_passed_on(make_photos):
    photo = made(make_photos, "a.bmp")
    before = photo.read_bytes()
    with pytest.warns(UserWarning, match="exiftool says: .*not supported"):
        embed(photo, "dog")
    assert photo.read_bytes() == before

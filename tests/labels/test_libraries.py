"""Exports of photo libraries, which hold no labels however much their folders look like classes."""

import json

import pytest
from PIL import Image

from c2i import Review, read_collection
from c2i.photos.collection import photo_names
from c2i.runtime.wording import counts_by_reason
from tests.command_line import c2i
from tests.label_files import tags_of, write, xmp
from tests.xmp import xmp_files


@pytest.mark.parametrize(
    ("photos", "others"),
    [
        (["Fotos von 2023/a.jpg", "Beach/b.jpg"], []),
        (["2023/Beach/a.jpg", "2023/Wedding/b.jpg"], []),
        (["library/me/a.jpg", "upload/me/b.jpg"], []),
        (["Family/Summer/a.jpg", "Work/b.jpg"], []),
        (["DCIM/Camera/a.jpg", "DCIM/Scans/b.jpg"], []),
        (["January/a.jpg", "May/b.jpg"], []),
        (["23-01-05/a.jpg", "Beach/b.jpg"], []),
        (["Originals/a.jpg", "Edited/b.jpg"], []),
        (["Beach/a.jpg", "Wedding/b.jpg"], ["Beach/a.jpg.json"]),
        (["Beach/a.jpg", "Wedding/b.jpg"], ["Wedding/dance.MOV"]),
        (["Beach/a.jpg", "Wedding/b.jpg"], ["digikam4.db"]),
        (["My.photoslibrary/originals/A/a.jpg", "My.photoslibrary/originals/B/b.jpg"], []),
    ],
)
def test_a_librarys_folders_are_classes_only_on_request(make_photos, photos, others):
    folder = make_photos(*photos)
    for name in others:
        write(folder / name, "{}")
    assert (found := read_collection(folder)).classes == []
    assert "--labels folders" in " ".join(found.problems)
    assert len(read_collection(folder, labels="folders").classes) == 2


@pytest.mark.parametrize("classes", ["kitchen library", "camera chair", "fingers thumbs"])
def test_a_class_may_be_named_like_a_programs_folder(make_photos, classes):
    folder = make_photos(*(f"{name}/{i}.jpg" for name in classes.split() for i in range(2)))
    xmp_files.write(next(folder.rglob("0.jpg")), ["cat"])  # Nor is a sidecar a sign of an export.
    assert read_collection(folder).classes == classes.split()


@pytest.mark.parametrize(
    ("photo", "preview"),
    [
        ("library/me/a.jpg", "thumbs/me/0f/9c/0f9c-preview.jpeg"),
        ("originals/a.jpg", "storage/cache/thumbnails/0f9c_720.jpg"),
        ("a.jpg", "Thumbnails/a.jpg"),
        ("images/a.jpg", "thumbs/a.jpg"),
        ("My.photoslibrary/originals/A/a.jpg", "My.photoslibrary/resources/renders/A/a_1.jpg"),
        ("My.aplibrary/Masters/a.jpg", "My.aplibrary/resources/derivatives/masters/a.jpg"),
        ("a.jpg", "Catalog Previews.lrdata/0/a.jpg"),
    ],
)
def test_a_programs_previews_are_no_photos(make_photos, photo, preview):
    found = read_collection(folder := make_photos(photo, preview))
    assert (photo_names(found), found.skipped) == ([photo], {preview: "a program's preview"})
    if "/" in preview.rpartition("/")[0] and ".lrdata" not in preview:
        assert len(read_collection((folder / preview).parent)) == 1  # Unless they are asked for.


def test_train_and_test_folders_outweigh_a_year(make_photos):
    folder = make_photos("train/Coupe 2012/a.jpg", "train/Van 2009/b.jpg", "test/Van 2009/c.jpg")
    assert read_collection(folder).classes == ["Coupe 2012", "Van 2009"]


def test_small_copies_beside_an_album_are_previews(make_photos):
    folder = make_photos("thumbs/a.png", "Beach/a.png")
    Image.new("RGB", (8, 6)).save(folder / "thumbs/a.png")
    assert photo_names(read_collection(folder)) == ["Beach/a.png"]


def test_a_data_set_may_consist_of_thumbnails(make_photos):
    folder = make_photos("thumbnails/cat/1.jpg", "thumbnails/dog/2.jpg")
    assert read_collection(folder).classes == ["cat", "dog"]


def test_untag_still_cleans_beside_previews(make_photos):
    folder = make_photos("a.jpg", "previews/a.jpg")
    xmp_files.write(folder / "previews/a.jpg", ["cat"])
    assert list(folder.rglob("*.xmp"))
    c2i("untag", folder)
    assert not list(folder.rglob("*.xmp"))


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("a", {"description": 'price tags, "labels": none'}),
        ("a", {"tags": [], "category": None}),
        ("a", {"description": "<tags> x"}),
        ("class trip", {}),
        ("Class of 2023.05.01", {}),
    ],
)
def test_a_word_in_a_caption_is_no_label(make_photos, name, record):
    folder = make_photos(f"{name}.jpg")
    write(folder / f"{name}.jpg.json", json.dumps({"title": f"{name}.jpg"} | record, indent=1))
    assert read_collection(folder).classes == []
    write(folder / f"{name}.jpg.json", json.dumps({"title": f"{name}.jpg", "tags": ["cat"]}))
    with pytest.raises(ValueError, match="looks like labels"):
        read_collection(folder)


@pytest.mark.parametrize(
    ("extension", "owners"), [("MOV", []), ("png", ["a.png"]), ("JPEG", ["a.jpg"])]
)
def test_a_sidecar_belongs_to_the_file_that_it_names(make_photos, extension, owners):
    folder = make_photos("a.jpg", "a.png")
    claim = f'xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:SidecarForExtension="{extension}"'
    text = (
        xmp(dc_subject=["gull"]).decode().replace("<rdf:Description", f"<rdf:Description {claim}")
    )
    write(folder / "a.xmp", text)
    assert [name for name, tags in tags_of(read_collection(folder)).items() if tags] == owners
    for name in "a.jpg", "a.png":
        xmp_files.write(folder / name, [f"of {name}"])
    written = (folder / "a.xmp").read_text("utf-8")
    assert [name for name in ("a.jpg", "a.png") if f"of {name}" in written] == owners
    assert len(list(folder.glob("*.xmp"))) == 3 - len(owners)


def test_what_is_left_out_is_counted_by_kind(make_photos):
    folder = make_photos("a.jpg", "b.jpg", "thumbs/a.jpg")
    for name in "a.MOV", "b.mp4", "c.psd", "a.AAE":
        write(folder / name, "")
    (review := Review(folder, features="classic")).answer("cat", {"a.jpg": True})
    review.refresh()
    assert counts_by_reason(review.skipped.values()) == (
        "2 × a video; 1 × not a supported image type (.psd); 1 × a program's preview"
    )
    assert "Skipped 2 files, a.MOV, b.mp4: a video." in c2i("inspect", folder).output

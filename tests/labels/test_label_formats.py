import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from c2i import read_collection
from tests.label_files import WRITERS, cells, coco, tags_of, voc, write, xmp

TAGS = {"a.jpg": ["café", "001"], "x/a.jpg": ["001"], "x/b.png": []}


def remarks(photos):
    return " ".join(photos.problems)


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_is_detected_and_reports_what_does_not_pair(make_photos, kind):
    folder = make_photos(*TAGS, "x/new.jpg")
    WRITERS[kind](folder, TAGS | {"x/gone.jpg": ["001"]})
    photos = read_collection(folder)
    assert cells(photos) == {"001": "110?", "café": "100?"}
    assert cells(read_collection(folder, labels=kind)) == cells(photos)
    assert "so not labelled: x/new.jpg" in remarks(photos)
    assert "as no tags: x/b.png" in remarks(photos)
    assert "gone" in remarks(photos) + str(photos.skipped)
    assert all("gone" in name for name in photos.skipped)


@pytest.mark.parametrize("kind", WRITERS)
def test_labels_may_lie_outside_the_photos_folder(make_photos, tmp_path, kind):
    tags = {"a.jpg": ["cat"], "b.jpg": ["dog"]}
    WRITERS[kind](tmp_path / "export", tags)
    photos = read_collection(make_photos(*tags), labels=tmp_path / "export")
    assert cells(photos) == {"cat": "10", "dog": "01"}


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo", "cvat", "labelme"])
def test_boxes_become_regions(make_photos, kind):
    WRITERS[kind](folder := make_photos(*TAGS), TAGS)
    expected = np.zeros((30, 40), bool)
    expected[3:15, 4:20] = True
    photos = read_collection(folder)
    assert np.array_equal(photos.regions(1)["001"], expected)
    assert photos.regions(2) == {}


def test_coco_files_of_a_split_keep_to_their_own_photos(make_photos):
    folder = make_photos("train2017/a.jpg", "val2017/a.jpg", "test2017/b.jpg")
    for part, tag in ("train", "cat"), ("val", "dog"):
        write(folder / f"instances_{part}2017.json", json.dumps(coco({"a.jpg": [tag]})))
    unannotated = coco({"b.jpg": ["cat"]})
    del unannotated["annotations"]
    write(folder / "image_info_test2017.json", json.dumps(unannotated))
    photos = read_collection(folder)
    assert cells(photos) == {"cat": "?10", "dog": "?01"}
    assert photos.split.tolist() == ["test", "train", "validation"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"category_id": 1', '"category_id": 9', r"c\.json, entry 1 of annotations: no category"),
        ('"id": 7', '"id": 0', "entry 2 of images: 'a.jpg' has the same id"),
        ('"name"', '"title"', "entry 1 of categories: it has no name"),
        ("]}", "]", r"c\.json, not valid JSON.*line 1"),
    ],
)
def test_a_faulty_coco_file_names_the_entry(make_photos, old, new, message):
    folder = make_photos("a.jpg", "b.jpg")
    write(folder / "c.json", json.dumps(coco({"a.jpg": ["cat"], "b.jpg": []})).replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_collection(folder)


def test_voc_files_are_matched_and_one_broken_file_stops_no_other(make_photos):
    folder = make_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.jpg")
    hard = "<object><name>café</name><difficult>1</difficult></object>"
    write(folder / "a.xml", voc(["café"], "b.jpg").encode("cp1252"))
    write(folder / "b.xml", voc(["dog"], "C:\\old\\b.jpg", hard).encode("utf-16"))
    write(folder / "c.xml", voc(["dog"])[:-5])
    write(folder / "d.xml", '<!DOCTYPE a [<!ENTITY e "dog">]>' + voc(["e"]).replace(">e<", ">&e;<"))
    write(folder / "e.xml", voc([" "]))
    write(folder / "gone.xml", voc(["cow"], "a.jpg"))
    photos = read_collection(folder)
    assert cells(photos) == {"café": "1????", "dog": "01???"}
    for name, cause in {"c": "line 1, column", "d": "entities", "e": "no <name>"}.items():
        assert cause in photos.skipped[f"{name}.xml"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data.yaml", "nc: 3\nnames: [no, 001, unused]"),
        ("classes.txt", "\ufeffno\r\n001\r\nunused\r\n\r\n"),
        ("obj.names", "no\n001\nunused"),
    ],
)
def test_yolo_with_each_list_of_classes(make_photos, name, content):
    folder = make_photos(*(f"{p}/images/{n}.jpg" for p in ("train", "valid") for n in "ab"))
    write(folder / name, content)
    write(folder / "README.dataset.txt", "From an export.")
    write(folder / "train/labels/a.txt", "0 .5 .5 .2 .2\r\n\r\n1 0 0 1 0 1 1\r\n")
    write(folder / "train/labels/b.txt", "0 .5 .5 .2 .2\n3 .5 .5 .2 .2")
    write(folder / "valid/labels/a.txt", "1 0,5 0,5 1e-1 0,2 0,93")
    photos = read_collection(folder)
    assert cells(photos) == {"001": "1?1?", "no": "1?0?"}
    assert cells(read_collection(folder, labels=name)) == cells(photos)
    assert photos.skipped["train/labels/b.txt"] == "line 2 has the class 3, which has no name"
    assert "left out: unused" in remarks(photos)
    assert photos.split.tolist() == ["train", "train", "validation", "validation"]


def test_two_different_lists_of_classes_are_refused(make_photos):
    WRITERS["yolo"](folder := make_photos("a.jpg"), {"a.jpg": ["cat"]})
    write(folder / "classes.txt", "dog")
    with pytest.raises(ValueError, match=r"classes\.txt and data\.yaml list different"):
        read_collection(folder)
    assert read_collection(folder, labels="classes.txt").classes == ["dog"]


def embed(path, packet):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode())
    options = {".png": {"pnginfo": text}, ".tif": {"tiffinfo": {700: packet}}}
    with Image.open(path) as image:
        image.copy().save(path, **options.get(path.suffix, {"xmp": packet}))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_embedded_keywords(make_photos, suffix):
    folder = make_photos(f"a.{suffix}", f"b.{suffix}")
    embed(folder / f"a.{suffix}", xmp(dc_subject=["Paris, France", "猫"]))
    embed(folder / f"b.{suffix}", xmp())
    assert cells(read_collection(folder)) == {"Paris, France": "1?", "猫": "1?"}


def test_sidecars_and_nested_keywords(make_photos):
    folder = make_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg", "sub/raw.jpg")
    for name in "acd":
        embed(folder / f"{name}.jpg", xmp(dc_subject=["old"]))
    write(folder / "a.xmp", xmp(lr_hierarchicalSubject=["Animals|cat"]))
    write(folder / "b.jpg.xmp", xmp(dc_subject=["AC/DC"], digiKam_TagsList=["Music/AC/DC", "a/b"]))
    write(folder / "c.XMP", xmp())
    write(folder / "d.xmp", xmp(dc_subject=["new"])[:-60])
    write(folder / "raw.xmp", xmp(dc_subject=["stray"]))
    photos = read_collection(folder)
    assert list(tags_of(photos).values()) == [{"cat"}, {"AC/DC", "b"}, {"old"}, None, None]
    assert "differ from the photo's own: a.jpg" in remarks(photos)
    assert list(photos.skipped) == ["d.xmp", "raw.xmp"]


def test_a_folder_per_class(make_photos):
    names = ["set/test/cat/1.png", "set/test/9.png", "set/train/Cat/x/1.png", "set/train/dog/1.png"]
    folder = make_photos(*names, "set/train/unsorted/1.png")
    shutil.copy(folder / names[2], folder / "set/train/dog/2.png")
    photos = read_collection(folder)
    assert cells(photos) == {"cat": "?1101?", "dog": "?0111?"}
    assert photos.split.tolist() == ["test"] * 2 + ["train"] * 4
    assert photos.label_source == "the folders' names"


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("training_set/cat training_set/dog test_set/cat", "cat dog"),
        ("bus car train", "bus car train"),
        ("train/train train/bus test/train", "bus train"),
        ("data/cat data/dog docs", "cat dog"),
        ("sorted/cat sorted/dog unsorted", "cat dog"),
    ],
)
def test_the_level_of_the_classes_is_found(make_photos, names, classes):
    folder = make_photos(*(f"{name}/1.png" for name in names.split()))
    assert read_collection(folder).classes == classes.split()


def test_labels_never_pass_to_a_namesake(make_photos):
    folder = make_photos("test/1.jpg", "train/1.jpg", "train/2.jpg")
    write(folder / "test/c.json", json.dumps(coco({"1.jpg": ["a"], "2.jpg": ["b"]})))
    for name, number in {"test/1": 0, "test/2": 1, "runs/detect/labels/2": 1, "old/2": 1}.items():
        write(folder / f"{name}.xml", voc(["ab"[number]], f"{name}.jpg"))
        write(folder / f"{name}.txt", f"{number} .5 .5 .1 .1")
    write(folder / "classes.txt", "a\nb")
    for kind in "coco", "voc", "yolo":
        assert cells(read_collection(folder, labels=kind)) == {"a": "1??"}


def test_unrelated_files_stop_nothing(make_photos):
    folder = make_photos("cat/1.jpg", "dog/2.jpg")
    write(folder / "metadata.json", '{"file_name": "1.jpg"}\n{"file_name": "2.jpg"}')
    write(folder / "calibration.txt", "1 0 0 0 1")
    assert read_collection(folder).classes == ["cat", "dog"]


def test_dates_and_groups_are_classes_only_on_request(make_photos):
    folder = make_photos("2024-05-01/a.jpg", "100CANON/a.jpg")
    assert read_collection(folder).classes == []
    assert len(read_collection(folder, labels="folders").classes) == 2
    (folder / "100CANON").rename(folder / "site")
    assert read_collection(folder, group_by="folder").classes == []


@pytest.mark.parametrize(("tagged", "classes"), [(1, ["cat", "dog"]), (2, ["stock"])])
def test_between_keywords_and_folders_the_other_choice_is_named(make_photos, tagged, classes):
    folder = make_photos(*(f"{name}/{i}.jpg" for name in ("cat", "dog") for i in range(3)))
    for i in range(tagged):
        embed(folder / f"cat/{i}.jpg", xmp(dc_subject=["stock"]))
    photos = read_collection(folder)
    assert (photos.classes, "instead" in photos.problems[0]) == (classes, True)


def test_a_reader_can_be_the_first_import():
    code = "from c2i.labels.detection import FORMATS; print(*FORMATS)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split()[0] == "coco"


def test_a_table_comes_first_and_other_label_files_are_listed(make_photos):
    WRITERS["voc"](folder := make_photos("a.jpg"), {"a.jpg": ["dog"]})
    write(folder / "My Tags.csv", "image,tags\na.jpg,cat")
    write(folder / "sizes.csv", "file,width\na.jpg,40")
    photos = read_collection(folder)
    assert photos.classes == ["cat"]
    assert set(photos.skipped) == {"Annotations/a.xml", "sizes.csv"}
    write(folder / "Old Tags.csv", "image,tags\na.jpg,cow")
    with pytest.raises(ValueError, match=r"My Tags\.csv and Old Tags\.csv: name one"):
        read_collection(folder)

"""What labelling tools and photo managers really write."""

import json
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image

from c2i import read_collection
from c2i.datasets import read_vectors
from c2i.photos.decoding import load_image
from tests.label_files import WRITERS, cells, voc, write, write_csv, xmp

REGIONS = [
    {"x": 1.5, "rotation": 0, "closed": True, "rectanglelabels": [n]} for n in ("cat", "a, b")
]


@pytest.mark.parametrize(
    "cell", [json.dumps(REGIONS), str([REGIONS]), '{"choices": ["cat", "a, b"]}', '["cat", "a, b"]']
)
@pytest.mark.parametrize(
    "name",
    [
        "/data/upload/12/0a1b2c3d-my a.jpg",
        "/data/local-files/?d=trip/my%20a.jpg",
        "https://bucket.example/trip/my%20a.jpg?signature=1.2",
    ],
)
def test_label_studios_names_and_cells(make_photos, name, cell):
    folder = make_photos("my a.jpg", "z.jpg")
    write_csv(folder / "x.csv", [["annotator", "id", "image", "label"], [1, 1, name, cell]])
    assert cells(read_collection(folder)) == {"a, b": "1?", "cat": "1?"}


@pytest.mark.parametrize("cell", ['{"cat": true, "dog": false}', '[{"x": 1, "y": 2}]', '[{"a": 1,'])
def test_json_is_never_cut_at_its_commas(make_photos, cell):
    write_csv((folder := make_photos("a.jpg")) / "labels.csv", [["image", "tags"], ["a", cell]])
    with pytest.raises(ValueError, match=r"line 2: the cell .* JSON"):
        read_collection(folder)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("file,cat,dog\nx/a,1,-1\ny/a,-1,-1", {"cat": "10", "dog": "00"}),
        ("file,Sex,cat,dog\nx/a,M,1.0,0.0\ny/a,F,−1.0,1.0", {"cat": "1?", "dog": "01"}),
        ("file,cat\nFile name,Is there a cat?\nx/a,1", {"cat": "1?"}),
        ("file,label\nx/a,cat\ny/a,-1", {"cat": "1?"}),
        ("file,Unlabeled,cat\nx/a,0,1\ny/a,1,0", {"cat": "1?"}),
        ("File,RelativePath,DeleteFlag,cat\na.jpg,y,false,1\na.jpg,x,false,0", {"cat": "01"}),
        ("file,label\na.jpg,y\na.jpg,x", {"x": "10", "y": "01"}),
        ("file,Finding Labels,Age\nx/a,cat|dog,1\ny/a,dog,0", {"cat": "10", "dog": "11"}),
        ("file,cat,dog\n,Is a cat there?,any kind of dog\nx/a,1,0", {"cat": "1?", "dog": "0?"}),
    ],
)
def test_tables_of_data_sets(make_photos, content, expected):
    write((folder := make_photos("x/a.jpg", "y/a.jpg")) / "labels.csv", content)
    assert cells(read_collection(folder)) == expected


def test_the_row_of_a_deleted_photo_keeps_to_its_folder(make_photos):
    folder = make_photos("x/a.jpg", "x/b.jpg", "y/c.jpg")
    write(
        folder / "labels.csv", "file,folder,tag\na.jpg,x,cat\nb.jpg,x,cat\nc.jpg,y,cat\na.jpg,y,dog"
    )
    assert cells(read_collection(folder)) == {"cat": "111"}


def test_each_subfolders_metadata_keeps_its_photos_and_groups(make_photos):
    folder = make_photos("test/a.jpg", "train/a.jpg", "train/x/b.jpg")
    records = [{"file_name": n, "labels": ["cat"], "group": "g"} for n in ("a.jpg", "x/b.jpg")]
    write(folder / "train/metadata.jsonl", "\r\n".join(map(json.dumps, records)).encode("utf-16"))
    write(folder / "test/metadata.csv", "file_name,label\na.jpg,dog")
    photos = read_collection(folder)
    assert cells(photos) == {"cat": "011", "dog": "100"}
    assert (photos.split.tolist(), photos.groups.tolist()) == (
        ["test", "train", "train"],
        [0, 1, 1],
    )


def test_a_fault_in_one_subfolders_metadata_stops_the_reading(make_photos):
    folder, record = (
        make_photos("test/a.jpg", "train/a.jpg"),
        '{"file_name": "a.jpg", "label": "x"}',
    )
    write(folder / "train/metadata.jsonl", record)
    write(folder / "test/metadata.jsonl", record[:-3])
    with pytest.raises(ValueError, match="line 1: this is not a JSON record"):
        read_collection(folder)


def test_photos_may_have_kept_label_studios_prefix(make_photos):
    folder = make_photos("0a1b2c3d-a.jpg")
    write(folder / "export.csv", "image,choice\n/data/upload/1/0a1b2c3d-a.jpg,cat")
    assert cells(read_collection(folder)) == {"cat": "1"}


def test_cocos_captions_are_passed_over(make_photos):
    WRITERS["coco"](folder := make_photos("a.jpg"), {"a.jpg": ["cat"]})
    notes = [{"image_id": 1, "category_id": 0, "caption": "A cat."}]
    captions = {"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [], "annotations": notes}
    write(folder / "annotations/captions.json", json.dumps(captions))
    assert cells(read_collection(folder)) == {"cat": "1"}


def test_labelmes_flags(make_photos):
    folder = make_photos("a.jpg", "b.jpg", "c.jpg")
    for name, flags in zip(
        "abc", [{"cat": True}, {"cat": False}, {"__ignore__": True}], strict=True
    ):
        write(folder / f"{name}.json", json.dumps({"flags": flags, "shapes": []}))
    for missing in None, "absent", "unknown":
        assert cells(read_collection(folder, missing=missing)) == {"cat": "10?"}


def test_cvats_subsets_and_tracks(make_photos):
    folder = make_photos("images/Test/a.jpg", "images/Train/a.jpg")
    image = '<image name="a.jpg" subset="{}"><tag label="{}"/></image>'
    images = image.format("Train", "cat") + image.format("Test", "dog")
    write(folder / "annotations.xml", f"<annotations>{images}</annotations>")
    assert cells(read_collection(folder)) == {"cat": "01", "dog": "10"}
    write(folder / "annotations.xml", '<annotations><track label="cat"/></annotations>')
    with pytest.raises(ValueError, match="tracks of a video"):
        read_collection(folder)


@pytest.mark.parametrize("with_xml", [True, False])
def test_vocs_lists_give_tags_and_the_split(make_photos, with_xml):
    folder = make_photos("JPEGImages/a.jpg", "JPEGImages/day1/a.jpg", "SegmentationClass/a.png")
    lists = {"Train": "a", "Test": "day1/a", "wet_road_Train": "a  1", "wet_road_Test": "day1/a -1"}
    for name, text in (lists | {"fog_Train": "a 0", "fog_Test": "day1/a 1"}).items():
        write(folder / f"ImageSets/Main/{name}.txt", text)
    for name in ("a", "day1/a") * with_xml:
        write(folder / f"Annotations/{name}.xml", voc([]))
    photos = read_collection(folder)
    assert cells(photos) == {"fog": "?1?", "wet_road": "10?"}
    assert photos.split.tolist() == ["train", "test", ""]


def test_each_yolo_set_has_its_own_names(make_photos):
    folder = make_photos("x/images/a.jpg", "y/images/a.jpg")
    for name, label in ("x", "cat"), ("y", "dog"):
        WRITERS["yolo"](folder / name, {"a.jpg": [label]})
    for labels in None, "x/data.yaml":
        assert cells(read_collection(folder, labels=labels)) == {"cat": "10", "dog": "01"}


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "path: /other/pets\ntrain: [images/p]\nval: ../images/q\ntest:"},
        {
            "data.yaml": "train: a.txt.lst\nval: b.lst",
            "a.txt.lst": "./images/p/a.jpg",
            "b.lst": "C:\\x\\images\\q\\a.jpg",
        },
        {
            "data.yaml": "train: images\nval: images",
            "autosplit_train.txt": "./images/p/a.jpg",
            "autosplit_val.txt": "./images/q/a.jpg",
        },
    ],
)
def test_yolos_split(make_photos, files):
    folder = make_photos("images/p/a.jpg", "images/q/a.jpg")
    WRITERS["yolo"](folder, {"p/a.jpg": ["cat"], "q/a.jpg": []})
    for name, text in files.items():
        write(folder / name, text + "\nnames: [cat]" * (name == "data.yaml"))
    photos = read_collection(folder)
    assert (photos.split.tolist(), photos.skipped) == (["train", "validation"], {})


def test_key_points_are_no_polygon(make_photos):
    folder = make_photos("a.jpg")
    write(folder / "data.yaml", "names: [cat]\nkpt_shape: [2, 2]")
    write(folder / "a.txt", "0 0.3 0.3 0.4 0.4 0.9 0.9 0.8 0.8")
    assert read_collection(folder).regions(0)["cat"].sum() == 16 * 12


@pytest.mark.parametrize("orientation", [1, 5, 6, 7, 8])
def test_a_box_on_the_unrotated_photo_turns_with_it(tmp_path, orientation):
    pixels, exif = np.zeros((30, 40), "u1"), Image.Exif()
    pixels[3:15, 4:20], exif[ExifTags.Base.Orientation] = 255, orientation
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    write(
        tmp_path / "a.xml", voc(["cat"], extra="<size><width>40</width><height>30</height></size>")
    )
    photos = read_collection(tmp_path)
    assert np.array_equal(photos.regions(0)["cat"], load_image(tmp_path / "a.png")[..., 0] > 0)
    assert ("rotated too: a.png" in " ".join(photos.problems)) == (orientation != 1)


def test_a_photo_that_was_turned_later_loses_its_boxes(make_photos):
    folder = make_photos("a.png")
    write(folder / "a.xml", voc(["cat"], extra="<size><width>30</width><height>40</height></size>"))
    photos = read_collection(folder)
    assert (photos.regions(0), "without boxes: a.png" in " ".join(photos.problems)) == ({}, True)


def with_iptc(path, words):
    records = b"".join(b"\x1c\x02\x19" + struct.pack(">H", len(word)) + word for word in words)
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(records)) + records
    jpeg = path.read_bytes()
    path.write_bytes(jpeg[:2] + b"\xff\xed" + struct.pack(">H", len(block) + 2) + block + jpeg[2:])


def test_iptc_and_windows_keywords(make_photos):
    folder, exif = make_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg"), Image.Exif()
    with_iptc(folder / "a.jpg", ["café".encode()])
    with_iptc(folder / "b.jpg", ["café".encode("cp1252"), b"garden"])
    exif[ExifTags.Base.XPKeywords] = "garden; café\0".encode("utf-16-le")
    Image.new("RGB", (40, 30)).save(folder / "c.jpg", exif=exif)
    assert cells(read_collection(folder)) == {"café": "111?", "garden": "011?"}
    with_iptc(folder / "d.jpg", ["Straße".encode("cp1252")])
    assert cells(read_collection(folder))["Straße"] == "0001"


def test_a_raw_files_sidecar_yields_to_the_jpegs_own_keywords(make_photos):
    folder = make_photos("a.jpg", "b.jpg", "c.jpg")
    for name in "abc":
        write(folder / f"{name}.xmp", xmp(dc_subject=["sidecar"]))
    for name in "ab":
        with_iptc(folder / f"{name}.jpg", [b"own"])
    write(folder / "a.CR2", "")
    write(folder / "c.NEF", "")
    write(folder / "a.AAE", "")
    photos = read_collection(folder)
    assert cells(photos) == {"own": "100", "sidecar": "011"}
    assert photos.skipped["a.AAE"] == "a sidecar, not used"


def test_darktables_own_tags_are_no_labels(make_photos):
    folder, own = make_photos("a.jpg", "b.jpg"), ["darktable|format|jpg", "darktable|changed"]
    flat = ["darktable", "format", "jpg", "changed"]
    write(folder / "a.jpg.xmp", xmp(dc_subject=flat, lr_hierarchicalSubject=[*own, "changed"]))
    write(folder / "b.jpg.xmp", xmp(dc_subject=flat, lr_hierarchicalSubject=own))
    assert cells(read_collection(folder)) == {"changed": "1?"}


@pytest.mark.parametrize(
    "rows",
    [
        "0.7,'5% a',1 % first\n2,b,0",
        "0.7,a,1,{0.5}\n2,b,0, {2}",
        "0.7\t'a b'\t1\n2\tb\t0",
        "{0 0.7,1 a,2\t1}, {3}\n{0 2,1 b}",
    ],
)
@pytest.mark.parametrize("relation", ["'x: -C -1'", "'x: -C 1-weka.filters'"])
def test_arff_as_weka_writes_it(tmp_path, rows, relation):
    head = "@attribute\tx\tINTEGER % a note\n@attribute id string\n@attribute 'it\\'s' {0,1}"
    write(tmp_path / "a.arff", f"@relation {relation}\n{head}\n@data\n{rows}")
    labels = '<label name="it\'s"/>' if "weka" in relation else ""
    write(tmp_path / "a.xml", f"<labels>{labels}</labels>")
    vectors = read_vectors(tmp_path / "a.arff")
    assert vectors.features.ravel() == pytest.approx([0.7, 2])
    assert (vectors.classes, vectors.labels.ravel().tolist()) == (["it's"], [True, False])

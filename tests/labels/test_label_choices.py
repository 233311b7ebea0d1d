"""Doubtful labels stop the reading, the advice works, and the options mean the same everywhere."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from c2i import read_collection
from c2i.datasets import open_source
from c2i.notebook.parameters import Settings, checked_settings
from c2i.report.rerunning import rerun_command
from tests.command_line import c2i
from tests.label_files import WRITERS, cells, write


def classes_by_advice(folder):
    """The classes that each option in the error gives, when it is passed to the command."""
    with pytest.raises(ValueError, match="give") as caught:
        read_collection(folder)
    options = re.findall(r"\((--[\w-]+ .*?)\)(?=[. ]|$)", str(caught.value))
    found = (c2i("inspect", folder, "--json", *shlex.split(option)) for option in options)
    return [list(json.loads(result.stdout)["classes"]) for result in found]


FOLDERS = ["east", "west"]


@pytest.mark.parametrize(
    ("name", "content", "readings"),
    [
        ("log.csv", "file,wet,Bird\na,1,tern\nb,0,swan", [["swan", "tern"], ["wet"], FOLDERS]),
        ("labels.csv", "file,wet,Bird\na,1,tern\nb,0,\nc,0,tern", [["tern"], ["wet"]]),
        ("labels.csv", "file,site,Favorite\na,ford,true\nb,weir,false", [["Favorite"]]),
        ("labels.csv", "file,fox,Age class\na,1,old\nb,0,young", [["old", "young"], ["fox"]]),
        ("labels.csv", "file,Species ID,N,wet\na,7,2,1\nb,7,0,0", [["7"], ["wet"]]),
        ("labels.txt", "image\ttags\na.jpg\tcat", [["cat"], FOLDERS]),
        ("train.json", '{"a.jpg": ["cat"]}', [FOLDERS]),
        ("log.csv", "file,Bird\na,tern\nb,swan", [["swan", "tern"], FOLDERS]),
        ("meta/log.csv", "file,tags\na,tern\nb,swan", [["swan", "tern"], FOLDERS]),
        ("labels.csv", "file,label,choice\na,cat,old\nb,dog,old", [["cat", "dog"], ["old"]]),
        (
            "labels.csv",
            "image,tags\na,sky cat\nb,sky\nc,cat",
            [["cat", "sky"], ["cat", "sky", "sky cat"]],
        ),
        ("labels.csv", "first,second,tags\na,b,cat\nb,a,dog", [["cat", "dog"]] * 2),
        ("labels.csv", "image,Pet,Place\n,cat,pond\na,1,0", [["Pet", "Place"], ["cat", "pond"]]),
        ("labels.csv", "image,cat,legs\na,1,4\nb,0,0", [["0", "4"], ["cat"]]),
        (
            "export.json",
            '[{"image": "/data/upload/1/0a1b2c3d-a.jpg", "annotations": [{"result": []}]}]',
            [FOLDERS],
        ),
        ("east/a.xml", "<photo><label>tern</label></photo>", [FOLDERS]),
    ],
)
def test_two_readings_stop_and_each_option_picks_one(make_photos, name, content, readings):
    write((folder := make_photos("east/a.jpg", "west/b.jpg", "west/c.jpg")) / name, content)
    assert classes_by_advice(folder) == readings


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("credits.csv", "file,author,licence\na.jpg,One,CC BY\nb.jpg,Two,CC0"),
        (
            "metadata.csv",
            "file_name,text\na.jpg,a tern flies over the sea\nb.jpg,two swans swim on a lake",
        ),
        ("predicted.csv", "path,tags,status,p(x),c2i format\na.jpg,x,tagged,0.9,1"),
        ("a.jpg.json", '{"title": "a.jpg", "imageViews": "3"}'),
    ],
)
def test_a_file_without_labels_is_no_evidence_against_the_folders(make_photos, name, content):
    write((folder := make_photos("east/a.jpg", "west/b.jpg")) / name, content)
    assert read_collection(folder).classes == FOLDERS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "east/metadata.jsonl",
            '# note\n{"file_name": "a.jpg", "labels": []}',
            "not a JSON record",
        ),
        ("log.csv", "file,cat\na.jpg,1\nb.jpg,(1)", "'.1.' under 'cat'"),
        ("log.csv", "a.jpg,1,0\nb.jpg,0,1", "no header"),
    ],
)
def test_a_faulty_table_does_not_give_way_to_the_folders(make_photos, name, content, cause):
    write((folder := make_photos("east/a.jpg", "west/b.jpg")) / name, content)
    with pytest.raises(ValueError, match=cause):
        read_collection(folder)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["images/a.jpg", "masks/a.png"], {}),
        (["mask/1.jpg", "no_mask/1.jpg"], {"mask": "10", "no_mask": "01"}),
        (["JPEGImages/a.jpg", "SegmentationObject/b.png"], {}),
        (["images/cat/a.jpg", "images/dog/b.jpg", "masks/cat/a.png"], {"cat": "10?", "dog": "01?"}),
        (
            ["cat/a.jpg", "dog/b.jpg", "#snapshot/cat/c.jpg", "@Recycle/d.jpg"],
            {"cat": "10", "dog": "01"},
        ),
    ],
)
def test_a_layout_or_a_bin_is_no_class(make_photos, names, expected):
    assert cells(read_collection(make_photos(*names))) == expected


@pytest.mark.parametrize("kind", WRITERS)
def test_missing_and_classes_mean_the_same_in_every_format(make_photos, kind):
    folder = make_photos("a.jpg", "b.jpg", "c.jpg")
    WRITERS[kind](folder, {"a.jpg": ["cat", "dog"], "b.jpg": ["dog", "elk"]})
    for missing, expected in (None, "01?"), ("absent", "010"), ("unknown", "?1?"):
        photos = read_collection(folder, classes=["ELK", "dog"], missing=missing)
        assert (photos.classes, cells(photos)["elk"]) == (["elk", "dog"], expected)
    with pytest.raises(ValueError, match=r"no class 'cow'\. Theirs are: cat, dog, elk"):
        read_collection(folder, classes="cat,cow")
    with pytest.raises(ValueError, match="tags_column needs a label table"):
        read_collection(folder, tags_column="tags")


@pytest.mark.parametrize(
    ("content", "default", "absent", "unknown"),
    [
        ("image,cat\na,1\nb,0\nc,\nd,?", "10???", "100?0", "10???"),
        ("image,cat\na,x\nb,", "10???", "10000", "1????"),
        ("image,tags\na,cat\nb,dog\nc,?", "10???", "10?00", "1????"),
        ("image,tag,present\na,cat,1\nb,cat,0\nc,dog,1", "100??", "10000", "10???"),
        ("ImageID,LabelName,Confidence\na,cat,1\nb,cat,0\nc,dog,1", "10???", "10000", "10???"),
        ("ImageID,LabelName,Confidence\na,cat,1\nc,dog,1", "1?0??", "10000", "1????"),
    ],
)
def test_missing_never_overrules_what_a_table_says(make_photos, content, default, absent, unknown):
    write((folder := make_photos(*(f"{n}.jpg" for n in "abcde"))) / "labels.csv", content)
    found = [cells(read_collection(folder, missing=m))["cat"] for m in (None, "absent", "unknown")]
    assert found == [default, absent, unknown]


@pytest.mark.parametrize("cell", ["-1", ""])
def test_choosing_a_class_does_not_change_its_labels(make_photos, cell):
    write((folder := make_photos("a.jpg", "b.jpg")) / "labels.csv", f"file,c,d\na,1,0\nb,{cell},1")
    assert cells(read_collection(folder, classes="c")) == {"c": "1?"}


def test_neither_a_damaged_file_nor_a_mask_is_background(make_photos):
    folder = make_photos("images/a.jpg", "images/b.jpg", "images/c.jpg", "masks/a.png")
    WRITERS["yolo"](folder, {"a.jpg": ["cat"]})
    write(folder / "labels/b.txt", "broken")
    assert cells(read_collection(folder, missing="absent")) == {"cat": "1?0?"}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"image": ["a.jpg", "b.jpg"], "tags": [["x, y", "z"], []]}),
        pd.DataFrame({"tags": [np.array(["z", "x, y"]), np.nan]}, ["a", "b"]),
        pd.DataFrame({"x, y": [True, False], "z": [1.0, 0.0]}, pd.Index(["a", "b"], name="file")),
        pd.DataFrame({"file": ["a", "b"], "x, y": [1, pd.NA], "z": ["x", None]}, [7, 3]),
    ],
)
def test_a_data_frame_is_a_table(make_photos, frame):
    photos = read_collection(make_photos("a.jpg", "b.jpg", "c.jpg"), labels=frame)
    assert cells(photos) == {"x, y": "10?", "z": "10?"}


def test_any_columns_and_separator_can_be_named(make_photos):
    folder = make_photos("1.jpg", "2.jpg")
    write(folder / "x.csv", 'Survey\nn,m,Nr,Art,label\n5,6,2,"a, b/c",0\n6,7,1,c,0')
    options = "--image-column", "nr", "--tags-column", "art", "--separator", "/"
    assert c2i("inspect", folder, *options).stdout.splitlines()[:4] == [
        "The labels are from x.csv, which names the photos in the column “Nr” and lists their "
        "tags in “Art”.",
        "photos: 2 images, 2 of them labelled, with 2 classes and 1.50 labels per image.",
        "      1  a, b",
        "      2  c",
    ]
    with pytest.raises(
        ValueError, match=r"no column 'Typ' for tags_column\. Its columns are: n, m"
    ):
        read_collection(folder, labels="x.csv", image_column="Nr", tags_column="Typ")


def test_a_data_set_takes_classes_but_no_other_option():
    assert open_source("scenes", classes="cat, grass").classes == ["cat", "grass"]
    with pytest.raises(ValueError, match="has its own labels"):
        open_source("scenes", missing="absent")


def test_the_report_records_the_options_only_if_they_are_given():
    assert checked_settings({"classes": "None"}) == Settings()
    for classes in "no,001", "[no, 001]", ["no", "001"]:
        settings = checked_settings({"classes": classes, "separator": " "})
        assert """-p separator ' ' -p classes '["no", "001"]'""" in rerun_command(
            "report", settings
        )

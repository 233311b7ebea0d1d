"""Names that an export has changed, lists of classes, camera traps, and tags that look odd."""

import json

import pandas as pd
import pytest

from c2i import Collection, Tagger, read_collection
from c2i.tagger.tagging import write_tags
from tests.label_files import WRITERS, cells, tags_of, write, write_xlsx

CLASS_LISTS = [
    "attribute_id,attribute_name\n0,oak\n1,ash\n2,elm",
    "Our trees\n0.0,oak\n1.0,ash\n2.0,elm\nEnd",
    "0;oak\n1;ash\n2;elm",
    "name,index\noak,0\nash,1\nelm,2",
    "id,name,supercategory\n0,oak,tree\n1,ash,tree\n2,elm,tree",
    "id,label,count\n0,oak,12\n1,ash,12\n2,elm,30",
    ",id,name\n7,0,oak\n8,1,ash\n9,2,elm",
    "0,n01,oak\n1,n02,ash\n2,n03,elm",
]


@pytest.mark.parametrize("prefix", ["0a1b2c3d-", "73920481__"])
@pytest.mark.parametrize("kind", ["yolo", "voc", "labelme", "coco", "cvat"])
def test_an_uploads_name_is_resolved_in_every_format(make_photos, kind, prefix):
    tags = {"my dock.jpg": {"buoy"}, "pier.jpg": {"gull"}}
    uploaded = {prefix + name.replace(" ", "_"): own for name, own in tags.items()}
    WRITERS[kind](folder := make_photos(*uploaded), uploaded)
    for old, new in zip(uploaded, tags, strict=True):
        (folder / old).rename(folder / new)
    assert tags_of(read_collection(folder)) == tags


def test_an_upload_stays_in_its_part_of_the_split(make_photos):
    folder = make_photos("train/images/b.jpg", "val/images/a.jpg", "val/images/b.jpg")
    for name, label in ("train/a", 0), ("train/b", 0), ("val/b", 1):
        write(folder / f"{name.replace('/', '/labels/0a1b2c3d-')}.txt", f"{label} .5 .5 .2 .2")
    assert cells(read_collection(folder)) == {"0": "1?0", "1": "0?1"}


def test_two_classes_of_one_name_stay_apart(make_photos):
    folder, names = make_photos("1.jpg", "2.jpg"), ["crane", "crane", *"abcdefghijklmo"]
    write(folder / "classes.csv", "\n".join(f"{i},{name}" for i, name in enumerate(names)))
    write(folder / "train.csv", "image,label\n1.jpg,0 2\n2.jpg,1")
    assert read_collection(folder).classes == ["crane (0)", "crane (1)", "a"]
    (folder / "classes.csv").rename(folder / "sites.csv")
    assert read_collection(folder).classes == ["0", "1", "2"]


def test_a_date_is_no_uploads_prefix(make_photos):
    labels = pd.Series({"20230405-a.jpg": "cat", "b.jpg": "dog"})
    found = tags_of(read_collection(make_photos("a.jpg", "b.jpg"), labels=labels))
    assert found == {"a.jpg": None, "b.jpg": {"dog"}}


@pytest.mark.parametrize("text", CLASS_LISTS)
def test_a_list_of_classes_labels_no_photo_but_names_the_numbers(make_photos, text):
    write((folder := make_photos("0.jpg", "1.jpg", "2.jpg")) / "labels.csv", text)
    assert (photos := read_collection(folder)).classes == []
    assert "labels.csv looks like a list of the classes" in " ".join(photos.problems)
    with pytest.raises(ValueError, match="head their column image"):
        read_collection(folder, labels="labels.csv")
    write(folder / "train.csv", "id,labels\n0,2\n1,0 2\n2,0")
    expected = {"0.jpg": {"elm"}, "1.jpg": {"oak", "elm"}, "2.jpg": {"oak"}}
    assert tags_of(read_collection(folder)) == expected
    assert cells(read_collection(folder, classes="oak")) == {"oak": "011"}


def test_a_list_of_names_leaves_the_folders_their_turn(make_photos):
    folder = make_photos("cat/1.jpg", "dog/2.jpg")
    write_xlsx(folder / "labels.xlsx", [["cat"], ["dog"]])
    assert cells(read_collection(folder)) == {"cat": "10", "dog": "01"}


@pytest.mark.parametrize(
    "text",
    [
        "id,name,label\n1,First,oak\n2,Second,ash\n3,Third,oak",
        "image,name\n1,oak\n2,ash",
        "id,label\n1,oak\n2,ash\n3,oak",
        'id,tags\n1,oak\n2,ash\n3,"oak,ash"',
    ],
)
def test_numbered_photos_may_still_have_labels(make_photos, text):
    write((folder := make_photos("1.jpg", "2.jpg")) / "labels.csv", text)
    assert cells(read_collection(folder)) == {"ash": "01", "oak": "10"}


def camera_traps(frames, **annotation):
    return json.dumps(
        {
            "categories": [{"id": 30, "name": "empty"}, {"id": 1, "name": "fox"}],
            "images": [
                {"id": name, "file_name": f"{name}.jpg", "seq_id": sequence, "location": site}
                for name, sequence, site, _ in frames
            ],
            "annotations": [
                {"image_id": name, "category_id": category, **annotation}
                for name, *_, category in frames
                if category
            ],
        }
    )


def test_camera_traps_give_empty_photos_groups_and_a_split(make_photos):
    folder = make_photos(*(f"{name}.jpg" for name in "abcde"))
    write(folder / "train.json", camera_traps([("a", 1, 7, 1), ("b", 1, 7, 30), ("c", 2, 7, None)]))
    write(folder / "cis_test.json", camera_traps([("d", 1, 8, 1), ("e", 2, 8, 30)]))
    assert cells(photos := read_collection(folder)) == {"fox": "10?10"}
    assert photos.split.tolist() == ["train"] * 3 + ["test"] * 2
    for group_by, expected in (None, "00123"), ("location", "00011"), ("none", "01234"):
        groups = read_collection(folder, group_by=group_by).groups
        assert "".join(map(str, pd.factorize(groups)[0])) == expected
    with pytest.raises(ValueError, match="fields are: seq_id, location"):
        read_collection(folder, group_by="site")


def test_a_category_called_empty_with_boxes_is_a_class(make_photos):
    frames = [("a", 1, 7, 1), ("b", 2, 7, 30)]
    write((folder := make_photos("a.jpg", "b.jpg")) / "x.json", camera_traps(frames, bbox=[1] * 4))
    assert cells(read_collection(folder)) == {"empty": "01", "fox": "10"}


@pytest.mark.parametrize(
    "series",
    [
        pd.Series({"1.jpg": "cat", "2.jpg": ""}),
        pd.Series({1: ["cat"], 2: []}, name="notes"),
        pd.Series({"1": True, "2": False}, name="cat"),
        pd.Series([1, 0], pd.Index(["1.jpg", "2.jpg"], name="file"), name="cat"),
    ],
)
def test_a_series_serves_as_labels(make_photos, series):
    assert cells(read_collection(make_photos("1.jpg", "2.jpg"), labels=series)) == {"cat": "10"}


@pytest.mark.parametrize("series", [pd.Series(["cat", "dog"]), pd.Series({"0.jpg": True})])
def test_a_series_must_name_its_photos_and_classes(make_photos, series):
    with pytest.raises(ValueError, match="Series"):
        read_collection(make_photos("0.jpg", "1.jpg"), labels=series)


def test_any_tag_survives_the_table_of_predictions(scenes, tmp_path):
    names = ["?", "[1]", "-1", "#N/A", "(a, b)"]
    photos = Collection(scenes.paths, names, scenes.labels[:, : len(names)])
    tagger = Tagger(features="classic").fit(photos)
    write_tags(tagger, scenes.paths, out := tmp_path / "predicted.csv")
    write(out, out.read_bytes().replace(b",2,\r\n", b",2,x\r\n"))
    given = dict(
        zip((p.name for p in scenes.paths), map(set, tagger.tag(scenes.paths)), strict=True)
    )
    assert {"?"} in given.values()
    assert set().union(*given.values()) == set(names)
    found = tags_of(read_collection(scenes.paths[0].parent, labels=out))
    assert {name: found[name] for name in given} == given

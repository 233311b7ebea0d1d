"""A collection's own split, from the folder to the report and the commands."""

import json
import shutil

import numpy as np
import pytest

from c2i import Collection, Tagger, load_dataset, read_collection
from c2i.experiments.splits import split_photos
from c2i.notebook.parameters import Settings
from c2i.photos.collection import in_parts, parts_named
from c2i.report import sections
from c2i.report.measuring import evaluate
from tests.command_line import c2i
from tests.label_files import voc, write

PARTS = {"train": range(16), "val": range(16, 24), "test": range(24, 36)}


@pytest.fixture
def official(scenes, tmp_path, monkeypatch):
    """Scenes in the layout of VOC 2007, in which grass stands for a cow."""
    folder = tmp_path / "VOCdevkit" / "VOC2007"
    (folder / "JPEGImages").mkdir(parents=True)
    for i, path in enumerate(scenes.paths[:36]):
        shutil.copy(path, folder / "JPEGImages" / f"{i:02}.jpg")
        write(folder / "Annotations" / f"{i:02}.xml", voc(["cow"] if scenes.labels[i, 1] else []))
    for part, numbers in PARTS.items():
        write(folder / "ImageSets" / "Main" / f"{part}.txt", "\n".join(f"{i:02}" for i in numbers))
    monkeypatch.setenv("C2I_DATA", str(tmp_path))
    return folder


def learned_from(tagger):
    return [int(path.stem) for path in tagger.paths_]


def test_the_report_of_a_public_set_never_learns_from_its_test_photos(official):
    findings = evaluate(
        load_dataset("voc2007", download=False),
        Settings(relative_C=10, n_classes=1, features="classic"),
    )
    assert [int(path.stem) for path in findings.held_out.photos.paths] == list(PARTS["test"])
    assert learned_from(findings.held_out.tagger) == learned_from(findings.tagger) == [*range(24)]
    said = " ".join(part.plain for part in sections.summary(findings))
    assert "fitted on the 24 labelled photos outside the test part" in said


def test_without_test_photos_the_validation_photos_are_held_out(official):
    (official / "ImageSets" / "Main" / "test.txt").unlink()
    for photos in load_dataset("voc2007", download=False), read_collection(official):
        assert [int(path.stem) for path in split_photos(photos)[1].paths] == list(PARTS["val"])


def test_test_photos_without_labels_leave_the_validation_photos_to_be_held_out(scenes):
    split = np.repeat(["train", "validation", "test"], 20)
    known = np.c_[split != "test"].repeat(10, axis=1)
    photos = Collection(scenes.paths, scenes.classes, scenes.labels, known=known, split=split)
    assert split_photos(photos)[1].paths == scenes.paths[20:40]


def test_a_split_given_in_python_may_use_the_same_words(scenes):
    split = np.repeat(["Train", "trainval", "val"], 20)
    photos = Collection(scenes.paths, scenes.classes, scenes.labels, split=split)
    assert split_photos(photos)[1].paths == scenes.paths[40:]
    assert in_parts(photos[:40], parts_named(["trainval"])).paths == scenes.paths[:40]


@pytest.mark.parametrize("seed", [0, 1])
def test_corrected_labels_other_names_and_another_order_keep_the_split(scenes, tmp_path, seed):
    def held_out(paths, labels):
        test = split_photos(Collection(paths, scenes.classes, labels), seed)[1]
        return {path.read_bytes() for path in test.paths}

    before, rng = held_out(scenes.paths, scenes.labels), np.random.default_rng(seed)
    corrected = scenes.labels ^ (rng.random(scenes.labels.shape) < 0.05)
    order = rng.permutation(60)
    renamed = [shutil.copy(scenes.paths[i], tmp_path / f"{k}.png") for k, i in enumerate(order)]
    assert len(before) == 15
    assert held_out(scenes.paths, corrected) == before
    assert held_out(renamed, corrected[order]) == before
    assert len(before - held_out(scenes.paths[1:], scenes.labels[1:])) <= 1


def test_a_stable_split_keeps_groups_whole_and_a_large_one_for_training(scenes):
    groups = np.r_[np.zeros(36), np.arange(24) // 2 + 1]
    photos = Collection(scenes.paths, scenes.classes, scenes.labels, groups=groups)
    for seed in range(5):
        train, test = split_photos(photos, seed)
        assert not set(train.groups) & set(test.groups)
        assert 14 <= len(test) <= 16


def test_inspect_shows_the_split(official):
    expected = "16 train, 8 validation, 12 test. A report holds out the test photos."
    assert expected in c2i("inspect", "voc2007").stdout
    split = json.loads(c2i("inspect", official, "--json").stdout)["split"]
    assert (split["JPEGImages/00.jpg"], split["JPEGImages/16.jpg"]) == ("train", "validation")


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ([], 24),
        (["--split", "trainval,test"], 36),
        (["--split", "train"], 16),
        (["--split", "trainval"], 24),
        (["--split", "Train, val"], 24),
    ],
)
def test_train_takes_the_parts_that_are_named_or_all_but_the_test_part(
    official, tmp_path, options, count
):
    result = c2i(
        "train",
        official,
        "--features",
        "classic",
        "--max-side",
        60,
        *options,
        "--out",
        tmp_path / "model.c2i",
    )
    assert learned_from(Tagger.load(tmp_path / "model.c2i")) == list(range(count))
    assert ("Left out 12 test photos" in result.output) == (not options)


def test_a_part_that_is_not_there_is_named(official, awkward_folder, tmp_path):
    (official / "ImageSets" / "Main" / "val.txt").unlink()
    for source, part, cause in [
        (official, "val", "no labelled photo in the part validation"),
        (official, "trian", "train, validation and test, not 'trian'"),
        (awkward_folder, "train", "has no split"),
    ]:
        result = c2i(
            "train",
            source,
            "--features",
            "classic",
            "--split",
            part,
            "--out",
            tmp_path / "model.c2i",
        )
        assert (result.exit_code, cause in result.stderr) == (1, True)

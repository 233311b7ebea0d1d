"""No stated figure is better than its photos warrant."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from c2i import Collection, Review, Tagger, load_dataset, read_collection
from c2i.features import Classic
from c2i.notebook import checked_settings
from c2i.photos.collection import with_classes
from c2i.report import evaluate, sections
from c2i.tagger import verdicts
from c2i_core.folds import content_folds
from tests.command_line import c2i

CLASSIC = "--features", "classic"


@pytest.fixture
def with_split(few_photos, tmp_path):
    folder = shutil.copytree(few_photos, tmp_path / "set")
    table = pd.read_csv(folder / "labels.csv").assign(split=["train"] * 26 + ["test"] * 10)
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def test_training_leaves_out_the_test_part_and_evaluation_the_training_photos(with_split, tmp_path):
    train = "train", with_split, *CLASSIC, "--out", (model := tmp_path / "m.c2i")
    assert "Left out 10 test photos" in c2i(*train).output
    moved = shutil.copytree(with_split, tmp_path / "moved")
    c2i("evaluate", model, moved, "--out", tmp_path / "e.json")
    record = json.loads((tmp_path / "e.json").read_bytes())
    assert (record["photos"], record["training_photos_left_out"]) == (10, 26)
    c2i(*train, "--split", "train,test")
    assert "none is left to measure" in c2i("evaluate", model, moved).output


def test_a_test_photo_in_a_training_photos_group_is_left_out(scenes, tagger):
    new = load_dataset("scenes", n_images=70)[59:]
    split, groups = ["train", *["test"] * 10], [0, *range(10)]
    photos = Collection(new.paths, new.classes, new.labels, split=split, groups=groups)
    with pytest.warns(UserWarning, match="left out 1 of 10"):
        assert tagger.evaluate(photos, parts=["test"]).photos.paths == new.paths[2:]


@pytest.mark.parametrize("model", ["evidence", "exemplars"])
def test_correcting_one_class_moves_no_other_threshold(scenes, model):
    photos = with_classes(scenes, np.arange(4))
    corrected = Collection(
        photos.paths, photos.classes, photos.labels ^ np.eye(60, 4, -7, bool) * [1, 0, 0, 0]
    )
    before, after = (
        Tagger(features=Classic(step=24), model=model).fit(own).quality()["threshold"]
        for own in (photos, corrected)
    )
    assert before.iloc[1:].notna().any()
    np.testing.assert_allclose(before.iloc[1:], after.iloc[1:], atol=0.02)


def test_folds_are_balanced_and_one_more_photo_moves_few():
    contents, relevant = [f"photo {i}" for i in range(101)], np.arange(101) < 14
    fewer, more = (
        content_folds(contents[:n], np.arange(n), relevant[:n], 3, 0) for n in (100, 101)
    )
    assert sorted(np.bincount(more[relevant])) == [4, 5, 5]
    assert np.bincount(more[~relevant]).tolist() == [29] * 3
    assert (fewer != more[:100]).sum() <= 3
    backwards = content_folds(contents[::-1], np.arange(101), relevant[::-1], 3, 0)
    assert np.array_equal(backwards[::-1], more)


def test_precision_is_unchecked_where_the_labels_are_few_or_no_sample(tmp_path):
    photos = with_classes(load_dataset("scenes", n_images=280), np.arange(1))
    hidden = Collection(photos.paths, photos.classes, photos.labels, known=np.c_[:280] < 210)
    for given, verdict in (
        (photos[:210], "good"),
        (photos[:120], "unchecked"),
        (hidden, "unchecked"),
    ):
        Tagger(features=Classic(step=24)).fit(given).save(tmp_path / "m.c2i")
        tagger = Tagger.load(tmp_path / "m.c2i")
        assert verdicts.verdicts(tagger).tolist() == [verdict]
        assert ("c2i review" in verdicts.why_unchecked(tagger)) == (verdict == "unchecked")


def test_the_command_and_the_report_say_unchecked(few_photos, tmp_path):
    said = c2i("train", few_photos, *CLASSIC, "--out", tmp_path / "m.c2i").output
    assert "unchecked" in next(line for line in said.splitlines() if line.startswith("grass"))
    assert "c2i review FOLDER" in said
    settings = checked_settings({"features": "classic", "patches_per_image": 10})
    findings = evaluate(read_collection(few_photos), settings)
    page = [own.html for part in (sections.summary, sections.trust) for own in part(findings)]
    assert "Precision is unchecked" in page[0]
    assert not any(">good<" in html or "good at" in html for html in page)
    kept = int(findings.comparison.runs.loc["C2I", "n_kept"].item())
    assert f"{kept:,} of {kept:,}" in list(sections.methods(findings))[-1].html


def test_nothing_is_measured_on_a_reviews_answers(library, tmp_path):
    folder, truth = library
    Review(folder, features="classic").answer("grass", truth["grass"][:40].to_dict())
    said = c2i("train", folder, *CLASSIC, "--out", tmp_path / "m.c2i").output
    row = next(line for line in said.splitlines() if line.startswith("grass"))
    assert "unchecked" in row
    assert "(" not in row

"""What users stored or wrote with each release still works.

`python -m tools.pinning` wrote each folder of tests/stored with that release's own code. Never
change one to make a test pass.
"""

import json
import pkgutil
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from c2i import Review, Tagger, read_collection
from c2i.features import Classic
from c2i.notebook.parameters import checked_settings, read_parameter_file
from c2i.xmp.changes import NewTags
from c2i.xmp.writer import TagWriter
from tests.command_line import c2i
from tests.exiftool import keyword_lists, metadata, needs_exiftool
from tests.label_files import tags_of
from tests.photo_files import p3_profile
from tools.pinning import files, library, models, surface

STORED = Path(__file__).parent / "stored"
FIRST, SECOND = RELEASES = STORED / "d5dbfd5", STORED / "f41ae3a"
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
# CHANGELOG.md has an upgrade step for each.
REMOVED = (
    "c2i.models:ITML",
    "c2i.report.sections:errors",
    *(
        f"c2i.features:{extractor}.patches_by_content"
        for extractor in ("Backbone", "Classic", "DINOv2", "DenseSIFT", "PatchExtractor")
    ),
)
NEW_DEFAULTS = {
    "c2i.models:PatchProbe": {"top=10": "top=None"},
    "c2i.notebook:Settings": {"vectors='paper'": "vectors=None"},
}


def each_stored(pattern):
    return [
        pytest.param(
            path,
            id=f"{path.parents[1].name}-{path.stem}",
            marks=[pytest.mark.dinov2] if path.stem.startswith("dinov2") else [],
        )
        for path in sorted(STORED.glob(f"*/{pattern}"))
    ]


def record(path):
    return json.loads(path.read_bytes())


def test_the_releases_are_pinned_whole():
    kinds = "models/*", "*.yaml", "library/*.xmp"
    assert [len(list(FIRST.glob(kind))) for kind in kinds] == [21, 3, 0]
    assert [len(list(SECOND.glob(kind))) for kind in kinds] == [15, 3, 6]


@pytest.mark.parametrize("path", each_stored("models/*.c2i"))
def test_a_model_says_what_it_said(path, tmp_path):
    release, own_code = path.parents[1], models.OWN_CODE.get(path.stem, {})
    expected, new = record(release / "answers.json")[path.stem], sorted(release.glob("new/*"))
    Tagger.load(path, **own_code).save(tmp_path / "photos.c2i", with_photos=True)
    Tagger.load(path, **own_code).save(tmp_path / "crops.c2i")
    for file in path, tmp_path / "photos.c2i", tmp_path / "crops.c2i":
        tagger = Tagger.load(file, **own_code)
        found = models.answers_of(tagger, new)
        for name in "flags", "doubts", "kept":
            assert found[name] == expected[name], name
        assert_allclose(found["quality"], expected["quality"])
        if file.stem != "crops":
            assert_allclose(found["brightness"], expected["brightness"], atol=1)
        if "descriptors" in expected:  # In int8 they depend on the processor.
            scores = tagger.model_.decision_function(list(map(np.array, expected["descriptors"])))
            assert_allclose(scores, expected["scores"], rtol=5e-3, atol=5e-3)
            continue
        for name in "scores", "probabilities", "explained":  # Descriptors are rounded to 11 bits.
            assert_allclose(found[name], expected[name], rtol=2e-3, atol=2e-3, err_msg=name)
        gaps = np.abs(expected["probabilities"] - tagger.quality()["threshold"].to_numpy())
        for now, then, own in zip(found["tags"], expected["tags"], gaps, strict=True):
            assert set(now) ^ set(then) <= set(np.compress(own < 5e-3, tagger.classes_))


@pytest.mark.parametrize("path", each_stored("models/classic-*.c2i"))
def test_a_model_still_sees_photos_without_their_colour_profiles(path, tmp_path):
    own_code, plain = models.OWN_CODE.get(path.stem, {}), path.parents[1] / "new" / "0.png"
    with Image.open(plain) as photo:
        photo.save(tmp_path / "p3.png", icc_profile=p3_profile())
    Tagger.load(path, **own_code).save(tmp_path / "again.c2i")
    for file in path, tmp_path / "again.c2i":
        scores = Tagger.load(file, **own_code).scores([plain, tmp_path / "p3.png"])
        assert_allclose(*np.asarray(scores), rtol=1e-4, atol=1e-4)


def test_a_model_from_before_the_intervals_has_them():
    quality = Tagger.load(STORED / "d5dbfd5" / "models" / "classic-evidence.c2i").quality()
    assert (quality["recall_low"] < quality["recall"]).all()
    assert (quality["precision"] <= quality["precision_high"]).all()


def accepts_the_same_calls(old, new):
    """Whether each parameter keeps its name, default and place, and each new one has a default."""
    if old is None or new is None:
        return old == new
    positional = old[: old.index("*")] if "*" in old else [w for w in old if w[:2] != "**"]
    added = [word for word in new if word not in old]
    return (
        new[: len(positional)] == positional
        and set(old) - {"*"} <= set(new)
        and all("=" in word or word.startswith("*") for word in added)
    )


def test_the_rule_for_signatures_can_fail():
    old = ["a", "b=1", "*", "c=2"]
    assert accepts_the_same_calls(old, ["a", "b=1", "d=0", "*", "e=0", "c=2"])
    for new in "b=1 a * c=2", "a * b=1 c=2", "a b=1 * c=3", "a b=1", "a b=1 * c=2 d":
        assert not accepts_the_same_calls(old, new.split())


def test_what_the_last_release_documented_takes_the_same_calls():
    options, broken = surface.public_names(), []
    for name, old in record(RELEASES[-1] / "public_names.json").items():
        if name.startswith(REMOVED):
            continue
        if name.startswith("c2i "):
            is_kept = name in options and (not options[name] or set(old) <= set(options[name]))
        else:
            old = old and [NEW_DEFAULTS.get(name, {}).get(own, own) for own in old]
            is_kept = accepts_the_same_calls(old, surface.parameters(pkgutil.resolve_name(name)))
        broken += [] if is_kept else [name]
    assert broken == []


@every_release
def test_a_table_of_tags_is_written_alike_and_reads_as_labels(release, tmp_path, monkeypatch):
    monkeypatch.chdir(release)
    c2i("tag", "models/classic-evidence.c2i", "photos", "--out", tmp_path / "now.csv")
    old, new = (pd.read_csv(path).fillna("") for path in ("predicted.csv", tmp_path / "now.csv"))
    # Format 2 adds the last column, and scores for the classes that have no threshold.
    assert list(new)[-2:] == ["c2i format", "checked"]
    assert all(name.startswith("score(") for name in list(new)[:-2] if name not in old)
    figures = [name for name in old if name not in ("tags", "status")]
    pd.testing.assert_frame_equal(old.assign(**{"c2i format": 2})[figures], new[figures], atol=0.01)
    thresholds = Tagger.load("models/classic-evidence.c2i").quality()["threshold"]
    for (_, then), now in zip(old.iterrows(), new["tags"], strict=True):
        close = {name for name, own in thresholds.items() if abs(then[f"p({name})"] - own) < 0.01}
        assert set(then["tags"].split("; ")) ^ set(now.split("; ")) <= {"", *close}
    table = release / "predicted.csv"
    if "checked" in old:
        old.assign(checked="x").to_csv(table := tmp_path / "checked.csv", index=False)
    photos = read_collection("photos", labels=table)
    assert list(tags_of(photos).values()) == [set(tags.split("; ")) - {""} for tags in old["tags"]]


@every_release
def test_an_export_has_the_same_files_and_figures(release, tmp_path):
    files.write_export(read_collection(release / "photos"), tmp_path)
    for path in release.glob("export/*.csv"):
        old, new = pd.read_csv(path), pd.read_csv(tmp_path / path.name)
        timeless = [name for name in old if not name.endswith("_seconds")]
        assert list(new)[: old.shape[1]] == list(old)
        pd.testing.assert_frame_equal(old[timeless], new[timeless], rtol=0.02, atol=0.02)
    assert keys_of(record(release / "export/export.json")) <= keys_of(
        record(tmp_path / "export.json")
    )
    old, new = ((f / "summary.tex").read_text("utf-8") for f in (release / "export", tmp_path))
    assert old.splitlines()[:5] == new.splitlines()[:5]


def keys_of(value, above=()):
    """The path to each value of a nested record."""
    if not isinstance(value, dict):
        return {above}
    return {path for key, inner in value.items() for path in keys_of(inner, (*above, key))}


@every_release
def test_stored_parameters_mean_the_same(release):
    stored = [read_parameter_file(path) for path in release.glob("*.yaml")]
    for values in [*stored, record(release / "results.json")["parameters"]]:
        assert checked_settings(values).model_dump(mode="json", include=set(values)) == values


@pytest.fixture
def reviewed(tmp_path):
    """A copy of the second release's reviewed folder, and what its review said then."""
    return shutil.copytree(SECOND / "library", tmp_path / "library"), record(
        SECOND / "library.json"
    )


def test_answers_of_every_kind_mean_the_same_also_after_another_step(reviewed):
    folder, expected = reviewed
    kinds = set(pd.read_csv(folder / "c2i-answers.csv")["kind"])
    assert kinds == {"answer", "keyword", "check", "strike", "threshold"}
    for _ in range(2):
        review = Review(folder, features=Classic(step=24))
        assert library.said_by(review) == {tag: expected[tag] for tag in ("cat", "grass")}
        review.answer("new", {"00.png": True})
        review.undo()


@needs_exiftool
def test_sidecars_mean_the_same_and_are_repaired(reviewed):
    folder, expected = reviewed
    rated, removed = folder / f"{expected['rated']}.xmp", folder / expected["removed from"]
    keywords = {"07.png": {"Paris"}, "17.png": {"grass"}}
    (folder / "c2i-answers.csv").unlink()
    assert {n: own for n, own in tags_of(read_collection(folder)).items() if own} == keywords
    (writer := TagWriter("auto")).write(removed.with_suffix(""), NewTags(["grass"]))
    assert "1 tag that you had removed" in writer.summary
    assert "XMP-xmp:Rating" not in metadata(rated)
    c2i("untag", folder)
    assert (metadata(rated)["XMP-xmp:Rating"], metadata(rated)["XMP-dc:Title"]) == (4, "Mine")
    assert keyword_lists(rated)[1] == ["Places|Paris", "cat"]
    assert c2i("untag", folder, "--all", "--embed").exit_code == 0
    assert not any(b"c2i" in file.read_bytes() for file in folder.glob("*.xmp"))
    assert not rated.exists()
    assert keyword_lists(rated.with_suffix("")) == [["Paris"], ["Places|Paris"], []]
    assert {n: own for n, own in tags_of(read_collection(folder)).items() if own} == keywords


@pytest.mark.parametrize("name", ["evaluation.json", "evaluation.csv"])
def test_an_evaluation_is_written_alike(reviewed, tmp_path, name):
    model = SECOND / "models" / "classic-evidence.c2i"
    assert c2i("evaluate", model, reviewed[0], "--out", tmp_path / name).exit_code == 0
    if name.endswith(".json"):
        assert keys_of(record(SECOND / name)) <= keys_of(record(tmp_path / name))
    else:
        old, new = (pd.read_csv(folder / name) for folder in (SECOND, tmp_path))
        pd.testing.assert_frame_equal(old, new, atol=0.05)

"""What a saved model, a report and the cache give away."""

import io
import json
import shutil
import stat
import zipfile

import numpy as np
import pytest
from PIL import Image

from c2i import Review, Tagger, read_collection
from c2i.runtime.cache import cache_folder
from c2i.tagger.sources import GREY
from tests.command_line import c2i


@pytest.fixture
def folder(few_photos, tmp_path):
    return shutil.copytree(few_photos, tmp_path / "private-name" / "holiday")


def members(model):
    with zipfile.ZipFile(model) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def trained(kind, folder):
    if kind != "review":
        return Tagger(features="classic", model=kind).fit(read_collection(folder))
    photos, review = read_collection(folder), Review(folder, features="classic")
    review.answer("cat", dict(zip(photos.paths, photos.labels[:, 1], strict=True)))
    return review.tagger()


@pytest.mark.parametrize("kind", ["evidence", "exemplars", "c2i", "cml", "review"])
def test_a_model_holds_only_small_crops_and_relative_names(folder, tmp_path, kind):
    trained(kind, folder).save(model := tmp_path / "model.c2i")
    files = members(model)
    assert not any(b"private-name" in content for content in files.values())
    assert json.loads(files["c2i-model.json"])["photos"][0] == "scene-0000.png"
    sizes = [Image.open(io.BytesIO(own)).size for name, own in files.items() if "jpg" in name]
    assert bool(sizes) == (kind != "cml")
    assert all(max(size) <= 128 for size in sizes)

    shutil.rmtree(folder)
    Tagger.load(model).save(model, with_photos=True)  # All that can be put together from it.
    for photo in (own for name, own in members(model).items() if "jpg" in name):
        pixels = np.asarray(Image.open(io.BytesIO(photo)), int)
        assert (np.abs(pixels - GREY).max(axis=2) > 25).mean() <= 0.52


def test_explanations_use_the_photos_while_they_are_at_hand(folder, tmp_path, monkeypatch):
    def first_patch(tagger, context):
        return tagger.kept_patches("cat")[0].pixels(context=context).astype(int)

    fitted, model = trained("exemplars", folder), folder / "model.c2i"
    fitted.save(model)
    assert Tagger.load(model).paths_ == fitted.paths_
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another user"))
    model = shutil.move(folder, tmp_path / "moved") / "model.c2i"
    assert np.abs(first_patch(Tagger.load(model), 5) - first_patch(fitted, 5)).max() <= 1

    source = Tagger.load(model).kept_patches("cat")[0].source
    Image.new("RGB", (40, 30)).save(source)  # Another photo of that name is not shown.
    assert np.abs(first_patch(Tagger.load(model), 0) - first_patch(fitted, 0)).mean() < 15
    assert np.abs(first_patch(Tagger.load(model), 5) - first_patch(fitted, 5)).max() > 25


def test_with_photos_stores_whole_copies_and_paths(folder, tmp_path):
    c2i("train", folder, "--features", "classic", "--with-photos", "--out", tmp_path / "m.c2i")
    files = members(tmp_path / "m.c2i")
    assert str(folder) in files["c2i-model.json"].decode()
    assert any(name.startswith("photos/") and name.endswith(".jpg") for name in files)


def test_a_reports_files_name_no_absolute_path(folder, tmp_path):
    (folder / "broken.jpg").touch()
    with (folder / "labels.csv").open("a", encoding="utf-8") as table:
        table.write("/home/private-name/a b/gone.JPG,1,0,0,0\nC:\\private-name\\lost.jpg,1,0,0,0\n")
    options = "--labels", folder / "labels.csv", "--out", tmp_path / "out"
    assert c2i("report", folder, "-p", "features", "classic", *options).exit_code == 0
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    for name, content in (files | members(tmp_path / "out" / "model.c2i")).items():
        assert b"private-name" not in content and str(tmp_path).encode() not in content, name
    assert b"show some of the photos" in files["report.html"]
    assert json.loads(files["results.json"])["parameters"]["source"] == "holiday"


@pytest.mark.parametrize("exists", [False, True])
def test_the_cache_is_private(folder, empty_cache, exists):
    if exists:
        cache_folder().mkdir(0o755, parents=True)
    read_collection(folder)
    assert stat.S_IMODE(cache_folder().stat().st_mode) == 0o700

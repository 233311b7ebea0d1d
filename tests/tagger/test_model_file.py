import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from c2i import Collection, Tagger
from c2i.features import Classic
from c2i.models import I2C, Evidence
from c2i.tagger.choices import MODELS
from c2i.tagger.model_file import MANIFEST


@pytest.mark.parametrize("model", [*MODELS, I2C(relative=True, patches_per_image=5)], ids=str)
def test_a_saved_tagger_does_the_same_without_its_photos(scenes, tmp_path, model):
    (folder := tmp_path / "photos").mkdir()
    paths = [shutil.copy(path, folder) for path in scenes.paths[:30]]
    classes = ["=1", "é", "NA", "001", '"', "cat"]
    features = Classic(step=np.int64(24), max_side=180, margins=(0, 0, 0, 0.1))
    before = Tagger(features=features, model=model).fit(
        Collection(
            paths, classes, scenes.labels[:30, np.argsort(scenes.labels[:30].sum(axis=0))[-6:]]
        )
    )
    before.save(tmp_path / "crops.c2i")
    before.save(tmp_path / "photos.c2i", with_photos=True)
    shutil.rmtree(folder)
    new = scenes.paths[30:34]

    for name, version in ("crops", 3), ("photos", 2):
        after = Tagger.load(file := tmp_path / f"{name}.c2i")
        extractor = after.features_.patches if model == "cml" else after.features_
        assert extractor.get_params() == features.get_params()
        for method, given in {"probabilities": [new], "quality": [], "doubtful_labels": []}.items():
            pd.testing.assert_frame_equal(*(getattr(t, method)(*given) for t in (before, after)))
        first, second = (tagger.explain(new[0], "cat") for tagger in (before, after))
        assert first == second
        with zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(MANIFEST))
        assert manifest["format"] == version
        assert "match_function" not in manifest["model"]["parameters"]
        after.save(tmp_path / "again.c2i", with_photos=name == "photos")
        assert file.read_bytes() == (tmp_path / "again.c2i").read_bytes()
    assert np.array_equal(first.matches[0].pixels(), second.matches[0].pixels())


@pytest.fixture
def saved(tagger, tmp_path):
    tagger.save(tmp_path / "model.c2i")
    return tmp_path / "model.c2i"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in (members | {name: change(members[name])}).items():
            archive.writestr(member, content)


def test_a_newer_format_is_refused(saved):
    rewrite(saved, MANIFEST, lambda text: json.dumps(json.loads(text) | {"format": 5}))
    with pytest.raises(ValueError, match=r"format 5.*upgrade"):
        Tagger.load(saved)


def test_a_pickle_is_never_loaded(saved):
    np.save(buffer := io.BytesIO(), np.array([{}], object))
    rewrite(saved, "strikes.npy", lambda _: buffer.getvalue())
    with pytest.raises(ValueError, match="damaged"):
        Tagger.load(saved)


def test_damage_anywhere_is_refused_or_harmless(saved, tagger, scenes):
    whole, scores = saved.read_bytes(), tagger.scores(scenes[:1])
    for place in np.linspace(0, len(whole) - 9, 30).astype(int):
        for damaged in whole[:place], whole[:place] + b"\xff" * 8 + whole[place + 8 :]:
            saved.write_bytes(damaged)
            try:
                loaded = Tagger.load(saved)
            except ValueError as error:
                assert "is not a c2i model, or is damaged" in str(error)
            else:
                assert loaded.scores(scenes[:1]).equals(scores)


def test_a_failed_save_leaves_the_earlier_file(saved, tagger, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    whole = saved.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", full)
    with pytest.raises(OSError, match="No space"):
        tagger.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [whole]


def test_a_subclass_is_not_saved_as_its_parent(scenes, tmp_path):
    class Mine(Evidence):
        pass

    with pytest.raises(ValueError, match="cannot hold a Mine"):
        Tagger(features="classic", model=Mine(n_candidates=50), calibrate=False).fit(
            scenes[:30]
        ).save(tmp_path / "m")


def test_a_model_of_format_1_still_says_the_same():
    """Never write these files again: users have models like this one."""
    stored = Path(__file__).parents[1] / "stored"
    tagger, photo = Tagger.load(stored / "format-1.c2i"), stored / "scene.png"
    expected = json.loads((stored / "format-1.json").read_bytes())
    assert tagger.tag(photo) == [expected["tags"]]
    for method in "scores", "probabilities":
        found = getattr(tagger, method)(photo).iloc[0].to_dict()
        assert found == pytest.approx(expected[method], abs=2e-3)
    assert tagger.quality()["photos"].to_dict() == expected["photos"]
    assert len(tagger.doubtful_labels(None)) == expected["doubts"]
    assert tagger.explain(photo, expected["tags"][0]).matches[0].pixels().std() > 0
    assert len(tagger.strikes_) == 1


@pytest.mark.parametrize("lost", ["photos/7.jpg", "crops/7.jpg"])
def test_a_lost_picture_is_damage(tagger, saved, lost):
    tagger.save(saved, with_photos=lost.startswith("photos"))
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(saved, "w") as archive:
        for name in members.keys() - {lost}:
            archive.writestr(name, members[name])
    with pytest.raises(ValueError, match=f"is damaged .*{lost}"):
        Tagger.load(saved)

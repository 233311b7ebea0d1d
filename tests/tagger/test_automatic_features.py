"""The default features, with tiny weights in the place of the hub's."""

import json
import zipfile
from types import SimpleNamespace

import huggingface_hub
import pytest

from c2i import Tagger, compare, load_dataset, read_collection
from c2i.features import Classic, DINOv2
from c2i.features.networks import on_onnx
from c2i.notebook import checked_settings
from c2i.report import evaluate, measuring
from tests.command_line import c2i
from tests.tiny_dinov2 import write_tiny_dinov2

REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


@pytest.fixture
def connect(tmp_path, monkeypatch):
    """Gives a function that makes the hub answer. It returns the revisions that were fetched."""
    folder, fetched = tmp_path / "hub", []

    def download(name, revision, **_):
        fetched.append(revision)
        return write_tiny_dinov2(folder)

    def connect():
        answers = {
            "snapshot_download": download,
            "get_hf_file_metadata": lambda url: SimpleNamespace(size=88e6),
            "try_to_load_from_cache": lambda _, file, **__: str(folder / file) if fetched else None,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(huggingface_hub, name, answer)
        return fetched

    return connect


def manifest(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("c2i-model.json"))


def test_it_is_int8_dinov2_and_says_once_what_it_downloads(connect, scenes, tmp_path, capsys):
    fetched = connect()
    tagger = Tagger().fit(scenes[:30])
    tagger.save(path := tmp_path / "model.c2i")
    loaded = Tagger.load(path)
    assert loaded.scores(scenes[30:33]).equals(tagger.scores(scenes[30:33]))
    assert loaded.features_.get_params() == DINOv2(precision="int8").get_params()
    assert (tagger.features, manifest(path)["format"], fetched) == ("auto", 3, [REVISION])
    assert capsys.readouterr().err.count("facebook/dinov2-small (88 MB)") == 1


def test_a_model_in_float32_keeps_the_first_format(connect, scenes, tmp_path):
    connect()
    tagger = Tagger(features=DINOv2(max_side=56), model="evidence", calibrate=False)
    tagger.fit(scenes[:30]).save(path := tmp_path / "model.c2i", with_photos=True)
    assert manifest(path)["format"] == 1
    assert "precision" not in manifest(path)["features"]["parameters"]


def test_offline_it_is_classic_with_one_warning_and_refit_keeps_that(connect, scenes, capsys):
    with pytest.warns(UserWarning, match="so the classic features are used") as caught:
        tagger = Tagger(calibrate=False).fit(scenes[:30])
    assert len(caught) == 1
    assert "Downloading" not in capsys.readouterr().err
    fetched = connect()
    tagger.refit(scenes[:30], strike=tagger.kept_patches("cat")[:1])
    assert isinstance(tagger.features_, Classic)
    assert not fetched


def test_train_warns_once_offline_but_never_replaces_features_that_were_asked_for(
    few_photos, tmp_path
):
    train = "train", few_photos, "--out", tmp_path / "model.c2i"
    said = c2i(*train).output
    assert said.count("the classic features are used") == 1
    assert "with Classic()" in said
    for options in ["--features", "dinov2"], ["--weights", "nobody/nothing"]:
        result = c2i(*train, *options)
        assert result.exit_code == 1
        assert "could not be fetched" in result.output
    assert "write hf:b/b" in c2i(*train, "--features", "hf:a/a", "--weights", "b/b").output
    assert "hf:NAME" in c2i(*train, "--features", "dino").output


def test_the_report_records_what_it_used(connect, few_photos, tmp_path):
    connect()
    settings = checked_settings({"max_side": 56, "patches_per_image": 10})
    findings = evaluate(read_collection(few_photos), settings)
    findings.save(tmp_path)
    results = json.loads((tmp_path / "results.json").read_bytes())
    assert results["parameters"]["features"] == "dinov2-int8"
    assert results["network"] == manifest(tmp_path / "model.c2i")["features"]["network"]
    assert results["network"]
    assert "Patch probe" in results["methods"]


def test_the_report_on_the_scenes_downloads_nothing(connect):
    fetched, scenes = connect(), load_dataset("scenes", n_images=12)
    assert measuring._features_name(scenes, checked_settings({}), {}) == "classic"
    assert not fetched


def test_kept_features_spare_a_retrained_model_the_network(
    connect, few_photos, scenes, empty_cache, tmp_path, monkeypatch
):
    def train(*options):
        c2i("train", few_photos, "--max-side", 56, *options, "--out", tmp_path / "model.c2i")

    def tag(*options):
        arguments = tmp_path / "model.c2i", *scenes.paths[40:45], "--out", tmp_path / "tags.csv"
        assert c2i("tag", *arguments, *options).exit_code == 0
        return len(list(empty_cache.rglob("features/*")))

    connect()
    train()
    assert (tag(), tag("--keep-features")) == (36, 41)
    monkeypatch.setattr(on_onnx, "tokens", None)
    train("--model", "c2i")
    assert tag() == 41


def test_a_comparison_does_not_resume_from_other_features(connect, scenes, tmp_path):
    def scores(resume):
        methods, photos = {"tagger": Tagger(calibrate=False)}, scenes[:24]
        return compare(methods, photos.paths, photos.labels[:, :2], cv=2, resume=resume).scores

    with pytest.warns(UserWarning, match="classic features are used") as caught:
        offline = scores(tmp_path / "parts")
    connect()
    assert sum("DINOv2" in str(warning.message) for warning in caught) == 1
    assert not scores(tmp_path / "parts").equals(offline)


def test_the_report_says_why_it_fell_back(few_photos, capsys):
    findings = evaluate(read_collection(few_photos), checked_settings({"patches_per_image": 10}))
    assert findings.settings.features == "classic"
    assert findings.notices[0].startswith("DINOv2 cannot be had")
    assert capsys.readouterr().err.count("Warning: DINOv2 cannot be had") == 1

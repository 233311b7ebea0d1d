"""results.json says of each release's photos what that release said."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from c2i import read_collection
from c2i.experiments.splits import quarter_split
from c2i.notebook import Settings, checked_settings
from c2i.notebook.parameters import read_parameter_file, write_parameter_file
from c2i.report import evaluate
from tests.plain_papermill import papermill
from tests.tiny_dinov2 import write_tiny_dinov2

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, own_kernels):
    monkeypatch.chdir(tmp_path)


def copy_photos_and_read_parameters(release):
    """The parameters are those of the release's three widgets, whose source is "holiday"."""
    shutil.copytree(release / "photos", "holiday")
    files = sorted(release.glob("*.yaml"))
    return {name: value for file in files for name, value in read_parameter_file(file).items()}


def keys_of(value, above=()):
    """The path to each value of a nested record."""
    if not isinstance(value, dict):
        return {above}
    return {path for key, inner in value.items() for path in keys_of(inner, (*above, key))}


def assert_says_the_same(release, new):
    old = json.loads((release / "results.json").read_bytes())
    assert keys_of(old) <= keys_of(new)
    assert (new["format"], new["data"]) == (old["format"], old["data"] | {"name": "holiday"})
    for method in "C2I", "I2C":  # The parameter files change the others.
        expected = old["methods"][method]["map"]
        assert new["methods"][method]["map"] == pytest.approx(expected, rel=0.05)


def test_the_first_releases_results():
    values = copy_photos_and_read_parameters(release := STORED / "d5dbfd5")
    # That release split a folder by its labels. Its figures hold for the same photos.
    _, test = quarter_split(photos := read_collection("holiday"), 0)
    labels = pd.read_csv("holiday/labels.csv", dtype=str, keep_default_na=False)
    is_test = labels.iloc[:, 0].isin([path.name for path in photos[test].paths])
    labels["split"] = np.where(is_test, "test", "train")
    labels.to_csv("holiday/labels.csv", index=False)
    evaluate(read_collection("holiday"), checked_settings(values)).save(Path("out"))
    assert_says_the_same(release, json.loads(Path("out/results.json").read_bytes()))


def test_the_second_releases_results_from_a_saved_file_under_plain_papermill(caplog):
    values = copy_photos_and_read_parameters(release := STORED / "f41ae3a")
    # That release's report had a network, and so a patch probe for its baseline.
    write_tiny_dinov2(Path("tiny"))
    values |= {"features": "dinov2-int8", "weights": "tiny", "max_side": 112, "l2": 1e-5}
    saved = write_parameter_file(Path("p.yaml"), values)
    notebook = papermill("report", "-f", saved, "-r", "relative_C", "2e1", "-p", "out", "out")
    assert "unknown parameter" not in caplog.text
    assert "holiday: 32 images" in str(notebook)
    results = json.loads(Path("out/results.json").read_bytes())
    assert results["parameters"] == Settings(**values | {"relative_C": 20}).model_dump(mode="json")
    assert_says_the_same(release, results)

"""Saving a widget's settings, and loading them again."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

from c2i import read_collection, widgets
from c2i.experiments import CurationStudy, Setting, WeightStudy, split_photos
from c2i.features import Classic
from c2i.notebook.parameters import (
    checked_parameters,
    checked_settings,
    read_parameter_file,
    read_with_class,
)
from c2i.photos.collection import with_classes
from c2i_core.metric import ContextualMetric

RELEASE = Path(__file__).parents[1] / "stored" / "d5dbfd5"
STRIKE = "Strike out and refit"


@pytest.fixture(scope="module")
def new_panel(task_of):
    """Makes a fresh widget on the first release's photos, by the name of its file."""
    photos = read_collection(RELEASE / "photos")
    train, test = split_photos(photos)
    first, shared = photos.classes[0], {"source": "holiday", "random_state": 0}
    two = with_classes(train, np.array([0, photos.classes.index("grass")]))
    weights, curation = WeightStudy(two, patches_per_image=20), CurationStudy(two, Classic())
    task = task_of(train, test)
    makers = {
        "weights": lambda: widgets.weights_panel(weights, first, Setting(10, 0, "exact"), shared),
        "strikes": lambda: widgets.curation_panel(curation, first, [], shared),
        "context": lambda: widgets.context_panel(task, first, ContextualMetric(), shared),
    }
    return lambda name: makers[name]()


@pytest.fixture(scope="module")
def unchanged_panel(new_panel):
    """Returns one widget of each kind, for the tests that must leave it as it is."""
    return cache(new_panel)


def load(panel, path):
    panel.fields["File"].value = str(path)
    panel.buttons["Load"].click()
    return panel.status.value


def appearance(panel):
    return panel.values, panel.text.value, bytes(panel.picture.value)


@pytest.mark.parametrize(
    ("name", "moves"),
    [("weights", {"relative_C": 30, "l2": 1}), ("strikes", {}), ("context", {"threshold": 0.3})],
)
def test_a_new_widget_loads_what_another_saved(new_panel, name, moves):
    first = new_panel(name)
    first.update(label="grass", **moves)
    if name == "strikes":
        first.buttons[STRIKE].click()
    first.buttons["Save settings"].click()

    second = new_panel(name)
    assert appearance(second) != appearance(first)
    second.buttons["Load"].click()
    assert f"Loaded {name}.yaml.<" in second.status.value
    assert appearance(second) == appearance(first)


@pytest.mark.parametrize("name", ["weights", "strikes", "context"])
def test_the_first_releases_files_load(new_panel, name):
    panel, path = new_panel(name), RELEASE / f"{name}.yaml"
    before = panel.values
    assert "Loaded" in load(panel, path)
    stored = checked_settings(read_parameter_file(path))
    own = [key for key in before if hasattr(stored, key)]
    assert all(panel.values[key] == getattr(stored, key) != before[key] for key in own)
    assert own
    assert panel.values["label"] == before["label"]


HEADING = "# c2i parameters, format 2\n"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("weights", None, "there is no file"),
        ("weights", "", "none of this widget"),
        ("weights", "l2: [", "not valid YAML"),
        ("weights", "\0\1", "not valid YAML"),
        ("weights", "- l2", "must hold lines"),
        ("weights", "relative_C: 3\nl2: -1", "l2 cannot be -1"),
        ("weights", "relative_C: null", "none of this widget"),
        ("weights", "channels: [conda-forge]", "there is no parameter"),
        ("weights", "threshold: 0.3", "none of this widget"),
        ("weights", HEADING + "l2: 1\nlabel: unicorn", "there is no class"),
        ("weights", "# c2i parameters, format 4\nl2: 1", "has format 4"),
        ("strikes", "strike: [{label: grass, photo: no.jpg, x: 1, y: 1}]", "no training photo"),
        ("strikes", "strike: [{label: unicorn, photo: 21.jpg, x: 1, y: 1}]", "there is no class"),
        ("context", HEADING + "threshold: 0.25\ndissimilar_weight: 50\nlabel: grass", "γd = 50"),
    ],
)
def test_a_file_that_does_not_suit_changes_nothing(unchanged_panel, name, content, words):
    panel, path = unchanged_panel(name), Path("given.yaml")
    if content is not None:
        path.write_text(content, "utf-8")
    before = appearance(panel)
    message = load(panel, path)
    assert words in message
    assert "given.yaml" in message
    assert appearance(panel) == before
    panel.buttons["Save settings"].click()
    assert "Saved" in panel.status.value


def test_loading_adds_a_notch_and_names_what_it_cannot_set(new_panel):
    Path("mine.yaml").write_text("relative_C: 7\nrandom_state: 5\nsource: holiday", "utf-8")
    panel = new_panel("weights")
    assert "saved with another random_state, so" in load(panel, "mine.yaml")
    assert panel.values["relative_C"] == 7


def test_loading_keeps_the_strikes_that_the_file_lacks(new_panel):
    panel = new_panel("strikes")
    panel.buttons[STRIKE].click()
    (own,), path = panel.values["strike"], RELEASE / "strikes.yaml"
    stored = checked_settings(read_parameter_file(path)).strike
    for _ in range(2):
        assert f"also keeps 1 strike that the file lacks, in “{own.label}”" in load(panel, path)
        assert panel.values["strike"] == [*stored, own]
    assert "Struck out of other classes: 1." in panel.text.value
    panel.buttons["Undo"].click()
    assert panel.values["strike"] == stored


def test_loading_names_strikes_that_the_widget_would_not_save(new_panel):
    Path("both.yaml").write_text("l2: 1\nstrike: [{label: a, photo: b, x: 1, y: 1}]", "utf-8")
    assert "It also sets strike, which" in load(new_panel("weights"), "both.yaml")


def test_the_saved_class_reaches_a_notebook_and_does_not_stop_the_report(new_panel):
    panel = new_panel("weights")
    panel.controls["label"].value = "grass"
    panel.buttons["Save settings"].click()
    path = Path("weights.yaml")
    assert read_with_class(path)[1] == "grass"
    assert checked_settings(read_parameter_file(path)).relative_C == 10

    values = yaml.safe_load(path.read_bytes())  # As papermill reads it.
    assert values["label"] == "grass"
    with pytest.warns(UserWarning, match="makes no use of .*label"):
        checked_parameters(values, "source")


def test_label_in_a_typed_file_is_still_taken_for_a_slip():
    (path := Path("typed.yaml")).write_text("label: tags.csv", "utf-8")
    with pytest.raises(ValueError, match="did you mean labels"):
        checked_settings(read_parameter_file(path))

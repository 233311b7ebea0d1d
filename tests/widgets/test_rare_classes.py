"""The widgets on classes that have too few photos, and on settings that only some photos allow."""

import re
from dataclasses import replace

import numpy as np
import pytest

from c2i import Collection, Tagger, widgets
from c2i.datasets import Vectors
from c2i.experiments import (
    CurationStudy,
    Setting,
    WeightStudy,
    split_photos,
    sweep_C,
)
from c2i.experiments.splits import quarter_split
from c2i.features import Classic
from c2i.models import C2I
from c2i_core.metric import ContextualMetric
from c2i_core.metric.contextual import IndefiniteMetricError

pytestmark = pytest.mark.filterwarnings("ignore::c2i.models.EmptyClassWarning")
EXPLANATIONS = {
    "unlearned": "No training photo shows “unlearned”",
    "unscored": "No validation photo shows “unscored”",
}


@pytest.fixture
def photos(small_scenes, monkeypatch):
    """Two common classes and three rare ones, of which the last six photos validate."""
    for module in "weights", "curation", "annotation":
        split = np.arange(30), np.arange(30, 36)
        monkeypatch.setattr(f"c2i.experiments.{module}.quarter_split", lambda *_, s=split: s)
    labels = np.c_[small_scenes.labels[:, :2], np.zeros((36, 3), bool)]
    labels[[35], 2] = labels[[1, 2, 3], 3] = labels[[4, 34], 4] = True
    known = np.ones_like(labels)
    known[[0, 31], 0] = False
    classes = ["brick", "grass", "unlearned", "unscored", "single"]
    return Collection(small_scenes.paths, classes, labels & known, known=known)


def test_the_widget_and_the_sweep_give_one_map(photos):
    study = WeightStudy(photos, patches_per_image=20)
    overall = study.overall(Setting(10, 0, "exact"))
    swept = sweep_C(photos, [10], patches_per_image=20).loc[10]
    assert (overall.map, overall.kept) == pytest.approx((swept["LC2I-L1"], swept["kept"]))
    assert overall.classes_scored == swept["classes_scored"] == 4
    text = widgets.weights_panel(study, "grass", Setting(10, 0, "exact"), {}).text.value
    assert f"MAP is {swept['LC2I-L1']:.3f}, over the 4 of 5 classes" in text
    assert "includes 2 with no patch kept" in text


def test_an_unknown_class_is_refused_with_the_list_of_classes(photos):
    with pytest.raises(ValueError, match="no class 'gras'; the classes are brick, grass"):
        widgets.curation_panel(CurationStudy(photos, Classic()), "gras", [], {})


@pytest.mark.parametrize("kind", ["weights", "curation", "context"])
def test_a_class_without_photos_is_explained(photos, task_of, kind):
    explanations = EXPLANATIONS | {"single": "Only one training photo"}
    if kind == "weights":
        study = WeightStudy(photos, patches_per_image=20)
        panel = widgets.weights_panel(study, "single", Setting(10, 0, "exact"), {})
    elif kind == "curation":
        panel = widgets.curation_panel(CurationStudy(photos, Classic()), "single", [], {})
    else:
        task, explanations = task_of(photos, photos[:4]), EXPLANATIONS
        panel = widgets.context_panel(task, "single", ContextualMetric(), {})
    for label, words in explanations.items():
        panel.controls["label"].value = label
        assert words in panel.text.value
        assert "Error" not in panel.status.value
    panel.controls["label"].value = "grass"
    assert not re.search("No (training|validation) photo|Only one", panel.text.value)


def test_the_matches_explain_a_class_without_photos(photos):
    tagger = Tagger(features="sift", model=C2I(patches_per_image=20), calibrate=False)
    panel = widgets.matches_panel({"C2I": tagger.fit(photos[:30])}, photos[30:], 0, "unlearned")
    assert EXPLANATIONS["unlearned"] in panel.text.value
    panel.controls["label"].value = "unscored"
    assert "None of the photos in the menu shows “unscored”" in panel.text.value
    assert "No training photo" not in panel.text.value


def test_a_push_that_only_the_report_would_refuse_is_not_saved(scenes, task_of, tmp_path):
    task = task_of(*split_photos(scenes))
    features, labels = task.train.features.copy(), task.train.labels
    inner, validation = quarter_split(task.train_photos, 0)
    features[validation[0], 0] = 100  # An outlier that the widget's own fit never sees.
    task = replace(task, train=Vectors(features, task.train.classes, labels))
    metric = ContextualMetric(context_weight=0, dissimilar_weight=0.03)
    metric.fit(features[inner], labels[inner])
    with pytest.raises(IndefiniteMetricError) as refusal:
        metric.fit(features, labels)

    panel = widgets.context_panel(task, "cat", ContextualMetric(context_weight=0), {})
    panel.controls["dissimilar_weight"].value = 0.03
    name, message = scenes.classes[refusal.value.label], panel.status.value
    assert f"γd = 0.03 pushes so hard that “{name}”" in message
    limit = float(re.search(r"below ([\d.]+) ", message)[1])
    assert 0.99 * refusal.value.limit < limit <= refusal.value.limit
    panel.buttons["Save settings"].click()
    assert list(tmp_path.glob("*.yaml")) == []

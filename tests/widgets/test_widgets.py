import io
import re

import numpy as np
import pytest
import yaml
from IPython.display import DisplayHandle
from ipywidgets import HTML, HTMLMath, Label
from numpy.testing import assert_allclose
from PIL import Image

from benchmarks.widgets import panels
from c2i import Collection, Tagger, widgets
from c2i.experiments.annotation import AnnotationTask
from c2i.experiments.curation import CurationStudy
from c2i.experiments.splits import split_photos
from c2i.experiments.weights import Setting, WeightStudy
from c2i.features import Classic, DenseSIFT
from c2i.models import C2I, I2C, LC2IL1, Annotator
from c2i.notebook.parameters import (
    check_parameters,
    checked_settings,
    read_parameter_file,
    write_parameter_file,
)
from c2i.photos.collection import with_classes
from c2i.plots.figure import Figure
from c2i.report.measuring import evaluate
from c2i.widgets.panel import Panel, View, choice, counter, notches
from c2i_core.metric import ContextualMetric
from c2i_core.scoring import annotation_scores
from tests.command_line import AWKWARD


def saved(panel, folder):
    panel.buttons["Save settings"].click()
    (path,) = folder.glob("*.yaml")
    return checked_settings(read_parameter_file(path))


def test_matches_follow_the_photo_and_the_class(small_scenes):
    taggers = {
        kind.__name__: Tagger(features="sift", model=kind(), calibrate=False).fit(small_scenes[:20])
        for kind in (I2C, C2I)
    }
    panel, pictures = widgets.matches_panel(taggers, small_scenes[20:], 0, "cat"), set()
    for name, value in ("photo", 0), ("photo", 3), ("label", "grass"):
        panel.controls[name].value = value
        pictures.add(bytes(panel.picture.value))
    assert len(pictures) == 3
    assert ("shows “grass”" in panel.text.value) == small_scenes.labels[23, 1]


def test_the_weights_are_the_models_and_its_map_is_on_validation_photos(small_scenes, tmp_path):
    study = WeightStudy(small_scenes, patches_per_image=30)
    panel = widgets.weights_panel(study, "cat", Setting(10, 0, "exact"), {"patches_per_image": 30})
    panel.update(relative_C=30, l2=1)

    train, validation = split_photos(small_scenes)
    model = LC2IL1(relative_C=30, l2=1, patches_per_image=30)
    model.fit(DenseSIFT().transform(train), train.labels)
    score = model.score(DenseSIFT().transform(validation), validation.labels)
    assert f"Validation MAP is {score:.3f}" in panel.text.value
    assert f"keeps {model.n_kept_[5]} of {model.n_candidates_[5]} " in panel.text.value
    path = study.path("cat", Setting(30, 1, "exact"))
    assert_allclose(path.steps[-1][1], model.kept_[5].weights, atol=1e-4)

    panel.controls["step"].value = 0
    assert "keeps 0 of" in panel.text.value
    panel.controls["solver"].value = "paper"
    assert panel.controls["step"].value == panel.controls["step"].max > 50
    expected = {"patches_per_image": 30, "relative_C": 30, "l2": 1, "solver": "paper"}
    assert saved(panel, tmp_path).changed() == expected


def test_striking_is_the_taggers_refit_and_reaches_the_reports_model(small_scenes, tmp_path):
    photos = with_classes(small_scenes, np.array([1, 5]))
    study = CurationStudy(photos, Classic())
    quick = {"features": "classic", "relative_C": 10, "patches_per_image": 5, "n_classes": 1}
    panel = widgets.curation_panel(study, "cat", [], quick)
    before = panel.text.value
    panel.controls["patch"].value = 2
    panel.buttons["Strike out and refit"].click()
    settings = saved(panel, tmp_path)

    train, validation = split_photos(photos)
    tagger = Tagger(features="classic", calibrate=False).fit(train)
    struck = tagger.kept_patches("cat")[2]
    weights = [patch.weight for patch in tagger.refit(train, strike=[struck]).kept_patches("cat")]
    assert_allclose(study.fit("cat", settings.strike).kept.weights, weights, atol=1e-4)
    assert study.validation.paths == validation.paths
    (strike,) = evaluate(photos, settings).tagger.strikes_
    assert strike.label == "cat"
    assert_allclose(strike.descriptor, struck.descriptor)

    assert "Struck out: 1" in panel.text.value
    height_with_strike = Image.open(io.BytesIO(panel.picture.value)).height
    panel.buttons["Undo"].click()
    assert panel.text.value == before
    assert height_with_strike > Image.open(io.BytesIO(panel.picture.value)).height


def test_every_patch_can_be_picked_by_a_click(small_scenes):
    study = CurationStudy(with_classes(small_scenes, np.array([5])), Classic(step=32))
    panel, picked = widgets.curation_panel(study, "cat", [], {}), []
    while True:
        picked += [title for title in panel.picture.targets if title.startswith("Pick")]
        if "Next page" not in panel.picture.targets:
            break
        panel.pick("Next page")
    count = len(study.fit("cat").kept.weights)
    assert count > 16
    assert picked == [f"Pick patch {i}" for i in range(count)]
    for title, patch in ("First page", 0), ("Pick patch 9", 9), ("Pick patch 16", 9):
        panel.pick(title)  # The last is on another page, so its click was late.
        assert panel.values["patch"] == patch

    # The dark frame of the picked patch lies just inside its target.
    left, top, width, height = panel.picture.targets["Pick patch 9"]
    picture = Image.open(io.BytesIO(panel.picture.value)).convert("L")
    for x, y in (left + 0.03 * width, top + height / 2), (left + width / 2, top + 0.97 * height):
        assert picture.getpixel((int(x * picture.width), int(y * picture.height))) < 70


def test_the_still_picture_says_the_settings_and_the_result(monkeypatch):
    shown = []
    monkeypatch.setattr("c2i.widgets.picture.display", lambda *_, **__: None)
    for method in "display", "update":
        monkeypatch.setattr(DisplayHandle, method, lambda _, bundle, **__: shown.append(bundle))
    controls = {"n": counter("Count", 3), "way": choice("Solver", [("Algorithm 1", "p")], "p")}
    controls["l2"] = notches("L2", [0, 1], 0)
    panel = Panel(lambda n, **_: View(Figure(1), f"Twice that is {2 * n}."), controls)
    panel._ipython_display_()
    panel.controls["n"].value = 2
    caption, picture = shown[-2:]
    assert "Count: 2; Solver: Algorithm 1; L2: 0. Twice that is 4." in caption["text/html"]
    assert "image/png" in picture


def test_context_is_scored_without_the_test_images_and_says_what_is_wrong(small_scenes, tmp_path):
    task = AnnotationTask.of(*split_photos(small_scenes))
    task.test.features[:] = np.nan
    panel = widgets.context_panel(task, "cat", ContextualMetric(), {})
    panel.update(context_weight=1, threshold=0.3)

    inner = task.for_tuning()
    assert {*inner.train_photos.paths, *inner.test_photos.paths} == set(task.train_photos.paths)
    metric = ContextualMetric(context_weight=1, threshold=0.3)
    annotator = Annotator(metric=metric, n_tags=task.n_tags)
    tags = annotator.fit(inner.train.features, inner.train.labels).predict(inner.test.features)
    assert f"F1 is {annotation_scores(inner.test.labels, tags).f1:.3f}" in panel.text.value

    panel.controls["dissimilar_weight"].value = 1
    assert "Keep it below" in panel.status.value
    panel.buttons["Save settings"].click()
    assert "not saved" in panel.status.value
    panel.controls["dissimilar_weight"].value = 0
    assert "Error" not in panel.status.value
    assert saved(panel, tmp_path).changed() == {"context_weight": 1, "threshold": 0.3}


def test_the_scale_moves_the_metrics_from_the_identity_and_is_saved(small_scenes, tmp_path):
    task, distances = AnnotationTask.of(*split_photos(small_scenes)), []
    panel = widgets.context_panel(task, "cat", ContextualMetric(scale=1), {})
    for scale in 0.008, 5:
        panel.update(scale=scale)
        distances.append(int(re.search(r"(\d+)% from the identity", panel.text.value)[1]))
    assert distances[0] < 5 < 30 < distances[1]
    assert saved(panel, tmp_path).changed() == {"scale": 5}


def test_widgets_show_a_name_as_text(small_scenes):
    classes = [f"{i}{AWKWARD}" for i in range(len(small_scenes.classes))]
    for panel in panels(Collection(small_scenes.paths, classes, small_scenes.labels)[:16]).values():
        assert panel.picture.value
        markup = "".join(part.value for part in descendants(panel) if isinstance(part, HTML))
        assert "<script" not in markup
        assert not any(isinstance(part, Label | HTMLMath) for part in descendants(panel))


def descendants(widget):
    return [
        widget,
        *(part for child in getattr(widget, "children", ()) for part in descendants(child)),
    ]


def test_a_panel_fails_its_cell_at_first_and_later_speaks_in_words():
    def view(number):
        if number == 2:
            raise KeyboardInterrupt
        return View(Figure(1), f"<b>{1 / (number - 1)}")

    with pytest.raises(ZeroDivisionError):
        Panel(view, {"number": counter("n", 3, 1)})
    panel = Panel(view, {"number": counter("n", 3)})
    assert "&lt;b&gt;-1.0" in panel.text.value
    assert bytes(panel.picture.value).startswith(b"\x89PNG")
    for number, words in (1, "division by zero"), (2, "Interrupted"):
        panel.controls["number"].value = number
        assert words in panel.status.value


def test_a_double_click_counts_once(monkeypatch):
    clock, counts = [0.0], []
    monkeypatch.setattr("c2i.widgets.panel.monotonic", lambda: clock[0])
    panel = Panel(lambda count: View(Figure(0.1), ""), {}, state={"count": 0})
    panel.add_button("Add", lambda: panel.update(count=panel.values["count"] + 1))
    panel.add_button("Undo", lambda: panel.update(count=panel.values["count"] - 1))
    for clock[0], button in [(0, "Add"), (0.2, "Add"), (1, "Add"), (1, "Undo"), (1.2, "Undo")]:
        panel.buttons[button].click()
        counts.append(panel.values["count"])
    assert counts == [1, 1, 2, 1, 1]


def test_saving_replaces_no_file_and_makes_paths_absolute(tmp_path):
    (tmp_path / "café").mkdir()
    (tmp_path / "a.yaml").write_text("mine", "utf-8")
    path = write_parameter_file(tmp_path / "a.yaml", {"source": "café", "l2": 1e-7})
    assert (path.name, (tmp_path / "a.yaml").read_text("utf-8")) == ("a-2.yaml", "mine")
    assert yaml.safe_load(path.read_text("ascii")) == {"source": str(tmp_path / "café"), "l2": 1e-7}
    path.write_text(path.read_text("ascii").replace("format 3", "format 4"), "ascii")
    with pytest.raises(ValueError, match="has format 4"):
        read_parameter_file(path)


def test_papermills_text_becomes_values():
    namespace = {"source": "a", "sweep": "false", "label": 7, "l2": "1e-2", "mine": 2}
    expected = namespace | {"sweep": False, "label": "7", "l2": 0.01}
    check_parameters(namespace)
    assert namespace == expected

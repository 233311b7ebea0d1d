"""One small file of each kind that users store, made from the synthetic scenes.

All is written to the current folder under relative names, so that no file holds a local path.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from PIL import Image

from c2i import Collection, compare, load_dataset, read_collection, widgets
from c2i.experiments.annotation import AnnotationTask
from c2i.experiments.curation import CurationStudy
from c2i.experiments.splits import split_photos
from c2i.experiments.weights import Setting, WeightStudy
from c2i.features import Classic, DenseSIFT
from c2i.models import C2I, I2C
from c2i_core.metric import ContextualMetric

_CLASSES = ["cat", "grass", "stars"]
_LABELLED, _NEW, _SIZE = 32, 3, (102, 77)


def write_photos() -> Collection:
    """photos/ with its labels.csv, and new/. The new ones are PNG, which decodes exactly."""
    scenes = load_dataset("scenes", n_images=_LABELLED + _NEW)
    paths = [Path(f"photos/{i:02}.jpg") for i in range(_LABELLED)]
    paths += [Path(f"new/{i}.png") for i in range(_NEW)]
    for scene, path in zip(scenes.paths, paths, strict=True):
        path.parent.mkdir(exist_ok=True)
        with Image.open(scene) as picture:
            picture.resize(_SIZE).save(path)
    labels = pd.DataFrame(scenes.labels, [path.name for path in paths], scenes.classes)
    labels = labels[_CLASSES].iloc[:_LABELLED].astype(int)
    labels.to_csv("photos/labels.csv", index_label="image")
    return Collection(paths[:_LABELLED], _CLASSES, labels.to_numpy())


def write_outputs() -> None:
    """results.json, predicted.csv and both kinds of evaluation, through the commands."""
    command = [sys.executable, "-m", "c2i"]
    with TemporaryDirectory() as report:
        subprocess.run([*command, "report", "photos", "--out", report], check=True)
        shutil.copy(Path(report, "results.json"), "results.json")
    subprocess.run([*command, "tag", "models/classic-evidence.c2i", "photos"], check=True)
    for out in "evaluation.json", "evaluation.csv":
        measure = ["evaluate", "models/classic-evidence.c2i", "library", "--out", out]
        subprocess.run([*command, *measure], check=True)


def write_export(photos: Collection, folder: Path) -> None:
    bags, methods = DenseSIFT().transform(photos), {"C2I": C2I(), "I2C": I2C()}
    result = compare(methods, bags, photos.labels, cv=2, classes=photos.classes)
    result.export(folder, image_names=[path.name for path in photos.paths])


def write_parameter_files() -> None:
    """weights.yaml, strikes.yaml and context.yaml, through the widgets' buttons."""
    train, test = split_photos(read_collection("photos"))
    study, curation = WeightStudy(train), CurationStudy(train, Classic())
    metric = ContextualMetric(context_weight=0.3, threshold=0.2, dissimilar_weight=0.03)
    # What the notebooks save beside the controls' values. A source that exists would be saved with
    # this machine's path.
    origin = {"source": "holiday", "labels": None, "group_by": None, "gap": 60.0, "random_state": 0}
    options = dict.fromkeys(["max_side", "margins", "device", "weights"]) | {"features": "classic"}
    annotation = {"vectors": "paper", "n_classes": 70, "n_tags": None}
    weights = widgets.weights_panel(
        study, "grass", Setting(30, 0.1, "paper"), origin | {"patches_per_image": 100}
    )
    strikes = widgets.curation_panel(curation, "grass", [], origin | options)
    strikes.buttons["Strike out and refit"].click()
    task = AnnotationTask.of(train, test)
    for panel in weights, strikes, widgets.context_panel(task, "cat", metric, origin | annotation):
        panel.buttons["Save settings"].click()

"""One small file of each kind that users store, made from the synthetic scenes.

All is written to the current folder under relative names, so that no file holds a local path.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from c2i import Collection, Tagger, compare, load_dataset, read_collection, widgets
from c2i.experiments.annotation_task import AnnotationTask
from c2i.experiments.curation import CurationStudy
from c2i.experiments.splits import split_photos
from c2i.experiments.weight_study import Setting, WeightStudy
from c2i.features import Classic, DenseSIFT, DINOv2
from c2i.models import C2I, I2C
from c2i.tagger import KeptPatch, VoteExplanation
from c2i.tagger.choices import MODELS
from c2i_core.metric import ContextualMetric

_CLASSES = ["cat", "grass", "stars"]
_LABELLED, _NEW, _SIZE = 32, 3, (102, 77)
_FEATURES = {
    "classic": Classic(step=24),
    "sift": DenseSIFT(step=24),
    "dinov2": DINOv2(max_side=42),
}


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


def write_models(photos: Collection) -> dict[str, Any]:
    """Save each model on each kind of features, and return what they say of the new photos."""
    answers = {}
    for kind, features in _FEATURES.items():
        for model in MODELS:
            tagger = Tagger(features=features, model=model).fit(photos)
            tagger.save(f"models/{kind}-{model}.c2i")
            answers[f"{kind}-{model}"] = answers_of(tagger, sorted(Path("new").iterdir()))
    return answers


def answers_of(tagger: Tagger, new: list[Path]) -> dict[str, Any]:
    """What a tagger says of some photos and of itself, as plain data."""
    quality, explanation = tagger.quality(), tagger.explain(new[0], "grass")
    numbers = quality[["photos", "average_precision", "threshold", "precision", "recall"]]
    if isinstance(explanation, VoteExplanation):
        shown, kept = list[KeptPatch](explanation.matches[:3]), []
    else:
        shown = tagger.kept_patches("grass")[:3]
        kept = [len(tagger.kept_patches(name)) for name in tagger.classes_]
    return {
        "scores": tagger.scores(new).to_numpy().tolist(),
        "probabilities": tagger.probabilities(new).to_numpy().tolist(),
        "tags": tagger.tag(new),
        "quality": numbers.fillna(-1).to_numpy().tolist(),
        "flags": quality["flag"].tolist(),
        "doubts": len(tagger.doubtful_labels(None)),
        "kept": kept,
        "explained": [explanation.bias, explanation.score],
        "brightness": [float(np.mean(p.pixels())) for p in shown],
    }


def write_outputs() -> None:
    """results.json and predicted.csv, through the commands."""
    command = [sys.executable, "-m", "c2i"]
    with TemporaryDirectory() as report:
        subprocess.run([*command, "report", "photos", "--out", report], check=True)
        shutil.copy(Path(report, "results.json"), "results.json")
    subprocess.run([*command, "tag", "models/classic-evidence.c2i", "photos"], check=True)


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

"""A model file of each kind, and what each says of some new photos."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from c2i import Collection, Review, Tagger, load_dataset
from c2i.features import Backbone, Classic, DenseSIFT, DINOv2, PatchExtractor
from c2i.models import Annotator, Evidence
from c2i.tagger import KeptPatch, VoteExplanation
from c2i.tagger.rarity import LEAST_UNLABELLED
from c2i_core.metric import ITML, DiscriminantMetric


class Tiles(PatchExtractor):
    """A user's own extractor: the mean and the spread of each tile's colours."""

    def describe(self, pixels: np.ndarray) -> tuple[Any, Any]:
        height, width, _ = pixels.shape
        corners = [(x, y) for y in range(0, height - 20, 20) for x in range(0, width - 20, 20)]
        tiles = [pixels[y : y + 20, x : x + 20] / 255 for x, y in corners]
        descriptors = [np.r_[tile.mean(axis=(0, 1)), tile.std(axis=(0, 1))] for tile in tiles]
        return descriptors, [(x, y, x + 20, y + 20) for x, y in corners]


def cauchy(distances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """A user's own match function."""
    return 1 / (1 + distances / scales)


# What `Tagger.load` must be given for these models.
OWN_CODE: dict[str, dict[str, Any]] = {
    "own-evidence": {"features": Tiles(), "match_function": cauchy}
}


def write_models(photos: Collection) -> dict[str, Any]:
    """Save each kind of model, and return what they say of the new photos."""
    classic, small = Classic(step=24), DINOv2(max_side=42)
    kinds = {
        "classic-evidence": (classic, "evidence"),
        "classic-exemplars": (classic, "exemplars"),
        "classic-cml": (classic, "cml"),
        "classic-cml-euclidean": (classic, Annotator()),
        "classic-cml-discriminant": (classic, Annotator(metric=DiscriminantMetric())),
        "classic-cml-itml": (classic, Annotator(metric=ITML())),
        "sift-cml": (DenseSIFT(step=24), "cml"),
        "own-evidence": (Tiles(), Evidence(match_function=cauchy)),
        "dinov2-exemplars": (small, "exemplars"),
        "dinov2-cml": (small, "cml"),
        "dinov2-int8-exemplars": (DINOv2(max_side=42, precision="int8"), "exemplars"),
        "dinov2-backbone-exemplars": (Backbone("facebook/dinov2-small", max_side=42), "exemplars"),
    }
    taggers = {n: Tagger(features=f, model=model).fit(photos) for n, (f, model) in kinds.items()}
    matrices = taggers["classic-cml-discriminant"].model_.metrics_
    taggers["classic-cml-matrices"] = Tagger(features=classic, model=Annotator(metric=matrices))
    taggers["classic-cml-matrices"].fit(photos)
    taggers["classic-unlabelled-struck"] = _with_unlabelled_and_a_strike(photos, classic)
    with TemporaryDirectory() as folder:  # A review's model may name its photos by their paths.
        library = shutil.copytree("library", Path(folder, "library"))
        taggers["review"] = Review(library, features=classic).tagger()
    for name, tagger in taggers.items():
        tagger.save(f"models/{name}.c2i")
    return {name: answers_of(own, sorted(Path("new").iterdir())) for name, own in taggers.items()}


def _with_unlabelled_and_a_strike(photos: Collection, features: Classic) -> Tagger:
    scenes = load_dataset("scenes", n_images=LEAST_UNLABELLED, random_state=1)
    with TemporaryDirectory() as folder, Image.open(photos.paths[0]) as first:
        others = [Path(folder, path.name) for path in scenes.paths]
        for scene, path in zip(scenes.paths, others, strict=True):
            with Image.open(scene) as picture:
                picture.resize(first.size).save(path)
        rows = [(0, len(others)), (0, 0)]
        labels, known = np.pad(photos.labels, rows), np.pad(photos.known, rows)
        everything = Collection([*photos.paths, *others], photos.classes, labels, known=known)
        tagger = Tagger(features=features, model="exemplars").fit(everything)
        return tagger.refit(everything, strike=tagger.kept_patches("grass")[:1])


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
    } | _descriptors(tagger, new)


def _descriptors(tagger: Tagger, new: list[Path]) -> dict[str, Any]:
    """A network in int8 computes differently on each kind of processor, so its output is kept."""
    if getattr(tagger.features_, "precision", None) != "int8":
        return {}
    return {
        "descriptors": [
            bag.astype(float).round(4).tolist() for bag in tagger.features_.transform(new)
        ]
    }

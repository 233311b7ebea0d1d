"""Annotators on DINOv2 vectors, under the usual protocol for Corel5k: 260 words and 5 tags."""

from typing import Any

import pandas as pd
from sklearn.base import clone

from benchmarks.records import SEED, WORK, save
from benchmarks.tagger_study import REGIONS
from c2i import compare, load_dataset
from c2i.experiments.annotation import DISCRIMINANT, EUCLIDEAN
from c2i.experiments.claims.statements import CML
from c2i.experiments.claims.verdicts import Trial
from c2i.experiments.splits import split_indices
from c2i.features import DINOv2Vectors
from c2i.models import Annotator, KernelRidgeAnnotator, TunedAnnotator
from c2i.models.tuned_annotator import SCALES
from c2i.photos.collection import fingerprint
from c2i_core.metric import ContextualMetric, DiscriminantMetric

N_TAGS = 5
_METHODS = {
    EUCLIDEAN: Annotator(random_state=SEED),
    CML: TunedAnnotator(metric=ContextualMetric(), grids={"scale": SCALES}, random_state=SEED),
    DISCRIMINANT: Annotator(metric=DiscriminantMetric(), random_state=SEED),
    "Kernel ridge": KernelRidgeAnnotator(),
}


def run() -> None:
    photos = load_dataset("corel5k")
    photos = photos[photos.labels.any(axis=1)]
    (train, _), rows = (split := split_indices(photos)), []
    for size in "small", "base":
        patches = clone(REGIONS).set_params(weights=f"facebook/dinov2-{size}")
        vectors = DINOv2Vectors(patches=patches).fit(photos[train]).transform(photos)
        options: dict[str, Any] = {
            "cv": [split],
            "groups": photos.groups,
            "resume": WORK / "corel5k-words",
        }
        trial = Trial(photos, compare(_METHODS, vectors, photos.labels, **options), N_TAGS)
        table = pd.DataFrame({n: trial.values(n).mean() for n in trial.annotation})
        table = table.join(
            [trial.gains(EUCLIDEAN, "f1"), trial.annotation["f1"].intervals().add_prefix("f1_")]
        )
        rows.append(table.assign(network=size).reset_index(names="method"))
    save("corel5k-words", {"test": pd.concat(rows)}, fingerprint(photos))

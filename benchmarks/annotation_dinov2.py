"""The annotator on DINOv2 vectors, under the usual protocol for Corel5k: 260 words and 5 tags."""

from benchmarks.records import SEED, save
from c2i import load_dataset
from c2i.experiments.annotation import (
    CML,
    DISCRIMINANT,
    EUCLIDEAN,
    AnnotationTask,
    annotation_split,
)
from c2i.photos.collection import fingerprint
from c2i_core.metric import ContextualMetric, DiscriminantMetric


def run() -> None:
    photos = load_dataset("corel5k")
    task = AnnotationTask.of(*annotation_split(photos), vectors="dinov2", random_state=SEED)
    result = task.compare(
        {EUCLIDEAN: None, CML: ContextualMetric(), DISCRIMINANT: DiscriminantMetric()}
    )
    save("annotation-dinov2", {"test": result.summary.reset_index()}, fingerprint(photos))

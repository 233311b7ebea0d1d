"""From a collection of photos to the vectors that an annotator is trained and tested on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np
import pandas as pd

from c2i.datasets import Collection, Vectors
from c2i.datasets.collection import commonest_classes, labelled
from c2i.experiments.annotation import MetricComparison, compare_metrics
from c2i.experiments.splits import quarter_split, split_indices
from c2i.features import DINOv2Vectors, ImageVectors
from c2i.runtime.progress import progress
from c2i_core.folds import stratified_folds

# Dimensions per block and tags per image, as in the paper. MIRFlickr stands in for TRECVID.
_PAPER_SETTINGS = {"corel5k": (10, 5), "mirflickr": (20, 6)}


def annotation_split(
    photos: Collection, random_state: int = 0, n_classes: int | None = None
) -> tuple[Collection, Collection]:
    """Split photos as `split_photos` does, keeping only the `n_classes` commonest classes.

    Of the paper's data sets, images that then have no tag are left out.
    """
    photos = labelled(photos)
    common = commonest_classes(photos, n_classes) if n_classes else photos
    if photos.dataset in _PAPER_SETTINGS:
        photos = common = common[common.labels.any(axis=1)]  # The paper leaves out untagged images.
    train, test = split_indices(photos, random_state)
    return labelled(common[train]), labelled(common[test])


@dataclass(frozen=True)
class AnnotationTask:
    """Training and test photos as vectors, on which annotators are compared. `of` makes one."""

    train_photos: Collection
    test_photos: Collection
    train: Vectors
    test: Vectors
    n_tags: int
    random_state: int

    @classmethod
    def of(
        cls,
        train: Collection,
        test: Collection,
        *,
        vectors: str = "paper",
        n_tags: int | None = None,
        random_state: int = 0,
    ) -> Self:
        """Extract the vectors of both parts, with a reduction that is fitted on `train`.

        Outside the paper's sets, `n_tags` defaults to the mean number of labels, rounded up.
        """
        usual = max(1, min(ceil(train.labels.sum(axis=1).mean()), len(train.classes) - 1))
        n_components, usual = _PAPER_SETTINGS.get(train.dataset or "", (10, usual))
        extractors: dict[str, Any] = {
            "paper": ImageVectors(n_components=n_components, random_state=random_state),
            "dinov2": DINOv2Vectors(),
        }
        if (extractor := extractors.get(vectors)) is None:
            raise ValueError(f"vectors must be one of {', '.join(extractors)}, not {vectors!r}")
        described = extractor.fit_transform(train), extractor.transform(test)
        first, second = (
            Vectors(x, part.classes, part.labels, known=part.known, groups=part.groups)
            for x, part in zip(described, (train, test), strict=True)
        )
        return cls(train, test, first, second, usual if n_tags is None else n_tags, random_state)

    def compare(self, metrics: Mapping[str, Any] | None = None) -> MetricComparison:
        """Fit an annotator under each metric, and score it on the test images."""
        return self._compare(self.train, self.test, metrics)

    def for_tuning(self) -> "AnnotationTask":
        """Return the task within the training images, of which a quarter stands in for the test."""
        inner, held_out = quarter_split(self.train_photos, self.random_state)
        return replace(
            self,
            train_photos=self.train_photos[inner],
            test_photos=self.train_photos[held_out],
            train=_rows(self.train, inner),
            test=_rows(self.train, held_out),
        )

    def cross_validate(self, metrics: Mapping[str, Any], n_folds: int) -> pd.DataFrame:
        """Score on folds of the training vectors: a row per (fold, metric)."""
        train = self.train
        folds = stratified_folds(
            train.labels, n_folds, groups=train.groups, random_state=self.random_state
        )
        summaries = [
            self._compare(_rows(train, inner), _rows(train, held_out), metrics).point_estimates
            for inner, held_out in progress(folds, "Folds")
        ]
        return pd.concat(dict(enumerate(summaries)), names=["fold"])

    def _compare(
        self, train: Vectors, test: Vectors, metrics: Mapping[str, Any] | None
    ) -> MetricComparison:
        return compare_metrics(
            train, test, metrics=metrics, n_tags=self.n_tags, random_state=self.random_state
        )


def _rows(part: Vectors, rows: np.ndarray) -> Vectors:
    features, labels = part.features[rows], part.labels[rows]
    return Vectors(features, part.classes, labels, known=part.known[rows], groups=part.groups[rows])

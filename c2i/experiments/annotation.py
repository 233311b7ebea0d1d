"""Metrics compared by how well they annotate (§4.3 of the contextual-metrics paper)."""

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, Self

import numpy as np
import pandas as pd

from c2i.datasets import Collection, Vectors
from c2i.experiments.intervals import percentile_interval
from c2i.experiments.splits import quarter_split, split_indices
from c2i.features import DINOv2Vectors, ImageVectors
from c2i.models import Annotator
from c2i.photos.collection import commonest_classes, labelled
from c2i.runtime.progress import progress
from c2i_core.arrays import check_count
from c2i_core.folds import bootstrap, stratified_folds
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric
from c2i_core.metric.voting import vote_probabilities
from c2i_core.scoring import (
    annotation_scores,
    mean_average_precision,
    scores_from_counts,
    top_tags,
)

EUCLIDEAN, NO_CONTEXT, CML, DISCRIMINANT = "Euclidean", "CML, λ = 0", "CML, λ = 0.1", "Discriminant"
_RESAMPLES = 2000

# Dimensions per block and tags per image, as in the paper. MIRFlickr stands in for TRECVID.
_PAPER_SETTINGS = {"corel5k": (10, 5), "mirflickr": (20, 6)}


def standard_metrics(random_state: int = 0) -> dict[str, Any]:
    return {
        EUCLIDEAN: None,
        "ITML": ITML(random_state=random_state),
        NO_CONTEXT: ContextualMetric(context_weight=0),
        CML: ContextualMetric(),
        DISCRIMINANT: DiscriminantMetric(),
    }


@dataclass(frozen=True, repr=False)
class MetricComparison:
    """What `compare_metrics` measured. Intervals are 95%, from resampling the test groups.

    Attributes:
        annotators: the fitted annotator of each metric.
        scores: each metric's probabilities, test images × classes.
    """

    annotators: dict[str, Annotator]
    scores: dict[str, pd.DataFrame]
    _log_odds: dict[str, np.ndarray]  # These rank the images and the tags.
    _test: Vectors
    _random_state: int

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per metric: precision, recall, f1, n_plus, map, f1_low and f1_high."""
        return self.point_estimates.join(percentile_interval(self._resampled_f1).add_prefix("f1_"))

    @property
    def point_estimates(self) -> pd.DataFrame:
        """`summary` without the interval, which takes time."""
        truth, known = self._test.labels, self._test.known
        rows = {
            name: annotation_scores(truth, self._tags(name), known=known)._asdict()
            | {"map": mean_average_precision(truth, scores, known=known)}
            for name, scores in self._log_odds.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("metric")

    def gains(self, baseline: str) -> pd.DataFrame:
        """Return each other metric's gain in F1 over the baseline, with its paired interval."""
        if baseline not in self.scores:
            raise ValueError(f"{baseline!r} is not among the metrics: {list(self.scores)}")
        f1, resampled = self.summary["f1"], self._resampled_f1
        gains = (f1 - f1[baseline]).to_frame("gain")
        return gains.join(percentile_interval(resampled.sub(resampled[baseline], axis=0))).drop(
            baseline
        )

    def __repr__(self) -> str:
        return repr(self.summary)

    def _tags(self, name: str) -> np.ndarray:
        return top_tags(self._log_odds[name], self.annotators[name].n_tags) & self._test.known

    @cached_property
    def _resampled_f1(self) -> pd.DataFrame:
        """Resamples × metrics. Every metric is scored on the same resamples."""
        truth, groups = self._test.labels, self._test.groups
        repeats = bootstrap(groups, truth, _RESAMPLES, self._random_state).astype(np.float32)
        columns = {}
        for name in self.scores:
            tags = self._tags(name)
            counts = zip(repeats @ (truth & tags), repeats @ tags, repeats @ truth, strict=True)
            columns[name] = [scores_from_counts(*words).f1 for words in counts]
        return pd.DataFrame(columns)


def compare_metrics(
    train: Vectors,
    test: Vectors,
    *,
    metrics: Mapping[str, Any] | None = None,
    n_tags: int = 5,
    random_state: int = 0,
) -> MetricComparison:
    """Fit an annotator under each metric on `train`, and give each test image `n_tags` tags.

    Args:
        train: the training vectors.
        test: the test vectors. Their classes and features are matched with `train`'s by name.
        metrics: by name, whatever `Annotator` takes as a metric, or a whole `Annotator`. By
            default Euclidean, ITML, CML with λ = 0 and 0.1, and `DiscriminantMetric`.
        n_tags: tags per image, for every metric and annotator.
        random_state: the seed of the resamples, and of the estimators made here.
    """
    if not isinstance(train, Vectors) or not isinstance(test, Vectors):
        raise TypeError("train and test must be Vectors, as read_vectors returns")
    check_count(n_tags, "n_tags")
    if len(widths := {part.features.shape[1] for part in (train, test)}) > 1:
        raise ValueError(f"train and test differ in their dimensions: {sorted(widths)}")
    test = _spelled_like(test, train.classes)
    if not test.labels[:, np.isin(test.classes, train.classes)].any():
        raise ValueError("no test image has any of the training classes")
    if unseen := [name for name in test.classes if name not in train.classes]:
        warnings.warn(
            f"these test classes are not in train, so go unrecalled: {unseen}", stacklevel=2
        )
    classes = train.classes + unseen
    if 1 < len(classes) <= n_tags:
        message = f"n_tags={n_tags} gives every image all {len(classes)} classes, under any metric"
        warnings.warn(message, stacklevel=2)
    train, test = (_aligned(part, classes, train.feature_names) for part in (train, test))
    labels = pd.DataFrame(train.labels, columns=classes)
    annotators, log_odds = {}, {}
    for name, metric in progress((metrics or standard_metrics(random_state)).items(), "Metrics"):
        given = (
            metric.get_params(deep=False) if isinstance(metric, Annotator) else {"metric": metric}
        )
        annotator = Annotator(**{"random_state": random_state, **given, "n_tags": n_tags})
        annotators[name] = annotator.fit(
            train.features, labels, groups=train.groups, known=train.known
        )
        log_odds[name] = annotator.decision_function(test.features)
    scores = {
        name: pd.DataFrame(vote_probabilities(values), columns=classes)
        for name, values in log_odds.items()
    }
    return MetricComparison(annotators, scores, log_odds, test, random_state)


def _spelled_like(part: Vectors, classes: list[str]) -> Vectors:
    """Letter case is ignored, as it is within one file's tags."""
    spellings = {name.casefold(): name for name in classes if name not in part.classes}
    renamed = copy(part)
    renamed.classes = [n if n in classes else spellings.pop(n.casefold(), n) for n in part.classes]
    return renamed


def _aligned(part: Vectors, classes: list[str], feature_names: list[str] | None) -> Vectors:
    """A class that a file never mentions is absent from all its labelled images."""
    columns = [classes.index(name) for name in part.classes]
    labels = np.zeros((len(part), len(classes)), bool)
    known = labels | part.known.any(axis=1, keepdims=True)
    labels[:, columns], known[:, columns] = part.labels, part.known
    features = part.features
    if feature_names and part.feature_names and set(feature_names) == set(part.feature_names):
        features = features[:, pd.Index(part.feature_names).get_indexer(feature_names)]
    return Vectors(features, classes, labels, known=known, groups=part.groups)


# The paper's task on a collection of photos.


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


def _rows(part: Vectors, rows: np.ndarray) -> Vectors:
    features, labels = part.features[rows], part.labels[rows]
    return Vectors(features, part.classes, labels, known=part.known[rows], groups=part.groups[rows])

"""Metrics compared by how well they annotate (§4.3 of the contextual-metrics paper)."""

import warnings
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from c2i.datasets import Collection, Vectors
from c2i.datasets.mirflickr import TAGGED_NAME
from c2i.experiments.exports import image_table, label_table, write_export
from c2i.experiments.intervals import (
    Estimates,
    percentile_interval,
    resampled_annotation,
    resampled_maps,
)
from c2i.experiments.splits import quarter_split, split_indices
from c2i.experiments.table_text import ANNOTATION_MEASURES, Basis, significant_differences
from c2i.features import DINOv2Vectors, ImageVectors, PatchExtractor
from c2i.features.network import NetworkExtractor
from c2i.models import Annotator, TunedAnnotator
from c2i.models.tuned_annotator import SCALES
from c2i.photos.collection import commonest_classes, labelled
from c2i.photos.decoding import PathLike
from c2i.runtime.progress import progress
from c2i_core.arrays import check_count, digest
from c2i_core.folds import stratified_folds
from c2i_core.metric import ITML, ContextualMetric, DiscriminantMetric, distance_from_identity
from c2i_core.metric.voting import vote_probabilities
from c2i_core.scoring import (
    annotation_scores,
    mean_average_precision,
    top_tags,
)

EUCLIDEAN, NO_CONTEXT, CML, DISCRIMINANT = "Euclidean", "CML, λ = 0", "CML, λ = 0.1", "Discriminant"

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
        basis: the names of the `source` and the `features`, and a `caption` that gives both.
    """

    annotators: dict[str, Annotator]
    scores: dict[str, pd.DataFrame]
    _log_odds: dict[str, np.ndarray]  # These rank the images and the tags.
    _test: Vectors
    _random_state: int
    basis: Basis = field(default_factory=Basis)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per metric: precision, recall, f1, n_plus, map, f1_low, f1_high, from_identity.

        The last is the median of `distance_from_identity` over the classes.
        """
        distances = [
            np.median(distance_from_identity(a.metrics_)) for a in self.annotators.values()
        ]
        bounds = (
            percentile_interval(self._resampled["f1"], self._test.groups).clip(0).add_prefix("f1_")
        )
        return self.point_estimates.join(bounds).assign(from_identity=distances)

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

    def gains(self, baseline: str, measure: str = "f1") -> pd.DataFrame:
        """Return each other metric's gain over the baseline, with its paired interval.

        `measure` is "f1", "precision", "recall" or "map".
        """
        if baseline not in self.scores:
            raise ValueError(f"{baseline!r} is not among the metrics: {list(self.scores)}")
        if measure not in ANNOTATION_MEASURES:
            raise ValueError(f"measure must be one of {', '.join(ANNOTATION_MEASURES)}")
        values = self.summary[[measure]].T
        return Estimates(values, [], lambda: self._resampled[measure], self._test.groups).gains(
            baseline
        )

    def differences(self) -> list[str]:
        """Return sentences that name every significant difference between two metrics."""
        return significant_differences(list(self.scores), self.gains)

    def export(
        self,
        folder: PathLike,
        *,
        baseline: str | None = None,
        image_names: Sequence[object] | None = None,
    ) -> None:
        """Write the test images' scores, tags and labels as CSV, and the summary as LaTeX too.

        Args:
            folder: where to write. Files of an earlier export are replaced.
            baseline: the metric against which gains are measured; by default the first.
            image_names: a name or path for each test image, to go beside its number.
        """
        baseline = next(iter(self.scores)) if baseline is None else baseline
        gains, test = self.gains(baseline), self._test
        classes = self.scores[baseline].columns
        tags = {n: pd.DataFrame(self._tags(n).astype(int), columns=classes) for n in self.scores}
        tables = {
            "summary": self.basis.beside(self.summary.join(gains)),
            "scores": pd.concat(self.scores, names=["metric", "image"]),
            "tags": pd.concat(tags, names=["metric", "image"]),
            "images": image_table(image_names, test.groups),
            "labels": label_table(test.labels, test.known, classes),
        }
        titles = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
        cells = self.summary[list(titles)].rename(columns=titles).map("{:.3f}".format)
        write_export(
            Path(folder).expanduser(),
            tables,
            cells.rename_axis("Metric"),
            gains,
            baseline=baseline,
            basis=self.basis,
            fingerprint=digest(test.features, test.labels, test.known, test.groups),
        )

    def __or__(self, other: "MetricComparison") -> "MetricComparison":
        """Join the results of other metrics on the same images."""
        names = "annotators", "scores", "_log_odds"
        return replace(self, **{own: getattr(self, own) | getattr(other, own) for own in names})

    def __repr__(self) -> str:
        return repr(self.summary)

    def _tags(self, name: str) -> np.ndarray:
        return top_tags(self._log_odds[name], self.annotators[name].n_tags) & self._test.known

    @cached_property
    def _resampled(self) -> dict[str, pd.DataFrame]:
        """For each measure, resamples × metrics. Every metric is scored on the same resamples."""
        tags, test = {name: self._tags(name) for name in self.scores}, self._test
        maps = resampled_maps(self._log_odds, test.labels, test.known, test.groups)
        return resampled_annotation(tags, test.labels, test.groups, self._random_state) | {
            "map": maps
        }


def compare_metrics(
    train: Vectors,
    test: Vectors,
    *,
    metrics: Mapping[str, Any] | None = None,
    n_tags: int = 5,
    source: str | None = None,
    features: str | None = None,
    random_state: int = 0,
) -> MetricComparison:
    """Fit an annotator under each metric on `train`, and give each test image `n_tags` tags.

    Args:
        train: the training vectors.
        test: the test vectors. Their classes and features are matched with `train`'s by name.
        metrics: by name, whatever `Annotator` takes as a metric, or a whole `Annotator`. By
            default Euclidean, ITML, CML with λ = 0 and 0.1, and `DiscriminantMetric`.
        n_tags: tags per image, for every metric and annotator.
        source: the name of the data, for tables and exports.
        features: the name of the features, likewise.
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
    return MetricComparison(
        annotators, scores, log_odds, test, random_state, Basis(source, features)
    )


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
    basis: Basis = field(default_factory=Basis)

    @classmethod
    def of(
        cls,
        train: Collection,
        test: Collection,
        *,
        vectors: Any = "paper",
        n_tags: int | None = None,
        random_state: int = 0,
    ) -> Self:
        """Extract the vectors of both parts, with a reduction that is fitted on `train`.

        Args:
            train: the training photos.
            test: the test photos.
            vectors: "paper" or "dinov2"; or an extractor of patches, on which the vectors are
                built; or any transformer from photos to vectors.
            n_tags: tags per image. None takes the paper's number on its data sets, and elsewhere
                the nearest to the mean number of labels.
            random_state: the seed of the vocabulary, and later of the folds.
        """
        extractor = vector_extractor(vectors, train, random_state)
        described = extractor.fit_transform(train), extractor.transform(test)
        first, second = (
            Vectors(x, part.classes, part.labels, known=part.known, groups=part.groups)
            for x, part in zip(described, (train, test), strict=True)
        )
        n_tags = usual_n_tags(train) if n_tags is None else n_tags
        basis = Basis(train.name, vectors_in_words(extractor, first.features.shape[1]))
        return cls(train, test, first, second, n_tags, random_state, basis)

    def best_scale(self, metric: ContextualMetric) -> float:
        """Return the `scale` that gives the metric its best F1 on folds of the training images."""
        search = TunedAnnotator(
            metric=metric,
            grids={"scale": SCALES},
            n_tags=self.n_tags,
            random_state=self.random_state,
        )
        labels = pd.DataFrame(self.train.labels, columns=self.train.classes)
        search.fit(self.train.features, labels, groups=self.train.groups, known=self.train.known)
        return search.best_params_["scale"]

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
        options: dict[str, Any] = {"n_tags": self.n_tags, "random_state": self.random_state}
        return compare_metrics(train, test, metrics=metrics, **options, **self.basis._asdict())


def vector_extractor(vectors: Any, train: Collection, seed: int) -> Any:
    """Return the new extractor that `AnnotationTask.of` makes of its argument `vectors`."""
    n_components = _paper_settings(train)[0]
    if isinstance(vectors, NetworkExtractor):
        return DINOv2Vectors(patches=vectors)
    if isinstance(vectors, PatchExtractor) or vectors == "paper":
        patches = None if vectors == "paper" else vectors
        return ImageVectors(patches=patches, n_components=n_components, random_state=seed)
    if vectors == "dinov2":
        return DINOv2Vectors()
    if not hasattr(vectors, "fit_transform"):
        raise ValueError(f"vectors must be one of paper, dinov2, or an extractor, not {vectors!r}")
    return clone(vectors)


def vectors_in_words(extractor: Any, dimensions: int) -> str:
    """Say what an extractor's vectors are made of."""
    kind = type(getattr(extractor, "patches_", extractor)).__name__
    if isinstance(extractor, ImageVectors):
        return f"Gist, colours and {kind} words, in {dimensions} dimensions"
    return f"{kind} vectors in {dimensions} dimensions"


def usual_n_tags(train: Collection) -> int:
    """Return the paper's number of tags on its sets, or else the usual number of labels."""
    usual = int(train.labels.sum(axis=1).mean() + 0.5)
    return max(1, min(_paper_settings(train)[1] or usual, len(train.classes) - 1))


def _paper_settings(photos: Collection) -> tuple[int, int | None]:
    """Return the dimensions of each block of a vector, and the paper's number of tags, if any."""
    # User tags are too sparse to stand in for TRECVID's concepts.
    name = None if photos.name == TAGGED_NAME else photos.dataset
    return _PAPER_SETTINGS.get(name or "", (10, None))


def annotation_split(
    photos: Collection, random_state: int = 0, n_classes: int | None = None
) -> tuple[Collection, Collection]:
    """Split photos as `split_photos` does, keeping only the `n_classes` commonest classes.

    Of the paper's data sets, images that then have no tag are left out.
    """
    photos, common = with_common_classes(photos, n_classes)
    train, test = split_indices(photos, random_state)
    return labelled(common[train]), labelled(common[test])


def with_common_classes(photos: Collection, n_classes: int | None) -> tuple[Collection, Collection]:
    """Return the photos to split, and the same photos with only the commonest classes."""
    photos = labelled(photos)
    common = commonest_classes(photos, n_classes) if n_classes else photos
    if photos.dataset in _PAPER_SETTINGS:
        photos = common = common[common.labels.any(axis=1)]  # The paper leaves out untagged images.
    return photos, common


def _rows(part: Vectors, rows: np.ndarray) -> Vectors:
    features, labels = part.features[rows], part.labels[rows]
    return Vectors(features, part.classes, labels, known=part.known[rows], groups=part.groups[rows])

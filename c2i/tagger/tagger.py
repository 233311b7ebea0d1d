"""Features, a model and class names in one object that works on image files."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from c2i.datasets.collection import Collection, class_index, labelled
from c2i.datasets.decoding import PathLike
from c2i.datasets.near_duplicates import warn_of_near_duplicates
from c2i.features.base import ImageLike, Images, as_images
from c2i.features.patches import Patches, PatchExtractor
from c2i.models import Evidence
from c2i.models.bag_model import empty_class_message
from c2i.models.base import EmptyClassWarning
from c2i.models.patch_model import PatchModel
from c2i.runtime.cluster import paths_for_workers
from c2i.runtime.parallel import in_batches
from c2i.runtime.progress import progress
from c2i.runtime.table import uncached
from c2i.tagger import calibration, model_file
from c2i.tagger.choices import build_features, build_model
from c2i.tagger.explanation import Explanation, KeptPatch, Match
from c2i.tagger.learned import Learned, Validation
from c2i.tagger.sources import photo_digests, remembered_photos
from c2i.tagger.striking import Strike, struck_patches
from c2i_core.arrays import check_count, slices

_PHOTOS_AT_ONCE = 256


class Tagger(BaseEstimator):
    """Tags photos, and shows the patches behind each score.

    Args:
        features: "classic", "dinov2" or "sift", or a configured extractor.
        model: "evidence", the paper's "lc2i-l1" or another of its models, or a configured model.
        calibrate: also score each training photo from folds that leave it out. Without that,
            fitting is faster, but there are no probabilities, tags or doubtful labels.
        random_state: the seed of a model that is given by name.

    After fitting, `classes_` holds the class names, and `features_` and `model_` the two parts.
    """

    def __init__(
        self,
        *,
        features: str | PatchExtractor = "classic",
        model: str | PatchModel = "evidence",
        calibrate: bool = True,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.model = model
        self.calibrate = calibrate
        self.random_state = random_state

    def fit(self, photos: Collection) -> Self:
        """Learn from the photos that have a known label."""
        return self._fit(photos, [])

    def refit(
        self, photos: Collection, *, strike: Iterable[KeptPatch] = (), every_class: bool = False
    ) -> Self:
        """Fit again without these patches, those struck out before, and any that look like them.

        Args:
            photos: the training photos. They and their labels may have changed.
            strike: items of `kept_patches`, or an explanation's matches.
            every_class: strike them out of all classes, as suits a watermark, not only their own.
        """
        check_is_fitted(self)
        patches = [strike] if isinstance(strike, KeptPatch) else list(strike)
        if not all(isinstance(patch, KeptPatch) for patch in patches):
            raise TypeError("strike takes items of kept_patches, or an explanation's matches")
        new = [Strike(None if every_class else p.label, p._descriptor) for p in patches]
        return self._fit(photos, [*self._learned.strikes, *new])

    def scores(self, paths: Images) -> pd.DataFrame:
        """Images × classes. Within a class, higher is likelier; classes have their own scales."""
        check_is_fitted(self)
        images = as_images(paths)
        features, model, network = self.features_, self.model_, self._learned.network

        def score(batch: Sequence[ImageLike]) -> np.ndarray:
            bags = [image.descriptors for image in _seen(features, network, batch)]
            with uncached():
                return model.decision_function(bags)

        batches = [paths_for_workers(images[part]) for part in slices(len(images), _PHOTOS_AT_ONCE)]
        parts = list(progress(in_batches(score, batches), "Photos", len(batches)))
        names = [
            i if isinstance(image, np.ndarray) else str(image) for i, image in enumerate(images)
        ]
        scores = np.vstack([np.empty((0, len(self.classes_))), *parts])
        return pd.DataFrame(scores, pd.Index(names, name="path"), self.classes_)

    def probabilities(self, paths: Images) -> pd.DataFrame:
        """Images × classes: how likely each class is, among photos like the training photos."""
        self._validation()  # Its error should come before the work.
        scores = self.scores(paths)
        return pd.DataFrame(self._calibrated(scores.to_numpy()), scores.index, scores.columns)

    def tag(self, paths: Images) -> list[list[str]]:
        """For each image, the classes that reach their threshold, likeliest first. May be none."""
        return self._tags(self.probabilities(paths))

    def quality(self) -> pd.DataFrame:
        """A row per class, measured on out-of-fold scores of the training photos.

        The columns are `photos`, `average_precision`, the probability `threshold`, the `precision`
        and `recall` there, and a `flag`. A class without a threshold is never given as a tag.
        Then come 95% intervals, as `precision_low`, `precision_high` and so on.

        Precision holds where a class is as common as among the training photos. Where it is
        rarer, as it often is in a whole library, precision is lower.
        """
        return calibration.quality(self._validation().classes)

    def doubtful_labels(self, count: int | None = 50) -> pd.DataFrame:
        """The training labels that out-of-fold scores contradict most, the likeliest error first.

        The columns are `path`, `class`, `doubt` ("wrong" or "missing") and the class's
        `probability`. None lists all that lie on the other side of their class's threshold.
        """
        if count is not None:
            check_count(count, "count")
        validation = self._validation()
        return validation.doubts([source.path for source in self._learned.sources]).iloc[:count]

    def kept_patches(self, label: str) -> list[KeptPatch]:
        """A class's patches, from the strongest for it to the strongest against."""
        check_is_fitted(self)
        return sorted(self._kept(label), key=lambda patch: -patch.weight)

    def explain(self, path: PathLike, label: str) -> Explanation:
        """Take one photo's score for one class apart into matches."""
        check_is_fitted(self)
        column = class_index(self.classes_, label)
        (image,) = _seen(self.features_, self._learned.network, [path])
        matching = self.model_.match(image.descriptors, column)
        order = np.argsort(-matching.contributions, kind="stable")
        matches = [
            Match(
                **vars(patch),
                contribution=float(matching.contributions[i]),
                distance=float(matching.distances[i]),
                box=tuple(image.boxes[matching.image_patches[i]].tolist()),
            )
            for i, patch in zip(
                order, self._kept(label, matching.class_patches[order]), strict=True
            )
        ]
        score = matching.bias + float(matching.contributions.sum())
        probability = None
        if self._learned.validation:
            scores = np.full((1, len(self.classes_)), score)
            probability = float(self._calibrated(scores)[0, column])
        return Explanation(
            Path(path), label, score, probability, matching.bias, image.shape, matches, image.region
        )

    def save(self, path: PathLike) -> None:
        """Write one file, which holds small copies of the photos that the kept patches are from."""
        check_is_fitted(self)
        model_file.write(Path(path).expanduser(), self._learned)

    @classmethod
    def load(cls, path: PathLike, *, device: str = "cpu", weights: PathLike | None = None) -> Self:
        """Read a saved tagger. For dinov2, `device` and `weights` say where the network is now."""
        learned = model_file.read(Path(path).expanduser())
        if "device" in learned.features.get_params():
            learned.features.set_params(device=device, **({"weights": weights} if weights else {}))
            learned = replace(learned, features=build_features(learned.features))
        tagger = cls(
            features=clone(learned.features),
            model=clone(learned.model),
            calibrate=learned.validation is not None,
            random_state=learned.model.random_state,
        )
        return tagger._adopt(learned)

    def _fit(self, photos: Collection, strikes: list[Strike], *, vetted: bool = False) -> Self:
        """`vetted` says that the near-duplicates among these photos are named elsewhere."""
        if not isinstance(photos, Collection):
            raise TypeError("fit takes a Collection, as read_collection and load_dataset return")
        features, model = build_features(self.features), build_model(self.model, self.random_state)
        if strikes and not isinstance(model, Evidence):
            raise ValueError("only the evidence model can have patches struck out")
        photos = labelled(photos)
        if not vetted:
            warn_of_near_duplicates(photos)
        digests, images = photo_digests(photos.paths), features.patches(photos)
        if any(strike.descriptor.shape != images[0].descriptors.shape[1:] for strike in strikes):
            raise ValueError("the struck patches come from other features; use fit to start anew")
        bags = [image.descriptors for image in images]
        training = model._training(bags, photos.labels, photos.groups, photos.known)
        training = replace(training, struck=struck_patches(strikes, images, photos.classes))
        validation = None
        with warnings.catch_warnings(action="ignore", category=EmptyClassWarning):
            if self.calibrate:
                scores = model._fit_and_validate(training)
                scores[:, model.n_kept_ == 0] = np.nan
                validation = Validation.of(scores, photos, training)
            else:
                model._fit(training)
        if empty := [photos.classes[i] for i in np.flatnonzero(model.n_kept_ == 0)]:
            warnings.warn(empty_class_message(empty, model), EmptyClassWarning, stacklevel=3)

        sources = remembered_photos(photos.paths, digests, images, model._source_images())
        classes, network = list(photos.classes), features._fingerprint()
        return self._adopt(Learned(features, network, model, classes, sources, validation, strikes))

    def _adopt(self, learned: Learned) -> Self:
        self._learned = learned
        self.features_, self.model_, self.classes_ = (
            learned.features,
            learned.model,
            learned.classes,
        )
        return self

    def _kept(self, label: str, chosen: np.ndarray | None = None) -> list[KeptPatch]:
        kept = self.model_.class_patches(class_index(self.classes_, label))
        kept = kept if chosen is None else kept[chosen]
        sources = [self._learned.sources[i] for i in kept.images]
        return [
            KeptPatch(label, weight, source.path, tuple(source.boxes[k].tolist()), source, values)
            for source, k, weight, values in zip(
                sources, kept.patches, kept.weights.tolist(), kept.descriptors, strict=True
            )
        ]

    def _calibrated(self, scores: np.ndarray) -> np.ndarray:
        table = self._validation().classes
        return calibration.probabilities(table, self.model_._comparable(scores))

    def _tags(self, probabilities: pd.DataFrame) -> list[list[str]]:
        thresholds = self._validation().classes["threshold"].to_numpy()
        return [
            [self.classes_[i] for i in np.argsort(-row, kind="stable") if row[i] >= thresholds[i]]
            for row in probabilities.to_numpy()
        ]

    def _validation(self) -> Validation:
        check_is_fitted(self)
        if self._learned.validation is None:
            raise ValueError("this tagger was fitted with calibrate=False, so it only gives scores")
        return self._learned.validation


def _seen(
    features: PatchExtractor, network: str | None, images: Sequence[ImageLike]
) -> list[Patches]:
    """None is kept in the cache, so that any number of photos can be tagged."""
    if features._fingerprint() != network:
        raise ValueError("these DINOv2 weights are not the ones that the tagger was trained on")
    return [features._located(entry) for entry in features._entries(images, store=False)]

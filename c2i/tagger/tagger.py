"""Features, a model and class names in one object that works on image files."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from c2i.features.base import Images, PatchExtractor, as_images
from c2i.features.network import NetworkExtractor
from c2i.models import Exemplars
from c2i.models.kept_patches import DistanceTransform, MatchFunction, SaturatingModel
from c2i.photos.collection import Collection, class_index, in_parts, labelled
from c2i.photos.decoding import PathLike
from c2i.photos.groups import grouped
from c2i.photos.index import ImageLike
from c2i.runtime.cluster import paths_for_workers
from c2i.runtime.context import uncached
from c2i.runtime.parallel import in_batches
from c2i.runtime.progress import progress
from c2i.runtime.wording import listed
from c2i.tagger import calibration, model_file
from c2i.tagger.choices import AUTO, Method, automatic_features, build_method
from c2i.tagger.evaluation import Evaluation, with_classes_of
from c2i.tagger.explanation import Explanation, KeptPatch
from c2i.tagger.model_file import Fitted
from c2i.tagger.rarity import MOST_UNLABELLED, as_labelled, unlabelled_sample
from c2i.tagger.sources import index_for_training, learned_from, with_names
from c2i.tagger.striking import Strike
from c2i.tagger.validation import Validation, disagreements, unconfirmed
from c2i_core.arrays import check_count, slices

_PHOTOS_AT_ONCE = 256


class Tagger(BaseEstimator):
    """Tags photos, and shows the evidence behind each score.

    Args:
        features: "auto" means "dinov2-int8-regions", whose weights are downloaded once, but
            "classic" for the synthetic scenes. The other names are "dinov2-regions", "dinov2-int8",
            "dinov2", "sift", and "hf:NAME" for a `Backbone`. A configured extractor may be your own
            `PatchExtractor`. "cml" also takes `ImageVectors` and `DINOv2Vectors`.
        model: "auto" means "exemplars" with a network's features, and "evidence" with others.
            Or the first paper's "lc2i-l1" or another of its models, the second paper's "cml", or
            a configured model.
        calibrate: also score each training photo from folds that leave it out. Without that,
            fitting is faster, but there are no probabilities, tags or doubtful labels.
        strike: patches that exemplars or evidence must do without, as `refit` takes them or
            `as_strikes` returns them.
        check_duplicates: keep near-duplicates and bursts together in the folds. `read_collection`
            has done that already, or was told not to.
        random_state: the seed of a model that is given by name.

    After fitting, `classes_` holds the class names, `features_` and `model_` the two parts,
    `paths_` the training photos, and `strikes_` the patches that were struck out.

    >>> from c2i import load_dataset
    >>> photos = load_dataset("scenes", n_images=60)
    >>> tagger = Tagger(features="classic").fit(photos[:45])
    >>> tagger.evaluate(photos[45:]).map > 0.9
    True
    >>> explanation = tagger.explain(photos.paths[-1], "cat")
    >>> explanation.strongest_for(1)[0].source in photos.paths[:45]
    True
    """

    def __init__(
        self,
        *,
        features: Any = "auto",
        model: Any = "auto",
        calibrate: bool = True,
        strike: Sequence[KeptPatch | Strike] = (),
        check_duplicates: bool = True,
        random_state: int = 0,
    ) -> None:
        self.features = features
        self.model = model
        self.calibrate = calibrate
        self.strike = strike
        self.check_duplicates = check_duplicates
        self.random_state = random_state

    def fit(self, photos: Collection) -> Self:
        """Learn from the photos that have a known label.

        The exemplars model also looks at a sample of the others. They show it what is usual, and
        how rare each class is. With few labels it learns from them too, as a review does.
        """
        return self._fit(photos, self.features, _as_strikes(self.strike))

    def prepare(self, photos: Collection) -> None:
        """Extract the features that `fit` will need of these photos, and skip unreadable ones.

        Give this method to `read_collection`, so that a photo is decoded once for both.
        """
        features = automatic_features(photos) if self.features == AUTO else self.features
        method = build_method(features, self.model, self.random_state)
        index_for_training(labelled(photos).paths, method.extractor)
        # Of more, `fit` takes a sample that depends on their groups, which are not known yet.
        others = photos[~photos.known.any(axis=1)]
        if isinstance(method.model, Exemplars) and len(others) <= MOST_UNLABELLED:
            with warnings.catch_warnings(action="ignore"):  # `fit` will say the same.
                unlabelled_sample(photos, method.extractor)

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
        new = _as_strikes(strike)
        if every_class:
            new = [Strike(None, patch.descriptor) for patch in new]
        # The strikes belong to these features, whatever "auto" would mean by now.
        features = self.features_ if self.features == AUTO else self.features
        return self._fit(photos, features, [*self.strikes_, *new])

    def scores(self, paths: Images) -> pd.DataFrame:
        """Return images × classes. Higher is likelier, and each class has its own scale.

        It adds the photos' regions to the index. Patches, which take ten times the room, are only
        read from it; `features_.transform` adds those.
        """
        check_is_fitted(self)
        images, method, network = as_images(paths), self._fitted.method, self._fitted.network

        def score(batch: Sequence[ImageLike]) -> np.ndarray:
            _check_network(method, network)
            with uncached():  # So that any number of photos can be tagged.
                return method.scores(batch)

        batches = [paths_for_workers(images[part]) for part in slices(len(images), _PHOTOS_AT_ONCE)]
        parts = list(progress(in_batches(score, batches), "Photos", len(batches)))
        names = [
            i if isinstance(image, np.ndarray) else str(image) for i, image in enumerate(images)
        ]
        scores = np.vstack([np.empty((0, len(self.classes_))), *parts])
        return pd.DataFrame(scores, pd.Index(names, name="path"), self.classes_)

    def probabilities(self, paths: Images) -> pd.DataFrame:
        """Return images × classes: how likely each class is, among photos like the training set.

        If `fit` used unlabelled photos, it holds among photos like those.
        """
        self._validation()  # Its error should come before the work.
        return self.to_probabilities(self.scores(paths))

    def to_probabilities(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Return the probabilities that go with a table from `scores`, without reading a photo."""
        check_is_fitted(self)
        if list(scores.columns) != self.classes_:
            raise ValueError(
                f"scores must have the tagger's classes as columns: {listed(self.classes_)}"
            )
        return pd.DataFrame(self._calibrated(scores.to_numpy()), scores.index, scores.columns)

    def tag(self, paths: Images, *, min_probability: float | None = None) -> list[list[str]]:
        """Return for each image the classes that reach their threshold, likeliest first.

        `min_probability` takes the place of every threshold. A class that has none is never given.
        """
        own = self._validation().classes["threshold"]
        thresholds = calibration.overridden(own, min_probability)
        return calibration.tags(self.probabilities(paths), thresholds)

    def evaluate(self, photos: Collection, *, parts: Sequence[str] = ()) -> Evaluation:
        """Measure the scores and tags on labelled photos: `map`, `precision`, `per_class` and more.

        Classes are matched by name, and a warning names those that only one side has. Training
        photos are known by their pixels, and are left out with the rest of their groups.

        Args:
            photos: the photos and their labels.
            parts: measure only on these parts of their own split, such as ["test"].
        """
        check_is_fitted(self)
        _check_collection(photos, "evaluate")
        whole, photos = photos, labelled(in_parts(photos, parts) if parts else photos)
        related = whole[np.isin(whole.groups, photos.groups)]
        learned = related.groups[learned_from(self._fitted.sources, related.paths)]
        is_learned = np.isin(photos.groups, learned)
        if is_learned.all():
            raise ValueError(
                f"the tagger has learned from all {len(photos)} labelled photos of {photos.name}, "
                "or from others of their groups, so none is left to measure it on"
            )
        if left_out := int(is_learned.sum()):
            warnings.warn(
                f"left out {left_out} of {len(photos)} photos, since the tagger has learned from "
                "them or from others of their groups",
                stacklevel=2,
            )
        photos = with_classes_of(photos[~is_learned], self.classes_)
        scores = self.scores(photos).to_numpy()
        if self._fitted.validation is None:
            return Evaluation(
                self, photos, scores, None, pd.Series(np.nan, self.classes_), left_out
            )
        thresholds = self._validation().classes["threshold"]
        return Evaluation(self, photos, scores, self._calibrated(scores), thresholds, left_out)

    def quality(self) -> pd.DataFrame:
        """Return a row per class, measured on out-of-fold scores of the training photos.

        The columns are `photos`, `average_precision`, the probability `threshold`, the `precision`
        and `recall` there, and a `flag`. A class without a threshold is never given as a tag.
        Then come 95% intervals, as `precision_low`, `precision_high` and so on.

        Precision is that among the labelled photos. `unchecked` marks a class for which those are
        too few, or no sample of the collection, so that it says little about other photos. If `fit`
        used unlabelled photos, two more columns give the share of those that seems to have the
        class, `unlabelled_estimate`, and that reaches the threshold, `unlabelled_tagged`.
        """
        validation = self._validation()
        return calibration.quality(validation.classes).assign(unchecked=validation.unchecked)

    def doubtful_labels(self, count: int | None = 50) -> pd.DataFrame:
        """List the training labels that out-of-fold scores contradict, likeliest error first.

        The columns are `path`, `class`, `doubt` ("wrong" or "missing") and the class's
        `probability`. None lists all that lie on the other side of their class's threshold. A
        label that the owner has confirmed in a review is left out, unless all are such answers.
        """
        if count is not None:
            check_count(count, "count")
        validation = self._validation()
        classes = as_labelled(validation.classes)
        likely = calibration.probabilities(classes, validation.scores)
        doubts = disagreements(self.paths_, validation.labels, likely, classes["threshold"])
        known = pd.DataFrame(np.isfinite(validation.scores), columns=self.classes_)
        return unconfirmed(doubts, self.paths_, known).iloc[:count]

    def doubt_thresholds(self) -> pd.Series:
        """Return for each class the threshold by which `doubtful_labels` judges.

        It holds among the labelled photos, and so differs from `quality`'s if `fit` used others.
        """
        return as_labelled(self._validation().classes)["threshold"]

    def kept_patches(self, label: str) -> list[KeptPatch]:
        """Return a class's patches, from the strongest for it to the strongest against."""
        check_is_fitted(self)
        column = class_index(self.classes_, label)
        kept = self._fitted.method.kept_patches(label, column, self._fitted.sources)
        return sorted(kept, key=lambda patch: -patch.weight)

    def explain(self, path: PathLike, label: str) -> Explanation:
        """Take one photo's score for one class apart into matches, or for "cml" into votes."""
        check_is_fitted(self)
        column, fitted = class_index(self.classes_, label), self._fitted
        _check_network(fitted.method, fitted.network)
        with uncached():
            explanation = fitted.method.explain(Path(path), label, column, fitted.sources)
        if fitted.validation is None:
            return explanation
        scores = np.full((1, len(self.classes_)), explanation.score)
        threshold = float(fitted.validation.classes["threshold"].iloc[column])
        return replace(
            explanation,
            probability=float(self._calibrated(scores)[0, column]),
            threshold=None if np.isnan(threshold) else threshold,
        )

    def save(self, path: PathLike, *, with_photos: bool = False) -> None:
        """Write one file, with a small crop of each kept patch and the photos' relative names.

        It holds no code. Your own extractor or match function must be given to `load` again.

        Args:
            path: the file.
            with_photos: store a 256 px copy of each photo that explanations show, and the photos'
                whole paths. Share such a file only as you would share the photos.
        """
        check_is_fitted(self)
        model_file.write(Path(path).expanduser(), self._fitted, with_photos=with_photos)

    @classmethod
    def load(
        cls,
        path: PathLike,
        *,
        device: str = "cpu",
        weights: PathLike | None = None,
        features: PatchExtractor | None = None,
        match_function: MatchFunction | None = None,
        distance_transform: DistanceTransform | None = None,
    ) -> Self:
        """Read a saved tagger.

        Args:
            path: the file that `save` wrote.
            device: where a network runs.
            weights: where a network's weights lie now, if they have moved.
            features: your own extractor, if the tagger was trained with one. It keeps its own
                device and weights, and is refused if it describes a test image differently now.
            match_function: likewise, your own match function of the evidence model.
            distance_transform: likewise, your own of LC2I-L1. One of NumPy's, such as `np.sqrt`,
                is stored by its name.
        """
        supplied = model_file.Supplied(
            device, weights, features, match_function, distance_transform
        )
        fitted = model_file.read(Path(path).expanduser(), supplied)
        is_network = features is None and isinstance(fitted.method.extractor, NetworkExtractor)
        if not is_network and (device != "cpu" or weights):
            raise ValueError(
                f"{'weights' if weights else 'device'} is for a network's features, but {path} "
                f"has {fitted.method.extractor!r}"
            )
        return cls.from_fitted(fitted)

    @classmethod
    def from_fitted(cls, fitted: Fitted) -> Self:
        """Return a tagger that holds what was fitted elsewhere.

        Internal: a model file and a review both hand over a `Fitted`.
        """
        tagger = cls(
            features=clone(fitted.method.features),
            model=clone(fitted.method.model),
            calibrate=fitted.validation is not None,
            random_state=fitted.method.model.random_state,
        )
        return tagger._adopt(fitted)

    @property
    def extractor(self) -> PatchExtractor:
        """The fitted tagger's extractor of patches, which for "cml" lies within its features.

        Internal: tagging asks what the patches take of the cache.
        """
        return self._fitted.method.extractor

    def _fit(self, photos: Collection, features: Any, strikes: list[Strike]) -> Self:
        _check_collection(photos, "fit")
        features = automatic_features(photos) if features == AUTO else features
        method = build_method(features, self.model, self.random_state)
        if strikes and not isinstance(method.model, SaturatingModel):
            raise ValueError("only the exemplars and evidence models can have patches struck out")
        everything, photos, unlabelled = photos, labelled(photos), []
        index_for_training(photos.paths, method.extractor)
        if isinstance(method.model, Exemplars):
            unlabelled = unlabelled_sample(everything, method.extractor)
        if self.check_duplicates:
            photos = grouped(photos)
        sources, validation = method.fit(photos, unlabelled, strikes, validate=self.calibrate)
        sources = with_names(sources, photos.root)
        network, classes = method.extractor.fingerprint(), list(photos.classes)
        validation = validation and validation.among(everything)
        return self._adopt(Fitted(method, network, classes, sources, validation, strikes))

    def _adopt(self, fitted: Fitted) -> Self:
        self._fitted = fitted
        self.features_: Any = fitted.method.features
        self.model_: Any = fitted.method.model
        self.classes_, self.strikes_ = fitted.classes, fitted.strikes
        self.paths_ = [source.path for source in fitted.sources]
        return self

    def _calibrated(self, scores: np.ndarray) -> np.ndarray:
        comparable = self._fitted.method.comparable(scores)
        return calibration.probabilities(self._validation().classes, comparable)

    def _validation(self) -> Validation:
        check_is_fitted(self)
        if self._fitted.validation is None:
            raise ValueError("this tagger was fitted with calibrate=False, so it only gives scores")
        return self._fitted.validation


def _as_strikes(patches: Iterable[KeptPatch | Strike]) -> list[Strike]:
    items = [patches] if isinstance(patches, KeptPatch) else list(patches)
    if not all(isinstance(item, KeptPatch | Strike) for item in items):
        raise TypeError("strike takes items of kept_patches, or an explanation's matches")
    return [Strike(item.label, item.descriptor) for item in items]


def _check_collection(photos: object, method: str) -> None:
    if not isinstance(photos, Collection):
        raise TypeError(f"{method} takes a Collection, as read_collection and load_dataset return")


def _check_network(method: Method, network: str | None) -> None:
    if method.extractor.fingerprint() != network:
        raise ValueError("the network's weights are not the ones that the tagger was trained on")

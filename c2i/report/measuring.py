"""The report's experiments: the tagger against other methods, and the annotator's metrics."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from c2i.experiments import Comparison, MetricComparison, compare
from c2i.experiments.annotation import DISCRIMINANT, EUCLIDEAN, AnnotationTask, annotation_split
from c2i.experiments.comparison import joined
from c2i.experiments.explanation_checks import weight_on_object
from c2i.experiments.splits import measurable_classes, split_indices
from c2i.features.base import PatchExtractor
from c2i.features.network import NetworkExtractor
from c2i.models import C2I, I2C, LC2IL1, BagOfWords, PatchProbe
from c2i.models.base import EmptyClassWarning
from c2i.models.intersection_svm import MOST_IMAGES
from c2i.models.training import evenly
from c2i.notebook.parameters import OF_AN_EXTRACTOR, OF_THE_SOURCE, Settings
from c2i.photos.collection import (
    Collection,
    held_out_part,
    labelled,
    photo_names,
    with_classes,
    without_test_part,
)
from c2i.photos.identity import readable
from c2i.photos.roles import masks_among
from c2i.report.estimate import Thinned, announce, estimate, paper_sample, voters_among
from c2i.report.findings import CONTEXTUAL, TAGGER, Findings
from c2i.runtime.files import replacing
from c2i.tagger import Tagger
from c2i.tagger.choices import AUTO, build_features
from c2i.tagger.configuring import configured_features, configured_tagger, features_name
from c2i.tagger.rarity import MOST_UNLABELLED
from c2i.tagger.striking import as_strikes
from c2i_core.folds import Split, stratified_folds
from c2i_core.metric import ContextualMetric, DiscriminantMetric

_TUNED = {"strike", "C", "relative_C", "l2"}
Part = TypeVar("Part")


def evaluate(photos: Collection, settings: Settings, reuse: Path | None = None) -> Findings:
    """Run the report's experiments, and fit the tagger that it saves.

    `reuse` is a private folder in which the reports of one sweep share what they have fitted.
    """
    return Experiments(photos, settings, reuse).findings()


class Experiments:
    """The parts of one report. Each is fitted only when it is asked for."""

    def __init__(self, photos: Collection, settings: Settings, reuse: Path | None = None) -> None:
        options = settings.model_dump(include=set(OF_AN_EXTRACTOR))
        chosen = {"features": features_name(settings.features, options, photos)}
        if settings.paper_features:
            chosen["paper_features"] = features_name(settings.paper_features, {}, photos)
        self._settings = settings = settings.model_copy(update=chosen)
        self._photos, self._usable, self._reuse = photos, labelled(photos), reuse
        self._tagger = configured_tagger(settings.features, AUTO, options, settings.random_state)
        self._features = self._paper_features = build_features(self._tagger.features)
        if (name := settings.paper_features) and name != settings.features:
            self._paper_features = configured_features(name, {"margins": settings.margins})
        self._splits = _splits(self._usable, settings)
        self._compared = with_classes(self._usable, _measurable(self._usable, self._splits))
        self._strikes = as_strikes(settings.strike, photos, self._features)
        self._warnings: list[str] = []

    def findings(self) -> Findings:
        """Run every part, after a word on what that will cost."""
        photos, settings, usable = self._photos, self._settings, self._usable
        train, test = (self._compared[part] for part in self._splits[0])
        unlabelled = min(len(photos) - len(usable), MOST_UNLABELLED)
        extractors = self._features, self._paper_features
        announce(estimate(usable, self._splits, *extractors, settings, unlabelled))
        task, annotation = self.annotation()  # First, since it may refuse a setting.
        comparison = self.comparison()
        # The figures show the first split's tagger. Ten folds would be too large to keep, and
        # only that one needs calibrating.
        if len(self._splits) == 1:
            first = self._tested.estimators[TAGGER][0]
        else:
            first = self._fitted(self._on_splits().set_params(calibrate=True), train, "first")
        saved = clone(self._tagger).set_params(strike=self._strikes)
        saved = self._fitted(saved, without_test_part(photos), "saved")  # With unlabelled photos.
        notices = _savings(settings, train.labels)
        notices += _caveats(settings, self._features, usable, len(train))
        return Findings(
            settings=settings,
            photos=photos,
            comparison=comparison,
            held_out=first.evaluate(test),
            on_object=weight_on_object(first, train, test),
            tagger=saved,
            unlabelled=_unlabelled_probabilities(saved, photos),
            task=task,
            annotation=annotation,
            notices=[*notices, *dict.fromkeys(self._warnings)],
        )

    def comparison(self) -> Comparison:
        """Compare the tagger with a baseline and with three of the first paper's methods."""
        settings, labels = self._settings, self._compared.labels[self._splits[0][0]]
        rivals = _baseline(self._features, settings.random_state)
        rivals |= _paper_methods(settings, self._paper_features, labels)
        result = joined([self._tested, *(self._scored(*rival) for rival in rivals.items())])
        features = settings.features
        if self._paper_features is not self._features:
            features += f", but {settings.paper_features} for LC2I-L1, C2I and I2C"
        return replace(
            result, basis=result.basis._replace(source=self._photos.name, features=features)
        )

    def annotation(self) -> tuple[AnnotationTask, MetricComparison] | tuple[None, None]:
        """Compare the annotator's metrics, unless there is only one class.

        The classes and the split are notebook 4's, so what was tuned there is tested elsewhere.
        """
        settings, seed = self._settings, self._settings.random_state
        if min(len(self._usable.classes), settings.n_classes) < 2:
            return None, None
        train, test = annotation_split(self._usable, seed, settings.n_classes)
        options: dict[str, Any] = {"n_tags": settings.n_tags}
        options["vectors"] = settings.vectors or self._paper_features
        key = options, settings.n_classes

        def described() -> tuple[list[Path], AnnotationTask]:
            task = AnnotationTask.of(voters_among(train, seed), test, **options, random_state=seed)
            # A collection may hold functions, which cannot be stored.
            empty = Collection([], [], np.empty((0, 0)))
            return task.train_photos.paths, replace(task, train_photos=empty, test_photos=empty)

        voters, task = self._part(key, described)
        is_voter = pd.Index(train.paths).isin(voters)
        task = replace(task, train_photos=train[is_voter], test_photos=test)

        def under(name: str, metric: Any) -> MetricComparison:
            if isinstance(metric, ContextualMetric) and metric.scale is None:
                metric = clone(metric).set_params(scale=task.best_scale(metric))
            return task.compare({name: metric})

        context = {"context_weight", "threshold", "dissimilar_weight", "scale"}
        metrics = {
            EUCLIDEAN: None,
            CONTEXTUAL: ContextualMetric(**settings.model_dump(include=context)),
            DISCRIMINANT: DiscriminantMetric(),
        }
        euclidean, contextual, discriminant = (
            self._part((key, own), partial(under, *own)) for own in metrics.items()
        )
        return task, euclidean | contextual | discriminant

    @cached_property
    def _tested(self) -> Comparison:
        one_split = len(self._splits) == 1
        tagger = self._on_splits().set_params(calibrate=one_split)
        return self._scored(TAGGER, tagger, return_estimators=one_split)

    def _on_splits(self) -> Tagger:
        """Return a tagger for the splits, with only the strikes of the measured classes."""
        own = [strike for strike in self._strikes if strike.label in self._compared.classes]
        return clone(self._tagger).set_params(strike=own, check_duplicates=False)

    def _scored(self, name: str, method: Any, *, return_estimators: bool = False) -> Comparison:
        photos = self._compared
        compute = partial(
            compare,
            {name: method},
            photos.paths,
            photos.labels,
            cv=self._splits,
            groups=photos.groups,
            known=photos.known,
            classes=photos.classes,
            return_estimators=return_estimators,
        )
        return self._part((name, method), compute)

    def _fitted(self, tagger: Tagger, photos: Collection, role: str) -> Tagger:
        return self._part((role, tagger), partial(tagger.fit, photos))

    def _part(self, depends_on: object, compute: Callable[[], Part]) -> Part:
        """Compute a part and note its warnings, unless an earlier report of the sweep has."""
        path = None
        if self._reuse is not None:
            data = self._settings.model_dump(include={*OF_THE_SOURCE, "protocol", "random_state"})
            path = self._reuse / joblib.hash([data, depends_on])
        if path and path.exists():
            part, messages = joblib.load(path)
        else:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("ignore", EmptyClassWarning)  # The findings name those.
                part = compute()
            messages = [str(warning.message) for warning in caught]
            if path:
                with replacing(path) as file:
                    joblib.dump((part, messages), file)
        self._warnings += messages
        return part


def _caveats(
    settings: Settings, features: PatchExtractor, usable: Collection, n_train: int
) -> list[str]:
    """Return what a reader should know of the protocol before trusting its figures."""
    notices = []
    if n_train > MOST_IMAGES and not isinstance(features, NetworkExtractor):
        notices.append(
            f"Bag of words averaged SVMs that each saw up to about {MOST_IMAGES} photos."
        )
    if settings.protocol == "paper" and _TUNED.intersection(settings.changed()):
        notices.append(
            "The ten folds test on every photo. If these parameters were tuned on some of them, "
            "as in the widgets, the figures are too good."
        )
    if settings.protocol == "paper" and held_out_part(usable.split):
        notices.append("The ten folds take no notice of the split that these photos come with.")
    return notices


def _unlabelled_probabilities(tagger: Tagger, photos: Collection) -> pd.DataFrame:
    """Return the tagger's probabilities for a sample of the readable photos without labels."""
    is_wanted = photos.known.sum(axis=1) == 0
    is_wanted[list(masks_among(photo_names(photos)))] = False
    others = photos[is_wanted]
    paths = others[evenly(len(others), MOST_UNLABELLED)].paths
    return tagger.probabilities(list(readable(paths, "Unlabelled photos")))


def _splits(photos: Collection, settings: Settings) -> list[Split]:
    seed = settings.random_state
    if settings.protocol == "paper":
        return stratified_folds(photos.labels, 10, groups=photos.groups, random_state=seed)
    return [split_indices(photos, seed)]


def _measurable(photos: Collection, splits: list[Split]) -> np.ndarray:
    """Return the classes that some split can both learn and test."""
    usable = np.array([measurable_classes(photos, split) for split in splits])
    if not usable.any(axis=1).all():
        raise ValueError(
            "too few photos to measure anything: a class needs photos with it and without it, "
            "both among the training photos and among those held out"
        )
    return np.flatnonzero(usable.any(axis=0))


def _baseline(features: PatchExtractor, seed: int) -> dict[str, Any]:
    """Return today's usual method for the tagger's own features."""
    if isinstance(features, NetworkExtractor):
        return {"Patch probe": make_pipeline(features, PatchProbe(random_state=seed))}
    return {"Bag of words": make_pipeline(features, BagOfWords(random_state=seed))}


def _paper_methods(
    settings: Settings, features: PatchExtractor, labels: np.ndarray
) -> dict[str, Any]:
    """Return three of the first paper's methods, with their cost kept in bounds."""
    count = paper_sample(settings, labels)[1]
    sample: dict[str, Any] = {"patches_per_image": count, "random_state": settings.random_state}
    learning = settings.model_dump(include={"C", "relative_C", "l2", "solver"})
    models = {"LC2I-L1": LC2IL1(**sample, **learning), "C2I": C2I(**sample), "I2C": I2C(**sample)}
    pipeline = Thinned if settings.protocol == "quick" else make_pipeline
    return {name: pipeline(features, model) for name, model in models.items()}


def _savings(settings: Settings, labels: np.ndarray) -> list[str]:
    """Return a notice of what those methods leave out, if anything."""
    n_photos, count = paper_sample(settings, labels)
    savings = []
    if n_photos < len(labels):
        savings.append(f"learned from only {n_photos} of the {len(labels)} training photos")
    if count not in (None, settings.patches_per_image):
        savings.append(f"drew at most {count} patches from a photo")
    notice = (
        f"Their cost is quadratic, so LC2I-L1, C2I and I2C {' and '.join(savings)}. "
        "For all of them, run with -p protocol paper."
    )
    return [notice] if savings else []

"""The report's experiments: the tagger against other methods, and the annotator's metrics."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from c2i.experiments import MetricComparison, compare
from c2i.experiments.annotation import DISCRIMINANT, EUCLIDEAN, AnnotationTask, annotation_split
from c2i.experiments.explanation_checks import weight_on_object
from c2i.experiments.splits import measurable_classes, split_indices
from c2i.features import DenseSIFT
from c2i.features.base import PatchExtractor
from c2i.features.network import NetworkExtractor
from c2i.models import C2I, I2C, LC2IL1, BagOfWords, PatchProbe
from c2i.models.base import EmptyClassWarning
from c2i.models.intersection_svm import MOST_IMAGES
from c2i.models.training import evenly
from c2i.notebook.parameters import Settings
from c2i.photos.collection import (
    Collection,
    held_out_part,
    labelled,
    photo_names,
    with_classes,
    without_test_part,
)
from c2i.photos.identity import readable
from c2i.photos.listing import masks_among
from c2i.report.estimate import Thinned, announce, estimate, paper_sample, voters_among
from c2i.report.findings import CONTEXTUAL, TAGGER, Findings
from c2i.tagger import Tagger
from c2i.tagger.choices import AUTO, build_features
from c2i.tagger.configuring import configured_tagger, features_name
from c2i.tagger.rarity import MOST_UNLABELLED
from c2i.tagger.striking import Strike, as_strikes
from c2i_core.folds import Split, stratified_folds
from c2i_core.metric import ContextualMetric, DiscriminantMetric

_TUNED = {"strike", "C", "relative_C", "l2"}


def evaluate(photos: Collection, settings: Settings) -> Findings:
    """Run the report's experiments, and fit the tagger that it saves."""
    options = settings.model_dump(include={"max_side", "margins", "device", "weights"})
    chosen = features_name(settings.features, options, photos)
    settings = settings.model_copy(update={"features": chosen})
    tagger = configured_tagger(settings.features, AUTO, options, settings.random_state)
    features, usable = build_features(tagger.features), labelled(photos)
    splits = _splits(usable, settings)
    compared = with_classes(usable, _measurable(usable, splits))
    strikes = as_strikes(settings.strike, photos, features)
    train, test = (compared[part] for part in splits[0])
    paper, notices = _paper_methods(settings, features, train.labels)
    notices += _caveats(settings, features, usable, len(train))
    unlabelled = min(len(photos) - len(usable), MOST_UNLABELLED)
    announce(estimate(usable, splits, features, settings, unlabelled))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", EmptyClassWarning)  # The findings name these classes.
        task, annotation = _annotation(usable, settings)  # First, since it may refuse a setting.
        # The figures show the first split's tagger. Ten folds would be too large to keep, and
        # only that one needs calibrating.
        on_splits, one_split = _tagger_for(tagger, compared, strikes), len(splits) == 1
        comparison = compare(
            {
                TAGGER: on_splits.set_params(calibrate=one_split),
                **_baseline(features, settings.random_state),
                **paper,
            },
            compared.paths,
            compared.labels,
            cv=splits,
            groups=compared.groups,
            known=compared.known,
            classes=compared.classes,
            return_estimators=one_split,
        )
        if one_split:
            first = comparison.estimators[TAGGER][0]
        else:
            first = on_splits.set_params(calibrate=True).fit(train)
        comparison = replace(comparison, estimators={})
        tagger.set_params(strike=strikes)
        tagger.fit(without_test_part(photos))  # With any unlabelled photos.
    notices += dict.fromkeys(str(warning.message) for warning in caught)
    return Findings(
        settings=settings,
        photos=photos,
        comparison=comparison,
        held_out=first.evaluate(test),
        on_object=weight_on_object(first, train, test),
        tagger=tagger,
        unlabelled=_unlabelled_probabilities(tagger, photos),
        task=task,
        annotation=annotation,
        notices=notices,
    )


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


def _tagger_for(tagger: Tagger, photos: Collection, strikes: list[Strike]) -> Tagger:
    """Return a copy for the splits, with only the strikes of these photos' classes."""
    own = [strike for strike in strikes if strike.label in photos.classes]
    return clone(tagger).set_params(strike=own, check_duplicates=False)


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
) -> tuple[dict[str, Any], list[str]]:
    """Return the first paper's methods, and notices of what keeps their cost in bounds."""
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
    sample: dict[str, Any] = {"patches_per_image": count, "random_state": settings.random_state}
    learning = settings.model_dump(include={"C", "relative_C", "l2", "solver"})
    models = {"LC2I-L1": LC2IL1(**sample, **learning), "C2I": C2I(**sample), "I2C": I2C(**sample)}
    joined = Thinned if settings.protocol == "quick" else make_pipeline
    sift = DenseSIFT(margins=features.margins)
    methods = {name: joined(sift, model) for name, model in models.items()}
    return methods, [notice] if savings else []


def _annotation(
    photos: Collection, settings: Settings
) -> tuple[AnnotationTask, MetricComparison] | tuple[None, None]:
    """Compare the annotator's metrics, unless there is only one class.

    The classes and the split are notebook 4's, so that what was tuned there is tested elsewhere.
    """
    if min(len(photos.classes), settings.n_classes) < 2:
        return None, None
    options = settings.model_dump(include={"vectors", "n_tags", "random_state"})
    train, test = annotation_split(photos, settings.random_state, settings.n_classes)
    voters = voters_among(train, settings.random_state)
    task = AnnotationTask.of(voters, test, **options)
    context = settings.model_dump(include={"context_weight", "threshold", "dissimilar_weight"})
    metrics = {
        EUCLIDEAN: None,
        CONTEXTUAL: ContextualMetric(**context),
        DISCRIMINANT: DiscriminantMetric(),
    }
    return task, task.compare(metrics)

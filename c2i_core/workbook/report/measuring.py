"""The report's experiments."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline

from c2i_core.datasets import Collection
from c2i_core.datasets.collection import labelled, with_classes
from c2i_core.datasets.near_duplicates import NearDuplicateWarning
from c2i_core.experiments import MetricComparison, compare
from c2i_core.experiments.annotation import DISCRIMINANT, EUCLIDEAN
from c2i_core.experiments.annotation_task import AnnotationTask, annotation_split
from c2i_core.experiments.curation import as_strikes
from c2i_core.experiments.evidence import weight_on_object
from c2i_core.experiments.held_out import HeldOut
from c2i_core.experiments.splits import held_out_split
from c2i_core.features import DenseSIFT, DINOv2, DINOv2Vectors
from c2i_core.features.patches import PatchExtractor
from c2i_core.folds import Split, stratified_folds
from c2i_core.metric import ContextualMetric, DiscriminantMetric
from c2i_core.models import C2I, I2C, LC2IL1, BagOfWords, LogisticProbe
from c2i_core.models.base import EmptyClassWarning
from c2i_core.tagger import Tagger
from c2i_core.tagger.choices import build_features
from c2i_core.tagger.striking import Strike
from c2i_core.workbook.report.findings import CONTEXTUAL, TAGGER, Findings
from c2i_core.workbook.settings import Settings
from c2i_core.workbook.training import configured_tagger

_MOST_CANDIDATES = 50_000  # The paper's methods match each of them with every photo.
_LEAST_PER_PHOTO = 5
_TUNED = {"strike", "C", "relative_C", "l2"}


def evaluate(photos: Collection, settings: Settings) -> Findings:
    options = settings.model_dump(include={"max_side", "margins", "device", "weights"})
    tagger = configured_tagger(settings.features, "evidence", options, settings.random_state)
    features, usable = build_features(tagger.features), labelled(photos)
    splits = _splits(usable, settings)
    compared = with_classes(usable, _measurable(usable, splits))
    strikes = as_strikes(settings.strike, photos, features)
    train, test = (compared[part] for part in splits[0])
    paper, notices = _paper_methods(settings, features, len(train))
    if settings.protocol == "paper" and _TUNED.intersection(settings.changed()):
        notices.append(
            "The ten folds test on every photo. If these parameters were tuned on some of them, "
            "as in the widgets, the figures are too good."
        )

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", EmptyClassWarning)  # The findings name these classes.
        task, annotation = _annotation(usable, settings)  # First, since it may refuse a setting.
        on_splits = _OnEachSplit(tagger, compared, strikes)
        comparison = compare(
            {TAGGER: on_splits, **_baseline(features, settings.random_state), **paper},
            compared.paths,
            compared.labels,
            cv=splits,
            groups=compared.groups,
            known=compared.known,
            classes=compared.classes,
        )
        if photos.dataset is None:  # The reader of a folder has already listed them.
            warnings.simplefilter("ignore", NearDuplicateWarning)
        tagger._fit(usable, strikes)
    notices += dict.fromkeys(str(warning.message) for warning in caught)
    first = on_splits.fitted[0]
    return Findings(
        settings=settings,
        photos=photos,
        comparison=comparison,
        held_out=HeldOut(first, test),
        on_object=weight_on_object(first, train, test),
        tagger=tagger,
        task=task,
        annotation=annotation,
        notices=notices,
    )


class _OnEachSplit(BaseEstimator):
    """A tagger as `compare` takes it. The first split's stays, for the report's figures."""

    def __init__(self, tagger: Tagger, photos: Collection, strikes: list[Strike]) -> None:
        self.tagger, self.photos, self.strikes = tagger, photos, strikes
        self.fitted: list[Tagger] = []

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, paths: list, labels: np.ndarray, known: np.ndarray) -> Self:
        """The collection already holds these photos' labels."""
        rows = {path: i for i, path in enumerate(self.photos.paths)}
        train = self.photos[[rows[path] for path in paths]]
        strikes = [strike for strike in self.strikes if strike.label in train.classes]
        tagger = clone(self.tagger).set_params(calibrate=not self.fitted)
        with warnings.catch_warnings(action="ignore", category=NearDuplicateWarning):
            tagger._fit(train, strikes)  # The fit on all the photos names them.
        self.fitted[1:] = [tagger]
        self.n_kept_, self.n_candidates_ = tagger.model_.n_kept_, tagger.model_.n_candidates_
        return self

    def decision_function(self, paths: list) -> np.ndarray:
        return self.fitted[-1].scores(paths).to_numpy()


def _splits(photos: Collection, settings: Settings) -> list[Split]:
    seed = settings.random_state
    if settings.protocol == "paper":
        return stratified_folds(photos.labels, 10, groups=photos.groups, random_state=seed)
    return [held_out_split(photos, seed)]


def _measurable(photos: Collection, splits: list[Split]) -> np.ndarray:
    """The classes that some split can both learn and test."""
    present, absent = photos.labels, photos.known & ~photos.labels
    usable = np.zeros((len(splits), len(photos.classes)), bool)
    for row, (train, test) in zip(usable, splits, strict=True):
        groups = [len(set(photos.groups[train][column])) for column in present[train].T]
        row[:] = (np.array(groups) > 1) & absent[train].any(axis=0)
        row &= present[test].any(axis=0) & absent[test].any(axis=0)
    if not usable.any(axis=1).all():
        raise ValueError(
            "too few photos to measure anything: a class needs photos with it and without it, "
            "both among the training photos and among those held out"
        )
    return np.flatnonzero(usable.any(axis=0))


def _baseline(features: PatchExtractor, seed: int) -> dict[str, Any]:
    """Today's usual method for the tagger's own features."""
    if isinstance(features, DINOv2):
        vectors = DINOv2Vectors(patches=features, n_components=None)
        return {"Logistic probe": make_pipeline(vectors, LogisticProbe(random_state=seed))}
    return {"Bag of words": make_pipeline(features, BagOfWords(random_state=seed))}


def _paper_methods(
    settings: Settings, features: PatchExtractor, n_train: int
) -> tuple[dict[str, Any], list[str]]:
    """The methods, and notices of what was done to keep their cost in bounds."""
    count, notices = None, []
    if settings.protocol == "quick":
        count, most = settings.patches_per_image, _MOST_CANDIDATES // n_train
        remedy = "For all patches, run with -p protocol paper."
        if most < _LEAST_PER_PHOTO:
            return {}, [f"LC2I-L1, C2I and I2C were left out: they would be slow. {remedy}"]
        if count is None or count > most:
            notice = f"To save time, LC2I-L1, C2I and I2C drew at most {most} patches from a photo."
            count, notices = most, [f"{notice} {remedy}"]
    sample: dict[str, Any] = {"patches_per_image": count, "random_state": settings.random_state}
    learning = settings.model_dump(include={"C", "relative_C", "l2", "solver"})
    models = {"LC2I-L1": LC2IL1(**sample, **learning), "C2I": C2I(**sample), "I2C": I2C(**sample)}
    sift = DenseSIFT(margins=features.margins)
    return {name: make_pipeline(sift, model) for name, model in models.items()}, notices


def _annotation(
    photos: Collection, settings: Settings
) -> tuple[AnnotationTask, MetricComparison] | tuple[None, None]:
    """Notebook 4's classes and split, so that what was tuned there is not tested on itself."""
    if min(len(photos.classes), settings.n_classes) < 2:
        return None, None
    options = settings.model_dump(include={"vectors", "n_tags", "random_state"})
    task = AnnotationTask.of(
        *annotation_split(photos, settings.random_state, settings.n_classes), **options
    )
    context = settings.model_dump(include={"context_weight", "threshold", "dissimilar_weight"})
    metrics = {
        EUCLIDEAN: None,
        CONTEXTUAL: ContextualMetric(**context),
        DISCRIMINANT: DiscriminantMetric(),
    }
    return task, task.compare(metrics)

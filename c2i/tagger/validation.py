"""Scoring each training photo by folds that leave it out, and what that says of the labels."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from c2i.labels.answers.overruling import AnswerLookup
from c2i.models.base import INNER_FOLDS, EmptyClassWarning
from c2i.models.training import originals
from c2i.photos.collection import Collection
from c2i.runtime.progress import progress
from c2i.tagger.calibration import FEW_LABELS, Care, calibrate
from c2i.tagger.rarity import for_library
from c2i_core.arrays import join_groups
from c2i_core.folds import content_folds

# Fewer labelled photos than this seldom include the look-alikes that a library holds.
LEAST_PHOTOS, LEAST_POSITIVES = 200, 20
LEAST_COVERAGE = 0.8  # With more of the photos left out, those that were picked may be unlike them.


@dataclass(frozen=True)
class Validation:
    classes: pd.DataFrame  # From `calibrate`.
    scores: np.ndarray  # Out of fold, training photos × classes. NaN where there is none.
    labels: np.ndarray

    @classmethod
    def of(
        cls,
        scores: np.ndarray,
        photos: Collection,
        contents: list[str],
        library: np.ndarray | None = None,
        cares: Sequence[Care] = (),
    ) -> Self:
        """Calibrate on out-of-fold scores. Photos with the same digest in `contents` count once.

        `library` holds the scores of unlabelled photos.
        """
        is_original = originals(contents, photos.labels, photos.known) == np.arange(len(photos))
        counted, groups = photos.known & is_original[:, None], join_groups(photos.groups, contents)
        table = calibrate(scores, photos.labels, counted, groups, photos.classes, cares)
        if library is not None:
            table = for_library(table, scores, photos.labels, counted, library, cares)
        if FEW_LABELS in cares:  # A cautious threshold is no reason to doubt a label.
            plain = calibrate(scores, photos.labels, counted, groups, photos.classes)
            judged = table.get("labelled_threshold", table["threshold"])
            is_cautious = np.array([care is FEW_LABELS for care in cares])
            table["labelled_threshold"] = judged.mask(is_cautious, plain["threshold"])
        return cls(table, np.where(photos.known, scores, np.nan), photos.labels)

    def among(self, photos: Collection) -> "Validation":
        """Return this with each class's `coverage`: the share of these photos labelled for it.

        A review picks the hard cases, so its answers cover nothing until they cover nearly all.
        """
        coverage = photos.known.mean(axis=0)
        coverage *= (coverage >= LEAST_COVERAGE) | (not photos.is_reviewed)
        return replace(self, classes=self.classes.assign(coverage=coverage))

    @property
    def unchecked(self) -> pd.Series:
        """For each class, whether its precision here says too little about a whole library."""
        table = self.classes
        if "checked" in table:  # It comes from a review.
            return table["checked"].isna()
        # Older model files tell only whether unlabelled photos were used.
        is_no_sample = table.get("coverage", "unlabelled_tagged" not in table) < LEAST_COVERAGE
        is_few = np.isfinite(self.scores).sum(axis=0) < LEAST_PHOTOS
        positives = table.get("independent", table["photos"])
        return ~(positives >= LEAST_POSITIVES - 1e-6) | is_few | is_no_sample


def out_of_fold_scores(
    fold_scores: Callable[[np.ndarray, np.ndarray], np.ndarray | float],
    photos: Collection,
    contents: list[str],
    seed: int,
) -> np.ndarray:
    """Return photos × classes, from `fold_scores(train, held_out)` on folds that all classes share.

    They follow the photos' content and no label, so that correcting one moves no photo.
    """
    scores, groups = np.full(photos.labels.shape, np.nan), join_groups(photos.groups, contents)
    folds = content_folds(contents, groups, np.zeros(len(groups), bool), INNER_FOLDS, seed)
    # A class that one fold cannot learn is no news to the user.
    with warnings.catch_warnings(action="ignore", category=EmptyClassWarning):
        for fold in progress(np.unique(folds).tolist(), "Calibrating"):
            train, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if photos.labels[train].any():
                scores[held_out] = fold_scores(train, held_out)
    return scores


def disagreements(
    paths: Sequence[Path], labels: np.ndarray, probabilities: np.ndarray, thresholds: pd.Series
) -> pd.DataFrame:
    """List each label that lies on the other side of its class's threshold, the surest first.

    A probability of NaN is left out. The columns are `path`, `class`, `doubt` and `probability`.
    """
    cuts = thresholds.to_numpy()
    photos, classes = np.nonzero(np.where(labels, probabilities < cuts, probabilities >= cuts))
    given, likely = labels[photos, classes], probabilities[photos, classes]
    table = pd.DataFrame(
        {
            "path": [str(paths[i]) for i in photos.tolist()],
            "class": thresholds.index[classes],
            "doubt": np.where(given, "wrong", "missing"),
            "probability": likely,
        }
    )
    return table.iloc[np.argsort(-np.abs(given - likely), kind="stable")].reset_index(drop=True)


def unconfirmed(doubts: pd.DataFrame, paths: Sequence[Path], known: pd.DataFrame) -> pd.DataFrame:
    """Return the `disagreements` among these photos, but for those that their owner has answered.

    `known` is photos × classes. If all of a class's labels are answers, they may be doubted.
    """
    present = [i for i, path in enumerate(paths) if path.is_file()]
    try:
        lookup = AnswerLookup([paths[i] for i in present])
    except ValueError as error:
        warnings.warn(f"confirmed labels may be doubted again, since {error}", stacklevel=3)
        return doubts
    answered = defaultdict(set)
    for path in (paths[i] for i in present):
        for tag in (tag for tag, said in lookup.of(path).items() if said is not None):
            answered[tag.casefold()].add(str(path))
    for name in (name for name in known if name.casefold() in answered):
        is_known = known[name].to_numpy()
        if answered[name.casefold()] >= {str(paths[i]) for i in present if is_known[i]}:
            del answered[name.casefold()]
    pairs = zip(doubts["path"], doubts["class"], strict=True)
    is_open = np.array([str(path) not in answered[tag.casefold()] for path, tag in pairs], bool)
    return doubts[is_open].reset_index(drop=True)

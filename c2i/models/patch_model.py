"""The base of the models whose score can be taken apart into matches with training patches."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import clone

from c2i.models.bag_model import BagModel
from c2i.models.kept_patches import ClassPatches
from c2i.models.training import Training
from c2i.runtime.cache import Arrays
from c2i.runtime.progress import progress
from c2i_core.distance import nearest_patches
from c2i_core.threads import single_threaded_blas


@dataclass(frozen=True)
class Matching:
    """One score taken apart: bias + contributions.sum(). The arrays have an entry per match."""

    bias: float
    class_patches: np.ndarray  # Indices into the class's ClassPatches.
    image_patches: np.ndarray
    distances: np.ndarray
    contributions: np.ndarray


class PatchModel(BagModel):
    """After fitting, `n_candidates_` and `n_kept_` count each class's patches."""

    searches_from_class: ClassVar[bool] = True

    def class_patches(self, label: int) -> ClassPatches:
        raise NotImplementedError

    def _source_images(self) -> list[int]:
        """The training images from which some class has a patch, in order."""
        per_class = [self.class_patches(label).images for label in range(len(self.classes_))]
        return np.unique(np.concatenate(per_class)).tolist()

    @single_threaded_blas
    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of the class's patches with its nearest in the bag."""
        kept = self.class_patches(label)
        if len(kept.weights) == 0:
            return Matching(0.0, kept.patches, kept.patches, kept.weights, kept.weights)
        nearest, distances = nearest_patches(kept.descriptors, bag)
        bias, gains = -float(kept.weights @ kept.typical), kept.weights * (kept.typical - distances)
        return Matching(bias, np.arange(len(nearest)), nearest, distances, gains)

    def _fit_and_validate(self, training: Training) -> np.ndarray:
        """Fit, and return each training image's `_comparable` score from a fold that left out
        its group. NaN where that fold learned nothing."""
        self._fit(training)
        scores = np.full(training.labels.shape, np.nan)
        for train, held_out in progress(training.folds, "Calibrating"):
            if training.labels[train].any(axis=0).sum() < self._least_classes():
                continue
            model = clone(self).set_params(**self.best_params_)
            model._fit(training.subset(train))
            found = model._comparable(model.decision_function([training.bags[i] for i in held_out]))
            scores[held_out] = np.where(model.n_kept_ > 0, found, np.nan)
        return scores

    def _least_classes(self) -> int:
        return 1

    def _comparable(self, scores: np.ndarray) -> np.ndarray:
        """Scores on a scale that fits of other images share: the mean gain per unit of weight."""
        classes = map(self.class_patches, range(len(self.classes_)))
        offsets, totals = np.transpose([(k.weights @ k.typical, k.weights.sum()) for k in classes])
        return (scores + offsets) / np.where(totals > 0, totals, 1)

    def _stored(self) -> Arrays:
        """What a model file holds of the fitted model. The names are part of its format."""
        counts = {"n_kept": self.n_kept_, "n_candidates": self.n_candidates_}
        return counts | {"dimensions": np.array(self.n_features_in_)}

    def _restore(self, arrays: Arrays) -> None:
        self.n_kept_, self.n_candidates_ = arrays["n_kept"], arrays["n_candidates"]
        self.n_features_in_ = int(arrays["dimensions"])
        self._set_classes(len(self.n_kept_))

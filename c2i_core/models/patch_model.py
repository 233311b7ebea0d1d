"""The base of the models that score an image by matching its patches with training patches."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from c2i_core.arrays import as_bags, as_groups, as_labels, check_count, join_groups
from c2i_core.distance import nearest_patches
from c2i_core.models.base import EmptyClassWarning, Ranker
from c2i_core.store.cache import digest

Bags = Iterable[ArrayLike]

WHAT_A_CLASS_NEEDS = (
    "A class needs two training images with it from separate groups, one without it, and a C "
    "above its critical value."
)


@dataclass(frozen=True)
class ClassPatches:
    """The training patches that stand for one class. Each field has an entry per patch."""

    descriptors: np.ndarray
    images: np.ndarray  # The training image that it comes from.
    patches: np.ndarray  # Its index in that image's bag.
    weights: np.ndarray
    typical: np.ndarray  # A match at this distance contributes 0; the bias makes up for it.


@dataclass(frozen=True)
class Matching:
    """One score taken apart: bias + contributions.sum(). The arrays have an entry per match."""

    bias: float
    class_patches: np.ndarray  # Indices into the class's ClassPatches.
    image_patches: np.ndarray
    distances: np.ndarray
    contributions: np.ndarray


@dataclass(frozen=True)
class Pool:
    """The candidate patches: all of each training image's, or a seeded sample."""

    bags: list[np.ndarray]
    indices: list[np.ndarray]  # Where each candidate stands in its image's full bag.
    labels: np.ndarray

    @classmethod
    def draw(cls, bags: list[np.ndarray], labels: np.ndarray, cap: int | None, seed: int) -> Self:
        indices = [np.arange(len(bag)) for bag in bags]
        if cap is None:
            return cls(bags, indices, labels)
        check_count(cap, "patches_per_image")
        check_count(seed, "random_state", least=0)
        for i, bag in enumerate(bags):
            # Seeded by content, so every method and fold draws the same sample from an image.
            rng = np.random.default_rng([seed, int(digest(bag), 16)])
            indices[i] = np.sort(rng.permutation(len(bag))[:cap])
        return cls([bag[kept] for bag, kept in zip(bags, indices, strict=True)], indices, labels)

    @property
    def sizes(self) -> np.ndarray:
        """Candidates per class."""
        return np.array([len(bag) for bag in self.bags]) @ self.labels

    def of_class(self, label: int) -> ClassPatches:
        members = np.flatnonzero(self.labels[:, label])
        # The empty first parts give the right shapes to a class with no image.
        descriptors = np.concatenate([self.bags[0][:0], *(self.bags[i] for i in members)])
        patches = np.concatenate([self.indices[0][:0], *(self.indices[i] for i in members)])
        images = np.repeat(members, [len(self.bags[i]) for i in members])
        return ClassPatches(
            descriptors, images, patches, np.ones(len(images)), np.zeros(len(images))
        )


class PatchModel(Ranker):
    """After fitting, `n_candidates_` and `n_kept_` count each class's patches."""

    patches_per_image: int | None
    random_state: int
    searches_from_class: ClassVar[bool] = True

    def fit(
        self,
        X: Bags,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> Self:
        """Learn from bags `X` and boolean images × classes labels `y`."""
        bags = as_bags(X)
        labels, known = as_labels(y, known, len(bags))
        if not labels.any():
            raise ValueError("no training image has a label")
        groups = join_groups(as_groups(groups, len(bags)), [digest(bag) for bag in bags])
        pool = Pool.draw(bags, labels, self.patches_per_image, self.random_state)
        self.n_kept_ = self._learn(pool, bags, known, groups)
        self.n_candidates_ = pool.sizes
        self.n_features_in_ = bags[0].shape[1]
        self.classes_ = np.arange(labels.shape[1])
        if empty := np.flatnonzero(self.n_kept_ == 0).tolist():
            warnings.warn(empty_class_message(empty), EmptyClassWarning, stacklevel=2)
        return self

    def decision_function(self, X: Bags) -> np.ndarray:
        """Minus each image's distance to each class: images × classes."""
        check_is_fitted(self)
        bags = as_bags(X, self.n_features_in_)
        return self._scores(bags) if bags else np.empty((0, len(self.classes_)))

    def class_patches(self, label: int) -> ClassPatches:
        raise NotImplementedError

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of the class's patches with its nearest in the bag."""
        kept = self.class_patches(label)
        if len(kept.weights) == 0:
            return Matching(0.0, kept.patches, kept.patches, kept.weights, kept.weights)
        nearest, distances = nearest_patches(kept.descriptors, bag)
        bias, gains = -float(kept.weights @ kept.typical), kept.weights * (kept.typical - distances)
        return Matching(bias, np.arange(len(nearest)), nearest, distances, gains)

    def _learn(
        self, pool: Pool, bags: list[np.ndarray], known: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Fit, and return how many patches each class keeps."""
        raise NotImplementedError

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        raise NotImplementedError


def empty_class_message(classes: list[int] | list[str]) -> str:
    return (
        f"no patch was kept for the classes {classes}, so all images score alike for them. "
        + WHAT_A_CLASS_NEEDS
    )

"""Class-to-image distance (Eq. 1)."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Groups, Known, Model, fit_method, scores_bags
from c2i.models.kept_patches import ClassPatches, KeptPatches, Matching
from c2i.models.training import Pool, Training
from c2i.runtime.tables import distance_table


class C2I(Model):
    """Sums, over a class's patches, the squared distance to the nearest patch of the image.

    The score is minus `c2i_core.distance.c2i_distances`, here from cached distances.

    Args:
        relative: use the mean per patch, less the image's mean over all classes.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample.

    >>> bags = [[[0], [9]], [[5], [9]]]  # Two images, each of two patches in one dimension.
    >>> model = C2I().fit(bags, [[True, False], [False, True]])
    >>> model.decision_function([[[1], [8], [20]]]).round().tolist()
    [[-2.0, -10.0]]
    """

    def __init__(
        self, *, relative: bool = False, patches_per_image: int | None = None, random_state: int = 0
    ) -> None:
        self.relative = relative
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Keep the patches of the bags `X` for their classes in `y`, images × classes."""
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        if self.relative:
            require_two_classes(training.pool, "relative=True")
        self.pool_ = training.pool
        self.best_params_: dict[str, object] = {}
        self.n_kept_ = self.n_candidates_ = self.pool_.sizes
        self._finish_fit(y, training.dimensions, self.n_kept_ > 0)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: minus the C2I distance."""
        pool = self.pool_.subset(np.flatnonzero(self.pool_.labels.any(axis=1)))
        table = distance_table(pool.bags, X, keep_reverse=True)
        per_image = [table.from_source(i).sum(axis=1, dtype=float) for i in range(len(pool.bags))]
        distances = np.transpose(per_image) @ pool.labels
        if self.relative:
            return against_other_classes(distances / np.maximum(self.n_kept_, 1), self.n_kept_ > 0)
        return -distances

    def class_patches(self, label: int) -> ClassPatches:
        """Return all the training patches of the class in this column."""
        return self.pool_.of_class(label)

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of a class's patches with its nearest in the bag."""
        matching = KeptPatches.weighted_c2i([self.class_patches(label)]).match(bag, 0)
        if self.relative:
            return relative_matching(matching, self.decision_function([bag])[0, label])
        return matching


# The option `relative`, which the I2C family has too.


def against_other_classes(distances: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """Return scores without what an image's distances to all classes share, such as its blur."""
    distances = np.where(learned, distances, 0)
    count = np.maximum(learned.sum(axis=-1, keepdims=True), 1)
    return (distances.sum(axis=1, keepdims=True) / count - distances) * learned


def relative_matching(matching: Matching, score: float) -> Matching:
    """Explain a relative score: each match costs its share of the mean, and the rest is bias."""
    if len(matching.distances) == 0:
        return matching
    contributions = -matching.distances.astype(float) / len(matching.distances)
    return replace(matching, bias=float(score - contributions.sum()), contributions=contributions)


def require_two_classes(pool: Pool, what: str) -> None:
    if np.count_nonzero(pool.sizes) < 2:
        raise ValueError(f"{what} compares classes, so it needs at least two with images")

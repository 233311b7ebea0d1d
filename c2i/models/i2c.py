"""Image-to-class distance, also called naive Bayes nearest neighbour (Boiman et al. 2008)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Groups, Known, Model, fit_method, scores_bags
from c2i.models.parts.kept_patches import ClassPatches, Matching
from c2i.models.parts.pool_search import PoolSearch, mean_class_distances
from c2i.models.parts.relative import against_other_classes, relative_matching, require_two_classes
from c2i.models.parts.training import Training
from c2i_core.distance import nearest_patches


class I2C(Model):
    """Averages, over an image's patches, the squared distance to the nearest patch of the class.

    The paper sums, as `c2i_core.distance.i2c_distances` does. The mean ranks classes in the same
    way, and lets images of different sizes be ranked against each other.

    Args:
        relative: subtract the image's mean distance over all classes.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample.

    >>> bags = [[[0], [9]], [[5], [9]]]  # Two images, each of two patches in one dimension.
    >>> model = I2C().fit(bags, [[True, False], [False, True]])
    >>> model.decision_function([[[1], [8], [20]]]).round().tolist()
    [[-41.0, -46.0]]
    """

    searches_from_class = False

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
        """Return images × classes: minus the mean I2C distance."""
        distances = np.array(PoolSearch(self.pool_, X).map(mean_class_distances))
        if self.relative:
            return against_other_classes(distances, self.n_kept_ > 0)
        return np.where(self.n_kept_ > 0, -distances, 0)

    def class_patches(self, label: int) -> ClassPatches:
        """Return all the training patches of the class in this column."""
        return self.pool_.of_class(label)

    def match(self, bag: np.ndarray, label: int) -> Matching:
        """Match each of the bag's patches with its nearest in a class."""
        if self.n_kept_[label] == 0:
            return Matching.empty()
        nearest, distances = nearest_patches(bag, self.class_patches(label).descriptors)
        contributions = -distances.astype(float) / len(bag)
        matching = Matching(0.0, nearest, np.arange(len(bag)), distances, contributions)
        if self.relative:
            return relative_matching(matching, self.decision_function([bag])[0, label])
        return matching

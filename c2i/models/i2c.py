"""Image-to-class distance, also called naive Bayes nearest neighbour (Boiman et al. 2008)."""

import numpy as np

from c2i.models.bag_model import against_other_classes
from c2i.models.patch_model import Matching
from c2i.models.pool_search import PoolSearch, mean_class_distances
from c2i.models.unweighted import UnweightedModel
from c2i_core.distance import nearest_patches


class I2C(UnweightedModel):
    """Averages, over an image's patches, the squared distance to the nearest patch of the class.

    The paper sums. The mean ranks classes in the same way, and lets images of different sizes
    be ranked against each other.

    Args:
        relative: subtract the image's mean distance over all classes.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample.
    """

    searches_from_class = False

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        distances = np.array(PoolSearch(self.pool_, bags).map(mean_class_distances))
        if self.relative:
            return against_other_classes(distances, self.n_kept_ > 0)
        return np.where(self.n_kept_ > 0, -distances, 0)

    def _match(self, bag: np.ndarray, label: int) -> Matching:
        if self.n_kept_[label] == 0:
            return super()._match(bag, label)
        nearest, distances = nearest_patches(bag, self.class_patches(label).descriptors)
        contributions = -distances.astype(float) / len(bag)
        return Matching(0.0, nearest, np.arange(len(bag)), distances, contributions)

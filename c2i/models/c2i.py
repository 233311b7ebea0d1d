"""Class-to-image distance (Eq. 1)."""

import numpy as np

from c2i.models.bag_model import against_other_classes
from c2i.models.unweighted import UnweightedModel
from c2i.runtime.table import distance_table


class C2I(UnweightedModel):
    """Sums, over a class's patches, the squared distance to the nearest patch of the image.

    Args:
        relative: use the mean per patch, less the image's mean over all classes.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample.
    """

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        pool = self.pool_.subset(np.flatnonzero(self.pool_.labels.any(axis=1)))
        table = distance_table(pool.bags, bags, keep_reverse=True)
        per_image = [table.from_source(i).sum(axis=1, dtype=float) for i in range(len(pool.bags))]
        distances = np.transpose(per_image) @ pool.labels
        if self.relative:
            return against_other_classes(distances / np.maximum(self.n_kept_, 1), self.n_kept_ > 0)
        return -distances

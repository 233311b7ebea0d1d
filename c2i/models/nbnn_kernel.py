"""The NBNN kernel (Tuytelaars et al. 2011): I2C distances as the input of SVMs."""

import numpy as np

from c2i.models.bag_model import BagModel, against_other_classes, require_two_classes
from c2i.models.intersection_svm import RELATIVE_CS, fit_svms
from c2i.models.pool_search import PoolSearch, mean_class_distances
from c2i.models.training import Training


class NBNNKernel(BagModel):
    """Describes an image by its I2C distance to every class, and learns an SVM per class.

    The distances are taken less their mean, and shifted to be non-negative. A training image
    never searches its own group.

    Args:
        relative_C: the SVMs' C, times the kernel's variance. None chooses it on the inner folds.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.
    """

    _tuned, _grid = "relative_C", RELATIVE_CS

    def __init__(
        self,
        *,
        relative_C: float | None = None,
        patches_per_image: int | None = None,
        random_state: int = 0,
    ) -> None:
        self.relative_C = relative_C
        self.patches_per_image = patches_per_image
        self.random_state = random_state

    def _learn(self, training: Training) -> np.ndarray:
        self.pool_, labels, known = training.pool, training.labels, training.known
        require_two_classes(self.pool_, "NBNNKernel")
        search = PoolSearch(self.pool_, training.bags, training.groups)

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            distances = np.array(search.map(mean_class_distances, among=train))
            vectors = _Scaling(distances[train])(distances)
            fitted = fit_svms(vectors[train], labels[train], known[train], self._grid)
            return [svms.scores(vectors[held_out]) for svms in fitted]

        relative_C = self._setting(training, fold_scores)
        distances = np.array(search.map(mean_class_distances))
        self._scaling = _Scaling(distances)
        (self.svms_,) = fit_svms(self._scaling(distances), labels, known, [relative_C])
        return self._count_patches(self.pool_.sizes, self.pool_) & self.svms_.learned

    def _scores(self, bags: list[np.ndarray]) -> np.ndarray:
        distances = np.array(PoolSearch(self.pool_, bags).map(mean_class_distances))
        return self.svms_.scores(self._scaling(distances))


class _Scaling:
    """From I2C distances to a histogram. It leaves out a class that some image cannot search."""

    def __init__(self, distances: np.ndarray) -> None:
        self._searchable = np.isfinite(distances).all(axis=0)
        self._least = against_other_classes(distances, self._searchable).min(axis=0)

    def __call__(self, distances: np.ndarray) -> np.ndarray:
        return np.maximum(against_other_classes(distances, self._searchable) - self._least, 0)

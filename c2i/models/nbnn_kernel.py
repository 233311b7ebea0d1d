"""The NBNN kernel (Tuytelaars et al. 2011): I2C distances as the input of SVMs."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from c2i.models.base import Bags, Grid, Groups, Known, Model, fit_method, scores_bags, tune
from c2i.models.c2i import against_other_classes, require_two_classes
from c2i.models.i2c import PoolSearch, mean_class_distances
from c2i.models.intersection_svm import RELATIVE_CS, fit_svms
from c2i.models.training import Training


class NBNNKernel(Model):
    """Describes an image by its I2C distance to every class, and learns an SVM per class.

    The distances are taken less their mean, and shifted to be non-negative. A training image
    never searches its own group.

    Args:
        relative_C: the SVMs' C, times the kernel's variance. None chooses it on the inner folds.
        patches_per_image: use a seeded sample of each training image's patches, not all.
        random_state: the seed of that sample and of the folds.
    """

    grid = Grid("relative_C", RELATIVE_CS)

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

    @fit_method
    def fit(self, X: Bags, y: ArrayLike, *, groups: Groups = None, known: Known = None) -> Self:
        """Learn from bags `X` and boolean labels `y`, images × classes."""
        training = Training.of(X, y, groups, known, self.patches_per_image, self.random_state)
        self.pool_, labels, known = training.pool, training.labels, training.known
        require_two_classes(self.pool_, "NBNNKernel")
        search = PoolSearch(self.pool_, training.bags, training.groups)

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            distances = np.array(search.map(mean_class_distances, among=train))
            vectors = _Scaling(distances[train])(distances)
            fitted = fit_svms(vectors[train], labels[train], known[train], self.grid.values)
            return [svms.scores(vectors[held_out]) for svms in fitted]

        relative_C, self.best_params_ = tune(self, labels, known, training.groups, fold_scores)
        distances = np.array(search.map(mean_class_distances))
        self._scaling = _Scaling(distances)
        (self.svms_,) = fit_svms(self._scaling(distances), labels, known, [relative_C])
        self.n_kept_ = self.n_candidates_ = self.pool_.sizes
        self._finish_fit(y, training.dimensions, (self.n_kept_ > 0) & self.svms_.learned)
        return self

    @scores_bags
    def decision_function(self, X: list[np.ndarray]) -> np.ndarray:
        """Return images × classes: the SVMs' scores."""
        distances = np.array(PoolSearch(self.pool_, X).map(mean_class_distances))
        return self.svms_.scores(self._scaling(distances))


class _Scaling:
    """From I2C distances to a histogram. It leaves out a class that some image cannot search."""

    def __init__(self, distances: np.ndarray) -> None:
        self._searchable = np.isfinite(distances).all(axis=0)
        self._least = against_other_classes(distances, self._searchable).min(axis=0)

    def __call__(self, distances: np.ndarray) -> np.ndarray:
        return np.maximum(against_other_classes(distances, self._searchable) - self._least, 0)

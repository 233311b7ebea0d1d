"""Kernel ridge regression from one vector per image to its labels: a rival to the annotator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from c2i.models.base import Groups, Known, Model, fit_method
from c2i.runtime.memory import require_memory
from c2i_core.arrays import as_labels, check_count, check_number, slices
from c2i_core.fitting import as_training_vectors, as_vectors
from c2i_core.scoring import top_tags
from c2i_core.threads import single_threaded_blas

_IMAGES_AT_ONCE = 1024


class KernelRidgeAnnotator(Model):
    """Regresses each class's 0 or 1 on the vectors, under a Gaussian kernel.

    The defaults were chosen on Corel5k's training images, each predicted from all the others.

    Args:
        sharpness: the kernel is exp(−sharpness) at the mean squared distance between two images.
        ridge: added to the kernel's diagonal.
        rarity: a class's scores are divided by its number of images to this power, so that a rare
            one is given more often.
        n_tags: how many tags `predict` gives each image.

    >>> vectors, labels = [[0], [1], [8], [9]], [[1, 0], [1, 0], [0, 1], [0, 1]]
    >>> KernelRidgeAnnotator(n_tags=1).fit(vectors, labels).predict([[2], [7]]).tolist()
    [[True, False], [False, True]]
    """

    takes_bags = False

    def __init__(
        self, *, sharpness: float = 2.5, ridge: float = 0.1, rarity: float = 0.1, n_tags: int = 5
    ) -> None:
        self.sharpness = sharpness
        self.ridge = ridge
        self.rarity = rarity
        self.n_tags = n_tags

    @fit_method
    def fit(
        self, X: ArrayLike, y: ArrayLike, *, groups: Groups = None, known: Known = None
    ) -> Self:
        """Learn from images × d vectors `X` and boolean images × classes labels `y`."""
        check_number(self.sharpness, "sharpness", above_zero=True)
        check_number(self.ridge, "ridge", above_zero=True)
        check_number(self.rarity, "rarity")
        check_count(self.n_tags, "n_tags")
        self.vectors_ = vectors = as_training_vectors(self, X)
        labels, known = as_labels(y, known, len(vectors))
        work = f"The kernel of {len(vectors):,} images"
        require_memory(24 * len(vectors) ** 2, work, "Use fewer images.")
        self.gamma_ = self.sharpness / (2 * vectors.var(axis=0).sum() or 1)
        kernel = rbf_kernel(vectors, gamma=self.gamma_)
        kernel[np.diag_indices_from(kernel)] += self.ridge
        targets = labels / np.maximum(labels.sum(axis=0), 1) ** self.rarity
        self.coefficients_ = np.zeros(labels.shape)
        # Classes that are known for the same images share one linear system.
        for rows in np.unique(known.T[known.any(axis=0)], axis=0):
            part = np.ix_(rows, (rows == known.T).all(axis=1))
            self.coefficients_[part] = solve(
                kernel[np.ix_(rows, rows)], targets[part], assume_a="pos"
            )
        self._finish_fit(y, vectors.shape[1])
        return self

    @single_threaded_blas
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return images × classes: the regressions' values."""
        check_is_fitted(self)
        queries = as_vectors(self, X)
        parts = (queries[rows] for rows in slices(len(queries), _IMAGES_AT_ONCE))
        kernels = (rbf_kernel(part, self.vectors_, gamma=self.gamma_) for part in parts)
        return np.vstack([kernel @ self.coefficients_ for kernel in kernels])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return booleans, images × classes: each image's `n_tags` highest classes."""
        return top_tags(self.decision_function(X), self.n_tags)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # Each image gets `n_tags` tags, right or wrong.
        return tags

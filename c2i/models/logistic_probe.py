"""Logistic regression on one vector per image: the usual baseline for a pretrained network."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from c2i.models.base import Grid, Groups, Known, Model, fit_method, tune
from c2i.runtime.parallel import parallel_map
from c2i_core.arrays import as_groups, as_labels, check_number
from c2i_core.fitting import as_training_vectors, as_vectors
from c2i_core.threads import single_threaded_blas


class LogisticProbe(Model):
    """Learns a logistic regression for each class, on one vector per image.

    Args:
        relative_C: C, times the vectors' total variance. None chooses it on the inner folds.
        random_state: the seed of the folds.
    """

    takes_bags = False
    grid = Grid("relative_C", (3.0, 0.3, 30.0, 300.0, 0.03))

    def __init__(self, *, relative_C: float | None = None, random_state: int = 0) -> None:
        self.relative_C = relative_C
        self.random_state = random_state

    @fit_method
    def fit(
        self, X: ArrayLike, y: ArrayLike, *, groups: Groups = None, known: Known = None
    ) -> Self:
        """Learn from images × d vectors `X` and boolean images × classes labels `y`."""
        vectors = as_training_vectors(self, X)
        labels, known = as_labels(y, known, len(vectors))
        self.mean_, self.scale_ = vectors.mean(axis=0), vectors.var(axis=0).sum() ** 0.5 or 1.0
        vectors = self._standardised(vectors)

        def fold_scores(train: np.ndarray, held_out: np.ndarray) -> list[np.ndarray]:
            return [
                vectors[held_out]
                @ _regressions(vectors[train], labels[train], known[train], C)[:-1]
                for C in self.grid.values
            ]

        C, self.best_params_ = tune(
            self, labels, known, as_groups(groups, len(vectors)), fold_scores
        )
        check_number(C, "relative_C", above_zero=True)
        self.weights_ = _regressions(vectors, labels, known, C)
        self._finish_fit(y, vectors.shape[1])
        return self

    @single_threaded_blas
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return images × classes: log odds. 0 for a class that all or none of the images had."""
        check_is_fitted(self, "weights_")
        vectors = as_vectors(self, X)
        return self._standardised(vectors) @ self.weights_[:-1] + self.weights_[-1]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return booleans, images × classes: the classes that are more likely than not."""
        return self.decision_function(X) > 0

    def _standardised(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.mean_) / self.scale_


def _regressions(
    vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, C: float
) -> np.ndarray:
    """(d + 1) × classes; the last row holds the intercepts."""

    def fit(label: int) -> np.ndarray:
        rows = known[:, label]
        if len(np.unique(labels[rows, label])) < 2:
            return np.zeros(vectors.shape[1] + 1)
        model = LogisticRegression(C=C, max_iter=2000).fit(vectors[rows], labels[rows, label])
        return np.r_[model.coef_[0], model.intercept_]

    return np.transpose(parallel_map(fit, range(labels.shape[1]), "Regressions", cluster=True))

"""What the metric learners share."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from c2i_core.arrays import as_labels, column_names
from c2i_core.fitting import all_or_nothing, as_training_vectors, with_label_matrix
from c2i_core.threads import single_threaded_blas


class MetricLearner(BaseEstimator):
    """After fitting, `metrics_` holds a Mahalanobis matrix per class: classes × d × d."""

    @all_or_nothing
    def fit(self, X: ArrayLike, Y: ArrayLike, *, known: ArrayLike | None = None) -> Self:
        """Learn from images × d vectors and boolean images × classes labels.

        If `Y` is a DataFrame, errors name classes by its columns.
        """
        vectors = as_training_vectors(self, X)
        labels, known = as_labels(Y, known, len(vectors))
        names = column_names(Y) or range(labels.shape[1])
        with single_threaded_blas:
            self.metrics_ = self._learn(vectors - vectors.mean(axis=0), labels, known, names)
        return self

    def _learn(
        self, vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, names: Sequence[Any]
    ) -> np.ndarray:
        """`vectors` is centred."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        return with_label_matrix(super().__sklearn_tags__())


def distance_from_identity(metrics: ArrayLike) -> np.ndarray:
    """Return how far each of classes × d × d metrics is from Euclidean distance.

    That is ‖M − I‖ / ‖I‖ after M is scaled to a mean eigenvalue of 1, since a common factor
    changes no ranking. Near 0, a metric cannot annotate otherwise than Euclidean distance does.

    >>> distance_from_identity([[[5, 0], [0, 5]], [[3, 0], [0, 1]]]).tolist()
    [0.0, 0.5]
    """
    values = np.linalg.eigvalsh(np.asarray(metrics, float))
    return values.std(axis=-1) / values.mean(axis=-1)


def moments(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance, divided by n. Both are 0 if there is no vector."""
    count = max(1, len(vectors))
    mean = vectors.sum(axis=0) / count
    centred = vectors - mean
    return mean, centred.T @ centred / count


def symmetric_inverse(matrices: np.ndarray) -> np.ndarray:
    inverse = np.linalg.inv(matrices)
    return (inverse + inverse.swapaxes(-1, -2)) / 2

"""Principal components of image vectors, as plain arrays that a model file can hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.decomposition import PCA

from c2i_core.threads import single_threaded_blas


@dataclass(frozen=True)
class Components:
    """Call it with images × d for their coordinates along the axes."""

    mean: np.ndarray
    axes: np.ndarray  # components × d
    variances: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, most: int) -> Self:
        # Vectors that are all the same have no shares of variance to report.
        with np.errstate(invalid="ignore"), single_threaded_blas:
            pca = PCA(min(most, *vectors.shape), svd_solver="covariance_eigh").fit(vectors)
        return cls(pca.mean_, pca.components_, pca.explained_variance_)

    @single_threaded_blas
    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.axes.T - self.mean[None] @ self.axes.T

"""One-vs-all SVMs under the histogram-intersection kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from c2i_core.arrays import check_number
from c2i_core.store.memory import require_memory
from c2i_core.threads import thread_map, workers

RELATIVE_CS = (0.3, 1.0, 0.1, 3.0)


def intersection_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Σ min(a, b), through min(a, b) = (a + b − |a − b|) / 2."""
    return (first.sum(axis=1)[:, None] + second.sum(axis=1) - cdist(first, second, "cityblock")) / 2


@dataclass(frozen=True)
class IntersectionSVMs:
    vectors: np.ndarray
    coefficients: np.ndarray  # Training images × classes; all 0 for a class that was not learned.
    intercepts: np.ndarray

    @property
    def learned(self) -> np.ndarray:
        return np.count_nonzero(self.coefficients, axis=0) > 0

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return intersection_kernel(vectors, self.vectors) @ self.coefficients + self.intercepts


def fit_svms(
    vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, relative_Cs: Sequence[float]
) -> list[IntersectionSVMs]:
    """One set of SVMs for each C, which is given in units of 1 / the kernel's variance."""
    copies = max(3, 1 + min(workers(), len(relative_Cs)))
    work = f"The SVMs' kernel for {len(vectors):,} images"
    require_memory(8 * copies * len(vectors) ** 2, work, "Use fewer images.")
    kernel = intersection_kernel(vectors, vectors)
    variance = kernel.diagonal().mean() - kernel.mean()

    def fit(relative_C: float) -> IntersectionSVMs:
        coefficients, intercepts = np.zeros(labels.shape), np.zeros(labels.shape[1])
        for label, (relevant, usable) in enumerate(zip(labels.T, known.T, strict=True)):
            rows = np.flatnonzero(usable)
            if variance > 1e-12 * kernel.max() and 0 < relevant.sum() < len(rows):
                svm = SVC(C=relative_C / variance, kernel="precomputed", class_weight="balanced")
                svm.fit(kernel[np.ix_(rows, rows)], relevant[rows])
                coefficients[rows[svm.support_], label] = svm.dual_coef_[0]
                intercepts[label] = svm.intercept_[0]
        return IntersectionSVMs(vectors, coefficients, intercepts)

    for relative_C in relative_Cs:
        check_number(relative_C, "relative_C", above_zero=True)
    return thread_map(fit, relative_Cs)

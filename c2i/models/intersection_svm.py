"""One-vs-all SVMs under the histogram-intersection kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from c2i.runtime.memory import require_memory
from c2i.runtime.parallel import parallel_map
from c2i.runtime.progress import progress
from c2i_core.arrays import check_number, slices
from c2i_core.folds import stratified_folds
from c2i_core.threads import workers

RELATIVE_CS = (0.3, 1.0, 0.1, 3.0)
MOST_IMAGES = 5000  # In one kernel, roughly. More are split into parts, whose SVMs are averaged.

_ROWS_AT_ONCE = 64
_SMALL_KERNEL = 10**6  # Entries. Beyond that, scores come from the sorted training vectors.


def intersection_kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Σ min(a, b), through min(a, b) = (a + b − |a − b|) / 2."""
    kernel, totals, exact = np.empty((len(first), len(second))), second.sum(1), second.astype(float)

    def fill(rows: slice) -> None:
        # In place, so that the memory does not grow with the number of threads.
        cdist(first[rows], exact, "cityblock", out=kernel[rows])
        for row, total in zip(kernel[rows], first[rows].sum(axis=1), strict=True):
            row[:] = (total + totals - row) / 2

    parallel_map(fill, slices(len(first), _ROWS_AT_ONCE))
    return kernel


@dataclass(frozen=True)
class IntersectionSVMs:
    vectors: np.ndarray
    coefficients: np.ndarray  # Training images × classes; all 0 for a class that was not learned.
    intercepts: np.ndarray

    @property
    def learned(self) -> np.ndarray:
        return np.count_nonzero(self.coefficients, axis=0) > 0

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        if len(vectors) * len(self.vectors) <= _SMALL_KERNEL:
            return intersection_kernel(vectors, self.vectors) @ self.coefficients + self.intercepts
        # Along one dimension, a score is piecewise linear in x (Maji et al. 2008): the training
        # values below x count as themselves, and the others as x.
        scores, images = np.tile(self.intercepts, (len(vectors), 1)), np.arange(len(self.vectors))
        for values, x in zip(self.vectors.T, vectors.T, strict=True):
            levels, level_of = np.unique(values, return_inverse=True)
            # Row k + 1 holds the sum of the coefficients at level k, and row 0 nothing.
            sums = coo_array((np.ones(len(images)), (level_of + 1, images))) @ self.coefficients
            totals, below = sums.cumsum(axis=0), np.searchsorted(levels, x)
            scores += (sums * np.r_[0, levels][:, None]).cumsum(axis=0)[below]
            scores += (totals[-1] - totals[below]) * x[:, None]
        return scores


def fit_svms(
    vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, relative_Cs: Sequence[float]
) -> list[IntersectionSVMs]:
    """One set of SVMs for each C, which is given in units of 1 / the kernel's variance."""
    for relative_C in relative_Cs:
        check_number(relative_C, "relative_C", above_zero=True)
    parts = [np.arange(len(vectors))]
    if len(vectors) > MOST_IMAGES:
        parts = [part for _, part in stratified_folds(labels, -(-len(vectors) // MOST_IMAGES))]
    coefficients = np.zeros((len(relative_Cs), *labels.shape))
    intercepts, fits = np.zeros((2, len(relative_Cs), labels.shape[1]))
    for part in progress(parts, "SVMs"):
        coefficients[:, part], own = _fit(vectors[part], labels[part], known[part], relative_Cs)
        intercepts += own
        fits += coefficients[:, part].any(axis=1)
    means = zip(coefficients / fits.clip(1)[:, None], intercepts / fits.clip(1), strict=True)
    return [IntersectionSVMs(vectors, *arrays) for arrays in means]


def _fit(
    vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, relative_Cs: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the intercepts, with a row for each C."""
    copies = 1 if known.all() else 1 + workers()
    work = f"The SVMs' kernel for {len(vectors):,} images"
    require_memory(8 * copies * len(vectors) ** 2, work, "Use fewer images.")
    kernel = intersection_kernel(vectors, vectors)
    variance = kernel.diagonal().mean() - kernel.mean()
    coefficients = np.zeros((len(relative_Cs), *labels.shape))
    intercepts = np.zeros((len(relative_Cs), labels.shape[1]))

    def fit(label: int) -> None:
        rows = np.flatnonzero(known[:, label])
        if 0 < labels[rows, label].sum() < len(rows):
            own = kernel if len(rows) == len(kernel) else kernel[np.ix_(rows, rows)]
            for i, relative_C in enumerate(relative_Cs):
                svm = SVC(C=relative_C / variance, kernel="precomputed", class_weight="balanced")
                svm.fit(own, labels[rows, label])
                coefficients[i, rows[svm.support_], label] = svm.dual_coef_[0]
                intercepts[i, label] = svm.intercept_[0]

    if variance > 1e-12 * kernel.max():
        parallel_map(fit, range(labels.shape[1]))
    return coefficients, intercepts

"""Information-theoretic metric learning (Davis et al. 2007), one metric per class.

ITML minimises D_ld(M, I) + slack · Σ D_ld(ξ, bound), where ξ is a pair's squared distance if it
breaks its bound, and the bound otherwise. Its authors do so by one Bregman projection per pair.
L-BFGS on a factor of M reaches the same optimum with far fewer steps in Python.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from c2i_core.arrays import check_count, check_number
from c2i_core.metric.base import MetricLearner
from c2i_core.threads import thread_map

_BOUND_PERCENTILES = (5, 95)
_BOUND_SAMPLE = 5000


class ITML(MetricLearner):
    """Stays near the Euclidean metric while drawing a class's pairs close and pushing others away.

    Args:
        n_similar: pairs of two images of the class, drawn without replacement.
        n_dissimilar: pairs of an image of the class and an image without it.
        slack: ITML's γ, the cost of a pair that breaks its bound.
        random_state: the seed of the pairs.
    """

    def __init__(
        self,
        *,
        n_similar: int = 1000,
        n_dissimilar: int = 4000,
        slack: float = 0.03,
        random_state: int = 0,
    ) -> None:
        self.n_similar = n_similar
        self.n_dissimilar = n_dissimilar
        self.slack = slack
        self.random_state = random_state

    def _learn(
        self, vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, names: Sequence[Any]
    ) -> np.ndarray:
        check_count(self.n_similar, "n_similar")
        check_count(self.n_dissimilar, "n_dissimilar")
        check_count(self.random_state, "random_state", least=0)
        check_number(self.slack, "slack", above_zero=True)
        upper, lower = _bounds(vectors, np.random.default_rng(self.random_state))

        def learn(label: int) -> np.ndarray:
            rng = np.random.default_rng([self.random_state, label])
            inside, outside = vectors[labels[:, label]], vectors[(known & ~labels)[:, label]]
            similar, dissimilar = self._differences(inside, outside, rng)
            return fit_pairs(similar, dissimilar, upper, lower, self.slack)

        return np.array(thread_map(learn, range(labels.shape[1])))

    def _differences(
        self, inside: np.ndarray, outside: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        def draw(total: int, most: int) -> np.ndarray:
            return rng.choice(total, min(total, most), replace=False)

        n = len(inside)
        # Pairing each image with the one 1, 2, … places on lists every unordered pair once.
        step, first = np.divmod(draw(n * (n - 1) // 2, self.n_similar), max(n, 1))
        other, own = np.divmod(draw(n * len(outside), self.n_dissimilar), max(n, 1))
        return inside[first] - inside[(first + step + 1) % max(n, 1)], inside[own] - outside[other]


def _bounds(vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The squared distances that similar pairs should stay under, and dissimilar pairs over."""
    first, second = vectors[rng.integers(len(vectors), size=(2, _BOUND_SAMPLE))]
    squared = ((first - second) ** 2).sum(axis=1)
    return np.percentile(squared[squared > 0] if squared.any() else [1], _BOUND_PERCENTILES)


def fit_pairs(
    similar: np.ndarray, dissimilar: np.ndarray, upper: float, lower: float, slack: float
) -> np.ndarray:
    """The metric for these differences of pairs."""
    dissimilar = dissimilar[dissimilar.any(axis=1)]  # No metric can part equal vectors.
    pairs = np.vstack([similar / np.sqrt(upper), dissimilar / np.sqrt(lower)])
    is_similar, d = np.arange(len(pairs)) < len(similar), pairs.shape[1]
    # Searching in coordinates that even out the curvature takes several times fewer steps.
    values, axes = np.linalg.eigh(np.eye(d) + slack * pairs.T @ pairs)
    basis = axes / np.sqrt(values)
    pairs = pairs @ basis

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        factor = flat.reshape(d, d)
        mapped = pairs @ factor
        ratios = np.einsum("ij,ij->i", mapped, mapped)
        ratios = np.where(is_similar, np.maximum(ratios, 1), np.minimum(ratios, 1))
        prior = np.sum(factor**2 / values[:, None]) - 2 * np.linalg.slogdet(factor)[1]
        gradient = factor / values[:, None] - np.linalg.inv(factor).T
        gradient += slack * pairs.T @ (mapped * (1 - 1 / ratios)[:, None])
        return prior + slack * np.sum(ratios - np.log(ratios) - 1), 2 * gradient.ravel()

    start = np.diag(np.sqrt(values)).ravel()
    factor = basis @ minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(d, d)
    return factor @ factor.T

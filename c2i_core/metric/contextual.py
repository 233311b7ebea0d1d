"""Contextual metric learning, as in the paper (Eqs. 17 to 22)."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.exceptions import ConvergenceWarning

from c2i_core.arrays import as_labels, as_matrix, check_count, check_number
from c2i_core.metric.base import MetricLearner, moments, symmetric_inverse
from c2i_core.metric.graph import context_graph
from c2i_core.metric.objective import mixed, objective, sweep
from c2i_core.threads import single_threaded_blas


class IndefiniteMetricError(ValueError):
    """γd is so large that the class `label` has no metric. It must stay below `limit`."""

    def __init__(self, dissimilar_weight: float, label: Any, limit: float) -> None:
        super().__init__(dissimilar_weight, label, limit)
        self.dissimilar_weight, self.label, self.limit = dissimilar_weight, label, limit

    def __str__(self) -> str:
        return (
            f"dissimilar_weight={self.dissimilar_weight:g} leaves class {self.label!r} without a "
            f"positive definite metric. Keep it below {self.limit:.4g} for these vectors."
        )


@single_threaded_blas
def contextual_metrics(
    X: ArrayLike, Y: ArrayLike, graph: ArrayLike, *, context_weight: float = 0.1
) -> np.ndarray:
    """Return the closed form of Eq. 22 for any context graph: classes × d × d.

    It is what `ContextualMetric` learns with its default γs and γd, given `context_graph(Y)`.

    Args:
        X: images × d.
        Y: boolean, images × classes.
        graph: classes × classes. [i, j] says that j is a neighbour of i, or how strong a one.
        context_weight: λ.

    Without context, a class whose images have the variance 3 gets the metric 1 / (1 + 3).

    >>> contextual_metrics([[0], [0], [3]], [[1], [1], [1]], [[0]]).round(2).tolist()
    [[[0.25]]]
    """
    vectors = as_matrix(X, "X", "images × d").astype(float)
    labels, _ = as_labels(Y, None, len(vectors))
    graph = as_matrix(graph, "graph", "classes × classes")
    if graph.shape != (labels.shape[1],) * 2 or graph.min() < 0:
        raise ValueError(f"graph must be {labels.shape[1]} × {labels.shape[1]}, and not negative")
    check_number(context_weight, "context_weight")
    coupling = context_weight / 2 * graph.astype(float)
    targets = _pull(vectors - vectors.mean(axis=0), labels, coupling, weight=1.0)
    return symmetric_inverse(mixed(targets, coupling))


class ContextualMetric(MetricLearner):
    """A metric per class that draws its images together, and resembles its neighbours' metrics.

    Args:
        context_weight: λ. At 0, each class learns alone.
        threshold: P0. Class j is a neighbour of class i when P(j | i) reaches it.
        similar_weight: γs times the class's number of similar pairs.
        dissimilar_weight: γd times its number of dissimilar pairs.
        scale: first scale the vectors to this mean variance per dimension. Eq. 20 adds their
            covariance to the identity, so a small one leaves the metric nearly Euclidean, and a
            large one whitens each class. None takes the vectors as they are.
        solver: "closed-form" for Eq. 22, or "alternating" to go on from there and minimise Eq. 17.
        tol: "alternating" stops when a sweep changes no metric by more than this, relatively.
        max_iter: the most sweeps.

    After fitting, `graph_[i, j]` says that j is a neighbour of i, and `history_` holds Eq. 17 at
    the closed form and after each sweep.

    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> ContextualMetric().fit(X, X[:, :2] > 0).metrics_.shape
    (2, 3, 3)
    """

    def __init__(
        self,
        *,
        context_weight: float = 0.1,
        threshold: float = 0.1,
        similar_weight: float = 1.0,
        dissimilar_weight: float = 0.0,
        scale: float | None = None,
        solver: Literal["closed-form", "alternating"] = "closed-form",
        tol: float = 1e-6,
        max_iter: int = 500,
    ) -> None:
        self.context_weight = context_weight
        self.threshold = threshold
        self.similar_weight = similar_weight
        self.dissimilar_weight = dissimilar_weight
        self.scale = scale
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter

    def _learn(
        self, vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, names: Sequence[Any]
    ) -> np.ndarray:
        for name in "context_weight", "similar_weight", "dissimilar_weight", "tol":
            check_number(getattr(self, name), name)
        check_count(self.max_iter, "max_iter")
        if self.solver not in ("closed-form", "alternating"):
            raise ValueError(f"solver must be 'closed-form' or 'alternating', not {self.solver!r}")
        if self.scale is not None:
            check_number(self.scale, "scale", above_zero=True)
            vectors = vectors * np.sqrt(self.scale / (vectors.var(axis=0).mean() or 1))
        graph = context_graph(labels, threshold=self.threshold, known=known)
        coupling = self.context_weight / 2 * graph
        # Eq. 22 inverts mixtures of the targets. Eq. 17 is sure to have a minimum only if each
        # target is positive definite by itself.
        mixing = coupling if self.solver == "closed-form" else np.zeros_like(coupling)
        targets = _pull(vectors, labels, coupling, self.similar_weight)
        if self.dissimilar_weight:
            push = _push(vectors, labels, known)
            self._check_definite(mixed(targets, mixing), mixed(push, mixing), names)
            targets = targets - self.dissimilar_weight * push
        inverses = mixed(targets, coupling)
        metrics = symmetric_inverse(inverses)
        history = [objective(metrics, inverses, targets, coupling)]
        if self.solver == "alternating":
            metrics = self._alternate(metrics, targets, coupling, history)
        self.graph_, self.history_ = graph, np.array(history)
        return metrics

    def _alternate(
        self, metrics: np.ndarray, targets: np.ndarray, coupling: np.ndarray, history: list[float]
    ) -> np.ndarray:
        for _ in range(self.max_iter):
            previous, metrics = metrics, sweep(metrics, targets, coupling)
            history.append(objective(metrics, symmetric_inverse(metrics), targets, coupling))
            if (change := relative_distances(previous, metrics).max()) <= self.tol:
                return metrics
        message = f"the metrics still change by {change:.2g} after {self.max_iter} sweeps"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return metrics

    def _check_definite(self, pull: np.ndarray, push: np.ndarray, names: Sequence[Any]) -> None:
        """pull − γ·push is positive definite while γ · (the top eigenvalue of pull⁻¹·push) < 1."""
        tops = [eigh(b, a, eigvals_only=True)[-1] for a, b in zip(pull, push, strict=True)]
        if self.dissimilar_weight * max(tops) >= 1:
            raise IndefiniteMetricError(
                self.dissimilar_weight, names[int(np.argmax(tops))], 1 / max(tops)
            )


def relative_distances(metrics: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Per class, the Frobenius norm of the difference over that of the reference."""
    return np.linalg.norm(metrics - reference, axis=(1, 2)) / np.linalg.norm(reference, axis=(1, 2))


def _pull(
    vectors: np.ndarray, labels: np.ndarray, coupling: np.ndarray, weight: float
) -> np.ndarray:
    """Ỹ of Eq. 20 at γd = 0. Half the mean of (x − z)(x − z)ᵀ over pairs is the covariance."""
    means, covariances = map(np.array, zip(*(moments(vectors[m]) for m in labels.T), strict=True))
    counts = labels.sum(axis=0)[:, None, None]
    targets = np.eye(vectors.shape[1]) + weight * covariances * counts / np.maximum(counts - 1, 1)
    for target, mean, neighbours in zip(targets, means, coupling, strict=True):
        target += (means - mean).T * neighbours @ (means - mean)
    return targets


def _push(vectors: np.ndarray, labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Half the mean of (x − z)(x − z)ᵀ over x in the class and z outside it."""
    push = np.zeros((labels.shape[1], vectors.shape[1], vectors.shape[1]))
    for i, (inside, outside) in enumerate(zip(labels.T, (known & ~labels).T, strict=True)):
        if inside.any() and outside.any():
            (a, within), (b, without) = moments(vectors[inside]), moments(vectors[outside])
            push[i] = (within + without + np.outer(a - b, a - b)) / 2
    return push

"""A contextual metric that stretches the directions which tell classes apart.

The paper's metric shrinks the directions in which a class varies, wherever the other images lie.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from c2i_core.arrays import check_number
from c2i_core.metric.base import MetricLearner, moments
from c2i_core.metric.graph import co_occurrence, context_graph


class DiscriminantMetric(MetricLearner):
    """Learns a metric per class that stretches the directions which tell the classes apart.

    M_i = I + Σ_j s_ij · u_j·u_jᵀ, where u_j is class j's linear discriminant.
    Each u_j is scaled so that the data varies as much along it as in all directions together.
    A weight of 1 therefore doubles the mean squared distance, whatever the vectors' scale.

    Args:
        own_weight: the weight of the class's own direction.
        context_weight: shared out among its neighbours' directions, in proportion to P(j | i).
            Try 0.2, with shared_weight=0, where images have many labels.
        shared_weight: shared out evenly among all classes' directions.
        threshold: P0. Class j is a neighbour of class i when P(j | i) reaches it.
        ridge: added to the covariance, as a share of the mean variance.

    After fitting, `graph_[i, j]` says that j is a neighbour of i, and `directions_` holds u.
    """

    def __init__(
        self,
        *,
        own_weight: float = 0.1,
        context_weight: float = 0.0,
        shared_weight: float = 1.0,
        threshold: float = 0.1,
        ridge: float = 0.003,
    ) -> None:
        self.own_weight = own_weight
        self.context_weight = context_weight
        self.shared_weight = shared_weight
        self.threshold = threshold
        self.ridge = ridge

    def _learn(
        self, vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, names: Sequence[Any]
    ) -> np.ndarray:
        for name in "own_weight", "context_weight", "shared_weight":
            check_number(getattr(self, name), name)
        check_number(self.ridge, "ridge", above_zero=True)
        self.graph_ = context_graph(labels, threshold=self.threshold, known=known)
        self.directions_ = directions = _discriminants(vectors, labels, known, self.ridge)

        context = co_occurrence(labels, known) * self.graph_
        totals, n_classes = context.sum(axis=1, keepdims=True), len(context)
        stretches = (
            self.own_weight * np.eye(n_classes)
            + self.context_weight * context / np.where(totals > 0, totals, 1)
            + self.shared_weight / n_classes
        )
        return np.eye(vectors.shape[1]) + [directions.T * row @ directions for row in stretches]


def _discriminants(
    vectors: np.ndarray, labels: np.ndarray, known: np.ndarray, ridge: float
) -> np.ndarray:
    """Classes × d. A class that lacks images with it or without it has no direction."""
    others = known & ~labels
    inside, outside = (
        m.T @ vectors / np.maximum(m.sum(axis=0), 1)[:, None] for m in (labels, others)
    )
    gaps = (inside - outside) * (labels.any(axis=0) & others.any(axis=0))[:, None]
    covariance, d = moments(vectors)[1], vectors.shape[1]
    total = np.trace(covariance) or 1
    directions = np.linalg.solve(covariance + ridge * total / d * np.eye(d), gaps.T).T
    variances = np.sum(directions @ covariance * directions, axis=1, keepdims=True)
    return directions * np.sqrt(total / np.where(variances > 0, variances, np.inf))

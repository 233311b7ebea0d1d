"""The context graph, a Mahalanobis metric for each class, and the vote under that metric."""

from c2i_core.metric.base import distance_from_identity
from c2i_core.metric.contextual import ContextualMetric, contextual_metrics
from c2i_core.metric.discriminant import DiscriminantMetric
from c2i_core.metric.graph import context_graph
from c2i_core.metric.itml import ITML
from c2i_core.metric.voting import vote

__all__ = [
    "ITML",
    "ContextualMetric",
    "DiscriminantMetric",
    "context_graph",
    "contextual_metrics",
    "distance_from_identity",
    "vote",
]

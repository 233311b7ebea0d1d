"""The context graph, and a Mahalanobis metric for each class."""

from c2i_core.metric.contextual import ContextualMetric
from c2i_core.metric.discriminant import DiscriminantMetric
from c2i_core.metric.graph import context_graph
from c2i_core.metric.itml import ITML

__all__ = ["ITML", "ContextualMetric", "DiscriminantMetric", "context_graph"]

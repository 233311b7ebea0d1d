"""Protocols and comparisons."""

from c2i.experiments.annotation import MetricComparison, compare_metrics
from c2i.experiments.comparing import compare
from c2i.experiments.comparison import Comparison
from c2i.experiments.splits import chance_map, split_indices, split_photos

__all__ = [
    "Comparison",
    "MetricComparison",
    "chance_map",
    "compare",
    "compare_metrics",
    "split_indices",
    "split_photos",
]

"""Protocols and comparisons."""

from c2i_core.experiments.annotation import MetricComparison, compare_metrics
from c2i_core.experiments.comparing import compare
from c2i_core.experiments.comparison import Comparison

__all__ = ["Comparison", "MetricComparison", "compare", "compare_metrics"]

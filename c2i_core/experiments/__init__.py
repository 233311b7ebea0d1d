"""Protocols and comparisons."""

from c2i_core.experiments.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]

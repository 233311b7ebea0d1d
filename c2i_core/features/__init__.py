"""Extractors, which turn images into descriptors."""

from c2i_core.features.sift import DenseSIFT

__all__ = ["DenseSIFT"]

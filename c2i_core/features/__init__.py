"""Extractors, which turn images into descriptors."""

from c2i_core.features.image_vectors import ImageVectors
from c2i_core.features.sift import DenseSIFT

__all__ = ["DenseSIFT", "ImageVectors"]

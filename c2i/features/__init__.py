"""Extractors, which turn images into descriptors."""

from c2i.features.backbone import Backbone
from c2i.features.base import Patches, PatchExtractor
from c2i.features.classic import Classic
from c2i.features.dinov2 import DINOv2
from c2i.features.dinov2_vectors import DINOv2Vectors
from c2i.features.image_vectors import ImageVectors
from c2i.features.sift import DenseSIFT

__all__ = [
    "Backbone",
    "Classic",
    "DINOv2",
    "DINOv2Vectors",
    "DenseSIFT",
    "ImageVectors",
    "PatchExtractor",
    "Patches",
]

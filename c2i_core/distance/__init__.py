"""The nearest-patch search, and the distances between images and classes that are built on it."""

from c2i_core.distance.class_distances import c2i_distances, i2c_distances, mask_own_group
from c2i_core.distance.search import nearest_distances, nearest_patches

__all__ = [
    "c2i_distances",
    "i2c_distances",
    "mask_own_group",
    "nearest_distances",
    "nearest_patches",
]

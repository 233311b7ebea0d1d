"""Dense SIFT.

A patch is 4 × 4 spatial bins of 8 orientations. A pixel adds its gradient's magnitude to the two
nearest orientations, times a weight for each spatial bin: a triangle around the bin's centre
under a Gaussian around the patch's centre. That weight is a product of one factor per axis, so
all patches at once are `rows @ orientation_plane @ columns.T`.
"""

from dataclasses import dataclass

import numpy as np

from c2i_core.arrays import check_count
from c2i_core.features.base import Extractor, Images
from c2i_core.store.cache import Arrays

BINS = 4
ORIENTATIONS = 8
CLAMP = 0.2
LEVELS = 512  # Values are bytes over 512, which makes their float32 distances exact.
LUMA = np.array([299, 587, 114], np.float32)  # Whole numbers, so equal pixels stay equal.


@dataclass(frozen=True)
class Patches:
    """One image's patches, with positions in the pixels of the upright, full-size image."""

    descriptors: np.ndarray  # patches × d
    boxes: np.ndarray  # patches × (left, top, right, bottom)
    shape: tuple[int, int]  # the image's height and width


class DenseSIFT(Extractor):
    """128-d SIFT descriptors on a regular grid, in row order.

    Args:
        step: pixels between neighbouring patches.
        bin_size: pixels per spatial bin; a patch is four bins wide.
        max_side: larger images are first shrunk to this. None keeps every image's size.
    """

    def __init__(self, *, step: int = 10, bin_size: int = 6, max_side: int | None = 320) -> None:
        self.step = step
        self.bin_size = bin_size
        self.max_side = max_side

    def transform(self, images: Images) -> list[np.ndarray]:
        """One bag per image. Images are paths or arrays."""
        return [_as_floats(entry["bytes"]) for entry in self._describe_all(images)]

    def patches(self, images: Images) -> list[Patches]:
        """Each image's bag, with the position of each patch."""
        return [_located(entry) for entry in self._describe_all(images)]

    def _describe(self, pixels: np.ndarray) -> Arrays:
        check_count(self.step, "step")
        check_count(self.bin_size, "bin_size")
        tops, rows = self._axis_weights(pixels.shape[0])
        lefts, columns = self._axis_weights(pixels.shape[1])
        pooled = rows @ _orientation_planes(pixels @ LUMA) @ columns.T
        pooled = pooled.reshape(ORIENTATIONS, len(tops), BINS, len(lefts), BINS)
        histograms = pooled.transpose(1, 3, 2, 4, 0).reshape(len(tops) * len(lefts), -1)
        descriptors = _unit_length(np.minimum(_unit_length(histograms), CLAMP))
        corners = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)
        return {
            "bytes": np.minimum(np.rint(descriptors * LEVELS), 255).astype(np.uint8),
            "boxes": np.hstack([corners, corners + BINS * self.bin_size]),
        }

    def _axis_weights(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Where patches start along one axis, and each bin's weight on each pixel."""
        side = BINS * self.bin_size
        # The grid is centred. An image smaller than a patch still gets one.
        count = max(1, (length - side) // self.step + 1)
        starts = (length - side - (count - 1) * self.step) // 2 + self.step * np.arange(count)
        position = (np.arange(length) + 0.5 - starts[:, None, None]) / self.bin_size
        triangle = np.maximum(0, 1 - np.abs(position - (np.arange(BINS)[:, None] + 0.5)))
        window = np.exp(-0.5 * ((position - BINS / 2) / (BINS / 2)) ** 2)
        return starts, (triangle * window).reshape(-1, length).astype(np.float32)


def _orientation_planes(grey: np.ndarray) -> np.ndarray:
    dy, dx = (
        np.gradient(grey, axis=axis) if grey.shape[axis] > 1 else np.zeros_like(grey)
        for axis in (0, 1)
    )
    magnitude = np.sqrt(dx * dx + dy * dy)
    angle = np.arctan2(dy, dx) * np.float32(ORIENTATIONS / (2 * np.pi))
    below = np.floor(angle)
    upper_share = magnitude * (angle - below)
    index = below.astype(int)[None]
    planes = np.zeros((ORIENTATIONS, *grey.shape), np.float32)
    np.put_along_axis(planes, index % ORIENTATIONS, magnitude - upper_share, axis=0)
    np.put_along_axis(planes, (index + 1) % ORIENTATIONS, upper_share, axis=0)
    return planes


def _unit_length(vectors: np.ndarray) -> np.ndarray:
    """A flat patch has no direction and stays zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


def _as_floats(levels: np.ndarray) -> np.ndarray:
    return levels / np.float32(LEVELS)


def _located(entry: Arrays) -> Patches:
    height, width = entry["shape"].tolist()
    scale = np.tile((entry["shape"] / entry["working_shape"])[::-1], 2)
    boxes = (entry["boxes"] * scale).clip(0, [width, height] * 2)
    return Patches(_as_floats(entry["bytes"]), boxes, (height, width))

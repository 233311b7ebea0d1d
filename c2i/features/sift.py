"""Dense SIFT.

A patch is 4 × 4 spatial bins of 8 orientations. A pixel adds its gradient's magnitude to the two
nearest orientations, times a weight for each spatial bin: a triangle around the bin's centre
under a Gaussian around the patch's centre. That weight is a product of one factor per axis, so
all patches at once are `rows @ orientation_plane @ columns.T`.
"""

from functools import lru_cache

import numpy as np

from c2i.features.base import PatchExtractor
from c2i.photos.decoding import NO_MARGINS, Margins
from c2i.runtime.cache import Arrays, is_cacheable
from c2i_core.arrays import check_count
from c2i_core.compiling import compiled

BINS = 4
ORIENTATIONS = 8
CLAMP = 0.2
LEVELS = 512  # Values are bytes over 512, which makes their float32 distances exact.
LUMA = np.array([299, 587, 114], np.float32)  # Whole numbers, so equal pixels stay equal.


class DenseSIFT(PatchExtractor):
    """Extracts 128-d SIFT descriptors on a regular grid, in row order.

    Args:
        step: pixels between neighbouring patches.
        bin_size: pixels per spatial bin; a patch is four bins wide.
        max_side: larger images are first shrunk to this. None keeps every image's size.
        margins: the shares of each image to ignore: left, top, right, bottom.

    >>> DenseSIFT(step=20).transform([np.zeros((240, 320), np.uint8)])[0].shape
    (165, 128)
    """

    def __init__(
        self,
        *,
        step: int = 10,
        bin_size: int = 6,
        max_side: int | None = 320,
        margins: Margins = NO_MARGINS,
    ) -> None:
        self.step = step
        self.bin_size = bin_size
        self.max_side = max_side
        self.margins = margins

    def describe(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the descriptors of RGB pixels at the working size, and their boxes."""
        check_count(self.step, "step")
        check_count(self.bin_size, "bin_size")
        grid = Grid(pixels.shape[:2], self.step, self.bin_size)
        histograms = grid.histograms(pixels @ LUMA)
        levels = np.minimum(np.rint(clamped(histograms) * LEVELS), 255)
        return levels / np.float32(LEVELS), grid.boxes

    def _describe(self, pixels: np.ndarray) -> Arrays:
        entry = super()._describe(pixels)
        if is_cacheable(self):  # Bytes take a quarter of the room. A subclass's values may be none.
            entry["descriptors"] = (entry["descriptors"] * LEVELS).astype(np.uint8)
            entry["steps"] = np.full(len(entry["boxes"]), 1 / LEVELS, np.float32)
        return entry


class Grid:
    """Patches on a centred grid. An image smaller than a patch still gets one."""

    def __init__(self, shape: tuple[int, ...], step: int, bin_size: int) -> None:
        tops, self.rows = _axis_weights(shape[0], step, bin_size)
        lefts, self.columns = _axis_weights(shape[1], step, bin_size)
        corners = np.stack(np.meshgrid(lefts, tops), axis=-1).reshape(-1, 2)
        self.boxes = np.hstack([corners, corners + BINS * bin_size])

    def histograms(self, grey: np.ndarray) -> np.ndarray:
        """Patches × (bins down × bins across × orientations)."""
        dy, dx = (
            np.gradient(grey, axis=axis) if grey.shape[axis] > 1 else np.zeros_like(grey)
            for axis in (0, 1)
        )
        turns = np.arctan2(dy, dx) * np.float32(ORIENTATIONS / (2 * np.pi))
        sums = _pooled(np.sqrt(dx * dx + dy * dy), turns, self.rows, self.columns)
        sums = sums.reshape(-1, BINS, len(self.columns) // BINS, BINS * ORIENTATIONS)
        return sums.transpose(0, 2, 1, 3).reshape(len(self.boxes), -1)

    def means(self, planes: np.ndarray) -> np.ndarray:
        """Patches × planes: each plane's weighted mean over the whole patch."""
        rows, columns = (
            weights.reshape(-1, BINS, weights.shape[1]).sum(axis=1)
            for weights in (self.rows, self.columns)
        )
        means = rows @ planes @ columns.T / np.outer(rows.sum(axis=1), columns.sum(axis=1))
        return means.reshape(len(planes), -1).T


def clamped(histograms: np.ndarray) -> np.ndarray:
    return _unit_length(np.minimum(_unit_length(histograms), CLAMP))


@lru_cache(maxsize=16)
def _axis_weights(length: int, step: int, bin_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where patches start along one axis, and each bin's weight on each pixel."""
    side = BINS * bin_size
    count = max(1, (length - side) // step + 1)
    starts = (length - side - (count - 1) * step) // 2 + step * np.arange(count)
    position = (np.arange(length) + 0.5 - starts[:, None, None]) / bin_size
    triangle = np.maximum(0, 1 - np.abs(position - (np.arange(BINS)[:, None] + 0.5)))
    window = np.exp(-0.5 * ((position - BINS / 2) / (BINS / 2)) ** 2)
    return starts, (triangle * window).reshape(-1, length).astype(np.float32)


@compiled
def _pooled(
    magnitudes: np.ndarray, turns: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """`rows @ plane @ columns.T` for each orientation's plane, skipping the many zero weights."""
    height, width = turns.shape
    strips = np.zeros((len(rows), width * ORIENTATIONS), np.float32)
    votes = np.empty(width * ORIENTATIONS, np.float32)
    for y in range(height):
        votes[:] = 0
        for x in range(width):
            below = np.floor(turns[y, x])
            lower, upper = int(below) % ORIENTATIONS, (int(below) + 1) % ORIENTATIONS
            votes[x * ORIENTATIONS + upper] = magnitudes[y, x] * (turns[y, x] - below)
            votes[x * ORIENTATIONS + lower] = magnitudes[y, x] - votes[x * ORIENTATIONS + upper]
        for row in range(len(rows)):
            weight = rows[row, y]
            if weight > 0:
                for i in range(len(votes)):
                    strips[row, i] += weight * votes[i]

    sums = np.zeros((len(rows), len(columns), ORIENTATIONS), np.float32)
    for column in range(len(columns)):
        for at in np.flatnonzero(columns[column]):
            for row in range(len(rows)):
                for k in range(ORIENTATIONS):
                    sums[row, column, k] += columns[column, at] * strips[row, at * ORIENTATIONS + k]
    return sums


def _unit_length(vectors: np.ndarray) -> np.ndarray:
    """A flat patch has no direction and stays zero."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)

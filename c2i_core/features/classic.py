"""RootSIFT (Arandjelović and Zisserman 2012) with the colour of each patch."""

import numpy as np
from skimage.color import rgb2lab

from c2i_core.arrays import check_count
from c2i_core.datasets.images import NO_MARGINS, Margins
from c2i_core.features.patches import PatchExtractor
from c2i_core.features.sift import LUMA, Grid, clamped, orientation_planes
from c2i_core.store.cache import Arrays

_BIN_SIZES = (6,)
_FAINT = 0.0
_MEAN_SCALES = np.array([100, 50, 50], np.float32)
_SPREAD_SCALES = np.array([50, 25, 25], np.float32)


class Classic(PatchExtractor):
    """128 values of RootSIFT, then the patch's mean Lab colour and its spread. No download.

    Args:
        step: pixels between neighbouring patches.
        max_side: larger images are first shrunk to this. None keeps every image's size.
        margins: the shares of each image to ignore: left, top, right, bottom.
    """

    def __init__(
        self, *, step: int = 10, max_side: int | None = 320, margins: Margins = NO_MARGINS
    ) -> None:
        self.step = step
        self.max_side = max_side
        self.margins = margins

    def _describe(self, pixels: np.ndarray) -> Arrays:
        check_count(self.step, "step")
        gradients = orientation_planes(pixels @ LUMA)
        lab = np.moveaxis(rgb2lab(pixels / np.float32(255)), 2, 0)
        grids = [Grid(pixels.shape[:2], self.step, size) for size in _BIN_SIZES]
        descriptors = [np.hstack([_texture(grid, gradients), _colour(grid, lab)]) for grid in grids]
        return {
            "descriptors": np.vstack(descriptors).astype(np.float16),
            "boxes": np.vstack([grid.boxes for grid in grids]),
        }


def _texture(grid: Grid, gradients: np.ndarray) -> np.ndarray:
    sift = clamped(grid.pooled(gradients))
    return np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1e-6))


def _colour(grid: Grid, lab: np.ndarray) -> np.ndarray:
    mean, square = np.hsplit(grid.means(np.vstack([lab, lab**2])), 2)
    return np.hstack(
        [mean / _MEAN_SCALES, np.sqrt(np.maximum(square - mean**2, 0)) / _SPREAD_SCALES]
    )

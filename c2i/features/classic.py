"""RootSIFT (Arandjelović and Zisserman 2012) with the colour of each patch."""

import numpy as np

from c2i.features.base import PatchExtractor
from c2i.features.lab import lab_planes
from c2i.features.sift import LUMA, Grid, clamped
from c2i.photos.decoding import NO_MARGINS, Margins
from c2i_core.arrays import check_count

_BIN_SIZE = 6
# These weigh colour against texture, whose vector has length 1.
_MEAN_SCALES = np.array([200, 100, 100], np.float32)
_SPREAD_SCALES = _MEAN_SCALES / 2


class Classic(PatchExtractor):
    """Extracts patches of 128 RootSIFT values, and the mean and deviation of their Lab colour.

    Args:
        step: pixels between neighbouring patches.
        max_side: larger images are first shrunk to this. None keeps every image's size.
        margins: the shares of each image to ignore: left, top, right, bottom.

    >>> Classic().transform([np.zeros((240, 320, 3), np.uint8)])[0].shape
    (660, 134)
    """

    def __init__(
        self, *, step: int = 10, max_side: int | None = 320, margins: Margins = NO_MARGINS
    ) -> None:
        self.step = step
        self.max_side = max_side
        self.margins = margins

    def describe(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the descriptors of RGB pixels at the working size, and their boxes."""
        check_count(self.step, "step")
        grid = Grid(pixels.shape[:2], self.step, _BIN_SIZE)
        descriptors = np.hstack([_texture(grid, pixels), _colour(grid, pixels)])
        return descriptors.astype(np.float16), grid.boxes


def _texture(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    sift = clamped(grid.histograms(pixels @ LUMA))
    return np.sqrt(sift / np.maximum(sift.sum(axis=1, keepdims=True), 1e-6))


def _colour(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    lab = lab_planes(pixels)
    mean, square = np.hsplit(grid.means(np.vstack([lab, lab**2])), 2)
    spread = np.sqrt(np.maximum(square - mean**2, 0))
    return np.hstack([mean / _MEAN_SCALES, spread / _SPREAD_SCALES])

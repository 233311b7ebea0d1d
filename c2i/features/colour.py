"""Colour histograms."""

import numpy as np
from skimage.color import rgb2hsv, rgb2lab

from c2i.features.base import VectorExtractor
from c2i.runtime.cache import Arrays

SPACES = ("RGB", "Lab", "HSV")
BINS = 8
# The least and the greatest L, a and b that an sRGB pixel can have.
_LAB_LOW, _LAB_HIGH = np.array([0, -86.2, -107.9]), np.array([100, 98.3, 94.5])


class ColourHistograms(VectorExtractor):
    """RGB, Lab and HSV histograms, end to end. Each has 8 × 8 × 8 bins and sums to 1."""

    max_side = 192

    def _describe(self, pixels: np.ndarray) -> Arrays:
        rgb = pixels.reshape(-1, 3) / np.float32(255)
        lab = (rgb2lab(rgb) - _LAB_LOW) / (_LAB_HIGH - _LAB_LOW)
        return {"vector": np.concatenate([_histogram(c) for c in (rgb, lab, rgb2hsv(rgb))])}


def _histogram(colours: np.ndarray) -> np.ndarray:
    """Each channel runs from 0 to 1."""
    bins = (colours * BINS).astype(int).clip(0, BINS - 1) @ [BINS**2, BINS, 1]
    return (np.bincount(bins, minlength=BINS**3) / len(bins)).astype(np.float32)

"""Gist (Oliva and Torralba 2001): how much energy each scale and orientation has, and where."""

from functools import cache

import numpy as np
from PIL import Image
from scipy import fft

from c2i.features.base import VectorExtractor
from c2i.runtime.cache import Arrays

SIDE = 128
SCALES, ORIENTATIONS, GRID = 4, 8, 4
_MARGIN = 16  # Mirrored pixels that keep the filters from wrapping round.
_PADDED = SIDE + 2 * _MARGIN
_LIGHTING_CYCLES = 4  # Slower changes, in cycles per image, count as lighting.


class Gist(VectorExtractor):
    """512 values: 4 scales, fine to coarse, × 8 orientations × a 4 × 4 grid, of the grey image."""

    max_side = 2 * SIDE

    def _describe(self, pixels: np.ndarray) -> Arrays:
        grey = Image.fromarray(pixels).convert("F").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        spectrum = fft.fft2(_even_contrast(np.pad(np.asarray(grey), _MARGIN, "symmetric")))
        inner = slice(_MARGIN, -_MARGIN)
        energy = np.abs(fft.ifft2(spectrum * _gabor_bank(), overwrite_x=True)[:, inner, inner])
        cells = energy.reshape(-1, GRID, SIDE // GRID, GRID, SIDE // GRID)
        return {"vector": cells.mean(axis=2).mean(axis=3).ravel()}


def _even_contrast(grey: np.ndarray) -> np.ndarray:
    """Take out the lighting, and divide by the local contrast."""
    radius, _ = _frequencies()
    low_pass = 0.5 ** ((radius * SIDE / _LIGHTING_CYCLES) ** 2)

    def blur(values: np.ndarray) -> np.ndarray:
        return fft.ifft2(fft.fft2(values) * low_pass).real

    logarithm = np.log1p(grey)
    detail = logarithm - blur(logarithm)
    return detail / (0.2 + np.sqrt(np.abs(blur(detail**2))))


@cache
def _frequencies() -> tuple[np.ndarray, np.ndarray]:
    """Each Fourier coefficient's radius, in cycles per pixel, and angle."""
    x, y = np.meshgrid(*[fft.fftfreq(_PADDED).astype(np.float32)] * 2)
    return np.hypot(x, y), np.arctan2(y, x)


@cache
def _gabor_bank() -> np.ndarray:
    """Gaussians in radius and angle. Each covers one half-plane, so its response has no phase."""
    radius, angle = _frequencies()
    peaks = 0.3 / 1.85 ** np.arange(SCALES)[:, None, None, None]
    directions = np.pi * np.arange(ORIENTATIONS)[:, None, None] / ORIENTATIONS
    turn = (angle - directions + np.pi) % (2 * np.pi) - np.pi
    bank = np.exp(-3.5 * (radius / peaks - 1) ** 2 - 2 * np.pi * turn**2)
    return bank.reshape(-1, _PADDED, _PADDED).astype(np.float32)

"""From 8-bit sRGB to CIE Lab, with a table for the gamma, which is most of the work."""

import numpy as np

_LEVELS = np.arange(256, dtype=np.uint8) / np.float32(255)
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92)
_TO_XYZ = np.array(
    [[0.412453, 0.35758, 0.180423], [0.212671, 0.71516, 0.072169], [0.019334, 0.119193, 0.950227]],
    np.float32,
)
_WHITE = np.array([[0.95047], [1], [1.08883]], np.float32)  # D65.


def lab_planes(pixels: np.ndarray) -> np.ndarray:
    """From height × width × RGB to (L, a, b) × height × width."""
    xyz = _TO_XYZ @ _LINEAR.take(pixels.reshape(-1, 3).T) / _WHITE
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)]).reshape(3, *pixels.shape[:2])

"""What a tagger remembers of its training photos, so that it can explain itself without them."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from c2i_core.datasets.images import load_image
from c2i_core.features.patches import Patches

THUMBNAIL_SIDE = 256
_GREY = 224

Box = tuple[float, float, float, float]  # left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    shape: tuple[int, int]  # The full photo's height and width.
    # These two are empty if no patch of the photo was kept.
    boxes: np.ndarray  # Of all its patches.
    thumbnail: bytes  # A JPEG.

    def pixels(self) -> np.ndarray:
        with Image.open(io.BytesIO(self.thumbnail), formats=["JPEG"]) as image:
            return np.asarray(image)


def crop(pixels: np.ndarray, shape: tuple[int, int], box: Box, context: float) -> np.ndarray:
    """From a smaller copy of a photo of this shape: the box, with `context` times its size around
    it. Grey lies beyond the photo's edge."""
    start, end = np.reshape(box, (2, 2)) * np.divide(pixels.shape[:2], shape)[::-1]
    start, size = start - context * (end - start), (1 + 2 * context) * (end - start)
    cut = Image.fromarray(pixels).transform(
        np.rint(size).clip(1).astype(int).tolist(),
        Image.Transform.EXTENT,
        (*start.tolist(), *(start + size).tolist()),
        Image.Resampling.BILINEAR,
        fillcolor=(_GREY,) * 3,
    )
    return np.asarray(cut)


def thumbnail(path: Path, patches: Patches) -> bytes:
    """With the margins blank, since a banner may say where the photo was taken."""
    pixels, buffer = load_image(path, max_side=THUMBNAIL_SIDE), io.BytesIO()
    corners = np.reshape(patches.region, (2, 2)) * np.divide(pixels.shape[:2], patches.shape)[::-1]
    (left, top), (right, bottom) = np.rint(corners).astype(int)
    shown = np.full_like(pixels, _GREY)
    shown[top:bottom, left:right] = pixels[top:bottom, left:right]
    Image.fromarray(shown).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()

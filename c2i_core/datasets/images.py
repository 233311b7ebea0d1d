"""The one image loader. Features, masks and overlays all see a photo through it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

PathLike = str | os.PathLike[str]


class UnreadableImageError(ValueError):
    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"cannot read {path}: {reason}")
        self.reason = reason


def load_image(path: PathLike, *, max_side: int | None = None) -> np.ndarray:
    """Return upright 8-bit RGB, height × width × 3, shrunk to `max_side` if it is larger."""
    with _opened(path) as file:
        size = _fitted(_upright_size(file), max_side)
        # JPEG decodes much faster at a fraction of its size; twice the goal loses no detail.
        file.draft(None, _fitted(file.size, max_side and 2 * max_side))
        return _as_pixels(ImageOps.exif_transpose(file), size)


def shrink(image: Image.Image, max_side: int | None) -> np.ndarray:
    """What `load_image` returns, for an image that is already in memory."""
    return _as_pixels(image, _fitted(image.size, max_side))


def image_shape(path: PathLike) -> tuple[int, int]:
    """The upright height and width, from the file's header."""
    with _opened(path) as file:
        return _upright_size(file)[::-1]


@contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles a rotated one.
        with Path(path).open("rb") as stream, Image.open(stream) as file:
            yield file
    except UnidentifiedImageError as error:
        raise UnreadableImageError(path, "not an image in a known format") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(path, getattr(error, "strerror", None) or str(error)) from error


def _upright_size(image: Image.Image) -> tuple[int, int]:
    # Pillow reports a TIFF's size as already turned.
    orientation = None if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    return image.size[::-1] if orientation in range(5, 9) else image.size


def _fitted(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min(1, max_side / max(size)) if max_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _as_pixels(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these to 255. Their range is not recorded, so take the least that fits.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        ranges = [65535] if image.mode.startswith("I;16") else [1, 255, 65535]
        white = next((top for top in ranges if values.max() <= top), values.max())
        image = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("RGB").resize(size, Image.Resampling.LANCZOS))

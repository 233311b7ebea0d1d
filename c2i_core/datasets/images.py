"""The one image loader. Features, masks and overlays all see a photo through it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

PathLike = str | os.PathLike[str]
Margins = tuple[float, float, float, float]  # Shares of the image: left, top, right, bottom.
NO_MARGINS: Margins = (0.0, 0.0, 0.0, 0.0)


class UnreadableImageError(ValueError):
    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"cannot read {path}: {reason}")
        self.reason = reason


def load_image(
    path: PathLike, *, max_side: int | None = None, margins: Margins = NO_MARGINS
) -> np.ndarray:
    """Return upright 8-bit RGB, height × width × 3, without margins and at most `max_side`."""
    with _opened(path) as file:
        left, top, right, bottom = inside_margins(_upright_size(file), margins)
        size = _fitted((right - left, bottom - top), max_side)
        # JPEG decodes much faster at a fraction of its size; twice the goal loses no detail.
        goal = 2 * max(size) * max(file.size) // max(right - left, bottom - top)
        file.draft(None, _fitted(file.size, goal))
        return _as_pixels(_cropped(ImageOps.exif_transpose(file), margins), size)


def shrink(image: Image.Image, max_side: int | None, margins: Margins = NO_MARGINS) -> np.ndarray:
    """What `load_image` returns, for an image that is already in memory."""
    image = _cropped(image, margins)
    return _as_pixels(image, _fitted(image.size, max_side))


def inside_margins(size: tuple[int, int], margins: Margins) -> tuple[int, int, int, int]:
    """The box that the margins leave of an image of this width and height: a pixel at least."""
    try:
        shares = np.array(margins, float).reshape(2, 2)
    except (ValueError, TypeError):
        shares = np.full((2, 2), np.nan)
    if not ((shares >= 0).all() and (shares.sum(axis=0) < 1).all()):
        raise ValueError(
            "margins must be four shares of the image (left, top, right, bottom) that leave some "
            f"of it, such as (0, 0, 0, 0.1), not {margins!r}"
        )
    # Rounded up, so that no pixel of a banner stays; 1e-9 keeps 0.07 × 100 from becoming 8.
    before, after = np.ceil(shares * size - 1e-9).astype(int)
    start = np.minimum(before, np.subtract(size, 1))
    return (*start.tolist(), *np.maximum(size - after, start + 1).tolist())


def capture_time(path: PathLike) -> datetime | None:
    """When the camera says that the photo was taken."""
    with _opened(path) as file:
        exif = file.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    # Not the plain DateTime, which editors set when they export.
    text = tags.get(ExifTags.Base.DateTimeOriginal) or tags.get(ExifTags.Base.DateTimeDigitized)
    if isinstance(text, bytes):
        text = text.decode("ascii", "replace")
    try:
        return datetime.strptime(" ".join(re.findall(r"\d+", str(text))[:6]), "%Y %m %d %H %M %S")
    except ValueError:
        return None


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


def _cropped(image: Image.Image, margins: Margins) -> Image.Image:
    return image.crop(inside_margins(image.size, margins)) if any(margins) else image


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

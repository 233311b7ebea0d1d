"""The one image loader. Features, masks and overlays all see a photo through it."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, cast

import numpy as np
from PIL import ExifTags, Image, IptcImagePlugin
from PIL.ImageFile import ImageFile

from c2i.datasets.decoding import PathLike, eight_bit, opened
from c2i.runtime.memory import require_memory

Margins = tuple[float, float, float, float]  # Shares of the image: left, top, right, bottom.
NO_MARGINS: Margins = (0.0, 0.0, 0.0, 0.0)

# ImageOps.exif_transpose also rewrites the EXIF, and fails where another tag is damaged.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_IPTC_KEYWORDS = 2, 25
_GIF_XMP = re.compile(rb"!\xff\x0bXMP DataXMP(.*?)\x01\xff\xfe", re.DOTALL)
_LARGE = 30_000_000  # Pixels. Such images are decoded one at a time, whatever the cores.
_large_image = threading.Lock()


def load_image(
    path: PathLike, *, max_side: int | None = None, margins: Margins = NO_MARGINS
) -> np.ndarray:
    """Return upright 8-bit RGB, height × width × 3, without margins and at most `max_side`."""
    with opened(path) as file, _memory_guard(file):
        left, top, right, bottom = inside_margins(_upright_size(file), margins)
        size, turn = _size_within((right - left, bottom - top), max_side), _orientation(file)
        # JPEG decodes much faster at a fraction of its size; twice the goal loses no detail.
        goal = 2 * max(size) * max(file.size) // max(right - left, bottom - top)
        file.draft(None, _size_within(file.size, goal))
        file.load()
        upright = file.transpose(_TURNS[turn]) if turn in _TURNS else file
        return _as_pixels(_cropped(upright, margins), size)


def shrink(image: Image.Image, max_side: int | None, margins: Margins = NO_MARGINS) -> np.ndarray:
    """What `load_image` returns, for an image that is already in memory."""
    image = _cropped(image, margins)
    return _as_pixels(image, _size_within(image.size, max_side))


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
    tags: dict[int, Any] = {}
    with opened(path) as file, _memory_guard(file), suppress(Exception):  # As for the orientation.
        tags |= file.getexif()
        tags |= file.getexif().get_ifd(ExifTags.IFD.Exif)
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
    with opened(path) as file, _memory_guard(file):
        return _upright_size(file)[::-1]


def image_orientation(path: PathLike) -> tuple[int, tuple[int, int]]:
    """Return the EXIF orientation, from 1 to 8, and the width and height as they are stored."""
    with opened(path) as file, _memory_guard(file):
        return _orientation(file), file.size


def embedded_keywords(path: PathLike) -> tuple[bytes, list[bytes], str]:
    """Return a photo's XMP packet, its IPTC keywords and Windows' tags. Each may be empty."""
    iptc, windows = [], ""
    with opened(path) as file, _memory_guard(file):
        _read_metadata(file)
        packet = file.info.get("xmp") or b""
        if file.format == "GIF":  # Pillow skips its XMP, which is stored as plain text.
            found_in_gif = _GIF_XMP.search(Path(path).read_bytes())
            packet = found_in_gif[1] if found_in_gif else b""
        with suppress(Exception):  # As for the orientation.
            found = (IptcImagePlugin.getiptcinfo(cast(ImageFile, file)) or {}).get(
                _IPTC_KEYWORDS, []
            )
            iptc = list(filter(None, found if isinstance(found, list) else [found]))
        with suppress(Exception):
            windows = bytes(file.getexif()[ExifTags.Base.XPKeywords]).decode("utf-16-le")
    xmp = packet.encode() if isinstance(packet, str) else bytes(packet)
    return xmp, iptc, windows.rstrip("\0")


@contextmanager
def _memory_guard(image: Image.Image) -> Iterator[None]:
    """Refuse a large image that the memory cannot hold, and let the others in one at a time."""
    pixels = image.width * image.height
    if image.format not in ("JPEG", "MPO"):
        needed, remedy = 16 * pixels, "Save it as a JPEG."
    elif image.info.get("progressive"):  # All its coefficients are held, at any output size.
        needed, remedy = 2 * len(image.getbands()) * pixels, "Save it as a baseline JPEG."
    else:  # It is decoded at a fraction of its size.
        needed, remedy = 0, ""
    if pixels < _LARGE or not needed:
        yield
        return
    with _large_image:
        require_memory(needed, "Decoding it", remedy)
        yield


def _read_metadata(image: Image.Image) -> None:
    if image.format == "PNG":
        image.load()  # Its metadata may follow the pixels.


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation. Damaged EXIF gives 1, upright, as in photo viewers."""
    _read_metadata(image)
    if image.format != "TIFF":  # Pillow turns a TIFF by itself.
        with suppress(Exception):  # The parser raises nearly every kind.
            return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _upright_size(image: Image.Image) -> tuple[int, int]:
    return image.size[::-1] if _orientation(image) in range(5, 9) else image.size


def _cropped(image: Image.Image, margins: Margins) -> Image.Image:
    return image.crop(inside_margins(image.size, margins)) if any(margins) else image


def _size_within(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min(1, max_side / max(size)) if max_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _as_pixels(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(eight_bit(np.asarray(image)))  # Pillow would clip at 255.
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS))

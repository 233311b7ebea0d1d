"""Opening an image file, whatever its name says, and whatever state it is in."""

import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from c2i.datasets.limits import MOST_PIXELS, PHOTO_BYTES, check_size
from c2i.runtime.cache import cache_folder
from c2i.runtime.cluster import require_shared
from c2i.runtime.memory import require_memory
from c2i_core.arrays import digest
from c2i_core.threads import SharedSetting

_FORMATS = {
    "JPEG": ".jpg .jpeg .jpe .jfif",
    "PNG": ".png",
    "TIFF": ".tif .tiff",
    "BMP": ".bmp",
    "WEBP": ".webp",
    "GIF": ".gif",
    "AVIF": ".avif",
    "HEIF": ".heic .heif .hif",
}
SUFFIXES = {suffix for suffixes in _FORMATS.values() for suffix in suffixes.split()}
_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .mrw .nef .nrw .orf .pef .raf .raw .rw2 .srw .x3f"
RAW_SUFFIXES = set(_RAW.split())  # These are not decoded.
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_WHITE_IS_ZERO = 0
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

PathLike = str | os.PathLike[str]


class UnreadableImageError(ValueError):
    """A photo cannot be read. `path` names it, and `reason` says why."""

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"cannot read {path}: {reason}")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[PathLike, str]]:
        return type(self), (self.path, self.reason)  # To come back from a cluster's worker.


@contextmanager
def _lenient_pillow() -> Iterator[None]:
    """Raise Pillow's limit on pixels and mute its EXIF warnings, for the whole process."""
    bound = Image.MAX_IMAGE_PIXELS
    with warnings.catch_warnings():
        # It warns of each odd EXIF tag, without naming the file.
        warnings.filterwarnings(
            "ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin"
        )
        # Its bound would turn away a phone's 200 megapixels.
        Image.MAX_IMAGE_PIXELS = bound and max(bound, MOST_PIXELS)
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = bound


_while_decoding = SharedSetting(_lenient_pillow)


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """Open an image with Pillow. Any failure within the block is an UnreadableImageError."""
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles a rotated one.
    with _while_decoding, photo_stream(path) as stream, _identified(stream) as image:
        _check_pixels(*image.size)
        yield image


@contextmanager
def photo_stream(path: PathLike) -> Iterator[BinaryIO]:
    """Open a photo's bytes. Any failure within the block is an UnreadableImageError."""
    require_shared(path)
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise ValueError("not a regular file")
        check_size(Path(path), PHOTO_BYTES)
        with Path(path).open("rb") as stream:
            yield stream
    except Exception as error:  # The decoders raise nearly every kind on a damaged file.
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        if isinstance(error, MemoryError) and not reason:
            reason = "the memory cannot hold it"
        if isinstance(error, FileNotFoundError) and Path(path).is_relative_to(cache_folder()):
            reason = "it lay in the cache, which was cleared meanwhile. Run this again"
        raise UnreadableImageError(path, reason or type(error).__name__) from error


def photo_digest(path: PathLike) -> str:
    """A key for the content of a photo's file."""
    with photo_stream(path) as stream:
        return digest(stream.read())


def eight_bit(values: np.ndarray) -> np.ndarray:
    """Scale pixel values to 8 bits.

    Only 16-bit values have a known range. For others, white is the first of 1, 255 and 65535 that
    fits.
    """
    is_16_bit, is_float = values.dtype.str.endswith("u2"), values.dtype.kind == "f"
    values = np.nan_to_num(values.astype(np.float32), posinf=0).clip(0)
    # Highlights and sharpening overshoot a float image's white.
    bright = np.percentile(values, 99) / 2 if is_float else values.max()
    ranges = [65535] if is_16_bit else [1, 255, 65535]
    white = next((top for top in ranges if bright <= top), values.max())
    return np.rint(values.clip(max=white) * (255 / white)).astype(np.uint8)


def _identified(stream: BinaryIO) -> Image.Image:
    start = stream.read(12)
    try:
        image = Image.open(stream, formats=_installed_formats())
    except Image.DecompressionBombError:
        raise ValueError(
            f"it is far above the limit of {MOST_PIXELS // 10**6} megapixels"
        ) from None
    except UnidentifiedImageError:
        if start.startswith(_TIFF_STARTS):
            return _deep_tiff(stream)
        if start[8:] in _HEIF_BRANDS and "HEIF" not in _installed_formats():
            raise ValueError("a HEIC photo, which needs: pip install pillow-heif") from None
        raise ValueError("not an image in a known format") from None
    return _deep_tiff(stream) if _is_misread(image) else image


def _is_misread(image: Image.Image) -> bool:
    """Whether Pillow misreads this 16-bit TIFF: one with raw planes, or in which 0 is white."""
    if image.format != "TIFF" or image.info["compression"] != "raw":
        return False
    tags, base = image.getexif(), ExifTags.Base
    has_planes = image.mode.startswith("RGB") and tags.get(base.PlanarConfiguration) == 2
    is_odd = has_planes or tags.get(base.PhotometricInterpretation) == _WHITE_IS_ZERO
    return is_odd and 16 in np.ravel(tags.get(base.BitsPerSample, 1))


@cache
def _installed_formats() -> list[str]:
    """List the formats to try. Not all of Pillow's: some of the others run programs."""
    Image.init()
    with suppress(ImportError):
        from pillow_heif import register_heif_opener

        register_heif_opener()
    return [name for name in _FORMATS if name in Image.OPEN]


def _deep_tiff(stream: BinaryIO) -> Image.Image:
    """Read a TIFF that Pillow cannot, such as one of colour floats, as 8 bits."""
    stream.seek(0)
    with tifffile.TiffFile(stream) as file:
        if not file.pages or file.pages.first.photometric > 2:  # Neither grey nor RGB.
            raise ValueError("a damaged TIFF, or one of an unusual kind")
        page = file.pages.first
        _check_pixels(page.imagewidth, page.imagelength)
        require_memory(24 * page.size, "Decoding it", "Save a smaller copy.")
        values = page.asarray()
        values = np.moveaxis(values, 0, -1) if page.axes.startswith("S") else values
        values = eight_bit(values)
        image = Image.fromarray(255 - values if page.photometric == _WHITE_IS_ZERO else values)
        image.getexif()[ExifTags.Base.Orientation] = int(page.tags.valueof("Orientation", 1))
        image.info["xmp"] = page.tags.valueof("XMP")
        return image


def _check_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(
            f"it has {width} × {height} pixels, and the limit is {MOST_PIXELS // 10**6} megapixels"
        )

"""The one image loader. Features, masks and overlays all see a photo through it."""

import io
import os
import re
import stat
import threading
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import tifffile
from PIL import ExifTags, Image, IptcImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile
from pillow_heif import register_heif_opener

from c2i.photos import cut_jpeg
from c2i.photos.colours import as_rgb, eight_bit, profile_of
from c2i.photos.raw import RAW_SUFFIXES, RawFile, is_raw, read_metadata
from c2i.runtime.cache import cache_folder
from c2i.runtime.cluster import require_shared
from c2i.runtime.limits import MOST_PIXELS, PHOTO_BYTES, check_size
from c2i.runtime.memory import require_memory
from c2i_core.threads import SharedSetting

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
_PNG_METADATA = re.compile(rb"eXIf|(tEXt|zTXt|iTXt)(XML:com.adobe.xmp|Raw profile type|exif)")
_JPEG = "JPEG", "MPO"
_LARGE = 30_000_000  # Pixels. Such images are decoded one at a time, whatever the cores.
_large_image = threading.Lock()
PathLike = str | os.PathLike[str]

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
_FORMAT_OF = {suffix: name for name, suffixes in _FORMATS.items() for suffix in suffixes.split()}
_FORMAT_OF |= dict.fromkeys(RAW_SUFFIXES, "RAW")
SUFFIXES = set(_FORMAT_OF)
_JPEG_START = b"\xff\xd8\xff"
_WHITE_IS_ZERO = 0
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


class UnreadableImageError(ValueError):
    """A photo cannot be read. `path` names it, and `reason` says why."""

    def __init__(self, path: PathLike, reason: str) -> None:
        super().__init__(f"cannot read {path}: {reason}")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[type, tuple[PathLike, str]]:
        return type(self), (self.path, self.reason)  # To come back from a cluster's worker.


def load_image(
    path: PathLike, *, max_side: int | None = None, margins: Margins = NO_MARGINS
) -> np.ndarray:
    """Return upright 8-bit sRGB, height × width × 3, without margins and at most `max_side`."""
    with decoding(path) as photo:
        return photo.pixels(max_side, margins)


@contextmanager
def decoding(path: PathLike, content: bytes | None = None) -> Iterator["Decoder"]:
    """Open a photo, or the `content` of its file. Any failure is an UnreadableImageError."""
    source = photo_stream(path) if content is None else _held_stream(path, content)
    with _while_decoding, source as stream:
        if _needs_libraw(path, stream):
            with closing(RawFile(stream)) as raw:
                yield _RawDecoder(stream, raw)
        else:
            with _recognised(stream) as file, _memory_guard(file):
                yield _PillowDecoder(stream, file)


class Decoder(ABC):
    """An open photo, which gives copies of any size from as few decodings as it can.

    Attributes:
        stored_size: the width and height before the photo is turned upright.
        orientation: as in EXIF, from 1 to 8.
        shape: the upright height and width.
    """

    def __init__(self, stream: BinaryIO, stored_size: tuple[int, int], orientation: int) -> None:
        self._stream, self.stored_size, self.orientation = stream, stored_size, orientation
        self.shape = stored_size if orientation in range(5, 9) else stored_size[::-1]
        self._decoded: dict[float, Image.Image] = {}  # By their reduction.

    def pixels(
        self,
        max_side: int | None,
        margins: Margins = NO_MARGINS,
        *,
        decoded_for: int | None = None,
        as_stored: bool = False,
    ) -> np.ndarray:
        """Return what `load_image` does.

        With `decoded_for`, shrink the decoding that a copy of that size has, if it is fine enough.
        With `as_stored`, do not apply the colour profile.
        """
        size, reduction = self._plan(max_side, margins)
        if decoded_for:
            reduction = min(reduction, self._plan(decoded_for, NO_MARGINS)[1])
        if reduction not in self._decoded:
            image, turn = self._reduced(reduction), _TURNS.get(self.orientation)
            self._decoded[reduction] = image if turn is None else image.transpose(turn)
        image = self._decoded[reduction]
        return as_rgb(_cropped(image, margins), size, None if as_stored else profile_of(image.info))

    @abstractmethod
    def capture_time(self) -> datetime | None:
        """Return when the camera says that the photo was taken."""

    @abstractmethod
    def _reduction(self, side: float) -> float:
        """Return the factor by which to reduce the photo as it is decoded, for such a long side."""

    @abstractmethod
    def _reduced(self, reduction: float) -> Image.Image:
        """Decode the photo, reduced by at most this factor and not yet upright."""

    def _plan(self, max_side: int | None, margins: Margins) -> tuple[tuple[int, int], float]:
        """Return a copy's size, and the factor by which the photo is reduced as it is decoded."""
        left, top, right, bottom = inside_margins(self.shape[::-1], margins)
        size = _size_within(inside := (right - left, bottom - top), max_side)
        return size, self._reduction(max(size) * max(self.shape) / max(inside))


class _PillowDecoder(Decoder):
    def __init__(self, stream: BinaryIO, file: Image.Image) -> None:
        super().__init__(stream, file.size, _orientation(file))
        self._file = file

    def capture_time(self) -> datetime | None:
        tags: dict[int, Any] = {}
        with suppress(Exception):  # As for the orientation.
            tags |= (exif := _exif(self._file))
            tags |= exif.get_ifd(ExifTags.IFD.Exif)
        # Not the plain DateTime, which editors set when they export.
        text = tags.get(ExifTags.Base.DateTimeOriginal) or tags.get(ExifTags.Base.DateTimeDigitized)
        return as_time(text.decode("ascii", "replace") if isinstance(text, bytes) else str(text))

    def _reduction(self, side: float) -> float:
        if self._file.format not in _JPEG:
            return 1
        # JPEG decodes much faster at a fraction of its size; twice the goal loses no detail.
        stored, goal = self.stored_size, _size_within(self.stored_size, int(2 * side))
        most = min(stored[0] // goal[0], stored[1] // goal[1])
        return next(factor for factor in (8, 4, 2, 1) if factor <= most)

    def _reduced(self, reduction: float) -> Image.Image:
        try:
            return _loaded(_recognised(self._stream) if self._decoded else self._file, reduction)
        except OSError as error:
            if "truncated" not in str(error):
                raise
            if self._file.format not in _JPEG:
                raise ValueError("it is truncated") from error
        self._stream.seek(0)
        self._stream = io.BytesIO(cut_jpeg.completed(self._stream.read()))
        return _loaded(_recognised(self._stream), reduction)


class _RawDecoder(Decoder):
    def __init__(self, stream: BinaryIO, raw: RawFile) -> None:
        super().__init__(stream, raw.size, raw.orientation)
        _check_pixels(*raw.size)
        self._raw, self._developed = raw, cache(raw.developed)

    def capture_time(self) -> datetime | None:
        return as_time(read_metadata(self._stream).taken)

    def _reduction(self, side: float) -> float:
        return max(self.shape) / side

    def _reduced(self, reduction: float) -> Image.Image:
        preview = self._raw.preview(round(max(self.shape) / reduction))
        return preview or self._developed(half_size=reduction >= 2)


def _loaded(file: Image.Image, reduction: float) -> Image.Image:
    file.draft(None, (int(file.width / reduction), int(file.height / reduction)))
    file.load()
    return file


def shrink(image: Image.Image, max_side: int | None, margins: Margins = NO_MARGINS) -> np.ndarray:
    """What `load_image` returns, for an image that is already in memory."""
    image = _cropped(image, margins)
    return as_rgb(image, _size_within(image.size, max_side))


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


# What a file says of its photo.


def image_shape(path: PathLike) -> tuple[int, int]:
    """The upright height and width, from the file's header."""
    with decoding(path) as photo:
        return photo.shape


def image_orientation(path: PathLike) -> tuple[int, tuple[int, int]]:
    """Return the EXIF orientation, from 1 to 8, and the width and height as they are stored."""
    with decoding(path) as photo:
        return photo.orientation, photo.stored_size


def format_of(suffix: str) -> str:
    """Return the format that a suffix such as ".jpg" stands for, or "" if it is no photo's."""
    return _FORMAT_OF.get(suffix.lower(), "")


def as_time(text: str) -> datetime | None:
    """Read a time as EXIF writes it."""
    try:
        return datetime.strptime(" ".join(re.findall(r"\d+", text)[:6]), "%Y %m %d %H %M %S")
    except ValueError:
        return None


def embedded_keywords(path: PathLike) -> tuple[bytes, list[bytes], str]:
    """Return a photo's XMP packet, its IPTC keywords and Windows' tags. Each may be empty."""
    if is_raw(Path(path)):
        with photo_stream(path) as stream:
            metadata = read_metadata(stream)
        return metadata.xmp, list(metadata.keywords), ""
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
            windows = bytes(_exif(file)[ExifTags.Base.XPKeywords]).decode("utf-16-le")
    xmp = packet.encode() if isinstance(packet, str) else bytes(packet)
    return xmp, iptc, windows.rstrip("\0")


def _read_metadata(image: Image.Image) -> None:
    """Decode a PNG whose metadata follow its pixels, since Pillow reaches them in no other way."""
    if not isinstance(image, PngImageFile) or not image.tile or (stream := image.fp) is None:
        return
    stream.seek(image.tile[0].offset - 8)  # The first chunk of pixels.
    while len(head := stream.read(8)) == 8 and head[4:] != b"IEND":
        start, length = stream.tell(), int.from_bytes(head[:4])
        if _PNG_METADATA.match(head[4:] + stream.read(32)):
            image.load()
            return
        stream.seek(start + length + 4)


def _exif(image: Image.Image) -> Image.Exif:
    # A PNG's own method would decode it.
    return Image.Image.getexif(image) if image.format == "PNG" else image.getexif()


def _orientation(image: Image.Image) -> int:
    """Return the EXIF orientation. Damaged EXIF gives 1, upright, as in photo viewers."""
    _read_metadata(image)
    if image.format != "TIFF":  # Pillow turns a TIFF by itself.
        with suppress(Exception):  # The parser raises nearly every kind.
            return int(_exif(image).get(ExifTags.Base.Orientation, 1))
    return 1


def _cropped(image: Image.Image, margins: Margins) -> Image.Image:
    return image.crop(inside_margins(image.size, margins)) if any(margins) else image


def _size_within(size: tuple[int, int], max_side: int | None) -> tuple[int, int]:
    scale = min(1, max_side / max(size)) if max_side else 1
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


# Opening a file, whatever its name says and whatever state it is in.


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """Open an image with Pillow. Any failure within the block is an UnreadableImageError."""
    # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles a rotated one.
    with _while_decoding, photo_stream(path) as stream, _recognised(stream) as image:
        yield image


@contextmanager
def photo_stream(path: PathLike) -> Iterator[BinaryIO]:
    """Open a photo's bytes. Any failure within the block is an UnreadableImageError."""
    require_shared(path)
    with _as_unreadable(path):
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise ValueError("not a regular file")
        check_size(Path(path), PHOTO_BYTES)
        with Path(path).open("rb") as stream:
            yield stream


@contextmanager
def _held_stream(path: PathLike, content: bytes) -> Iterator[BinaryIO]:
    with _as_unreadable(path):
        yield io.BytesIO(content)


@contextmanager
def _as_unreadable(path: PathLike) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The decoders raise nearly every kind on a damaged file.
        reason = getattr(error, "strerror", None) or " ".join(str(error).split())
        if isinstance(error, MemoryError) and not reason:
            reason = "the memory cannot hold it"
        if isinstance(error, FileNotFoundError) and Path(path).is_relative_to(cache_folder()):
            reason = "it lay in the cache, which was cleared meanwhile. Run this again"
        raise UnreadableImageError(path, reason or type(error).__name__) from error


def _needs_libraw(path: PathLike, stream: BinaryIO) -> bool:
    """A raw file goes by its suffix, since most look like TIFFs. An export may be a JPEG still."""
    return is_raw(Path(path)) and stream.read(len(_JPEG_START)) != _JPEG_START


def _recognised(stream: BinaryIO) -> Image.Image:
    stream.seek(0)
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
        raise ValueError("not an image in a known format") from None
    _check_pixels(*image.size)
    return _deep_tiff(stream) if _is_misread(image) else image


@contextmanager
def _memory_guard(image: Image.Image) -> Iterator[None]:
    """Refuse a large image that the memory cannot hold, and let the others in one at a time."""
    pixels = image.width * image.height
    if image.format not in _JPEG:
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
        image.info["icc_profile"] = page.tags.valueof("InterColorProfile")
        return image


def _check_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise ValueError(
            f"it has {width} × {height} pixels, and the limit is {MOST_PIXELS // 10**6} megapixels"
        )

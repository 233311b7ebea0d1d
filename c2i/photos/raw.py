"""Camera raw files: their pictures through LibRaw, and their metadata through Exiv2."""

import io
import mmap
import threading
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PIL import Image

from c2i.runtime.memory import require_memory

_RAW = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef "
    ".raf .raw .rw2 .rwl .sr2 .srf .srw .x3f"
)
RAW_SUFFIXES = set(_RAW.split())
_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's, by LibRaw's number for a turn.
_SAME_FRAME = 0.02  # A preview lacks a few of the sensor's rows. A cropped one lacks more.
_BYTES_PER_PIXEL = 16
_developing, _in_exiv2 = threading.Lock(), threading.Lock()


def is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


class RawFile:
    """An open raw file. Its pictures are as the sensor saw them, and not yet upright.

    Attributes:
        size: the sensor's width and height.
        orientation: as in EXIF.
    """

    def __init__(self, stream: BinaryIO) -> None:
        import rawpy  # Most folders have no raw file.

        stream.seek(0)
        self._file = rawpy.RawPy()
        try:
            self._file.open_buffer(stream)
        except rawpy.LibRawError:
            raise ValueError(
                "a camera raw file that is damaged, or that LibRaw does not know: export a JPEG"
            ) from None
        sizes = self._file.sizes
        self.size, self.orientation = (sizes.width, sizes.height), _ORIENTATIONS[sizes.flip]

    def close(self) -> None:
        self._file.close()

    def preview(self, least_side: int) -> Image.Image | None:
        """Return the camera's own picture, if it shows the whole frame and is at least so long."""
        with suppress(Exception):  # It may be missing, damaged, or in a format of the maker's own.
            content = self._preview_content
            if isinstance(content, np.ndarray):
                image = Image.fromarray(content)
            else:
                image = Image.open(io.BytesIO(content), formats=["JPEG"])
            stretch = image.width * self.size[1] / (image.height * self.size[0])
            if max(image.size) >= least_side and abs(stretch - 1) <= _SAME_FRAME:
                image.draft(None, (2 * least_side * min(image.size) // max(image.size),) * 2)
                image.load()
                return image
        return None

    def developed(self, *, half_size: bool) -> Image.Image:
        """Develop the sensor's values with the camera's white balance, one file at a time."""
        import rawpy

        with _developing:
            needed = _BYTES_PER_PIXEL * self.size[0] * self.size[1]
            require_memory(needed, "Developing it", "Export a JPEG.")
            try:
                pixels = self._file.postprocess(
                    half_size=half_size, use_camera_wb=True, user_flip=0
                )
            except rawpy.LibRawError:
                raise ValueError(
                    "a camera raw file that LibRaw cannot develop: export a JPEG"
                ) from None
        return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

    @cached_property
    def _preview_content(self) -> bytes | np.ndarray:
        return self._file.extract_thumb().data


class Metadata(NamedTuple):
    """What Exiv2 finds in a file. Each part may be empty."""

    xmp: bytes = b""
    keywords: tuple[bytes, ...] = ()  # IPTC's.
    taken: str = ""  # As EXIF writes a time.


def read_metadata(stream: BinaryIO) -> Metadata:
    """Read the metadata of a raw file or a JPEG, without reading its picture from the disk."""
    import exiv2

    exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
    with _in_exiv2, suppress(exiv2.Exiv2Error, ValueError):  # Its XMP parser is not thread-safe.
        if isinstance(stream, io.BytesIO):
            content: bytes | mmap.mmap = stream.getvalue()
        else:
            content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        file = exiv2.ImageFactory.open(content)
        file.readMetadata()
        times = (own.toString() for own in file.exifData() if own.tagName() == "DateTimeOriginal")
        words = (own.toString() for own in file.iptcData() if own.tagName() == "Keywords")
        xmp, *keywords = (t.encode("utf-8", "surrogateescape") for t in (file.xmpPacket(), *words))
        return Metadata(xmp, tuple(keywords), next(times, ""))
    return Metadata()

"""Files of one name in a folder, of which a raw file and its JPEG are one photo."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from c2i.photos.decoding import (
    SUFFIXES,
    UnreadableImageError,
    as_time,
    format_of,
    image_shape,
    photo_stream,
)
from c2i.photos.raw import is_raw, read_metadata

_FROM_A_CAMERA = "JPEG", "HEIF", "RAW"  # The first of these stands for a photo's other files.
_MOST_SECONDS_APART = 2


class Namesakes:
    """Finds the images that are named alike but for their suffixes. It remembers a few folders."""

    def __init__(self) -> None:
        self._by_stem = lru_cache(maxsize=64)(_images_by_stem)

    def of(self, file: Path) -> list[Path]:
        """Return the images beside a file that have its stem."""
        return [file.with_name(n) for n in self._by_stem(file.parent).get(file.stem.casefold(), [])]

    def photo_of(self, file: Path) -> Path:
        """Return the file that stands for this one: for a raw file its JPEG, and else itself."""
        if not is_raw(file):
            return file
        others = [own for own in self.of(file) if format_of(own.suffix) in _FROM_A_CAMERA]
        others.sort(key=lambda own: _FROM_A_CAMERA.index(format_of(own.suffix)))
        return next((own for own in others if own == file or _is_same_shot(own, file)), file)

    def files_of(self, photo: Path) -> list[Path]:
        """Return a photo, and then the raw files that it stands for."""
        others = (own for own in self.of(photo) if own != photo)
        return [photo, *(own for own in others if self.photo_of(own) == photo)]


def _images_by_stem(folder: Path) -> dict[str, list[str]]:
    images = defaultdict(list)
    for path in sorted(folder.iterdir()) if os.access(folder, os.R_OK) else ():
        if path.suffix.lower() in SUFFIXES:
            images[path.stem.casefold()].append(path.name)
    return images


def _is_same_shot(first: Path, second: Path) -> bool:
    """Cameras count from 1 again, so a name is shared by chance if the capture times differ."""
    try:
        one, other = (as_time(_taken(own, own.stat().st_mtime_ns)) for own in (first, second))
    except (OSError, UnreadableImageError):
        return False
    return not (one and other) or abs((one - other).total_seconds()) <= _MOST_SECONDS_APART


@lru_cache(maxsize=200_000)  # A review lists its folder again and again.
def _taken(file: Path, _changed: int) -> str:
    with photo_stream(file) as stream:
        taken = read_metadata(stream).taken
    if not (taken or is_raw(file)):
        image_shape(file)  # It raises if the JPEG is damaged, which must not hide its raw file.
    return taken

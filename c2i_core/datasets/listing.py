"""The files under a folder, but for those that systems and programs hide there."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from c2i_core.datasets.decoding import SUFFIXES
from c2i_core.datasets.labels.names import PhotoNames
from c2i_core.datasets.limits import MOST_FILES, MOST_IMAGES
from c2i_core.datasets.wording import printable

NOT_AN_IMAGE = "not a supported image type"
_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "icon\r"}
_HIDDEN_STARTS = (".", "~$")  # The second marks a workbook as open in Excel.

Found = tuple[Path, str | None]


@dataclass
class Listing:
    root: Path
    photos: list[Path] = field(default_factory=list)  # By their suffix; none has been opened.
    others: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)

    def name(self, path: Path) -> str:
        """What messages call a file."""
        inside = path.is_relative_to(self.root)
        return printable(path.relative_to(self.root).as_posix() if inside else path.name)

    @cached_property
    def photo_names(self) -> list[str]:
        return [self.name(path) for path in self.photos]

    @cached_property
    def lookup(self) -> PhotoNames:
        return PhotoNames(self.photo_names)

    def left_out(self) -> dict[Path, str]:
        """All that is not among the photos, each with the reason."""
        return dict.fromkeys(self.others, NOT_AN_IMAGE) | self.skipped


def list_files(folder: Path) -> Listing:
    listing = Listing(folder)
    for path, why in walk(folder):
        if why is None:
            listing.photos.append(path)
        elif why == NOT_AN_IMAGE:
            listing.others.append(path)
        else:
            listing.skipped[path] = why
        _check_counts(listing)
    return listing


def walk(folder: Path) -> Iterator[Found]:
    """Each file, with why it is no photo or else None: at any depth, sorted, and through links."""
    entered: list[tuple[Path, Iterator[Path]]] = []  # Each folder's real place, and what is left.
    path: Path | None = folder
    while path or entered:
        if path is None:
            entered.pop()
        elif entered and printable(path.name) != path.name:
            yield path, "its name is in another encoding than the system's"
        elif entered and not path.is_dir():
            yield path, _why_no_photo(path)
        elif any(earlier.is_relative_to(path.resolve()) for earlier, _ in entered):
            yield path, "a link to a folder that holds it"
        else:
            try:
                entered.append((path.resolve(), _contents(path)))
            except OSError as error:
                yield path, error.strerror or str(error)
        path = next(entered[-1][1], None) if entered else None


def _contents(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if not _is_hidden(entry.name))
    return (folder / name for name in names)


def _why_no_photo(path: Path) -> str | None:
    if not path.is_file():
        return "a broken link, or not a regular file"
    return None if path.suffix.lower() in SUFFIXES else NOT_AN_IMAGE


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_STARTS) or name.lower() in _SYSTEM_FILES


def _check_counts(listing: Listing) -> None:
    if len(listing.photos) > MOST_IMAGES or len(listing.photos) + len(listing.others) > MOST_FILES:
        raise ValueError(
            f"{listing.root} is above the limit of {MOST_IMAGES:,} photos or {MOST_FILES:,} files: "
            "choose a part of it"
        )

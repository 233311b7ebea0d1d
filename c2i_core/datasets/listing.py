"""The files under a folder, but for those that systems and programs hide there."""

import os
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
    """At any depth, sorted, and through links."""
    listing = Listing(folder)
    pending: list[tuple[Path, frozenset[Path]]] = [(folder, frozenset())]
    while pending:
        current, above = pending.pop()
        real = current.resolve()
        if any(earlier.is_relative_to(real) for earlier in above):
            listing.skipped[current] = "a link to a folder that holds it"
            continue
        try:
            with os.scandir(current) as found:
                entries = [entry for entry in found if not _is_hidden(entry.name)]
        except OSError as error:
            listing.skipped[current] = error.strerror or str(error)
            continue
        for entry in entries:
            path = current / entry.name
            if printable(entry.name) != entry.name:
                listing.skipped[path] = "its name is in another encoding than the system's"
            elif path.is_dir():
                pending.append((path, above | {real}))
            elif not path.is_file():
                listing.skipped[path] = "a broken link, or not a regular file"
            else:
                (listing.photos if path.suffix.lower() in SUFFIXES else listing.others).append(path)
        _check_counts(listing)
    for files in listing.photos, listing.others:
        files.sort(key=lambda path: path.parts)
    return listing


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_STARTS) or name.lower() in _SYSTEM_FILES


def _check_counts(listing: Listing) -> None:
    if len(listing.photos) > MOST_IMAGES or len(listing.photos) + len(listing.others) > MOST_FILES:
        raise ValueError(
            f"{listing.root} is above the limit of {MOST_IMAGES:,} photos or {MOST_FILES:,} files: "
            "choose a part of it"
        )

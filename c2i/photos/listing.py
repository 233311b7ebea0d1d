"""The files under a folder, without those that programs hide there."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from c2i.photos.decoding import SUFFIXES, PathLike
from c2i.photos.names import NameLookup
from c2i.photos.namesakes import Namesakes
from c2i.photos.roles import Previews, masks_among, without_roles
from c2i.runtime.limits import MOST_FILES, MOST_IMAGES
from c2i.runtime.wording import counts_by_reason, printable

NOT_AN_IMAGE = "not a supported image type"
PREVIEW, PAIRED = "a program's preview", "the raw file of another photo"
SIDECAR, VIDEO = "a sidecar, not used", "a video"
_SIDECARS = (".xmp", ".aae", ".pp3", ".dop", ".on1", ".thm")
_VIDEOS = (".mov", ".mp4", ".m4v", ".mp", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".3gp")
_SYSTEM_FILES = {
    *("thumbs.db", "desktop.ini", "$recycle.bin", "recycler", "system volume information"),
    *("__macosx", "icon\r", "network trash folder", "lost+found"),
    # The thumbnails, bins and snapshots of Synology, QNAP and NetApp.
    *("@eadir", "#recycle", "#snapshot", "@sharesnap"),
    *("@recycle", "@recently-snapshot", "~snapshot"),
}
_HIDDEN_STARTS = (".", "~$")  # The second marks a workbook as open in Excel.

Entry = tuple[Path, str | None]  # A file, and why it is not a photo, or else None.


@dataclass
class Listing:
    """The files under a folder: photos, other files, and those skipped, with the reason."""

    root: Path
    photos: list[Path] = field(default_factory=list)  # By their suffix; none has been opened.
    others: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    raws: dict[Path, Path] = field(default_factory=dict)  # Each with the photo that stands for it.

    def name(self, path: Path) -> str:
        """What messages call a file."""
        above = self.root.parts  # Path.relative_to would take several times as long.
        is_inside = path.parts[: len(above)] == above
        return printable("/".join(path.parts[len(above) :]) if is_inside else path.name)

    @cached_property
    def photo_names(self) -> list[str]:
        return [self.name(path) for path in self.photos]

    @cached_property
    def lookup(self) -> NameLookup:
        return NameLookup(self.photo_names)

    def called(self, name: str) -> str:
        """Return the photo that has this path, or whose raw file has it. Blank if none does."""
        if len(found := self.lookup.exactly(name)) == 1:
            return self.photo_names[found[0]]
        return self.name(photo) if (photo := self.raws.get(self.root / name)) else ""

    @cached_property
    def lookup_without_roles(self) -> NameLookup:
        """Finds photos by the path of a label file, which lies in labels/ and not in images/."""
        return NameLookup([without_roles(*name.split("/")) for name in self.photo_names])

    @cached_property
    def masks(self) -> set[int]:
        """The images that are the segmentation masks of others."""
        return masks_among(self.photo_names)

    def without_masks(self, candidates: list[int]) -> list[int]:
        """Return the photos that a name may mean. It means a mask only if it means no other."""
        return [i for i in candidates if i not in self.masks] or candidates

    @cached_property
    def photos_below(self) -> dict[tuple[str, ...], list[int]]:
        """For each folder, by the parts of its name: the photos in it or in its subfolders."""
        below = defaultdict(list)
        for i, name in enumerate(self.photo_names):
            parts = tuple(name.split("/"))
            for depth in range(len(parts)):
                below[parts[:depth]].append(i)
        return dict(below)

    def left_out(self) -> dict[Path, str]:
        """All that is not among the photos, each with the reason."""
        return {path: kind_of(path) for path in self.others} | self.skipped

    def no_photos(self) -> ValueError:
        """Return the error for a folder without photos, which says what it holds instead."""
        others = counts_by_reason(self.left_out().values())
        instead = f". Left out: {others}" if others else ""
        return ValueError(f"{self.root} holds no photo of a supported type, such as JPEG{instead}")


def kind_of(file: Path) -> str:
    """Say what a file is that is no image."""
    if (suffix := file.suffix.lower()) in _SIDECARS:
        return SIDECAR
    return VIDEO if suffix in _VIDEOS else f"{NOT_AN_IMAGE} ({printable(suffix) or 'no suffix'})"


def photo_folder(folder: PathLike) -> Path:
    """Return the absolute path of a folder that a user named, or say why it is none."""
    path = Path(folder).expanduser().absolute()
    if not path.is_dir():
        hint = ": that is a file, so give the folder of photos" if path.exists() else ""
        raise FileNotFoundError(f"there is no folder {path}{hint}")
    return path


def list_files(folder: Path) -> Listing:
    """List a folder at any depth, within the limits on its size."""
    listing, namesakes = Listing(folder), Namesakes()
    for path, why in walk(folder):
        if why is None:
            listing.photos.append(path)
        elif why == PAIRED:
            listing.raws[path] = namesakes.photo_of(path)
        elif why == NOT_AN_IMAGE:
            listing.others.append(path)
        else:
            listing.skipped[path] = why
        _check_counts(listing)
    for paths in listing.photos, listing.others:
        paths.sort(key=lambda path: path.parts)
    return listing


def walk(folder: Path) -> Iterator[Entry]:
    """Yield each file at any depth, with why it is no photo of its own, or else None."""
    namesakes = Namesakes()
    previews = Previews(folder, lambda top: (path for path, why in _files(top) if why is None))
    for path, why in _files(folder):
        if why is None and previews.are_in(path.parent):
            yield path, PREVIEW
        else:
            yield path, PAIRED if why is None and namesakes.photo_of(path) != path else why


def _files(folder: Path) -> Iterator[Entry]:
    """Each file, with why it is no image or else None: at any depth, and through links.

    A folder is listed under each of its names, since a name may be a label. But one that itself
    holds links to folders is listed only once, or the paths through them would multiply. Links are
    followed last, so such a folder goes by the path with the fewest links.
    """
    names: dict[Path, Path] = {}  # From each folder's real place to its first name.
    holding_links: set[Path] = set()  # Real places too.
    links = deque([folder])

    def why_not_entered(path: Path) -> str | None:
        place = path.resolve()
        above = path.parents[: len(path.parts) - len(folder.parts)] if path.is_symlink() else ()
        if any(parent.resolve().is_relative_to(place) for parent in above):
            return "a link to a folder that holds it"
        if names.setdefault(place, path) != path and place in holding_links:
            return f"the same folder as {printable(names[place].relative_to(folder).as_posix())}"
        return None

    def postpone(link: Path) -> None:
        links.append(link)
        holding_links.update((link.parent.resolve() / link.name).parents)

    while links:
        yield from _walk_tree(links.popleft(), why_not_entered, postpone)


def _walk_tree(
    top: Path, why_not_entered: Callable[[Path], str | None], on_link: Callable[[Path], None]
) -> Iterator[Entry]:
    """What lies under a folder, in order, without following the links to other folders."""
    unfinished: list[Iterator[Path]] = []

    def enter(folder: Path) -> Iterator[Entry]:
        if why := why_not_entered(folder):
            yield folder, why
            return
        try:
            unfinished.append(_contents(folder))
        except OSError as error:
            yield folder, error.strerror or str(error)

    yield from enter(top)
    while unfinished:
        if (path := next(unfinished[-1], None)) is None:
            unfinished.pop()
        elif printable(path.name) != path.name:
            yield path, "its name is in another encoding than the system's"
        elif path.is_file():
            yield path, None if path.suffix.lower() in SUFFIXES else NOT_AN_IMAGE
        elif not path.is_dir():
            yield path, "a broken link, or not a regular file"
        elif path.is_symlink():
            on_link(path)
        else:
            yield from enter(path)


def _contents(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if not _is_hidden(entry.name))
    return (folder / name for name in names)


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_STARTS) or name.lower() in _SYSTEM_FILES


def _check_counts(listing: Listing) -> None:
    if len(listing.photos) > MOST_IMAGES or len(listing.photos) + len(listing.others) > MOST_FILES:
        raise ValueError(
            f"{listing.root} is above the limit of {MOST_IMAGES:,} photos or {MOST_FILES:,} files: "
            "choose a part of it"
        )
